package model

import (
	"cmp"
	"slices"

	"inflight/model/wire"
)

func (f *Fleet) showDelegation(row *Delegation) Delegation {
	shown := *row
	shown.Attention = f.explain(row)
	if row.queued() {
		at, _ := f.delegations.find(row.Ref)
		shown.Position, shown.WaitsFor = f.delegations.queue.position(at)+1, f.waitsFor(row)
	}
	return shown
}

// Delegation returns the row of exactly this attempt.
func (f *Fleet) Delegation(ref wire.Ref) (Delegation, bool) {
	if _, row := f.delegations.find(ref); row != nil {
		return f.showDelegation(row), true
	}
	return Delegation{}, false
}

// Find resolves a name that a person or a socket gave: no admission means the id's latest attempt,
// and no boot means the latest with that id and admission.
func (f *Fleet) Find(ref wire.Ref) (Delegation, bool) {
	fits := func(row *Delegation) bool {
		return row.ID == ref.ID && (ref.Admission == 0 || row.Admission == ref.Admission) && (ref.Boot == "" || row.Boot == ref.Boot)
	}
	if ref.Boot != "" && ref.Admission != 0 {
		return f.Delegation(ref)
	}
	if at, ok := f.delegations.latest[ref.ID]; ok && fits(f.delegations.rows[at]) {
		return f.showDelegation(f.delegations.rows[at]), true
	}
	var found []Delegation
	for old, at := range f.delegations.superseded {
		if old.ID == ref.ID && fits(f.delegations.rows[at]) {
			found = append(found, f.showDelegation(f.delegations.rows[at]))
		}
	}
	if len(found) > 0 {
		return oldestFirst(found)[len(found)-1], true
	}
	return Delegation{}, false
}

// Retries returns the attempts that were spawned as a retry of ref, oldest first. It reads every row.
func (f *Fleet) Retries(ref wire.Ref) (found []Delegation) {
	for _, row := range f.delegations.all() {
		if row.RetryOf == ref && ref != (wire.Ref{}) {
			found = append(found, f.showDelegation(row))
		}
	}
	return oldestFirst(found)
}

// Descendants returns the live work under ref, oldest first: what an operator's cancel ends with it.
func (f *Fleet) Descendants(ref wire.Ref) (found []Delegation) {
	for pending := []wire.Ref{ref}; len(pending) > 0; pending = pending[1:] {
		for _, at := range f.delegations.byParent[pending[0]] {
			row := f.delegations.rows[at]
			pending = append(pending, row.Ref)
			if row.State.Live() {
				found = append(found, f.showDelegation(row))
			}
		}
	}
	return oldestFirst(found)
}

func oldestFirst(rows []Delegation) []Delegation {
	slices.SortFunc(rows, func(a, b Delegation) int {
		return cmp.Or(a.Started.Compare(b.Started.Time), cmp.Compare(a.Admission, b.Admission), cmp.Compare(a.Boot, b.Boot))
	})
	return rows
}
