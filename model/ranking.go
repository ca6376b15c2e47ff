package model

import "slices"

// maxRun is the most slots in a run, and so the most that one change has to shift.
const maxRun = 512

// ranking keeps slots in the order of their keys, no two of which may be equal. It is a sorted
// slice cut into runs, because a full queue is too long to shift for every change.
type ranking struct {
	descending bool
	keys       []sortKey // by slot
	ranked     []bool    // by slot
	runs       [][]slot  // none is empty
	size       int
}

func (r *ranking) has(at slot) bool { return at >= 0 && int(at) < len(r.ranked) && r.ranked[at] }

func (r *ranking) compare(a, b slot) int { return r.keys[a].compare(&r.keys[b], r.descending) }

// locate returns the run in which a slot's key belongs, and its place there. There must be a run.
func (r *ranking) locate(at slot) (run, place int) {
	run, _ = slices.BinarySearchFunc(r.runs[:len(r.runs)-1], at, func(slots []slot, at slot) int { return r.compare(slots[len(slots)-1], at) })
	place, _ = slices.BinarySearchFunc(r.runs[run], at, r.compare)
	return run, place
}

func (r *ranking) put(at slot, key sortKey) {
	if r.has(at) && r.keys[at] == key {
		return
	}
	r.remove(at)
	r.keys, r.ranked = grown(r.keys, at), grown(r.ranked, at)
	r.keys[at], r.ranked[at] = key, true
	r.size++
	if r.size == 1 {
		r.runs = [][]slot{{at}}
		return
	}
	run, place := r.locate(at)
	r.runs[run] = slices.Insert(r.runs[run], place, at)
	if full := r.runs[run]; len(full) == maxRun {
		r.runs = slices.Replace(r.runs, run, run+1, full[:maxRun/2], slices.Clone(full[maxRun/2:]))
	}
}

func (r *ranking) remove(at slot) {
	if !r.has(at) {
		return
	}
	run, place := r.locate(at)
	r.runs[run] = slices.Delete(r.runs[run], place, place+1)
	r.keys[at], r.ranked[at] = sortKey{}, false
	r.size--
	if run > 0 && len(r.runs[run-1])+len(r.runs[run]) <= maxRun/2 { // merging keeps the runs few
		r.runs[run-1], r.runs[run] = append(r.runs[run-1], r.runs[run]...), nil
	}
	if len(r.runs[run]) == 0 {
		r.runs = slices.Delete(r.runs, run, run+1)
	}
}

func (r *ranking) position(at slot) int {
	run, position := r.locate(at)
	for _, earlier := range r.runs[:run] {
		position += len(earlier)
	}
	return position
}

// slotAt needs a position in range.
func (r *ranking) slotAt(position int) slot {
	run := 0
	for ; position >= len(r.runs[run]); run++ {
		position -= len(r.runs[run])
	}
	return r.runs[run][position]
}

func (r *ranking) clone() ranking {
	c := *r
	c.keys, c.ranked, c.runs = slices.Clone(r.keys), slices.Clone(r.ranked), nil
	for _, slots := range r.runs {
		c.runs = append(c.runs, slices.Clone(slots))
	}
	return c
}
