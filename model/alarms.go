package model

import (
	"slices"

	"inflight/internal/query"
)

// millis is a time in Unix milliseconds.
type millis = int64

const never millis = query.Never

// alarms holds at most one time for each slot, in a heap. container/heap would allocate on each push.
type alarms struct {
	heap  []alarm
	place []int32 // by slot: its index in heap plus one, or 0
}

type alarm struct {
	when millis
	at   slot
}

// set replaces the slot's time; never removes it.
func (a *alarms) set(at slot, when millis) {
	if int(at) >= len(a.place) && when == never {
		return
	}
	a.place = grown(a.place, at)
	i := int(a.place[at]) - 1
	switch {
	case i < 0 && when == never:
	case i < 0:
		a.heap = append(a.heap, alarm{})
		a.settle(len(a.heap)-1, alarm{when, at})
	case when != never:
		a.settle(i, alarm{when, at})
	default:
		last := a.heap[len(a.heap)-1]
		a.heap, a.place[at] = a.heap[:len(a.heap)-1], 0
		if last.at != at {
			a.settle(i, last)
		}
	}
}

// settle puts moved where it belongs, starting from the hole at i.
func (a *alarms) settle(i int, moved alarm) {
	for i > 0 && moved.when < a.heap[(i-1)/2].when {
		a.assign(i, a.heap[(i-1)/2])
		i = (i - 1) / 2
	}
	for child := 2*i + 1; child < len(a.heap); child = 2*i + 1 {
		if child+1 < len(a.heap) && a.heap[child+1].when < a.heap[child].when {
			child++
		}
		if moved.when <= a.heap[child].when {
			break
		}
		a.assign(i, a.heap[child])
		i = child
	}
	a.assign(i, moved)
}

func (a *alarms) assign(i int, item alarm) { a.heap[i], a.place[item.at] = item, int32(i+1) }

func (a *alarms) earliest() alarm {
	if len(a.heap) == 0 {
		return alarm{never, noSlot}
	}
	return a.heap[0]
}

// ring removes the earliest alarm that is due at now and returns its slot.
func (a *alarms) ring(now millis) (slot, bool) {
	first := a.earliest()
	if first.when > now {
		return noSlot, false
	}
	a.set(first.at, never)
	return first.at, true
}

func (a *alarms) clone() alarms { return alarms{slices.Clone(a.heap), slices.Clone(a.place)} }
