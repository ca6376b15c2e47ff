package worker

import (
	"context"
	"sync"
)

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
