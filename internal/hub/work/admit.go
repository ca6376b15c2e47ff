package work

import (
	"cmp"
	"slices"
	"time"

	"inflight/model/wire"
)

// Cause is why a delegation was refused.
type Cause string

// The causes of a refusal.
const (
	Invalid     Cause = "invalid"
	Duplicate   Cause = "duplicate"
	HubFull     Cause = "hub_full"
	NoTarget    Cause = "no_target"
	Saturated   Cause = "saturated"
	Policy      Cause = "policy"
	Draining    Cause = "draining"
	Unreachable Cause = "target_disconnected"
	QueueFull   Cause = "queue_full"
	NotDurable  Cause = "not_durable"
)

// Causes lists every [Cause].
var Causes = []Cause{Invalid, Duplicate, HubFull, NoTarget, Saturated, Policy, Draining, Unreachable, QueueFull, NotDurable}

// Refusal is a cp/delegate that failed a check. The host sends it.
type Refusal struct {
	Cause Cause
	*wire.Error
}

func refuse(cause Cause, code wire.Code, format string, args ...any) *Refusal {
	return &Refusal{cause, wire.Errorf(code, format, args...)}
}

func invalid(format string, args ...any) *Refusal {
	return refuse(Invalid, wire.CodeInvalidParams, format, args...)
}

func denied(format string, args ...any) *Refusal {
	return refuse(Policy, wire.CodePolicyDenied, format, args...)
}

func (m *Machine) notDurable() *Refusal {
	return refuse(NotDurable, wire.CodeSaturated, "the hub is not durable, so it takes no work that is detached or has to queue: %s", m.journal.fault)
}

// Spawn is a cp/delegate whose sizes the host has checked.
type Spawn struct {
	*wire.Delegate
	Call        wire.CallID
	Fingerprint wire.Fingerprint // of its request, which is too costly to hash inside a command
	Stored      *Record          // what the store has under its key, if it was sent before
	Followed    Followed
}

// KnowsKey reports whether an attempt with this key is in memory, with its outcome if it has one.
func (m *Machine) KnowsKey(from *Peer, key wire.SpawnKey) bool {
	e := m.byKey[spawnKey{from.id, key}]
	return e != nil && (e.State.Live() || e.outcome != nil)
}

// Admit assigns a request to a worker or queues it, and acknowledges it. It makes v1's checks in v1's order.
func (m *Machine) Admit(now time.Time, from *Peer, s *Spawn) *Refusal {
	defer m.begin(now)()
	earlier := m.byKey[spawnKey{from.id, s.Key}]
	if s.Stored != nil {
		earlier = withStored(earlier, s.Stored)
	}
	if earlier != nil {
		return m.acknowledgeAgain(from, s, earlier)
	}
	mayWait := s.Detached || s.Queue
	if m.live[s.DelegationID] != nil {
		return refuse(Duplicate, wire.CodeDuplicate, "delegation %q is already in flight; use another id", s.DelegationID)
	}
	// A child never waits for the hub's own slots, which its ancestors may hold.
	if m.Capacity.full() && (!mayWait || s.ParentID != nil) {
		return refuse(HubFull, wire.CodeSaturated, "the hub has %d delegations in flight, which is max_inflight_delegations", m.Capacity.MaxInFlight)
	}
	parent, why := m.parentOf(from, s.Delegate)
	if why != nil {
		return why
	}
	if (s.Target.Name == nil) == (s.Target.Labels == nil) {
		return invalid("the target must have exactly one of name and labels")
	}
	e := m.newEntry(from, s, parent)
	if why := m.inherit(e, s); why != nil {
		return why
	}
	worker, why := m.place(from, e, mayWait)
	if why = cmp.Or(why, m.checkPolicy(from, e, parent, worker), m.checkCanTake(from, e, worker)); why != nil {
		return why
	}
	return m.start(from, s.Call, e, worker)
}

