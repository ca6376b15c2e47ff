package work

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"inflight/internal/config"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// returnSlack is how long a worker that comes back has to deliver a result that it finished in time.
const returnSlack = 5 * time.Second

func proofOf(secret peerwire.InstanceSecret) Proof {
	sum := sha256.Sum256([]byte(secret))
	return Proof(hex.EncodeToString(sum[:16]))
}

// Return is an x/reattach.
type Return struct {
	peerwire.Reattach
	Call   wire.CallID
	Row    wire.Agent
	Stored map[wire.Ref]Record // what the store has of [Machine.Missing]
}

// Missing returns those of a runtime's attempts that are not in memory, for the host to look up in the store.
func (m *Machine) Missing(listed *peerwire.Reattach) (missing []wire.Ref) {
	for _, ref := range listed.Serving {
		if m.find(ref) == nil {
			missing = append(missing, ref)
		}
	}
	for _, ref := range listed.Awaiting {
		if e := m.find(ref); e == nil || !e.State.Live() && e.outcome == nil {
			missing = append(missing, ref)
		}
	}
	return missing
}

// Replaces returns the connection that the same process has open, or 0.
func (m *Machine) Replaces(row *wire.Agent, secret peerwire.InstanceSecret) wire.Registration {
	if old := m.owners[owner{m.Namespace.Agent(row.Name), row.InstanceID, proofOf(secret)}]; old != nil && old.connected {
		return old.row.Registration
	}
	return 0
}

// Reattach adds a runtime that keeps its work across connections, and gives it what the same process
// had before. The host closes the connection that it [Machine.Replaces].
func (m *Machine) Reattach(now time.Time, r *Return) (*Peer, *wire.Error) {
	defer m.begin(now)()
	proof := proofOf(r.Secret)
	old := m.owners[owner{m.Namespace.Agent(r.Row.Name), r.Row.InstanceID, proof}]
	if old != nil && old.row.Registration > r.Row.Registration {
		// This call was delayed, and its lists are out of date.
		return nil, wire.Errorf(wire.CodeTooLate, "this process has since reattached on a newer connection")
	}
	p := m.connect(r.Row, proof)
	p.grace = m.rules.Grace
	if old != nil {
		m.takeOver(p, old)
	}
	m.owners[p.owner] = p

	reply := peerwire.Reattached{GraceSecs: uint64(p.grace / time.Second), Store: m.Store, Epoch: m.Epoch}
	serving := m.claimed(r.Serving, r.Stored, &reply, func(r *Record) bool { return r.workerOwner() == p.owner })
	awaiting := m.claimed(r.Awaiting, r.Stored, &reply, func(r *Record) bool { return r.initiatorOwner() == p.owner })
	m.send(p, Outgoing{Kind: Reply, Frame: encodeReply(r.Call, reply)})
	m.resumeServing(p, serving)
	m.resumeAwaiting(p, awaiting)
	if r.Succeeds != "" && old == nil {
		m.giveUpOnDead(p.id, r.Succeeds)
	}
	return p, nil
}

// giveUpOnDead takes a process's word that an earlier one has died. One that is connected plainly has not.
func (m *Machine) giveUpOnDead(id wire.AgentID, instance wire.InstanceID) {
	for _, p := range m.awayPeers() {
		if p.id == id && p.instance == instance {
			m.giveUpOn(p)
		}
	}
}

// takeOver moves the work of a process from its last connection to its new one.
func (m *Machine) takeOver(p, old *Peer) {
	old.connected, old.awayUntil = false, time.Time{}
	m.unseat(old)
	m.remove(old)
	p.serving, p.settling, p.initiated = old.serving, old.settling, old.initiated
	old.serving, old.settling, old.initiated = nil, nil, nil
	for _, e := range slices.Concat(p.serving.ordered(), p.settling.ordered()) {
		e.worker, e.ServedBy, e.WorkerAwayUntil, e.quietSince = p, p.row.Registration, wire.Time{}, m.now
		when := lazily
		if promised := m.promisedGrace(p); promised != e.Custody.WorkerGrace {
			e.Custody.WorkerGrace, when = promised, urgently
		}
		m.changed(e, when)
	}
	for _, e := range p.initiated.ordered() {
		e.initiator = p
		if !e.InitiatorAwayUntil.IsZero() {
			e.InitiatorAwayUntil = wire.Time{}
			m.changed(e, lazily)
		}
	}
	m.rerank(p)
}

