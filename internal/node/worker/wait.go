package worker

import "context"

// await returns when event has come or ctx has ended, with the error of ctx in either case.
func await[T any](ctx context.Context, event <-chan T) error {
	select {
	case <-event:
	case <-ctx.Done():
	}
	return ctx.Err()
}
