package session

import (
	"context"
	"errors"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/model"
	"inflight/model/wire"
)

// recallRetry is the wait before a request that could not be recalled is asked for again.
const recallRetry = 2 * time.Second

// wholeHold is the request of the delegation in view, read through the socket. An observer is given
// only the start of a long request, and in a metadata_only namespace none of it.
type wholeHold struct {
	ref     wire.Ref
	request wire.RequestID
	hold    *wire.Hold // nil until it has been read
	problem error
	failed  time.Time
}

func (w *wholeHold) isFor(detail *model.Detail) bool {
	return w != nil && detail.Hold != nil && w.ref == detail.Ref && w.request == detail.Hold.Request
}

// Detail is the fleet's, with the whole of its held request if that has been read.
func (s *Session) Detail(ref wire.Ref) (model.Detail, bool) {
	detail, found := s.Fleet.Detail(ref)
	if s.wholeHold.isFor(&detail) && s.wholeHold.hold != nil {
		detail.Hold = s.wholeHold.hold
	}
	return detail, found
}

// WhyHoldUnseen says why less of a request is on screen than the user may read, or returns "".
func (s *Session) WhyHoldUnseen(ref wire.Ref, request wire.RequestID) string {
	detail, _ := s.Detail(ref)
	switch asked := s.wholeHold.isFor(&detail); {
	case detail.Hold == nil || detail.Hold.Request != request:
	case asked && s.wholeHold.problem != nil && detail.Hold.Excerpt:
		return "the rest of the request could not be read: " + s.wholeHold.problem.Error()
	case !detail.Hold.Excerpt:
		return ""
	}
	return "the whole request has not loaded yet"
}

// recallHold reads the request of the followed delegation, if the observer has less than all of it.
func (s *Session) recallHold() tea.Cmd {
	detail, _ := s.Fleet.Detail(s.following)
	if detail.Hold == nil || !detail.Hold.Excerpt && !detail.Withheld || s.WhyNoWrites() != "" || s.Access.Socket != model.SocketOurs {
		return nil
	}
	if !s.wholeHold.isFor(&detail) {
		s.wholeHold = &wholeHold{ref: detail.Ref, request: detail.Hold.Request}
	} else if failed := s.wholeHold.failed; failed.IsZero() || s.Clock.Since(failed) < recallRetry {
		return nil
	}
	w := s.wholeHold
	w.failed = time.Time{}
	return s.Call(func(ctx context.Context) Step {
		whole, err := s.Commands.Recall(ctx, w.ref)
		return func(Host) tea.Cmd {
			switch {
			case err != nil:
				w.problem, w.failed = err, s.Clock.Now()
			case whole.Hold == nil || whole.Hold.Request != w.request:
				w.problem = errors.New("the hub did not give it")
			default:
				w.hold, w.problem = whole.Hold, nil
			}
			return nil
		}
	})
}
