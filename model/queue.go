package model

import (
	"inflight/model/wire"
)

// queueKey is the hub's order: higher priority first, and then earlier admission.
func queueKey(d *Delegation, key sortKey) sortKey {
	key.number = -float64(d.Priority)
	key.serial = int64(d.Admission)
	return key
}

// requeue keeps a slot's place in the queue true. row is nil for a slot that is now free.
func (d *delegations) requeue(at slot, row *Delegation) {
	if row != nil && row.queued() {
		d.queue.put(at, queueKey(row, sortKey{at: at}))
	} else {
		d.queue.remove(at)
	}
}

// waitsFor says what must happen before a queued row can start, going by the workers that suit it best.
func (f *Fleet) waitsFor(d *Delegation) string {
	switch {
	case f.status.History.Error != "":
		return "the hub's store to be writable"
	case f.status.Draining:
		return "the hub to start again"
	}
	request, best := wire.Request{Target: d.Target, Placement: d.Placement}, FitMismatch
	worker := wire.Headline(d.Target.String())
	if d.Target.Name != nil {
		for _, at := range f.agents.byName[*d.Target.Name] {
			best = better(best, FitOf(&f.agents.rows[at].Agent, &request))
		}
	} else {
		worker = "a worker with " + worker
		for _, agent := range f.agents.all() {
			best = better(best, FitOf(&agent.Agent, &request))
			if best < FitFailing || best == FitFull {
				break
			}
		}
	}
	switch best {
	case FitReady, FitActivating:
		return "room under the hub's limit on work in flight"
	case FitFailing:
		return worker + " to become ready"
	case FitClosed:
		return worker + " to take work again"
	case FitUnsupported:
		return worker + " that can take its profile and location"
	case FitOffline, FitMismatch:
		return worker + " to connect"
	}
	return "a slot on " + worker
}

// better prefers a full worker to a failing one, because the queue gives a failing worker nothing.
func better(a, b Fit) Fit {
	if min(a, b) == FitFailing && max(a, b) == FitFull {
		return FitFull
	}
	return min(a, b)
}
