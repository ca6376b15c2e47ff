package ui

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"

	"inflight/internal/testkit"
	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/ui/internal/session"
)

var update = flag.Bool("update", false, "rewrite golden screens and docs/reference/keys.md")

func TestMain(m *testing.M) {
	time.Local = time.UTC
	if role := os.Getenv(childRole); role != "" {
		os.Exit(runChild(role))
	}
	os.Exit(m.Run())
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// driver runs the dashboard as Bubble Tea would, inside a synctest bubble: press, settle, look.
type driver struct {
	t    failer
	app  *app
	hub  *fakeHub
	env  map[string]string
	msgs chan tea.Msg

	quit, suspended bool
	updates         int

	mu      sync.Mutex
	written string // to the terminal, beside frames and titles
}

type setup func(*Options, *Session)

// screenTest opens an 80x24 dashboard, at three in the morning, on a hub that has said nothing yet.
func screenTest(t *testing.T, test func(*driver), setups ...setup) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		d := newDriver(t, setups...)
		defer d.close()
		test(d)
	})
}

func newDriver(t failer, setups ...setup) *driver {
	time.Sleep(3 * time.Hour)
	d := &driver{t: t, hub: newFakeHub(), env: map[string]string{"COLORTERM": "truecolor"}, msgs: make(chan tea.Msg)}
	session := Session{Source: d.hub, Commands: d.hub}
	opts := Options{Context: "prod", Open: func(string) (Session, error) { return session, nil }}
	for _, change := range setups {
		change(&opts, &session)
	}
	var err error
	d.app, err = newApp(opts, terminal{
		getenv: func(name string) string { return d.env[name] },
		write: func(sequence string) {
			d.mu.Lock()
			defer d.mu.Unlock()
			if !strings.HasPrefix(sequence, "\x1b]2;") {
				d.written += sequence
			}
		},
		release: func(run func() error, done tea.ExecCallback) tea.Cmd {
			return func() tea.Msg { return done(run()) }
		},
		run: (*exec.Cmd).Run,
		suspend: func() error {
			d.suspended = true
			return nil
		},
	})
	testkit.Must(t, err)
	d.run(d.app.Init())
	d.resize(80, 24)
	return d
}

func (d *driver) close() {
	if err := d.app.close(); err != nil {
		d.t.Fatalf("close: %v", err)
	}
	synctest.Wait()
}

func (d *driver) run(cmd tea.Cmd) {
	if cmd == nil {
		return
	}
	go func() {
		select {
		case d.msgs <- cmd():
		case <-d.app.ctx.Done():
		}
	}()
}

func (d *driver) deliver(msg tea.Msg) {
	switch msg := msg.(type) {
	case nil:
	case tea.BatchMsg:
		for _, cmd := range msg {
			d.run(cmd)
		}
	case tea.QuitMsg:
		d.quit = true
	default:
		d.updates++
		_, cmd := d.app.Update(msg)
		d.run(cmd)
	}
}

// settle delivers messages until everything waits for time or for the hub, then draws.
func (d *driver) settle() {
	for {
		synctest.Wait()
		select {
		case msg := <-d.msgs:
			d.deliver(msg)
		default:
			d.app.View()
			return
		}
	}
}

// wait lets time pass.
func (d *driver) wait(length time.Duration) {
	for over := time.After(length); ; {
		select {
		case msg := <-d.msgs:
			d.deliver(msg)
		case <-over:
			d.settle()
			return
		}
	}
}

func (d *driver) resize(width, height int) {
	d.deliver(tea.WindowSizeMsg{Width: width, Height: height})
	d.settle()
}

