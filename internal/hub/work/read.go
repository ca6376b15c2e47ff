package work

import (
	"cmp"
	"slices"

	"inflight/model/wire"
)

// Find returns the attempt that ref names, if it is in memory. An empty boot matches any, and
// admission 0 means the id's latest attempt. The record is valid until the next command.
func (m *Machine) Find(ref wire.Ref) *Record {
	if e := m.find(ref); e != nil {
		return e.Record
	}
	return nil
}

func (m *Machine) find(ref wire.Ref) *entry {
	e := m.attempts[ref.Admission]
	if ref.Admission == 0 {
		e = m.latest(ref.ID)
	}
	if e == nil || e.ID != ref.ID || ref.Boot != "" && e.Boot != ref.Boot {
		return nil
	}
	return e
}

// named returns the attempt that a v1 frame names.
func (m *Machine) named(attempt wire.Attempt) *entry {
	if e := m.attempts[attempt.Admission]; e != nil && e.ID == attempt.DelegationID {
		return e
	}
	return nil
}

func (m *Machine) latest(id wire.DelegationID) *entry {
	if e := m.live[id]; e != nil {
		return e
	}
	var latest *entry
	for _, e := range m.recent.entries {
		if e.ID == id && (latest == nil || e.Admission > latest.Admission) {
			latest = e
		}
	}
	return latest
}

// ServedBy returns an attempt, live or ended, if it was assigned to this worker.
func (m *Machine) ServedBy(worker *Peer, attempt wire.Attempt) *Record {
	if e := m.named(attempt); e != nil && m.assignedTo(e, worker) {
		return e.Record
	}
	return nil
}

// Children returns an attempt's live descendants, oldest first.
func (m *Machine) Children(of wire.Admission) (refs []wire.Ref) {
	for _, e := range m.descendants[of].ordered() {
		refs = append(refs, e.Ref)
	}
	return refs
}

// AddRetries completes a record from the store, which did not learn of retries after it left memory.
func (m *Machine) AddRetries(original *Record) {
	var retries []wire.Ref
	for _, e := range m.attempts {
		if e.RetryOf.Attempt() == original.Attempt() && !slices.Contains(original.Retries, e.Ref) {
			retries = append(retries, e.Ref)
		}
	}
	slices.SortFunc(retries, func(a, b wire.Ref) int { return cmp.Compare(a.Admission, b.Admission) })
	for _, retry := range retries {
		original.Retries = appendKeepingLast(original.Retries, retry, maxRetries)
	}
}

// Records returns every record in memory, oldest admission first. They are valid until the next command.
func (m *Machine) Records() []*Record {
	records := make([]*Record, 0, len(m.attempts))
	for _, e := range m.attempts {
		records = append(records, e.Record)
	}
	slices.SortFunc(records, func(a, b *Record) int { return cmp.Compare(a.Admission, b.Admission) })
	return records
}

// Held counts what the machine holds beyond its recent endings. Once all work has ended, settled
// and been committed, anything here is a leak.
func (m *Machine) Held() map[string]int {
	held := map[string]int{
		"in flight":                       m.Capacity.inFlight,
		"queued":                          m.Capacity.queued + m.Capacity.queuedBytes + len(m.queue.lines) + len(m.queue.byName) + len(m.queue.byLabels),
		"live":                            len(m.live),
		"families":                        len(m.descendants),
		"attempts beyond the recent ones": len(m.attempts) - len(m.recent.entries),
		"keys beyond the attempts":        max(len(m.byKey)-len(m.attempts), 0),
		"peers that are away":             len(m.awayPeers()),
		"bytes that wait for a commit":    m.Backlog(),
	}
	for _, e := range m.attempts {
		if e.initiator != nil || e.worker != nil {
			held["attempts with a peer"]++
		}
	}
	for p := range m.peers {
		held["work held by peers"] += len(p.serving) + len(p.initiated) + len(p.settling) + int(p.row.Active)
	}
	for what, count := range held {
		if count == 0 {
			delete(held, what)
		}
	}
	return held
}
