// Package wake lets a goroutine wait, and be told that it has something to look at.
//
// It promises that notifying never waits and is never missed. Notifications that arrive before the
// goroutine has looked count as one.
package wake

import (
	"context"
	"time"

	"github.com/jonboulle/clockwork"
)

// Signal can be received from once after it has been notified.
type Signal chan struct{}

// NewSignal returns a signal that has not been notified.
func NewSignal() Signal { return make(Signal, 1) }

// Notify wakes the receiver, now or when it next waits.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Await returns when event has come or ctx has ended, with the error of ctx in either case.
func Await[T any](ctx context.Context, event <-chan T) error {
	select {
	case <-event:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Sleep returns at until, when signal is notified, or when ctx ends. A zero time never comes, and
// a nil signal is never notified.
func Sleep(ctx context.Context, clock clockwork.Clock, until time.Time, signal Signal) {
	var due <-chan time.Time
	if !until.IsZero() {
		timer := clock.NewTimer(clock.Until(until))
		defer timer.Stop()
		due = timer.Chan()
	}
	select {
	case <-due:
	case <-signal:
	case <-ctx.Done():
	}
}
