// Package route finds the worker for a target without looking at the others.
//
// Workers sit in one heap for their name and one for each of their labels, so a pick and a change
// of load cost the logarithm of the fleet. A pick is the one that a scan would make: by name, the
// newest worker with room; by labels, the least busy and then the newest. Nothing here locks.
package route

import (
	"iter"

	"inflight/model/wire"
)

// Load is what ranks a worker.
type Load struct {
	Active uint32
	Open   bool // it can take more
}

// Seat is a worker's place in an [Index].
type Seat[W any] struct {
	load         Load
	registration wire.Registration
	labels       wire.Labels
	worker       W
	slots        []slot[W]
}

// slot is a seat's place in one pool.
type slot[W any] struct {
	pool *pool[W]
	at   int
	seat *Seat[W]
}

type poolKind uint8

const (
	everyone poolKind = iota
	named
	labelled
)

type poolKey struct {
	kind       poolKind
	key, value string
}

// Index holds one namespace's workers. The zero Index is empty.
type Index[W any] struct{ pools map[poolKey]*pool[W] }

// Add seats a worker, which stays closed until [Seat.Set].
func (x *Index[W]) Add(worker W, key wire.AgentKey, labels wire.Labels) *Seat[W] {
	keys := []poolKey{{kind: everyone}, {kind: named, key: string(key.Name)}}
	for name, value := range labels {
		keys = append(keys, poolKey{labelled, name, value})
	}
	if x.pools == nil {
		x.pools = map[poolKey]*pool[W]{}
	}
	seat := &Seat[W]{worker: worker, registration: key.Registration, labels: labels, slots: make([]slot[W], len(keys))}
	for i, key := range keys {
		if x.pools[key] == nil {
			x.pools[key] = &pool[W]{key: key}
		}
		seat.slots[i] = slot[W]{pool: x.pools[key], seat: seat}
		x.pools[key].add(&seat.slots[i])
	}
	return seat
}

// Remove unseats a worker.
func (x *Index[W]) Remove(seat *Seat[W]) {
	for _, s := range seat.slots {
		if s.pool.remove(s.at); len(s.pool.heap) == 0 {
			delete(x.pools, s.pool.key)
		}
	}
	seat.slots = nil
}

// Set ranks the worker anew.
func (s *Seat[W]) Set(load Load) {
	s.load = load
	for i := range s.slots {
		s.slots[i].pool.rank(&s.slots[i])
	}
}

// Pick returns the best open worker that matches target and that accept allows.
func (x *Index[W]) Pick(target wire.Target, accept func(W) bool) (worker W, found bool) {
	p := x.narrowest(target)
	if p == nil {
		return worker, false
	}
	best := p.best(0, -1, func(s *Seat[W]) bool { return s.matches(target) && accept(s.worker) })
	if best < 0 {
		return worker, false
	}
	return p.heap[best].slot.seat.worker, true
}

// Matching yields every worker that matches target, open or not, in no particular order.
func (x *Index[W]) Matching(target wire.Target) iter.Seq[W] {
	return func(yield func(W) bool) {
		if p := x.narrowest(target); p != nil {
			for _, n := range p.heap {
				if seat := n.slot.seat; seat.matches(target) && !yield(seat.worker) {
					return
				}
			}
		}
	}
}

// matches is for a seat in target's narrowest pool, which already vouches for a name or a lone label.
func (s *Seat[W]) matches(target wire.Target) bool {
	return len(target.Labels) < 2 || s.labels.Satisfy(target.Labels)
}

func (x *Index[W]) narrowest(target wire.Target) *pool[W] {
	if target.Name != nil {
		return x.pools[poolKey{kind: named, key: string(*target.Name)}]
	}
	if len(target.Labels) == 0 {
		return x.pools[poolKey{kind: everyone}]
	}
	var narrowest *pool[W]
	for name, value := range target.Labels {
		p := x.pools[poolKey{labelled, name, value}]
		if p == nil {
			return nil
		}
		if narrowest == nil || len(p.heap) < len(narrowest.heap) {
			narrowest = p
		}
	}
	return narrowest
}
