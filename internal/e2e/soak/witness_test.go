package soak

import (
	"context"
	"maps"
	"sync"
	"testing"
	"time"

	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

// witness is a plain v1 observer. Events, unlike a watch's rows, show a second ending.
type witness struct {
	t    *testing.T
	link *hubclient.Link

	mu      sync.Mutex
	endings map[wire.Attempt]wire.State // a store never gives an admission twice
	open    map[wire.Attempt]bool       // requested on the current connection, and not yet ended
	seq     uint64
}

func (f *fleet) startWitness() {
	w := &witness{t: f.t, link: hubclient.NewLink(f.observer(f.hub.URL())), endings: map[wire.Attempt]wire.State{}}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { w.link.Run(ctx, w) })
	f.t.Cleanup(func() { cancel(); running.Wait() })
	f.witness = w
}

func (w *witness) Connected(*hubclient.Session) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open, w.seq = map[wire.Attempt]bool{}, 0
}

func (w *witness) Disconnected(*hubclient.Problem, time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open = nil
}

func (w *witness) Handle(_ *hubclient.Session, frame wire.Frame) {
	var event wire.Event
	if err := wire.Unmarshal(frame.Params, &event); err != nil {
		w.t.Errorf("an event: %v", err)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.seq != 0 && event.Seq != w.seq+1 {
		w.t.Errorf("event %d follows event %d", event.Seq, w.seq)
	}
	if w.seq = event.Seq; event.DelegationID == nil {
		return
	}
	ref := wire.Attempt{DelegationID: *event.DelegationID, Admission: event.Admission}
	if earlier, ended := w.endings[ref]; ended {
		w.t.Errorf("%+v had ended as %s, and then came %s %s", ref, earlier, event.Kind, event.Status)
	}
	delete(w.open, ref)
	switch event.Kind {
	case wire.EventRequested:
		w.open[ref] = true
	case wire.EventCancelled:
		w.endings[ref] = wire.StateCancelled
	default:
		w.endings[ref] = wire.State(event.Status)
	}
}

// satisfied reports whether it is connected and has seen the end of all that it saw begin.
func (w *witness) satisfied() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.open != nil && len(w.open) == 0
}

func (w *witness) seen() map[wire.Attempt]wire.State {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.endings)
}