// promisedGrace is the longest that a worker goes on after the hub last heard from it.
func (m *Machine) promisedGrace(p *Peer) config.Seconds {
	if p.grace == 0 {
		return 0
	}
	return config.Seconds((p.grace + m.rules.Heartbeat) / time.Second)
}

// claimed returns the listed attempts that are the runtime's own, and calls the others unknown.
// One that only the store has is returned without being taken into memory.
func (m *Machine) claimed(refs []wire.Ref, stored map[wire.Ref]Record, reply *peerwire.Reattached, owns func(*Record) bool) entrySet {
	found, seen := entrySet{}, map[wire.Ref]bool{}
	for _, ref := range refs {
		if seen[ref] {
			continue
		}
		seen[ref] = true
		e := m.find(ref)
		if record, has := stored[ref]; has {
			e = withStored(e, &record)
		}
		if e == nil || e.Admission != ref.Admission || !owns(e.Record) {
			reply.Unknown = append(reply.Unknown, ref)
			continue
		}
		found.add(e)
	}
	return found
}

// withStored completes what memory has of an ending, which may be nothing, with the stored record.
func withStored(e *entry, stored *Record) *entry {
	switch {
	case stored.State.Live():
	case e == nil:
		return entryOf(stored)
	case e.outcome == nil && stored.Whole != nil:
		e.outcome = stored.Whole.Outcome
	}
	return e
}

func entryOf(r *Record) *entry {
	e := &entry{Record: r, committedStep: r.step()}
	if r.Whole != nil {
		e.outcome = r.Whole.Outcome
	}
	return e
}

// resumeServing brings a worker up to date: cancels first, then messages and decisions, and last the
// assignments that never reached it.
func (m *Machine) resumeServing(p *Peer, listed entrySet) {
	for _, e := range listed.ordered() {
		if e.State.Live() || e.Custody.Reported {
			continue
		}
		if m.attempts[e.Admission] == nil {
			e.Whole, e.outcome = nil, nil
			m.remember(e)
		}
		e.worker, e.quietSince = p, m.now
		p.settling.add(e)
		if e.Stop != "" || e.State == wire.StateLost || e.State == wire.StateDisconnected {
			e.Stop = wire.StopRequested
			m.changed(e, lazily)
			m.sendCancel(e, e.Conclusion)
		}
	}
	for _, e := range slices.Concat(p.settling.ordered(), m.unconfirmedOf(p)) {
		if _, holds := listed[e]; !holds { // so its assignment never arrived
			m.settle(e, true)
		}
	}
	var missed []*entry
	for _, e := range p.serving.ordered() {
		if _, holds := listed[e]; holds {
			m.forward(e, e.Custody.Messages...) // first, as a decision may let the agent finish
			m.redeliverDecisions(e)
			if e.Detached {
				e.spareUntil = m.now.Add(returnSlack)
			}
		} else {
			missed = append(missed, e)
		}
	}
	for _, e := range missed {
		m.assignAgain(e)
	}
}

// unconfirmedOf returns the recent endings of which the hub gave up hearing from this worker.
func (m *Machine) unconfirmedOf(p *Peer) (found []*entry) {
	for _, e := range m.recent.entries {
		if e.Stop == wire.StopUnconfirmed && e.worker == nil && !e.Custody.Reported && e.workerOwner() == p.owner {
			found = append(found, e)
		}
	}
	return found
}

// assignAgain repeats an assignment that its worker does not hold. A worker lists an attempt until
// its ending is committed, so this one never started.
func (m *Machine) assignAgain(e *entry) {
	switch {
	case e.Custody.Begun:
		m.end(e, lost(textForgotten))
	case e.Whole == nil:
		m.end(e, promptGone())
	case !e.Detached && !e.Deadline.After(m.now):
		how := timedOut()
		how.neverArrived = true
		m.end(e, how)
	default:
		if e.Detached {
			e.Deadline = m.stamp().Shifted(e.runTime())
		}
		m.changed(e, lazily)
		m.sendAssignment(e, m.assignmentFrame(e, e.worker))
	}
}

// resumeAwaiting sends an initiator the endings that it missed. Work that it does not list stays
// its own, because the acknowledgement may be what was lost.
func (m *Machine) resumeAwaiting(p *Peer, listed entrySet) {
	for _, e := range listed.ordered() {
		if e.State.Live() {
			m.linkInitiator(e, p)
		} else {
			m.sendResult(p, e, Result)
		}
	}
	for e := range p.initiated {
		if !e.State.Live() {
			m.unlinkInitiator(e)
		}
	}
}
