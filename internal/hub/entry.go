package hub

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"inflight/model/wire"
)

// entry is one admitted attempt. The hub's lock guards it. Copies of its record are read without
// the lock, so the slices, maps and pointers in it are replaced, never changed.
type entry struct {
	wire.Detail
	whole       *wire.Whole // nil for an attempt of an earlier run
	storedWhole *wire.Whole // the one that history has
	ns          *namespace

	initiator   *conn  // while it is live
	worker      *conn  // while it is live or settling
	parent      *entry // while it is live, or has live descendants
	descendants entrySet

	quietSince time.Time // while it is settling
	reported   bool      // the final report has come
	marked     bool      // it is in the change log
	keptBytes  int       // its share of the recent endings, while it is among them
}

type entrySet map[*entry]struct{}

func (s *entrySet) add(e *entry) {
	if *s == nil {
		*s = entrySet{}
	}
	(*s)[e] = struct{}{}
}

// ordered returns a copy, oldest admission first.
func (s entrySet) ordered() []*entry { return slices.SortedFunc(maps.Keys(s), byAdmission) }

func byAdmission(a, b *entry) int { return cmp.Compare(a.Admission, b.Admission) }

// changedLocked follows every change to the record. It is the one way to watchers and history,
// so metadata_only is enforced here.
func (e *entry) changedLocked() {
	if e.ns.policy.MetadataOnly {
		withholdDetail(&e.Detail)
	}
	e.ns.markEntryLocked(e)
	e.ns.hub.recordLocked(e)
}

func (e *entry) childrenLocked() []wire.Ref {
	var refs []wire.Ref
	for _, d := range e.descendants.ordered() {
		refs = append(refs, d.Ref)
	}
	return refs
}

// findLocked returns the attempt that ref names, if it is in memory. An empty boot matches any,
// and admission 0 means the id's latest attempt.
func (ns *namespace) findLocked(ref wire.Ref) *entry {
	e := ns.attempts[ref.Admission]
	if ref.Admission == 0 {
		e = ns.latestLocked(ref.ID)
	}
	if e == nil || e.ID != ref.ID || ref.Boot != "" && e.Boot != ref.Boot {
		return nil
	}
	return e
}

func (ns *namespace) latestLocked(id wire.DelegationID) *entry {
	if e := ns.live[id]; e != nil {
		return e
	}
	for _, e := range slices.Backward(ns.recent.entries) {
		if e.ID == id {
			return e
		}
	}
	return nil
}

func (ns *namespace) retriesOfLocked(original wire.Ref) (refs []wire.Ref) {
	for _, e := range ns.attempts {
		if original.Admission != 0 && e.RetryOf.Attempt() == original.Attempt() {
			refs = append(refs, e.Ref)
		}
	}
	slices.SortFunc(refs, func(a, b wire.Ref) int { return cmp.Compare(a.Admission, b.Admission) })
	return refs
}

// recent is a namespace's latest endings, oldest first, within a count and a byte budget.
type recent struct {
	entries []*entry
	bytes   int
	resumed int // rows from earlier runs, which raise the count so that every lost one is shown
}

// keepLocked adds an ended entry to the recent ones, or weighs it again if it is among them.
func (e *entry) keepLocked() {
	r := &e.ns.recent
	if e.keptBytes == 0 {
		r.entries = append(r.entries, e)
	}
	size := e.size()
	r.bytes, e.keptBytes = r.bytes+size-e.keptBytes, size
	for len(r.entries) > max(maxRecent, r.resumed) || r.bytes > maxRecentBytes {
		oldest := r.entries[0]
		r.entries[0], r.entries = nil, r.entries[1:]
		r.bytes, oldest.keptBytes = r.bytes-oldest.keptBytes, 0
		oldest.whole, oldest.storedWhole = nil, nil // a live descendant may still hold the entry
		oldest.forgetIfUnusedLocked()
	}
}

func (e *entry) forgetIfUnusedLocked() {
	if e.keptBytes == 0 && e.worker == nil && e.ns.attempts[e.Admission] == e {
		delete(e.ns.attempts, e.Admission)
	}
}

// size estimates the memory that an ended entry holds.
func (e *entry) size() int {
	const fixed = 1500
	size := fixed + len(e.Prompt) + len(e.Result) + len(e.Error) + len(e.Output)
	if w := e.whole; w != nil {
		size += len(w.Request.Prompt) + len(wire.Text(w.Outcome.Result)) + len(wire.Text(w.Outcome.Error))
	}
	for i := range e.Ledger {
		size += toolCallBytes(e.Ledger[i].ToolCall)
	}
	return size + len(e.Plan)*wire.MaxLineBytes
}
