package hub

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"inflight/internal/hub/store"
)

// commitStall is how long a commit may take, on real time, before the hub says that it is stalled.
const commitStall = 10 * time.Second

// stallWatch makes a fault of a commit that does not return, as on a disk that hangs. The store
// cannot report that itself, and meanwhile every acknowledgement waits.
type stallWatch struct {
	store.Store
	after   time.Duration
	changed func()
	stalled atomic.Int32
}

func (s *stallWatch) Commit(ctx context.Context, batch store.Batch) error {
	timer := time.AfterFunc(s.after, func() { s.count(1) })
	defer func() {
		if !timer.Stop() {
			s.count(-1)
		}
	}()
	return s.Store.Commit(ctx, batch)
}

func (s *stallWatch) count(stalled int32) {
	s.stalled.Add(stalled)
	s.changed()
}

func (s *stallWatch) Fault() string {
	fault := s.Store.Fault()
	if fault == "" && s.stalled.Load() > 0 {
		return fmt.Sprintf("a write has taken over %s; new work, results and cancels wait for it", s.after)
	}
	return fault
}
