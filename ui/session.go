package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"syscall"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/jonboulle/clockwork"

	"inflight/model"
	"inflight/model/wire"
)

const (
	batchEvery  = 25 * time.Millisecond // changes gather for this long, so a storm costs few frames
	largeBatch  = 128                   // records
	callTimeout = 30 * time.Second
	accessSoon  = 100 * time.Millisecond // the first wait before asking an unusable socket again
	accessEvery = 10 * time.Second
	bellEvery   = 5 * time.Second
)

// session is everything that belongs to one hub. Switching context drops all of it, so no mark,
// dialog or late answer can cross to another.
type session struct {
	Session
	name   string
	clock  clockwork.Clock
	ctx    context.Context
	cancel context.CancelFunc

	fleet     *model.Fleet
	following wire.Ref
	raised    uint64
	rang      time.Time

	access        model.Access
	accessSettled bool // a socket that is still unusable is no longer just starting
	stopAccess    context.CancelFunc

	views []page
	view  int
	stack []page // drilled into from the view

	marks      map[wire.Ref]bool
	cancelling map[wire.Ref]cancelKind
	lastBulk   *bulk
	draft      *spawnForm
	spawned    []*spawned // the latest few
	awaiting   int        // spawned here, and not yet ended
}

func (a *app) newSession(name string, opened Session) *session {
	s := &session{
		Session: opened, name: name, clock: a.clock, fleet: model.New(),
		access: model.Access{Problem: "still checking the socket; try again in a moment"},
		marks:  map[wire.Ref]bool{}, cancelling: map[wire.Ref]cancelKind{},
	}
	s.ctx, s.cancel = context.WithCancel(a.ctx)
	s.views = []page{newOverview(s), newWorkPage(s), newAgentsPage(s), newPluginsPage(s), newEventsPage(s), newHistoryPage(s)}
	return s
}

func (s *session) start() tea.Cmd { return tea.Batch(s.listen(0), s.checkAccess(0)) }

func (s *session) close() error {
	if s.cancel(); s.Close == nil {
		return nil
	}
	return s.Close()
}

// background runs work off the event loop. Its outcome is dropped if the session has ended meanwhile.
func (s *session) background(work func() step) tea.Cmd {
	return func() (msg tea.Msg) {
		defer func() {
			// Bubble Tea would report it before it leaves the alternate screen, which wipes the report.
			if cause := recover(); cause != nil {
				report := fmt.Sprintf("%v\n\n%s", cause, debug.Stack())
				msg = step(func(*app) tea.Cmd { panic(report) })
			}
		}()
		outcome := work()
		if outcome == nil {
			return nil
		}
		return step(func(a *app) tea.Cmd {
			if a.session != s {
				return nil
			}
			return outcome(a)
		})
	}
}

// call is background for work that must answer within callTimeout.
func (s *session) call(work func(ctx context.Context) step) tea.Cmd {
	return s.background(func() step {
		ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
		defer cancel()
		return work(ctx)
	})
}

