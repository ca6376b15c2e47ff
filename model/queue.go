package model

import (
	"slices"

	"inflight/model/wire"
)

// queueKey is the hub's order: higher priority first, and then earlier admission.
func queueKey(d *Delegation, key sortKey) sortKey {
	key.setNumber(-float64(d.Priority))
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

func (r *ranking) clone() ranking {
	c := ranking{descending: r.descending, keys: slices.Clone(r.keys)}
	var slots []slot
	for _, home := range r.runs {
		slots = append(slots, home.slots...)
	}
	c.reset(slots)
	return c
}

// waitsFor says what must happen before a queued row can start, going by the workers that suit it best.
func (f *Fleet) waitsFor(d *Delegation) string {
	request, best := wire.Request{Target: d.Target, Placement: d.Placement}, FitMismatch
	worker := wire.Headline(d.Target.String())
	if d.Target.Name != nil {
		for at := range f.agents.byName.members(*d.Target.Name) {
			best = min(best, FitOf(&f.agents.rows[at].Agent, &request))
		}
	} else {
		worker = "a worker with " + worker
		for _, agent := range f.agents.all() {
			if best = min(best, FitOf(&agent.Agent, &request)); best <= FitFull {
				break
			}
		}
	}
	switch best {
	case FitClosed:
		return worker + " to take work again"
	case FitUnsupported:
		return worker + " that can take its profile and location"
	case FitOffline, FitMismatch:
		return worker + " to connect"
	}
	return "a slot on " + worker
}
