package plugin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"inflight/internal/config"
	"inflight/model/wire"
)

// Lease is one delegation's hold on one generation. It keeps the location from eviction until Release.
type Lease struct {
	Dir      string
	Revision wire.Revision

	generation *generation
	floor      config.Permissions // the file's mode now: tightening it must not wait for plugins
	ceiling    wire.Budget        // the file's budget now, for the same reason
	release    func()
}

// Release ends the lease. It may be called again.
func (l *Lease) Release() { l.release() }

// waiter is work held at a location's barrier. The worker's capacity bounds their number.
type waiter struct {
	required wire.Revision
	done     chan struct{}
	lease    *Lease
	err      error
}

// Acquire waits until a location has a generation of the required revision or a later one, opening
// it if it was evicted. An empty name means the default location. The error is an [*Error],
// [ErrClosed] or the cause of ctx.
func (m *Manager) Acquire(ctx context.Context, name wire.LocationName, required wire.Revision) (*Lease, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	w := &waiter{required: required, done: make(chan struct{})}
	l, reopened, err := m.enqueue(cmp.Or(name, wire.DefaultLocation), w)
	if err != nil {
		return nil, err
	}
	if reopened {
		m.onChange()
	}
	select {
	case <-w.done:
		return w.lease, w.err
	case <-ctx.Done():
	}
	m.mu.Lock()
	l.waiters = slices.DeleteFunc(l.waiters, func(other *waiter) bool { return other == w })
	m.mu.Unlock()
	if w.lease != nil { // it was admitted at the same moment
		w.lease.Release()
	}
	return nil, context.Cause(ctx)
}

func (m *Manager) enqueue(name wire.LocationName, w *waiter) (l *location, reopened bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	l = m.locations[name]
	switch {
	case m.closed:
		return nil, false, ErrClosed
	case l == nil:
		return nil, false, unknownLocation(name, slices.Sorted(maps.Keys(m.locations)))
	case l.failure != nil && !l.serves(w.required):
		return nil, false, l.failure.err
	}
	if reopened = l.evicted; reopened {
		l.evicted = false
		l.wake.Notify()
	}
	l.waiters = append(l.waiters, w)
	m.admitLocked(l)
	return l, reopened, nil
}

func (l *location) serves(required wire.Revision) bool { return l.open && l.applied() >= required }

func (m *Manager) admitLocked(l *location) {
	l.waiters = slices.DeleteFunc(l.waiters, func(w *waiter) bool {
		if !l.serves(w.required) {
			return false
		}
		l.leases++
		w.lease = &Lease{
			Dir: l.current.dir, Revision: l.current.revision, generation: l.current,
			floor: m.file.agent.Permissions, ceiling: m.file.agent.Budget(), release: sync.OnceFunc(func() { m.release(l) }),
		}
		close(w.done)
		return true
	})
}

func (m *Manager) release(l *location) {
	m.mu.Lock()
	defer m.mu.Unlock()
	l.idleSince = m.clock.Now()
	if l.leases--; l.leases == 0 {
		l.wake.Notify()
	}
}

// failWaitersLocked fails the work that a revision would have satisfied.
func (l *location) failWaitersLocked(revision wire.Revision, err error) {
	l.waiters = slices.DeleteFunc(l.waiters, func(w *waiter) bool {
		if w.required > revision {
			return false
		}
		w.err = err
		close(w.done)
		return true
	})
}
