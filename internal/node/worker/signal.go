package worker

import "context"

// newSignal returns a channel for [notify]. It holds one token, so that a wake-up is neither lost nor waited for.
func newSignal() chan struct{} { return make(chan struct{}, 1) }

func notify(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// await returns when event has come or ctx has ended, with the error of ctx in either case.
func await[T any](ctx context.Context, event <-chan T) error {
	select {
	case <-event:
	case <-ctx.Done():
	}
	return ctx.Err()
}
