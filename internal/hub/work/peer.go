package work

import (
	"cmp"
	"slices"
	"time"

	"inflight/internal/hub/route"
	"inflight/model/wire"
)

// Peer is one process of a primary or a worker, as one connection showed it. When that connection
// ends it is gone, or away until its grace runs out or a new Peer proves to be the same process.
type Peer struct {
	owner
	row       wire.Agent
	connected bool
	seat      *route.Seat[*Peer] // while it is a worker that may be given work

	grace     time.Duration // what it was promised; 0 unless it can reattach
	awayUntil time.Time

	serving   entrySet
	settling  entrySet // ended, and this worker has yet to send the final report
	initiated entrySet

	decisions map[wire.CallID]sentDecision // that it has yet to answer on this connection
}

// owner names a process across connections and hubs.
type owner struct {
	id       wire.AgentID
	instance wire.InstanceID
	proof    Proof
}

func (r *Record) workerOwner() owner    { return owner{r.To, r.ToInstance, r.Custody.Worker} }
func (r *Record) initiatorOwner() owner { return owner{r.From, r.FromInstance, r.Custody.Initiator} }

func (o owner) proven() bool { return o.proof != "" }

// Active returns how many delegations the peer serves.
func (p *Peer) Active() uint32 { return p.row.Active }

func (p *Peer) has(feature wire.Feature) bool { return slices.Contains(p.row.Features, feature) }

func (p *Peer) away() bool { return !p.awayUntil.IsZero() }

// assignedTo reports whether an attempt, live or ended, was given to this process.
func (m *Machine) assignedTo(e *entry, p *Peer) bool {
	if p.proven() {
		return e.workerOwner() == p.owner
	}
	return e.Boot == m.Boot && e.ServedBy == p.row.Registration || e.worker == p
}

// Join adds a runtime whose work ends with its connection.
func (m *Machine) Join(now time.Time, row wire.Agent) *Peer {
	defer m.begin(now)()
	return m.connect(row, "")
}

func (m *Machine) connect(row wire.Agent, proof Proof) *Peer {
	p := &Peer{owner: owner{m.Namespace.Agent(row.Name), row.InstanceID, proof}, row: row, connected: true}
	m.peers[p] = struct{}{}
	if row.Type == wire.Worker {
		p.seat = m.workers.Add(p, row.AgentKey, row.Labels)
		m.online[row.Name]++
		m.lastLabels[row.Name] = row.Labels
		m.rerank(p)
	}
	return p
}

// Update takes a peer's row after its readiness, cordon or capacity has changed.
func (m *Machine) Update(now time.Time, p *Peer, row wire.Agent) {
	defer m.begin(now)()
	p.row = row
	m.rerank(p)
}

// rerank follows any change to what a worker can take.
func (m *Machine) rerank(p *Peer) {
	p.row.Active = uint32(len(p.serving))
	if p.connected {
		m.Host.LoadChanged(p.row.AgentKey)
	}
	if p.seat == nil {
		return
	}
	draining := p.row.Readiness != nil && p.row.Readiness.Draining
	open := p.row.Active < p.row.MaxSessions && p.row.Cordon == nil && !draining
	p.seat.Set(route.Load{Active: p.row.Active, Open: open})
	if open {
		m.queue.offer(p)
	}
}

func (m *Machine) unseat(p *Peer) {
	if p.seat == nil {
		return
	}
	m.workers.Remove(p.seat)
	p.seat = nil
	if m.online[p.row.Name]--; m.online[p.row.Name] == 0 {
		delete(m.online, p.row.Name)
	}
}

// Leave takes a runtime's word that it is exiting. Its work ends at once, except what it detached.
func (m *Machine) Leave(now time.Time, p *Peer) {
	defer m.begin(now)()
	p.grace = 0
	m.unseat(p)
	m.endWorkOf(p, false)
}

// Disconnect handles the end of a peer's connection. The peer may not notice until heardUntil, when
// its next heartbeat was due, so its grace runs from then if that is later than now.
func (m *Machine) Disconnect(now time.Time, p *Peer, heardUntil time.Time) {
	defer m.begin(now)()
	if !p.connected { // a newer connection has replaced it
		return
	}
	p.connected, p.decisions = false, nil
	m.unseat(p)
	for e := range p.initiated {
		if e.Detached {
			m.unlinkInitiator(e)
		}
	}
	switch {
	case p.grace == 0:
		m.endWorkOf(p, false)
		m.remove(p)
	case len(p.serving)+len(p.settling)+len(p.initiated) == 0, m.rules.Roster[p.row.Name] != p.row.Type:
		m.giveUpOn(p)
	default:
		m.markAway(p, later(now, heardUntil).Add(p.grace))
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (m *Machine) markAway(p *Peer, until time.Time) {
	p.awayUntil = until
	if m.shutDown { // it is the hub that is leaving, and the next one sets the grace
		return
	}
	for _, e := range slices.Concat(p.serving.ordered(), p.settling.ordered()) {
		if !e.Settled() {
			e.WorkerAwayUntil = wire.At(until)
			m.changed(e, lazily)
		}
	}
	for _, e := range p.initiated.ordered() {
		if e.State.Live() {
			e.InitiatorAwayUntil = wire.At(until)
			m.changed(e, lazily)
		}
	}
}

// giveUpOn ends the work of a peer that could have come back.
func (m *Machine) giveUpOn(p *Peer) {
	p.awayUntil = time.Time{}
	m.endWorkOf(p, true)
	m.remove(p)
}

// endWorkOf ends what a peer serves and what is attached to it. With mayRunOn, the process may
// still be alive somewhere, so nobody knows that its agents have stopped.
func (m *Machine) endWorkOf(p *Peer, mayRunOn bool) {
	for _, e := range p.serving.ordered() {
		how := workerGone(e)
		how.stopWorker = mayRunOn
		m.end(e, how)
	}
	for _, e := range p.initiated.ordered() {
		if !e.Detached {
			m.end(e, initiatorGone(e))
		}
		m.unlinkInitiator(e)
	}
	for _, e := range p.settling.ordered() {
		m.stopAwaitingReport(e)
	}
}

func (m *Machine) remove(p *Peer) {
	delete(m.peers, p)
	m.queue.rescan = m.queue.rescan || len(m.queue.byName[p.row.Name]) > 0 // a follow-up may have waited for it
	if m.owners[p.owner] == p {
		delete(m.owners, p.owner)
	}
}

func (m *Machine) linkInitiator(e *entry, p *Peer) {
	e.initiator = p
	p.initiated.add(e)
}

func (m *Machine) unlinkInitiator(e *entry) {
	if e.initiator != nil {
		delete(e.initiator.initiated, e)
		e.initiator = nil
		m.forgetIfUnneeded(e)
	}
}

// awayPeers returns them in an order that does not depend on a map's.
func (m *Machine) awayPeers() (away []*Peer) {
	for _, p := range m.owners {
		if p.away() {
			away = append(away, p)
		}
	}
	slices.SortFunc(away, func(a, b *Peer) int {
		return cmp.Or(a.awayUntil.Compare(b.awayUntil), cmp.Compare(a.id, b.id), cmp.Compare(a.proof, b.proof))
	})
	return away
}
