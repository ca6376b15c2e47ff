package route

import (
	"container/heap"
	"math"

	"inflight/model/wire"
)

// closed is the busyness of a worker that can take nothing.
const closed = math.MaxUint64

// node carries its own rank, so that comparing two follows no pointer.
type node[W any] struct {
	busy         uint64
	registration wire.Registration
	slot         *slot[W]
}

// pool is a heap of the workers that share a name or a label, best first.
type pool[W any] struct {
	key  poolKey
	heap []node[W]
}

func (p *pool[W]) Len() int { return len(p.heap) }

func (p *pool[W]) Less(i, j int) bool {
	a, b := &p.heap[i], &p.heap[j]
	return a.busy < b.busy || a.busy == b.busy && a.registration > b.registration
}

func (p *pool[W]) Swap(i, j int) {
	p.heap[i], p.heap[j] = p.heap[j], p.heap[i]
	p.heap[i].slot.at, p.heap[j].slot.at = i, j
}

// Push is never called: add appends a typed node itself.
func (p *pool[W]) Push(any) {}

func (p *pool[W]) Pop() any {
	last := len(p.heap) - 1
	p.heap[last] = node[W]{}
	p.heap = p.heap[:last]
	return nil
}

func (p *pool[W]) add(s *slot[W]) {
	s.at = len(p.heap)
	p.heap = append(p.heap, node[W]{closed, s.seat.registration, s})
	heap.Fix(p, s.at)
}

func (p *pool[W]) remove(at int) { heap.Remove(p, at) }

func (p *pool[W]) rank(s *slot[W]) {
	busy := uint64(s.seat.load.Active)
	if !s.seat.load.Open {
		busy = closed
	} else if p.key.kind == named {
		busy = 0 // among replicas only age counts
	}
	if p.heap[s.at].busy != busy {
		p.heap[s.at].busy = busy
		heap.Fix(p, s.at)
	}
}

// best returns the best accepted node under at, or sofar (-1 for none) if that is better. It
// looks below a node only when it had to pass that node over.
func (p *pool[W]) best(at, sofar int, accept func(*Seat[W]) bool) int {
	switch {
	case at >= len(p.heap), p.heap[at].busy == closed, sofar >= 0 && p.Less(sofar, at):
		return sofar
	case accept(p.heap[at].slot.seat):
		return at
	}
	return p.best(2*at+2, p.best(2*at+1, sofar, accept), accept)
}
