package model

import "slices"

// maxRun is the most slots in a run. Shifting that many is cheaper than following a tree's pointers.
const maxRun = 256

// ranking keeps slots in the order of their keys, in short sorted runs. A slot knows its run, so
// removing it compares no keys, and a change that keeps its key costs nothing.
type ranking struct {
	descending bool
	keys       []sortKey // by slot
	homes      []*run    // by slot; nil when it is not ranked
	runs       []*run    // none is empty
	size       int
	counted    bool // each run's start is true
}

type run struct {
	slots []slot
	start int
}

func (r *ranking) has(at slot) bool { return at >= 0 && int(at) < len(r.homes) && r.homes[at] != nil }

func (r *ranking) compare(at slot, key *sortKey) int { return r.keys[at].compare(key, r.descending) }

// reset replaces the contents. It may reorder slots, whose keys must be in place.
func (r *ranking) reset(slots []slot) {
	slices.SortFunc(slots, func(a, b slot) int { return r.compare(a, &r.keys[b]) })
	r.homes, r.runs, r.size, r.counted = make([]*run, len(r.keys)), nil, len(slots), false
	for part := range slices.Chunk(slots, maxRun/2) {
		r.runs = append(r.runs, r.newRun(part))
	}
}

func (r *ranking) newRun(slots []slot) *run {
	home := &run{slots: append(make([]slot, 0, maxRun), slots...)}
	for _, at := range slots {
		r.homes[at] = home
	}
	return home
}

func (r *ranking) put(at slot, key sortKey) {
	if r.has(at) && r.keys[at] == key {
		return
	}
	r.remove(at)
	r.keys, r.homes = grown(r.keys, at), grown(r.homes, at)
	r.keys[at], r.counted = key, false
	r.size++
	if r.size == 1 {
		r.runs = append(r.runs, r.newRun([]slot{at}))
		return
	}
	placed := &r.keys[at]
	i, _ := slices.BinarySearchFunc(r.runs[1:], placed, func(next *run, key *sortKey) int { return r.compare(next.slots[0], key) })
	home := r.runs[i]
	place, _ := slices.BinarySearchFunc(home.slots, placed, r.compare)
	home.slots, r.homes[at] = slices.Insert(home.slots, place, at), home
	if len(home.slots) == maxRun {
		r.runs = slices.Insert(r.runs, i+1, r.newRun(home.slots[maxRun/2:]))
		home.slots = home.slots[:maxRun/2]
	}
}

func (r *ranking) remove(at slot) {
	if !r.has(at) {
		return
	}
	home := r.homes[at]
	place := slices.Index(home.slots, at)
	home.slots = slices.Delete(home.slots, place, place+1)
	r.keys[at], r.homes[at], r.counted = sortKey{}, nil, false
	r.size--
	if len(home.slots) <= maxRun/8 {
		r.merge(slices.Index(r.runs, home))
	}
}

// merge pours a small run into the one before it where there is room, so that runs stay few.
func (r *ranking) merge(i int) {
	small := r.runs[i]
	if len(small.slots) > 0 {
		if i == 0 || len(r.runs[i-1].slots)+len(small.slots) >= maxRun {
			return
		}
		for _, at := range small.slots {
			r.homes[at] = r.runs[i-1]
		}
		r.runs[i-1].slots = append(r.runs[i-1].slots, small.slots...)
	}
	r.runs = slices.Delete(r.runs, i, i+1)
}

// count numbers the runs, once after any number of changes.
func (r *ranking) count() {
	if !r.counted {
		start := 0
		for _, home := range r.runs {
			home.start, start = start, start+len(home.slots)
		}
		r.counted = true
	}
}

func (r *ranking) position(at slot) int {
	r.count()
	return r.homes[at].start + slices.Index(r.homes[at].slots, at)
}

// slotAt needs a position in range.
func (r *ranking) slotAt(position int) slot {
	r.count()
	i, _ := slices.BinarySearchFunc(r.runs, position, func(home *run, position int) int {
		return home.start + len(home.slots) - 1 - position
	})
	return r.runs[i].slots[position-r.runs[i].start]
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
