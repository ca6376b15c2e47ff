package model

import (
	"container/heap"
	"slices"

	"inflight/internal/query"
)

// millis is a time in Unix milliseconds.
type millis = int64

const never millis = query.Never

// alarms holds at most one time for each slot. It is a [heap.Interface], earliest first.
type alarms struct {
	heap  []alarm
	place []int32 // by slot: its index in heap plus one, or 0
}

type alarm struct {
	when millis
	at   slot
}

func (a *alarms) Len() int           { return len(a.heap) }
func (a *alarms) Less(i, j int) bool { return a.heap[i].when < a.heap[j].when }

func (a *alarms) Swap(i, j int) {
	a.heap[i], a.heap[j] = a.heap[j], a.heap[i]
	a.place[a.heap[i].at], a.place[a.heap[j].at] = int32(i+1), int32(j+1)
}

func (a *alarms) Push(item any) {
	added := item.(alarm)
	a.heap, a.place = append(a.heap, added), grown(a.place, added.at)
	a.place[added.at] = int32(len(a.heap))
}

func (a *alarms) Pop() any {
	last := a.heap[len(a.heap)-1]
	a.heap, a.place[last.at] = a.heap[:len(a.heap)-1], 0
	return last
}

// set replaces the slot's time; never removes it.
func (a *alarms) set(at slot, when millis) {
	switch isSet := int(at) < len(a.place) && a.place[at] > 0; {
	case isSet && when == never:
		heap.Remove(a, int(a.place[at])-1)
	case isSet:
		i := int(a.place[at]) - 1
		a.heap[i].when = when
		heap.Fix(a, i)
	case when != never:
		heap.Push(a, alarm{when, at})
	}
}

// ring removes each alarm that is due at now, earliest first, and passes its slot to due, which may set more.
func (a *alarms) ring(now millis, due func(slot)) {
	for a.Len() > 0 && a.heap[0].when <= now {
		due(heap.Pop(a).(alarm).at)
	}
}

func (a *alarms) clone() alarms { return alarms{slices.Clone(a.heap), slices.Clone(a.place)} }
