package client

import (
	"sync"

	"inflight/internal/wake"
	"inflight/model"
)

// Changes are weighed by the frames that they came in.
const (
	maxQueuedBytes = 8 << 20
	// A snapshot or a roster is as large as the fleet, however promptly it is read, so it weighs this much less.
	wholeStateDiscount = 16
	maxBatchBytes      = 256 << 10 // so that folding one batch never holds up a key press
	changeOverhead     = 256
)

// changeQueue never refuses a change. Once it is full its writer disconnects, and waits for it to drain.
type changeQueue struct {
	limit           int
	filled, drained wake.Signal

	mu      sync.Mutex
	changes []model.Change
	weights []int
	bytes   int
}

func newChangeQueue(limit int) *changeQueue {
	return &changeQueue{limit: limit, filled: wake.NewSignal(), drained: wake.NewSignal()}
}

func (q *changeQueue) push(change model.Change, frameBytes int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.changes, q.weights = append(q.changes, change), append(q.weights, frameBytes+changeOverhead)
	q.bytes += frameBytes + changeOverhead
	q.filled.Notify()
}

func (q *changeQueue) full() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.bytes > q.limit
}

func (q *changeQueue) take() []model.Change {
	q.mu.Lock()
	defer q.mu.Unlock()
	n, taken := 0, 0
	for ; n < len(q.changes) && taken < maxBatchBytes; n++ {
		taken += q.weights[n]
	}
	batch := q.changes[:n:n]
	q.changes, q.weights, q.bytes = q.changes[n:], q.weights[n:], q.bytes-taken
	if len(q.changes) > 0 {
		q.filled.Notify()
	} else {
		q.changes, q.weights = nil, nil // the batch's array is the caller's now
		q.drained.Notify()
	}
	return batch
}
