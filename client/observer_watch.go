package client

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"inflight/internal/text"
	"inflight/internal/transport/hubclient"
	"inflight/model"
	"inflight/model/wire"
)

// watcher turns a link's sessions into changes. The link calls its methods, and those given to
// hubclient.Send, one at a time; only drop is also called from elsewhere.
type watcher struct {
	*Observer
	current   *hubclient.Session
	stock     bool
	synced    bool // the snapshot has arrived
	heard     time.Time
	dropped   atomic.Pointer[hubclient.Problem] // why we closed the session ourselves
	refreshes sync.WaitGroup
	scratch   wire.Changes // room to decode one frame's rows in
}

func (w *watcher) emit(s *hubclient.Session, change model.Change, frameBytes int) {
	if w.dropped.Load() != nil {
		return
	}
	w.heard = w.clock.Now()
	change.At = wire.At(w.heard)
	if w.queue.push(change, frameBytes); w.queue.full() {
		w.drop(s, "changes came faster than they could be shown", "it catches up by itself")
	}
}

func (w *watcher) drop(s *hubclient.Session, cause, fix string) {
	if w.dropped.CompareAndSwap(nil, &hubclient.Problem{Kind: hubclient.Closed, Cause: text.Line(wire.Clip(cause, 500)), Fix: fix}) {
		s.Close()
	}
}

func (w *watcher) Connected(s *hubclient.Session) {
	w.current, w.stock, w.synced = s, !s.Offer.Has(wire.MethodWatch), false
	w.emit(s, model.Change{Link: &model.Link{
		State: model.LinkSyncing, URL: s.URL, Namespace: w.options.Namespace, Stock: w.stock, Boot: s.Identity.Boot,
	}}, 0)
	w.setSession(s, nil)
	w.refreshes.Go(func() {
		if w.stock {
			w.refresh(s, rosterPace, w.rosterFetcher(s))
		} else {
			w.watch(s)
		}
	})
}

// watch waits until someone reads, so that an observer used only to ask questions never falls behind.
func (w *watcher) watch(s *hubclient.Session) {
	select {
	case <-w.reading:
	case <-s.Done():
		return
	}
	// Sending fails only when the session has ended, which Disconnected reports.
	_ = hubclient.Send(w.ctx, s, wire.MethodWatch, wire.Empty{}, func(watching wire.Watching, err error) {
		if err == nil {
			w.emit(s, model.Change{Watching: &watching}, 0)
		} else if !errors.Is(err, hubclient.ErrDisconnected) {
			w.drop(s, "the hub would not be watched: "+err.Error(), "check the hub's log")
		}
	})
	if s.Offer.Has(wire.MethodDescribe) {
		w.refresh(s, detailPace, w.detailFetcher(s))
	}
}

func (w *watcher) Handle(s *hubclient.Session, frame wire.Frame) {
	switch method := *frame.Method; {
	case method == wire.MethodEvent && w.stock:
		// One that cannot be read shows as a gap in the sequence.
		if event := new(wire.Event); wire.Unmarshal(frame.Params, event) == nil {
			w.emit(s, model.Change{Event: event}, len(frame.Params))
		}
		w.wanted.Notify()
	case method == wire.MethodChanges && !w.stock:
		changes, err := w.decodeChanges(frame.Params)
		if err != nil {
			w.drop(s, "the hub sent changes that cannot be read: "+err.Error(), "run the same version of inflight on both sides")
			return
		}
		weight := len(frame.Params)
		if !w.synced {
			weight, w.synced = weight/wholeStateDiscount, changes.Synced
		}
		w.emit(s, model.Change{Changes: changes}, weight)
		if ref := w.following(); ref != (wire.Ref{}) && concerns(changes, ref) {
			w.wanted.Notify()
		}
	default:
		s.Reply(frame, wire.Errorf(wire.CodeMethodNotFound, "an observer serves no methods"))
	}
}

// decodeChanges reads rows into slices that it keeps, and copies them out. Rows are large, so
// growing new slices for each frame would be two fifths of a busy dashboard's garbage.
func (w *watcher) decodeChanges(params wire.Raw) (*wire.Changes, error) {
	w.scratch = wire.Changes{Agents: w.scratch.Agents[:0], Delegations: w.scratch.Delegations[:0]}
	err := wire.Unmarshal(params, &w.scratch)
	changes := w.scratch
	changes.Agents, changes.Delegations = moveOut(changes.Agents), moveOut(changes.Delegations)
	return &changes, err
}

// moveOut returns a copy of rows, or nil for none, and zeroes them.
func moveOut[R any](rows []R) []R {
	defer clear(rows)
	return append([]R(nil), rows...)
}

func concerns(changes *wire.Changes, ref wire.Ref) bool {
	for i := range changes.Delegations {
		if d := &changes.Delegations[i]; d.Ref == ref || d.Parent == ref || d.RetryOf == ref {
			return true
		}
	}
	return slices.ContainsFunc(changes.Notes, func(note wire.Note) bool { return note.Act != nil && note.Act.Ref == ref })
}

func (w *watcher) Disconnected(why *hubclient.Problem, retryIn time.Duration) {
	w.refreshes.Wait()
	if dropped := w.dropped.Swap(nil); dropped != nil {
		why = dropped
	} else if w.current != nil && w.current.LastAnswered().After(w.heard) {
		w.heard = w.current.LastAnswered()
	}
	w.current = nil
	w.setSession(nil, why)
	now := w.clock.Now()
	link := &model.Link{State: model.LinkDown, Namespace: w.options.Namespace, Cause: why.Cause, Fix: why.Fix, Heard: wire.At(w.heard), RetryAt: wire.At(now.Add(retryIn))}
	link.URL, _ = hubclient.HubURL(w.options.URL) // one that is refused may hold a password, and is left out
	w.queue.push(model.Change{At: wire.At(now), Link: link}, 0)
	for w.queue.full() && w.ctx.Err() == nil {
		select {
		case <-w.queue.drained:
		case <-w.ctx.Done():
		}
	}
}
