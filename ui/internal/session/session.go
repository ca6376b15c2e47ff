package session

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/jonboulle/clockwork"

	"inflight/internal/wake"
	"inflight/model"
	"inflight/model/wire"
	"inflight/ui/internal/widget"
)

// The pace of a session.
const (
	BatchEvery  = 25 * time.Millisecond // changes gather for this long, so a storm costs few frames
	LargeBatch  = 128                   // records
	CallTimeout = 30 * time.Second
	accessSoon  = 100 * time.Millisecond // the first wait before asking an unusable socket again
	AccessEvery = 10 * time.Second
)

// Session is everything that belongs to one hub. Switching context drops all of it, so no mark,
// dialog or late answer can cross to another.
type Session struct {
	Config
	Name   string
	Clock  clockwork.Clock
	Ctx    context.Context
	cancel context.CancelFunc

	Fleet     *model.Fleet
	following wire.Ref
	wholeHold *wholeHold

	PageCtx   context.Context // ends when another page takes the screen
	page      Page
	leavePage context.CancelFunc

	Access        model.Access
	AccessSettled bool // a socket that is still unusable is no longer just starting
	stopAccess    context.CancelFunc

	Marks      map[wire.Ref]bool
	Cancelling map[wire.Ref]cancelKind
	LastBulk   Report
	Draft      Dialog // a form that was put aside
	Answering  Dialog // a question's form that was put aside
	Messages   Messages
	Mine       []*Spawned // the latest few
	Awaiting   int        // spawned here, and not yet ended
}

// Report is the outcome of an act on many rows.
type Report interface {
	Summary() string
	Write(d *widget.Document)
}

// New returns a session that ends with ctx, or when it is shut.
func New(ctx context.Context, clock clockwork.Clock, name string, config Config) *Session {
	s := &Session{
		Config: config, Name: name, Clock: clock, Fleet: model.New(),
		Access: model.Access{Problem: "still checking the socket; try again in a moment"},
		Marks:  map[wire.Ref]bool{}, Cancelling: map[wire.Ref]cancelKind{},
	}
	s.Fleet.LogAttention()
	s.Ctx, s.cancel = context.WithCancel(ctx)
	return s
}

// Start begins to read the source and to check the socket.
func (s *Session) Start() tea.Cmd { return tea.Batch(s.listen(0), s.CheckAccess(0)) }

// Shut ends the session's background work, and then closes it.
func (s *Session) Shut() error {
	s.cancel()
	if s.Close == nil {
		return nil
	}
	return s.Close()
}

// Background runs work off the event loop. Its outcome is dropped if the session has ended meanwhile.
func (s *Session) Background(work func() Step) tea.Cmd {
	return func() (msg tea.Msg) {
		defer func() {
			// Bubble Tea would report it before it leaves the alternate screen, which wipes the report.
			if cause := recover(); cause != nil {
				report := fmt.Sprintf("%v\n\n%s", cause, debug.Stack())
				msg = Step(func(Host) tea.Cmd { panic(report) })
			}
		}()
		outcome := work()
		if outcome == nil {
			return nil
		}
		return Step(func(host Host) tea.Cmd {
			if host.Session() != s {
				return nil
			}
			return outcome(host)
		})
	}
}

// Call is [Session.Background] for work that must answer within [CallTimeout].
func (s *Session) Call(work func(ctx context.Context) Step) tea.Cmd {
	return s.Background(func() Step {
		ctx, cancel := context.WithTimeout(s.Ctx, CallTimeout)
		defer cancel()
		return work(ctx)
	})
}

func (s *Session) listen(after time.Duration) tea.Cmd {
	return s.Background(func() Step {
		if after > 0 && !Sleep(s.Ctx, s.Clock, after) {
			return nil
		}
		changes, err := s.Source.Next(s.Ctx)
		if s.Ctx.Err() != nil {
			return nil
		}
		return func(host Host) tea.Cmd {
			cmd := s.Apply(host, changes)
			if err != nil {
				s.Fleet.Apply(model.Change{Link: &model.Link{State: model.LinkDown, Cause: "the feed has ended: " + err.Error(), Fix: "start the dashboard again"}})
				return cmd
			}
			return tea.Batch(cmd, s.listen(pauseAfter(changes)))
		}
	})
}

// pauseAfter lets changes gather, unless the batch was so large that more are probably waiting.
func pauseAfter(changes []model.Change) time.Duration {
	records := len(changes)
	for _, change := range changes {
		if change.Changes != nil {
			records += len(change.Changes.Delegations) + len(change.Changes.Agents)
		}
	}
	if records >= LargeBatch {
		return 0
	}
	return BatchEvery
}

// Apply folds a batch of changes into the fleet.
func (s *Session) Apply(host Host, changes []model.Change) tea.Cmd {
	before := s.Fleet.Link()
	for _, change := range changes {
		if change.Changes != nil && s.Live() {
			s.reportLateDecisions(host, change.Changes.Notes)
		}
		s.Fleet.Apply(change)
	}
	s.Tick(host)
	if link := s.Fleet.Link(); link.State == model.LinkLive && (before.State != link.State || before.Boot != link.Boot) {
		return s.CheckAccess(0)
	}
	return nil
}

