package model

import (
	"maps"

	"inflight/model/wire"
)

// attempts is the table of delegations. Most ids are used once, so one map finds a row by its id
// or by its Ref, and only superseded attempts need the other.
type attempts struct {
	store[Delegation]
	latest     map[wire.DelegationID]slot
	superseded map[wire.Ref]slot
}

func (a *attempts) clone() attempts {
	return attempts{a.store.clone(), maps.Clone(a.latest), maps.Clone(a.superseded)}
}

func (a *attempts) find(ref wire.Ref) (slot, *Delegation) {
	if at, ok := a.latest[ref.ID]; ok && a.rows[at].Ref == ref {
		return at, a.rows[at]
	}
	if at, ok := a.superseded[ref]; ok {
		return at, a.rows[at]
	}
	return noSlot, nil
}

// reserve gives a new attempt a slot, which the caller must set before the next find.
func (a *attempts) reserve(next *wire.Delegation) slot {
	at := a.vacancy()
	if other, ok := a.latest[next.ID]; ok {
		if !supersedes(next, &a.rows[other].Delegation) {
			put(&a.superseded, next.Ref, at)
			return at
		}
		put(&a.superseded, a.rows[other].Ref, other)
	}
	put(&a.latest, next.ID, at)
	return at
}

func supersedes(next, other *wire.Delegation) bool {
	if next.Boot == other.Boot {
		return next.Admission > other.Admission
	}
	return next.State.Live() || !other.State.Live() && !next.Ended.Before(other.Ended.Time)
}

func (a *attempts) release(ref wire.Ref, at slot) {
	if _, ok := a.superseded[ref]; ok {
		delete(a.superseded, ref)
	} else {
		delete(a.latest, ref.ID)
	}
	a.free = append(a.free, at)
}
