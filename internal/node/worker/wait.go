package worker

import (
	"context"
	"sync"
)

// await returns when event has come or ctx has ended, with the error of ctx in either case.
func await[T any](ctx context.Context, event <-chan T) error {
	select {
	case <-event:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// background runs task in a goroutine. stop ends the task's context, and waits for it to return.
func background(ctx context.Context, task func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { task(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}