// acknowledgeAgain answers a request whose first acknowledgement was lost.
func (m *Machine) acknowledgeAgain(from *Peer, s *Spawn, e *entry) *Refusal {
	if e.ID != s.DelegationID || e.initiatorOwner() != from.owner {
		return invalid("that key was used for another delegation; give each spawn its own")
	}
	m.sendAdmitted(from, s.Call, e)
	switch {
	case !e.State.Live():
		m.sendResult(from, e, Result)
	case e.initiator == nil:
		m.linkInitiator(e, from)
	}
	return nil
}

func (m *Machine) sendAdmitted(to *Peer, call wire.CallID, e *entry) {
	ack := wire.Admitted{Attempt: e.Attempt(), AssignedTo: e.To}
	if to.proven() {
		ack.Boot = e.Boot
	}
	m.send(to, Outgoing{Kind: Reply, Frame: encodeReply(call, ack), claim: claimAdmitted, about: e, call: call})
}

func (m *Machine) parentOf(from *Peer, p *wire.Delegate) (*entry, *Refusal) {
	if p.ParentID == nil && p.ParentAdmission == nil {
		return nil, nil
	}
	if p.ParentID == nil || p.ParentAdmission == nil {
		return nil, invalid("parent_delegation_id and parent_admission go together")
	}
	parent := m.live[*p.ParentID]
	if parent == nil || parent.Admission != *p.ParentAdmission || parent.worker != from {
		return nil, invalid("the parent is not a live delegation that this connection serves")
	}
	return parent, nil
}

// newEntry returns the record of a request as if it were admitted, and changes nothing else.
func (m *Machine) newEntry(from *Peer, s *Spawn, parent *entry) *entry {
	const maxNumber = 1 << 53 // exact in JavaScript and in SQLite
	e := &entry{Record: new(Record)}
	e.Whole = &wire.Whole{Request: s.Request}
	e.Delegation = wire.Delegation{
		Ref:          wire.Ref{Boot: m.Boot, ID: s.DelegationID, Admission: m.Admission + 1},
		Namespace:    m.Namespace,
		From:         from.id,
		FromInstance: from.instance,
		State:        wire.StateWaiting,
		Started:      m.stamp(),
		Deadline:     s.Deadline,
		RetryOf:      s.RetryOf,
		Target:       s.Target,
		DeadlineSecs: min(s.DeadlineSecs, maxNumber),
		Placement:    s.Placement,
		Budget:       s.Budget,
		Fingerprint:  s.Fingerprint,
		Summary:      wire.Headline(s.Prompt),
		Durability:   wire.Durability{Detached: s.Detached, Priority: s.Priority},
	}
	e.Prompt, e.PromptBytes = m.excerpt(s.Prompt), len(s.Prompt)
	e.Custody = Custody{Initiator: from.proof, Key: s.Key}
	if s.Detached {
		e.Deadline = wire.Time{} // until it is assigned
		e.DeadlineSecs = cmp.Or(e.DeadlineSecs, uint64(m.rules.DefaultDeadline/time.Second))
	}
	if parent != nil {
		e.Parent, e.Chain = parent.Ref, parent.Chain
		e.Custody.Ancestors = append(slices.Clip(parent.Custody.Ancestors), parent.Admission)
		// Holds move the deadline of detached work, so its worker cannot know it exactly.
		if limit := m.deadlineOf(parent); parent.Detached && e.Deadline.After(limit.Time) {
			e.Deadline = limit
		}
	}
	e.Chain = append(slices.Clip(e.Chain), e.From)
	if m.rules.MetadataOnly {
		e.Fingerprint = m.blind(e.Fingerprint)
	}
	return e
}