// Tick brings the fleet up to the clock.
func (s *Session) Tick(host Host) {
	if s.Player == nil {
		s.Fleet.Tick(s.Clock.Now())
	} else if at := s.Player.Playback(); !at.Seeking {
		s.Fleet.Tick(at.Position)
	}
	s.followCancels(host)
	s.followMessages(host)
}

// Settle runs after every message: the page catches up, and the source follows what is in view.
func (s *Session) Settle(host Host) tea.Cmd {
	if host.Page() != s.page {
		if s.leavePage != nil {
			s.leavePage()
		}
		s.page = host.Page()
		s.PageCtx, s.leavePage = context.WithCancel(s.Ctx)
	}
	cmd := s.page.Settle(host)
	var ref wire.Ref
	if d, ok := host.Dialog().(Follower); ok {
		ref = d.Follows()
	} else if p, ok := host.Page().(Follower); ok {
		ref = p.Follows()
	}
	if ref != s.following {
		s.following = ref
		s.Source.Follow(ref)
	}
	return tea.Batch(cmd, s.recallHold())
}

// CheckAccess asks what the socket is, and keeps asking: soon while it is unusable, then rarely.
func (s *Session) CheckAccess(after time.Duration) tea.Cmd {
	if s.WhyReadOnly() != "" {
		return nil
	}
	if s.stopAccess != nil {
		s.stopAccess()
	}
	current, stop := context.WithCancel(s.Ctx)
	s.stopAccess = stop
	return s.Background(func() Step {
		if after > 0 && !Sleep(current, s.Clock, after) {
			return nil
		}
		ctx, cancel := context.WithTimeout(current, CallTimeout)
		defer cancel()
		access := s.Commands.Access(ctx)
		return func(Host) tea.Cmd {
			if current.Err() != nil {
				return nil
			}
			s.AccessSettled = after > 3*accessSoon
			s.Access = access
			if s.Fleet.CanWrite(access) == nil {
				return s.CheckAccess(AccessEvery)
			}
			return s.CheckAccess(min(max(after+after/2, accessSoon), AccessEvery))
		}
	})
}

// WhyReadOnly says why this session can never write, or returns "".
func (s *Session) WhyReadOnly() string {
	switch {
	case s.Player != nil:
		return "a replay is read-only"
	case s.ReadOnly:
		return "read-only: --read-only or this context forbids writes"
	case s.Commands == nil && s.NoCommands != "":
		return s.NoCommands
	case s.Commands == nil:
		return s.Fleet.CanWrite(model.Access{}).Error()
	}
	return ""
}

// Now is the hub's time as of the rows: ages stand still while they are stale.
func (s *Session) Now() time.Time { return s.Fleet.Now().Add(-s.Fleet.StaleFor()) }

// Live reports whether the link is up and in sync.
func (s *Session) Live() bool { return s.Fleet.Link().State == model.LinkLive }

// Stale reports whether there are rows, and they cannot be trusted.
func (s *Session) Stale() bool {
	return s.Fleet.Link().State == model.LinkStale || s.Fleet.StaleFor() > 0
}

// CountsSeconds reports whether anything on screen changes from one second to the next.
func (s *Session) CountsSeconds() bool {
	if s.Player != nil {
		at := s.Player.Playback()
		return !at.Paused || at.Seeking
	}
	return !s.Live() || s.Fleet.Counts().Live > 0 || s.Fleet.Counts().AgentAttention > 0 ||
		s.Fleet.Stats().PerMinute > 0
}

// Short drops the namespace on screen from an agent's id.
func (s *Session) Short(id wire.AgentID) string { return string(id.In(s.Fleet.Link().Namespace)) }

// WorkAtStake counts the delegations that closing the session would end.
func (s *Session) WorkAtStake() int {
	switch {
	case s.OwnsFleet:
		return max(s.Fleet.Counts().Live, s.Awaiting)
	case s.OwnsSpawned:
		return s.Awaiting
	}
	return 0
}

// Title names the session: its context, or else its namespace.
func (s *Session) Title() string { return cmp.Or(s.Name, string(s.Fleet.Link().Namespace)) }

// Sleep reports whether all of d passed before ctx ended.
func Sleep(ctx context.Context, clock clockwork.Clock, d time.Duration) bool {
	timer := clock.NewTimer(d)
	defer timer.Stop()
	return wake.Await(ctx, timer.Chan()) == nil
}

// Trouble is a lasting problem of the session itself, as a sentence, or "".
func (s *Session) Trouble() (words string) {
	if s.Problem != nil {
		words = widget.Sentence(widget.ErrorText(s.Problem()))
	}
	if words == "" && s.Player != nil && s.Player.Playback().Cut {
		return "This recording is cut off mid-line; it plays up to the cut."
	}
	return words
}

// WhyNoWrites says why nothing can be written at present, or returns "".
func (s *Session) WhyNoWrites() string {
	return cmp.Or(s.WhyReadOnly(), widget.ErrorText(s.Fleet.CanWrite(s.Access)))
}
