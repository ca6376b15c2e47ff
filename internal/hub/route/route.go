// Package route finds the worker for a target.
//
// Workers are listed in one pool for their name and one for each of their labels, and a pick scans the
// smallest pool that its target names. By name it takes the newest worker with room; by labels, the
// least busy and then the newest. Nothing here locks.
package route

import (
	"iter"
	"slices"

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
	pools        []poolKey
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
type Index[W any] struct{ pools map[poolKey][]*Seat[W] }

// Add seats a worker, which stays closed until [Seat.Set].
func (x *Index[W]) Add(worker W, key wire.AgentKey, labels wire.Labels) *Seat[W] {
	keys := []poolKey{{kind: everyone}, {kind: named, key: string(key.Name)}}
	for name, value := range labels {
		keys = append(keys, poolKey{labelled, name, value})
	}
	if x.pools == nil {
		x.pools = map[poolKey][]*Seat[W]{}
	}
	seat := &Seat[W]{worker: worker, registration: key.Registration, labels: labels, pools: keys}
	for _, key := range keys {
		x.pools[key] = append(x.pools[key], seat)
	}
	return seat
}

// Remove unseats a worker.
func (x *Index[W]) Remove(seat *Seat[W]) {
	for _, key := range seat.pools {
		x.pools[key] = slices.DeleteFunc(x.pools[key], func(other *Seat[W]) bool { return other == seat })
		if len(x.pools[key]) == 0 {
			delete(x.pools, key)
		}
	}
}

// Set ranks the worker anew.
func (s *Seat[W]) Set(load Load) { s.load = load }

// Pick returns the best open worker that matches target and that accept allows.
func (x *Index[W]) Pick(target wire.Target, accept func(W) bool) (worker W, found bool) {
	var best *Seat[W]
	for _, s := range slices.Backward(x.narrowest(target)) { // newest first, so that few outrank the best so far
		if s.load.Open && (best == nil || s.outranks(best, target)) && s.matches(target) && accept(s.worker) {
			best = s
		}
	}
	if best == nil {
		return worker, false
	}
	return best.worker, true
}

func (s *Seat[W]) outranks(other *Seat[W], target wire.Target) bool {
	if target.Name == nil && s.load.Active != other.load.Active { // among replicas only age counts
		return s.load.Active < other.load.Active
	}
	return s.registration > other.registration
}

// Matching yields every worker that matches target, open or not, in no particular order.
func (x *Index[W]) Matching(target wire.Target) iter.Seq[W] {
	return func(yield func(W) bool) {
		for _, s := range x.narrowest(target) {
			if s.matches(target) && !yield(s.worker) {
				return
			}
		}
	}
}

// matches is for a seat in target's narrowest pool, which already vouches for a name or a lone label.
func (s *Seat[W]) matches(target wire.Target) bool {
	return len(target.Labels) < 2 || s.labels.Satisfy(target.Labels)
}

func (x *Index[W]) narrowest(target wire.Target) []*Seat[W] {
	if target.Name != nil {
		return x.pools[poolKey{kind: named, key: string(*target.Name)}]
	}
	narrowest := x.pools[poolKey{kind: everyone}]
	for name, value := range target.Labels {
		if pool := x.pools[poolKey{labelled, name, value}]; len(pool) < len(narrowest) {
			narrowest = pool
		}
	}
	return narrowest
}