func (s *session) listen(after time.Duration) tea.Cmd {
	return s.background(func() step {
		if after > 0 && !sleep(s.ctx, s.clock, after) {
			return nil
		}
		changes, err := s.Source.Next(s.ctx)
		if s.ctx.Err() != nil {
			return nil
		}
		return func(a *app) tea.Cmd {
			cmd := s.apply(a, changes)
			if err != nil {
				s.fleet.Apply(model.Change{Link: &model.Link{State: model.LinkDown, Cause: "the feed has ended: " + err.Error(), Fix: "start the dashboard again"}})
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
	if records >= largeBatch {
		return 0
	}
	return batchEvery
}

func (s *session) apply(a *app, changes []model.Change) tea.Cmd {
	before := s.fleet.Link()
	for _, change := range changes {
		s.fleet.Apply(change)
	}
	cmd := s.tick(a)
	if link := s.fleet.Link(); link.State == model.LinkLive && (before.State != link.State || before.Boot != link.Boot) {
		return tea.Batch(cmd, s.checkAccess(0))
	}
	return cmd
}

// tick brings the fleet up to the clock, and rings if something has come to need attention.
func (s *session) tick(a *app) tea.Cmd {
	now := s.clock.Now()
	if s.Player == nil {
		s.fleet.Tick(now)
	} else if at := s.Player.Playback(); !at.Seeking {
		s.fleet.Tick(at.Position)
	}
	s.followCancels(a)
	raised := s.fleet.Raised() > s.raised
	if s.raised = s.fleet.Raised(); !raised || !a.opts.Bell || now.Sub(s.rang) < bellEvery {
		return nil
	}
	s.rang = now
	return a.terminal.send("\a")
}

// settle runs after every message: the page catches up, and the source follows what is in view.
func (s *session) settle(a *app) tea.Cmd {
	cmd := a.page().settle(a)
	var ref wire.Ref
	if c, ok := a.dialog.(*confirmation); ok {
		ref = c.about
	} else if p, ok := a.page().(follower); ok {
		ref = p.follows()
	}
	if ref != s.following {
		s.following = ref
		s.Source.Follow(ref)
	}
	return cmd
}

// checkAccess asks what the socket is, and keeps asking: soon while it is unusable, then rarely.
func (s *session) checkAccess(after time.Duration) tea.Cmd {
	if s.whyReadOnly() != "" {
		return nil
	}
	if s.stopAccess != nil {
		s.stopAccess()
	}
	current, stop := context.WithCancel(s.ctx)
	s.stopAccess = stop
	return s.background(func() step {
		if after > 0 && !sleep(current, s.clock, after) {
			return nil
		}
		ctx, cancel := context.WithTimeout(current, callTimeout)
		defer cancel()
		access := s.Commands.Access(ctx)
		return func(*app) tea.Cmd {
			if current.Err() != nil {
				return nil
			}
			s.accessSettled = after > 3*accessSoon
			if s.access = access; s.fleet.CanWrite(access) == nil {
				return s.checkAccess(accessEvery)
			}
			return s.checkAccess(min(max(after+after/2, accessSoon), accessEvery))
		}
	})
}

func (s *session) whyReadOnly() string {
	switch {
	case s.Player != nil:
		return "a replay is read-only"
	case s.ReadOnly:
		return "read-only: --read-only or this context forbids writes"
	case s.Commands == nil && s.NoCommands != "":
		return s.NoCommands
	case s.Commands == nil:
		return s.fleet.CanWrite(model.Access{}).Error()
	}
	return ""
}

// now is the hub's time as of the rows: ages stand still while they are stale.
func (s *session) now() time.Time { return s.fleet.Now().Add(-s.fleet.StaleFor()) }

func (s *session) live() bool { return s.fleet.Link().State == model.LinkLive }

// stale reports whether there are rows, and they cannot be trusted.
func (s *session) stale() bool {
	return s.fleet.Link().State == model.LinkStale || s.fleet.StaleFor() > 0
}

func (s *session) countsSeconds() bool {
	if s.Player != nil {
		at := s.Player.Playback()
		return !at.Paused || at.Seeking
	}
	return !s.live() || s.fleet.Counts().Live > 0 || s.fleet.Counts().AgentAttention > 0 ||
		s.fleet.Stats().PerMinute > 0 || s.view == agentsView
}

func (s *session) short(id wire.AgentID) string { return string(id.In(s.fleet.Link().Namespace)) }

// workAtStake counts the delegations that closing the session would end.
func (s *session) workAtStake() int {
	switch {
	case s.OwnsFleet:
		return max(s.fleet.Counts().Live, s.awaiting)
	case s.OwnsSpawned:
		return s.awaiting
	}
	return 0
}

func (s *session) title() string { return cmp.Or(s.name, string(s.fleet.Link().Namespace)) }

func why(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

var errNoAnswer = errors.New("no answer")

// unanswered marks the error of a write whose outcome is unknown: it timed out, or the socket closed on it.
func unanswered(err error) error {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w in time; check before trying again", errNoAnswer)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return fmt.Errorf("%w; check before trying again (%w)", errNoAnswer, err)
	}
	return err
}

// wasNot words the failure of a write, and claims no more than is known.
func wasNot(subject, done string, err error) string {
	if errors.Is(err, errNoAnswer) {
		return subject + " may or may not have been " + done
	}
	return subject + " was not " + done
}
