package worker

import "sync"

// tally counts running goroutines. Unlike a WaitGroup it may grow while it is waited on, as
// when a draining worker refuses work, and the wait can be given up.
type tally struct {
	mu      sync.Mutex
	running int
	waiters []chan struct{}
}

func (t *tally) run(task func()) {
	t.add(1)
	go func() {
		defer t.add(-1)
		task()
	}()
}

func (t *tally) add(n int) (running int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running += n
	if t.running == 0 {
		for _, waiter := range t.waiters {
			close(waiter)
		}
		t.waiters = nil
	}
	return t.running
}

func (t *tally) count() int { return t.add(0) }

// none returns a channel that is closed when the count is next zero.
func (t *tally) none() <-chan struct{} {
	waiter := make(chan struct{})
	t.mu.Lock()
	t.waiters = append(t.waiters, waiter)
	t.mu.Unlock()
	t.add(0)
	return waiter
}