func keyMsg(name string) tea.KeyMsg {
	if name == "alt+enter" {
		return tea.KeyMsg{Type: tea.KeyEnter, Alt: true}
	}
	if name == "space" {
		return tea.KeyMsg{Type: tea.KeySpace, Runes: []rune{' '}}
	}
	for kind := tea.KeyF20; kind <= tea.KeyBackspace; kind++ {
		if key := (tea.KeyMsg{Type: kind}); kind != tea.KeyRunes && key.String() == name {
			return key
		}
	}
	runes, alt := strings.CutPrefix(name, "alt+")
	return tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(runes), Alt: alt}
}

// press sends each key, or run of text, in a read of its own.
func (d *driver) press(names ...string) {
	for _, name := range names {
		d.pressTogether(name)
	}
}

func (d *driver) pressTogether(names ...string) {
	d.deliver(readMsg{})
	for _, name := range names {
		d.deliver(keyMsg(name))
	}
	d.settle()
}

func (d *driver) paste(s string) {
	d.deliver(readMsg{})
	d.deliver(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(s), Paste: true})
	d.settle()
}

// feed delivers changes as one batch.
func (d *driver) feed(changes ...model.Change) {
	d.hub.batches <- stamped(changes)
	d.wait(session.BatchEvery)
}

func (d *driver) put(rows ...wire.Delegation) {
	d.feed(model.Change{Changes: &wire.Changes{Now: wire.At(time.Now()), Delegations: rows}})
}

func (d *driver) screen() string { return ansi.Strip(d.app.View()) }

func (d *driver) terminalOutput() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.written
}

// see checks that each pattern matches the screen.
func (d *driver) see(patterns ...string) {
	d.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(d.screen()) {
			d.t.Fatalf("no %q on:\n%s", pattern, d.screen())
		}
	}
}

func (d *driver) seeNo(patterns ...string) {
	d.t.Helper()
	for _, pattern := range patterns {
		if regexp.MustCompile(pattern).MatchString(d.screen()) {
			d.t.Fatalf("%q is on:\n%s", pattern, d.screen())
		}
	}
}

var (
	styleSequence = regexp.MustCompile(`\x1b\[[0-9;]*m`)
	pinnedEmoji   = regexp.MustCompile(`\x1b\[2?X([^\x1b]+)\x1b\[[0-9]+G`)
)

// fits checks that the frame is within the window, and holds no control but styles, line feeds and what pins an emoji to its cells.
func (d *driver) fits() {
	d.t.Helper()
	lines := strings.Split(pinnedEmoji.ReplaceAllString(styleSequence.ReplaceAllString(d.app.View(), ""), "$1"), "\n")
	if len(lines) > max(d.app.height, 1) {
		d.t.Fatalf("%d lines in a window of %d", len(lines), d.app.height)
	}
	for _, line := range lines {
		width := ansi.StringWidth(line)
		if width > d.app.width || strings.ContainsFunc(line, text.Unsafe) {
			d.t.Fatalf("%+q does not belong in a window %d wide", line, d.app.width)
		}
		if strings.HasPrefix(line, "│") && width != d.app.width {
			d.t.Fatalf("a border has moved: %q is %d wide, want %d", line, width, d.app.width)
		}
	}
}

func same[T any](d *driver, got, want T) {
	d.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		d.t.Fatalf("(-want +got):\n%s\non:\n%s", diff, d.screen())
	}
}

// acted checks every act that the hub has been sent.
func (d *driver) acted(want ...wire.Act) {
	d.t.Helper()
	same(d, d.hub.sentActs(), want)
}

// fakeHub is a Source and Commands that do as a test says, and remember what they were sent.
// Its functions are set while the dashboard is settled.
type fakeHub struct {
	batches  chan []model.Change
	access   model.Access
	details  map[wire.Ref]wire.Detail
	wholes   map[wire.Ref]wire.Whole
	onAct    func(context.Context, wire.Act) error
	onSpawn  func(context.Context) error
	history  func(wire.HistoryQuery) (wire.HistoryPage, error)
	outcomes chan wire.Outcome

	mu       sync.Mutex
	acts     []wire.Act
	spawns   []spawnCall
	queries  []wire.HistoryQuery
	followed wire.Ref
	redials  int
}

