package client

import (
	"bytes"
	"errors"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/transport/hubclient"
	"inflight/model"
	"inflight/model/wire"
)

// pace says how often something that the hub does not push is asked for.
type pace struct {
	soonest time.Duration // after the last answer, when something hints at a change
	latest  time.Duration // with no hint
}

var (
	rosterPace = pace{time.Second, 5 * time.Second} // a stock hub's events carry no capacity
	detailPace = pace{100 * time.Millisecond, 2 * time.Second}
)

const (
	wakeCheck = 2 * time.Second
	wakeJump  = 10 * time.Second
)

// refresh calls fetch at the pace until the session ends. When fetch returns false, only a hint brings the next call.
func (w *watcher) refresh(s *hubclient.Session, p pace, fetch func() (poll bool)) {
	wait := func(length time.Duration, hint <-chan struct{}) bool {
		var elapsed <-chan time.Time
		if length > 0 {
			timer := w.clock.NewTimer(length)
			defer timer.Stop()
			elapsed = timer.Chan()
		}
		select {
		case <-s.Done():
			return false
		case <-elapsed:
		case <-hint:
		}
		return true
	}
	for open := true; open; {
		if fetch() {
			open = wait(p.soonest, nil) && wait(p.latest-p.soonest, w.wanted)
		} else {
			open = wait(0, w.wanted)
		}
	}
}

// callInOrder makes a call and waits. answered runs in order with the session's frames.
func callInOrder[P any](w *watcher, s *hubclient.Session, method wire.Method, params P, answered func(wire.Raw)) error {
	done := make(chan error, 1)
	err := hubclient.Send(w.ctx, s, method, params, func(result wire.Raw, err error) {
		if err == nil {
			answered(result)
		}
		done <- err
	})
	if err != nil {
		return err
	}
	return <-done
}

func (w *watcher) rosterFetcher(s *hubclient.Session) func() bool {
	return func() bool {
		err := callInOrder(w, s, wire.MethodListAgents, wire.Empty{}, func(result wire.Raw) {
			roster := new(wire.Roster)
			if err := wire.Unmarshal(result, roster); err != nil {
				w.drop(s, "the hub's roster cannot be read: "+err.Error(), "check that it is a v1 hub")
				return
			}
			w.emit(s, model.Change{Roster: roster}, len(result)/wholeStateDiscount)
		})
		if err != nil && !errors.Is(err, hubclient.ErrDisconnected) {
			w.drop(s, "the hub would not list its agents: "+err.Error(), "check the hub's log")
		}
		return true
	}
}

func (w *watcher) detailFetcher(s *hubclient.Session) func() bool {
	var last wire.Raw
	var lastRef wire.Ref
	var live bool
	return func() bool {
		ref := w.following()
		if ref != lastRef {
			last, lastRef, live = nil, ref, false
		}
		if ref == (wire.Ref{}) || model.HubRef(ref) != ref {
			return false
		}
		// When the hub has forgotten the attempt, the row and the last detail stay as they are.
		err := callInOrder(w, s, wire.MethodDescribe, ref, func(result wire.Raw) {
			if detail := new(wire.Detail); !bytes.Equal(result, last) && wire.Unmarshal(result, detail) == nil {
				last, live = result, detail.State.Live()
				w.emit(s, model.Change{Detail: detail}, len(result))
			}
		})
		if err != nil {
			return wire.CodeOf(err) != wire.CodeNotFound
		}
		return live
	}
}

// redialOnWake notices that the machine slept, or its clock was set: the wall clock jumps between
// two ticks. The old connection is probably dead by then, and would take two heartbeats to say so.
func (o *Observer) redialOnWake(ticker clockwork.Ticker, last time.Time) {
	defer ticker.Stop()
	for {
		select {
		case <-o.ctx.Done():
			return
		case <-ticker.Chan():
		}
		now := o.clock.Now()
		if elapsed := now.Round(0).Sub(last.Round(0)); elapsed > wakeJump || elapsed < 0 {
			o.Redial()
		}
		last = now
	}
}
