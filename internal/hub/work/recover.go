package work

import (
	"slices"
	"time"

	"inflight/model/wire"
)

// Recover takes up what earlier hubs left: the open records, and the latest settled ones. Every
// grace starts afresh. Work whose worker cannot come back is lost, as of when the store was last
// written. Call it once, before any peer joins. It keeps the open records, which may be very many.
func (m *Machine) Recover(now time.Time, open []*Record, settled []Record, lastWritten wire.Time) (resumed, lostCount int) {
	defer m.begin(now)()
	m.live, m.byKey = make(map[wire.DelegationID]*entry, len(open)), make(map[spawnKey]*entry, len(open))
	m.attempts = make(map[wire.Admission]*entry, len(open)+len(settled))
	m.recent.recovered = len(settled)
	for i := range settled {
		e := entryOf(new(settled[i]))
		m.remember(e)
		m.keep(e)
	}
	entries := make([]*entry, len(open))
	for i := range open {
		e := entryOf(open[i])
		e.storedOpen, entries[i] = true, e
		if e.Queued && e.State.Live() || e.Custody.WorkerGrace > 0 {
			m.resume(e)
			continue
		}
		if e.State.Live() {
			lostCount++
		}
		e.Abandon(lastWritten)
		m.recent.recovered++
		m.remember(e)
		m.changed(e, urgently)
		m.keep(e)
	}
	for _, p := range m.awayPeers() {
		m.markAway(p, p.awayUntil)
	}
	for _, e := range slices.DeleteFunc(entries, func(e *entry) bool { return !e.State.Live() }) {
		m.endIfOrphaned(e)
	}
	for _, p := range m.awayPeers() {
		if m.rules.Roster[p.row.Name] != p.row.Type {
			m.giveUpOn(p)
		}
	}
	m.endQueuedForUnknownWorkers()
	if m.rules.MetadataOnly {
		m.withholdAll()
	}
	return len(m.live), lostCount
}

// resume ties an open record to the queue, or to peers that are away.
func (m *Machine) resume(e *entry) {
	e.ServedBy = 0 // registrations start again with each boot
	m.remember(e)
	if !e.State.Live() {
		e.worker = m.expect(e.workerOwner(), e.Custody.WorkerGrace.Duration())
		e.worker.settling.add(e)
		m.keep(e)
		return
	}
	e.doubtMessagesWithoutText()
	if !e.Detached && e.initiatorOwner().proven() && m.rules.Grace > 0 {
		m.linkInitiator(e, m.expect(e.initiatorOwner(), m.rules.Grace+m.rules.Heartbeat))
	}
	if e.Queued {
		m.enqueue(e)
		return
	}
	e.spareUntil = m.now.Add(returnSlack)
	m.occupy(e, m.expect(e.workerOwner(), e.Custody.WorkerGrace.Duration()))
}

// expect returns the peer that stands for a process until it comes back.
func (m *Machine) expect(who owner, grace time.Duration) *Peer {
	p := m.owners[who]
	if p == nil {
		name := who.id.In(m.Namespace)
		p = &Peer{owner: who, row: wire.Agent{AgentKey: wire.AgentKey{Name: name}, Type: m.rules.Roster[name]}}
		if p.row.Type != wire.Worker {
			p.row.Type = wire.Primary
		}
		m.owners[who], m.peers[p] = p, struct{}{}
	}
	p.grace = max(p.grace, grace)
	p.awayUntil = m.now.Add(p.grace)
	return p
}

// endIfOrphaned ends recovered work that lacks something it needs to go on.
func (m *Machine) endIfOrphaned(e *entry) {
	switch {
	case !e.Detached && e.initiator == nil:
		m.end(e, initiatorGone(e))
	case e.Queued && e.Whole == nil:
		m.end(e, promptGone())
	}
}