type spawnCall struct {
	Request wire.Request
	RetryOf wire.Ref
}

func newFakeHub() *fakeHub {
	return &fakeHub{
		batches: make(chan []model.Change, 16), outcomes: make(chan wire.Outcome, 1),
		details: map[wire.Ref]wire.Detail{}, wholes: map[wire.Ref]wire.Whole{},
		access: model.Access{Socket: model.SocketOurs, Info: wire.InfoReply{Connected: true, Identity: wire.Identity{
			Boot: boot, Namespace: namespace, Name: "oncall", Type: wire.Primary, Operator: true,
		}}},
	}
}

func (h *fakeHub) locked(do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do()
}

func (h *fakeHub) sentActs() (acts []wire.Act) {
	h.locked(func() { acts = slices.Clone(h.acts) })
	return acts
}

func (h *fakeHub) Next(ctx context.Context) ([]model.Change, error) {
	select {
	case batch := <-h.batches:
		return batch, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (h *fakeHub) Follow(ref wire.Ref) { h.followed = ref }

func (h *fakeHub) Redial() { h.redials++ }

func (h *fakeHub) Access(context.Context) (access model.Access) {
	h.locked(func() { access = h.access })
	return access
}

func (h *fakeHub) Describe(_ context.Context, ref wire.Ref) (wire.Detail, error) {
	if detail, ok := h.details[ref]; ok {
		return detail, nil
	}
	return wire.Detail{}, wire.Errorf(wire.CodeNotFound, "no such delegation")
}

func (h *fakeHub) Recall(_ context.Context, ref wire.Ref) (wire.Whole, error) {
	if whole, ok := h.wholes[ref]; ok {
		return whole, nil
	}
	return wire.Whole{}, wire.Errorf(wire.CodeNotFound, "its text is no longer kept")
}

func (h *fakeHub) History(_ context.Context, query wire.HistoryQuery) (wire.HistoryPage, error) {
	h.locked(func() { h.queries = append(h.queries, query) })
	if h.history == nil {
		return wire.HistoryPage{}, nil
	}
	return h.history(query)
}

func (h *fakeHub) Act(ctx context.Context, act wire.Act) (wire.Acted, error) {
	h.locked(func() { h.acts = append(h.acts, act) })
	if h.onAct == nil {
		return wire.Acted{}, nil
	}
	return wire.Acted{}, h.onAct(ctx, act)
}

func (h *fakeHub) Spawn(ctx context.Context, request wire.Request, retryOf wire.Ref) (model.Spawned, error) {
	h.locked(func() { h.spawns = append(h.spawns, spawnCall{request, retryOf}) })
	if h.onSpawn != nil {
		if err := h.onSpawn(ctx); err != nil {
			return model.Spawned{}, err
		}
	}
	return model.Spawned{Ref: wire.Ref{Boot: boot, ID: "mine", Admission: 900}, Handle: "h", AssignedTo: "prod/build-3"}, nil
}

func (h *fakeHub) Await(ctx context.Context, _ wire.Handle) (wire.Outcome, error) {
	select {
	case outcome := <-h.outcomes:
		return outcome, nil
	case <-ctx.Done():
		return wire.Outcome{}, ctx.Err()
	}
}

// fakePlayer does at once what a recording's player does by sending changes.
type fakePlayer struct {
	at           model.Playback
	steps, jumps int
}

func (p *fakePlayer) Playback() model.Playback { return p.at }
func (p *fakePlayer) Pause(paused bool)        { p.at.Paused = paused }
func (p *fakePlayer) Step()                    { p.steps++ }
func (p *fakePlayer) SetSpeed(speed float64)   { p.at.Speed = speed }
func (p *fakePlayer) Seek(to time.Time)        { p.at.Position = to }
func (p *fakePlayer) NextAttention()           { p.jumps++ }
