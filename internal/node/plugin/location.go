package plugin

import (
	"context"
	"time"

	"inflight/internal/wake"
	"inflight/model/wire"
)

const (
	quietPeriod  = 100 * time.Millisecond
	firstBackoff = time.Second
	maxBackoff   = 30 * time.Second
)

// location is one working directory. The manager's lock guards its fields.
type location struct {
	name wire.LocationName
	dir  string
	stop context.CancelFunc
	wake wake.Signal

	waiters      []*waiter
	leases       int
	idleSince    time.Time                         // the last use, or the end of the last activation
	optionalRuns map[wire.PluginName]chan struct{} // closed when that optional plugin has stopped
	evicted      bool
	instance
}

// instance is what an eviction frees.
type instance struct {
	latest   *activation
	current  *generation
	open     bool      // the barrier has been passed
	opensAt  time.Time // unless there is another change first
	failure  *failure  // of the requested revision
	failures int
}

// failure is a required plugin that did not activate.
type failure struct {
	err     *Error
	retryAt time.Time
}

func backoff(failures int) time.Duration { return min(firstBackoff<<min(failures-1, 8), maxBackoff) }

func (l *location) applied() wire.Revision {
	if l.current == nil {
		return 0
	}
	return l.current.revision
}

// tend is the location's goroutine. Being the only one to activate it is what makes changes conflate.
func (m *Manager) tend(ctx context.Context, l *location) {
	for ctx.Err() == nil {
		m.mu.Lock()
		next := m.advanceLocked(ctx, l)
		m.mu.Unlock()
		if next.changed {
			m.onChange()
		}
		if next.activate != nil {
			m.activate(l, next.activate)
		} else if !next.changed {
			wake.Sleep(ctx, m.clock, next.wakeAt, l.wake)
		}
	}
}

// move is what a location does next.
type move struct {
	changed  bool
	activate *activation
	wakeAt   time.Time // zero: only when notified
}

func (m *Manager) advanceLocked(ctx context.Context, l *location) move {
	now := m.clock.Now()
	switch {
	case l.evicted:
		return move{}
	case l.failure != nil && now.Before(l.failure.retryAt):
		return move{wakeAt: l.failure.retryAt}
	case l.applied() < m.requested:
		return move{changed: true, activate: m.beginLocked(ctx, l)}
	case !l.open && now.Before(l.opensAt):
		return move{wakeAt: l.opensAt}
	case !l.open:
		l.open = true
		m.admitLocked(l)
		return move{changed: true}
	case l.leases > 0 || m.idle == 0:
		return move{}
	case now.Before(l.idleSince.Add(m.idle)):
		return move{wakeAt: l.idleSince.Add(m.idle)}
	}
	l.latest.cancel()
	l.evicted, l.instance = true, instance{}
	m.log.Info("evicted an idle location", "location", l.name)
	return move{changed: true}
}
