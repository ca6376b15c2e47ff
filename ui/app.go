package ui

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/jonboulle/clockwork"

	"inflight/ui/internal/draw"
)

// step is the outcome of work done off the event loop: it runs on the loop, and may start more.
type step func(a *app) tea.Cmd

// app is the Bubble Tea model. Input goes to the dialog if one is open, else to the input line
// if that is, else through the action table.
type app struct {
	opts     Options
	terminal terminal
	clock    clockwork.Clock
	ctx      context.Context
	stop     context.CancelFunc
	keys     keymap
	look     look

	session *session
	closing sync.WaitGroup // sessions that were switched away from, and prompts being saved
	dialog  dialog
	input   *inputLine
	notices notices

	prompts      []string
	promptsSaved chan struct{} // closed when the latest save is over

	reads      uint64 // from the terminal
	background backgroundReply
	ticker     ticker

	width, height int
	canvas        draw.Canvas
	zones         []zone
	frame         string // empty when it has to be drawn again
}

func newApp(opts Options, term terminal) (*app, error) {
	a := &app{opts: opts, terminal: term, clock: clockwork.NewRealClock()}
	if opts.Open == nil {
		return nil, errors.New("ui: Options.Open is required")
	}
	var err error
	if a.keys, err = newKeymap(opts.Keys); err != nil {
		return nil, err
	}
	if a.look, err = newLook(opts, term.getenv); err != nil {
		return nil, err
	}
	opened, err := opts.Open(opts.Context)
	if err != nil {
		return nil, err
	}
	if opts.LoadPrompts != nil {
		a.prompts = opts.LoadPrompts()
	}
	a.ctx, a.stop = context.WithCancel(context.Background())
	a.session = a.newSession(opts.Context, opened)
	return a, nil
}

func (a *app) close() error {
	if form, open := a.dialog.(*spawnForm); open { // a signal, or the terminal has gone
		form.keep(a)
	}
	a.stop()
	defer a.closing.Wait()
	return a.session.close()
}

func (a *app) Init() tea.Cmd {
	return tea.Batch(a.session.start(), a.detectBackground(), a.watchTheme(a.look.scheme, ""), a.enableMouse(), a.keepTime())
}

func (a *app) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case readMsg:
		a.reads++
		return a, nil
	case step:
		cmd = msg(a)
	case tea.KeyMsg:
		cmd = a.onKeys(msg)
	case tea.MouseMsg:
		cmd = a.onMouse(msg)
	case tea.WindowSizeMsg:
		a.width, a.height = msg.Width, msg.Height
	case tea.ResumeMsg:
		cmd = a.enableMouse()
	default:
		return a, nil
	}
	a.frame = ""
	return a, tea.Batch(cmd, a.session.settle(a), a.keepTime())
}

func (a *app) View() string {
	if a.frame == "" {
		a.zones = a.zones[:0]
		a.drawScreen(a.canvas.Reset(a.width, a.height))
		a.frame = a.canvas.Render(a.look.Theme)
	}
	return a.frame
}

func (a *app) onKeys(msg tea.KeyMsg) tea.Cmd {
	if msg.Paste {
		return a.onKey(msg)
	}
	var cmds []tea.Cmd
	for _, press := range presses(msg) {
		taken, color := a.background.take(press)
		switch {
		case color != nil:
			a.look.onBackground(*color)
		case taken:
		case press.Alt && !a.takesAlt(press): // esc and a key in one read look like alt and that key
			press.Alt = false
			cmds = append(cmds, a.onKey(tea.KeyMsg{Type: tea.KeyEsc}), a.onKey(press))
		default:
			cmds = append(cmds, a.onKey(press))
		}
	}
	return tea.Batch(cmds...)
}

func (a *app) takesAlt(press tea.KeyMsg) bool {
	if _, typing := a.dialog.(*spawnForm); typing || a.input != nil {
		return slices.Contains(keys("alt+b alt+f alt+d alt+left alt+right alt+backspace alt+delete"), press.String())
	}
	return slices.ContainsFunc(a.keys, func(act action) bool { return slices.Contains(act.keys, keyName(press)) })
}

func (a *app) onKey(press tea.KeyMsg) tea.Cmd {
	a.notices.onKey()
	switch {
	case press.Type == tea.KeyCtrlC:
		return a.interrupt()
	case press.Type == tea.KeyCtrlZ && a.keys.is(press, "suspend"):
		return tea.Suspend
	case a.tooSmall():
		return a.onKeyUnseen(press)
	case a.dialog != nil:
		return a.dialog.key(a, press)
	case a.input != nil:
		return a.input.key(a, press)
	case press.Paste:
		return a.inform("Paste ignored: there is nowhere to type here.")
	}
	return a.dispatch(press)
}

// onKeyUnseen takes keys while the window is too small to show what they would do.
func (a *app) onKeyUnseen(press tea.KeyMsg) tea.Cmd {
	if !press.Paste && a.keys.is(press, "quit") && a.session.workAtStake() == 0 {
		return tea.Quit
	}
	return nil
}

// ticker is the one timer that redraws ages and lets time raise attention.
type ticker struct {
	every  time.Duration
	cancel context.CancelFunc
}

const (
	busyTick = time.Second
	idleTick = 10 * time.Second // nothing shown counts seconds, but an agent may still fall silent
)

func (a *app) keepTime() tea.Cmd {
	every := idleTick
	if a.notices.passing() || a.session.countsSeconds() {
		every = busyTick
	}
	if a.ticker.every != 0 && a.ticker.every <= every {
		return nil
	}
	if a.ticker.cancel != nil {
		a.ticker.cancel()
	}
	ctx, cancel := context.WithCancel(a.ctx)
	a.ticker = ticker{every, cancel}
	wait := every - time.Duration(a.clock.Now().UnixNano())%every
	return func() tea.Msg {
		if !sleep(ctx, a.clock, wait) {
			return nil
		}
		return step(func(a *app) tea.Cmd {
			a.ticker.every = 0
			a.notices.expire(a.clock.Now())
			return a.session.tick(a)
		})
	}
}

// sleep reports whether all of d passed before ctx ended.
func sleep(ctx context.Context, clock clockwork.Clock, d time.Duration) bool {
	timer := clock.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.Chan():
		return true
	case <-ctx.Done():
		return false
	}
}
