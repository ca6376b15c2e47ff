package ui

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/jonboulle/clockwork"

	"inflight/theme"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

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

	session *session.Session
	pages   pages
	closing sync.WaitGroup // sessions that were switched away from
	dialog  session.Dialog
	input   *inputLine
	notices notices

	prompts session.Prompts
	alerts  alerts

	reads      uint64  // from the terminal
	openedIn   uint64  // the read during which the dialog opened
	pastes     []paste // of the latest read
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
	a.prompts = session.Prompts{Load: opts.LoadPrompts, Save: opts.SavePrompts}
	if opts.LoadPrompts != nil {
		a.prompts.Earlier = opts.LoadPrompts()
	}
	a.ctx, a.stop = context.WithCancel(context.Background())
	a.enter(opts.Context, opened)
	return a, nil
}

func (a *app) close() error {
	if form, open := a.dialog.(session.Keeper); open { // a signal, or the terminal has gone
		form.PutAside(a)
	}
	a.stop()
	defer a.prompts.Flush()
	defer a.closing.Wait()
	return a.session.Shut()
}

func (a *app) Init() tea.Cmd {
	if a.look.depth != theme.NoColor {
		a.terminal.write(backgroundQuery)
	}
	return tea.Batch(a.session.Start(), a.watchTheme(a.look.scheme, ""), a.enableMouse(), a.keepTime())
}

func (a *app) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case readMsg:
		a.pastes = msg.pastes
		if !msg.continued {
			a.reads++
		}
		return a, nil
	case session.Step:
		cmd = msg(a)
	case tea.KeyMsg:
		cmd = a.onKeys(msg)
	case tea.MouseMsg:
		cmd = a.onMouse(msg)
	case tea.WindowSizeMsg:
		a.width, a.height = msg.Width, msg.Height
	default:
		return a, nil
	}
	a.frame = ""
	a.alert()
	return a, tea.Batch(cmd, a.session.Settle(a), a.keepTime())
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
		return a.onPaste(msg)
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
	_, typing := a.dialog.(session.Keeper)
	if typing && press.Type == tea.KeyEnter { // a new line, where enter would send
		return true
	}
	if typing || a.input != nil {
		return slices.Contains(keys("alt+b alt+f alt+d alt+left alt+right alt+backspace alt+delete"), press.String())
	}
	return slices.ContainsFunc(a.keys, func(act action) bool { return slices.Contains(act.keys, widget.KeyName(press)) })
}

func (a *app) onKey(press tea.KeyMsg) tea.Cmd {
	a.notices.latest = nil
	switch {
	case press.Type == tea.KeyCtrlC:
		return a.interrupt()
	case press.Type == tea.KeyCtrlZ && a.keys.Is(press, "suspend"):
		return a.suspend()
	case a.tooSmall():
		return a.onKeyUnseen(press)
	case a.dialog != nil:
		return a.dialog.Key(a, press)
	case a.input != nil:
		return a.input.Key(a, press)
	case press.Paste:
		return a.Inform("Paste ignored: there is nowhere to type here.")
	}
	return a.dispatch(press)
}

// onKeyUnseen takes keys while the window is too small to show what they would do.
func (a *app) onKeyUnseen(press tea.KeyMsg) tea.Cmd {
	if !press.Paste && a.keys.Is(press, "quit") && a.session.WorkAtStake() == 0 {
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
	if a.notices.latest != nil || a.session.CountsSeconds() || a.pages.view == agentsView && a.session.Player == nil {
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
		if !session.Sleep(ctx, a.clock, wait) {
			return nil
		}
		return session.Step(func(session.Host) tea.Cmd {
			a.ticker.every = 0
			a.notices.expire(a.clock.Now())
			a.session.Tick(a)
			return nil
		})
	}
}

func (a *app) Open(d session.Dialog) tea.Cmd {
	a.dialog, a.openedIn = d, a.reads
	return nil
}

func (a *app) Dismiss() tea.Cmd { return a.Open(nil) }

func (a *app) Session() *session.Session { return a.session }
func (a *app) Keys() session.Keys        { return a.keys }
func (a *app) Prompts() *session.Prompts { return &a.prompts }
func (a *app) Dialog() session.Dialog    { return a.dialog }
func (a *app) TypedAhead() bool          { return a.reads == a.openedIn }
