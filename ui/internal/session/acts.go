package session

import (
	"context"
	"errors"
	"fmt"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/rules/bulk"
	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/ui/internal/widget"
)

// cancelKind says how a cancel that has not come to its end was sent.
type cancelKind uint8

// How a row is being cancelled.
const (
	NotCancelling cancelKind = iota
	cancelledAlone
	CancelledInBulk
)

// WhyNotAct says why act would be refused, or returns "".
func (s *Session) WhyNotAct(act wire.Act) string {
	if why := s.WhyReadOnly(); why != "" {
		return why
	}
	return widget.ErrorText(s.Fleet.CanAct(s.Access, act))
}

// WhyNotCancel says why target cannot be cancelled now, or returns "".
func (s *Session) WhyNotCancel(target model.Delegation) string {
	if why := s.WhyNotAct(wire.Act{Kind: wire.ActCancel, Ref: target.Ref}); why != "" {
		return why
	}
	switch _, listed := s.Fleet.Delegation(target.Ref); {
	case !listed && !target.State.Live():
		return target.Label() + " has already ended"
	case s.Cancelling[target.Ref] != NotCancelling:
		return target.Label() + " is already being cancelled"
	}
	return ""
}

// SendCancel sends a cancel. Its success is reported later, when the row shows how it ended.
func (s *Session) SendCancel(ref wire.Ref, reason string) tea.Cmd {
	s.Cancelling[ref] = cancelledAlone
	return s.Call(func(ctx context.Context) Step {
		_, err := s.Commands.Act(ctx, wire.Act{Kind: wire.ActCancel, Ref: ref, Reason: reason})
		return func(host Host) tea.Cmd {
			if err == nil {
				return nil
			}
			delete(s.Cancelling, ref)
			return ReportAct(host, ref.Label(), "cancelled", wire.Acted{}, err)
		}
	})
}

// followCancels reports a cancel only once the hub has shown how it came out.
func (s *Session) followCancels(host Host) {
	for ref, kind := range s.Cancelling {
		d, listed := s.Fleet.Delegation(ref)
		stored := text.StoredStop(&d.Delegation)
		if listed && (d.State.Live() || d.Stop == wire.StopRequested && stored == "") {
			continue
		}
		delete(s.Cancelling, ref)
		if !listed || kind == CancelledInBulk {
			continue
		}
		switch {
		case d.State == wire.StateLost:
			host.Warn(ref.Label() + " is lost, and it may not have stopped: check " + s.Short(d.To) + ".")
		case d.State != wire.StateCancelled:
			host.Warn(ref.Label() + " ended before the cancel reached it: " + string(d.State) + ".")
		case stored != "":
			host.Warn("The cancel of " + ref.Label() + " is " + stored)
		case d.To == "":
			host.Succeed(ref.Label() + " has left the queue; it never started.")
		case d.Stop == wire.StopConfirmed:
			host.Succeed(ref.Label() + " has stopped: no process of it is left.")
		default:
			host.Warn(ref.Label() + " is cancelled, but its stop is unconfirmed: check " + s.Short(d.To) + ".")
		}
	}
}

// SendAct performs an act that is over once the hub has taken it.
func (s *Session) SendAct(act wire.Act, subject, done string) tea.Cmd {
	return s.Call(func(ctx context.Context) Step {
		acted, err := s.Commands.Act(ctx, act)
		return func(host Host) tea.Cmd { return ReportAct(host, subject, done, acted, err) }
	})
}

// ReportAct says what the hub made of an act, and claims no more than is known.
func ReportAct(host Host, subject, done string, acted wire.Acted, err error) tea.Cmd {
	switch {
	case err != nil:
		return host.Fail(WasNot(subject, done, err), Unanswered(err))
	case !acted.StoredUntil.IsZero():
		return host.Warn(subject + " is " + done + ", but its worker is away; the decision is stored until it returns")
	}
	return host.Succeed(subject + " is " + done + ".")
}

// Spawned is a delegation that this session started, with its whole prompt and, later, result.
type Spawned struct {
	wire.Whole
	Ref     wire.Ref
	Problem error // why the result could not be awaited
}

// SpawnedAs returns nil unless this session started ref.
func (s *Session) SpawnedAs(ref wire.Ref) *Spawned {
	for _, mine := range s.Mine {
		if mine.Ref.ID == ref.ID && (mine.Ref.Admission == 0 || mine.Ref == ref) {
			return mine
		}
	}
	return nil
}

// Unanswered adds advice to the error of a write whose outcome is unknown.
func Unanswered(err error) error {
	switch {
	case bulk.OutcomeOf(err) != bulk.Unknown:
		return err
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no answer in time; check before trying again (%w)", err)
	}
	return fmt.Errorf("no answer; check before trying again (%w)", err)
}

// WasNot words the failure of a write.
func WasNot(subject, done string, err error) string {
	if bulk.OutcomeOf(err) == bulk.Unknown {
		return subject + " may or may not have been " + done
	}
	return subject + " was not " + done
}

// reportLateDecisions takes back the success of this socket's decisions that never reached their agent.
func (s *Session) reportLateDecisions(host Host, notes []wire.Note) {
	for _, note := range notes {
		if note.TooLate && note.Act != nil && note.Agent == s.Access.Info.Namespace.Agent(s.Access.Info.Name) {
			host.Fail("The decision on "+note.Act.Ref.Label()+" came too late", errors.New("the agent had withdrawn its request"))
		}
	}
}