// checkPolicy takes a nil worker for work that has to wait.
func (m *Machine) checkPolicy(from *Peer, e, parent *entry, worker *Peer) *Refusal {
	longest := uint64(m.rules.MaxDeadline / time.Second)
	switch left := e.Deadline.Sub(m.now); {
	case from.row.Type == wire.Worker && !m.rules.AllowWorkerInitiation:
		return denied("workers may not initiate in this namespace; see allow_worker_initiation")
	case len(e.Chain) > m.rules.MaxDepth:
		return denied("depth %d is over this namespace's max_depth of %d", len(e.Chain), m.rules.MaxDepth)
	case worker != nil && slices.Contains(e.Chain, worker.id):
		return cycle(worker.id)
	case e.Detached && from.row.Type == wire.Worker:
		return denied("a worker may not detach work: what it starts ends with it")
	case e.Detached && m.rules.MetadataOnly:
		return denied("%s is metadata_only, and detached work needs its prompt and result stored", m.Namespace)
	case e.Detached && (e.DeadlineSecs > longest || e.DeadlineSecs == 0):
		return denied("the deadline is %d s long, over max_deadline_secs (%d)", e.DeadlineSecs, longest)
	case e.Detached:
	case left <= 0:
		return denied("the deadline is not in the future on the hub's clock (%s)", m.now.UTC().Format(time.RFC3339))
	case uint64(left/time.Second) > longest:
		return denied("the deadline is %d s away, over max_deadline_secs (%d)", left/time.Second, longest)
	case parent != nil && e.Deadline.After(m.deadlineOf(parent).Time):
		return denied("the deadline is after the parent's (%s)", parent.Deadline.Format(time.RFC3339))
	}
	return nil
}

func cycle(target wire.AgentID) *Refusal {
	return denied("delegating to %s would make a cycle: it is the initiator or in its chain", target)
}

// checkCanTake refuses for the state of the hub, and not for anything in the request.
func (m *Machine) checkCanTake(from *Peer, e *entry, worker *Peer) *Refusal {
	switch {
	case m.draining:
		return refuse(Draining, wire.CodeSaturated, TextShuttingDown)
	case !m.Host.HasRoom(from.row.Registration, 0):
		return refuse(Saturated, wire.CodeSaturated, "%s has more than max_outbound_queue_bytes of results to read first", from.id)
	case m.journal.fault != "" && (e.Detached || worker == nil):
		return m.notDurable()
	case worker == nil:
		return m.checkQueueHasRoom(e)
	}
	return nil
}

// start admits the entry. The acknowledgement goes first, so no result can overtake it.
func (m *Machine) start(from *Peer, call wire.CallID, e *entry, worker *Peer) *Refusal {
	var assignment []byte
	if worker != nil {
		m.fillAssignment(e, worker)
		assignment = m.assignmentFrame(e, worker)
	}
	if size := max(len(assignment), m.sizeIfQueued(e, worker)); size > wire.MaxFrameBytes {
		return invalid("the prompt makes a frame of %d bytes as JSON, over the %d that a worker takes", size, wire.MaxFrameBytes)
	}
	m.Admission = e.Admission
	m.remember(e)
	m.linkInitiator(e, from)
	m.noteRetry(e)
	e.wholeUnsaved = true
	if m.Stored && (e.Detached || worker == nil) {
		e.promised = promisedAdmission
	}
	if worker == nil {
		m.startWaiting(e)
	} else {
		m.occupy(e, worker)
	}
	m.changed(e, urgently)
	m.Host.Admitted(e.Record)
	if worker == nil {
		m.sendAdmitted(from, call, e)
		return nil
	}
	m.Host.Assigned(e.Record)
	if !m.Host.HasRoom(worker.row.Registration, len(assignment)) {
		m.forgetKey(e)
		e.Custody.Key = ""
		m.end(e, notForwarded())
		return refuse(Unreachable, wire.CodeTargetDisconnected, "%s is not reading its connection", e.To)
	}
	m.sendAdmitted(from, call, e)
	m.sendAssignment(e, assignment)
	return nil
}

func (m *Machine) noteRetry(e *entry) {
	if e.RetryOf.Admission == 0 {
		return
	}
	if original := m.find(e.RetryOf); original != nil && original != e {
		original.Retries = appendKeepingLast(original.Retries, e.Ref, maxRetries)
		m.changed(original, lazily)
	}
}
