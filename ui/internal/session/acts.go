package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

	tea "github.com/charmbracelet/bubbletea"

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
			err = Unanswered(err)
			return host.Fail(WasNot(ref.Label(), "cancelled", err), err)
		}
	})
}

// followCancels reports a cancel only once the hub has shown how it came out.
func (s *Session) followCancels(host Host) {
	for ref, kind := range s.Cancelling {
		d, listed := s.Fleet.Delegation(ref)
		if listed && (d.State.Live() || d.Stop == wire.StopRequested) {
			continue
		}
		if delete(s.Cancelling, ref); !listed || kind == CancelledInBulk {
			continue
		}
		switch {
		case d.State == wire.StateLost:
			host.Warn(ref.Label() + " is lost, and it may not have stopped: check " + s.Short(d.To) + ".")
		case d.State != wire.StateCancelled:
			host.Warn(ref.Label() + " ended before the cancel reached it: " + string(d.State) + ".")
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
		_, err := s.Commands.Act(ctx, act)
		return func(host Host) tea.Cmd {
			if err = Unanswered(err); err != nil {
				return host.Fail(WasNot(subject, done, err), err)
			}
			return host.Succeed(subject + " is " + done + ".")
		}
	})
}

// ErrNoAnswer marks a write that may or may not have happened.
var ErrNoAnswer = errors.New("no answer")

// Unanswered marks the error of a write whose outcome is unknown: it timed out, or the socket closed on it.
func Unanswered(err error) error {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w in time; check before trying again", ErrNoAnswer)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return fmt.Errorf("%w; check before trying again (%w)", ErrNoAnswer, err)
	}
	return err
}

// WasNot words the failure of a write, and claims no more than is known.
func WasNot(subject, done string, err error) string {
	if errors.Is(err, ErrNoAnswer) {
		return subject + " may or may not have been " + done
	}
	return subject + " was not " + done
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
