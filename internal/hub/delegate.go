package hub

import (
	"cmp"
	"slices"
	"time"

	"inflight/internal/hub/metrics"
	"inflight/model/wire"
)

// refusal is a cp/delegate that failed a check.
type refusal struct {
	cause metrics.Cause
	*wire.Error
}

// delegate decodes its own params, so that a request that cannot be decoded is counted as a refusal too.
func (c *conn) delegate(id wire.CallID, params wire.Raw) *wire.Error {
	p := new(wire.Delegate)
	flaw := decode(params, p)
	if flaw == nil {
		flaw = checkDelegate(p, c.hub.config().MaxPromptBytes)
	}
	if flaw != nil {
		return c.locked(func() *wire.Error { return c.refusedLocked(p, &refusal{metrics.Invalid, flaw}) })
	}
	e := c.newEntry(p)
	return c.locked(func() *wire.Error {
		if why := c.admitLocked(id, p, e); why != nil {
			return c.refusedLocked(p, why)
		}
		return nil
	})
}

// newEntry does the part of an admission that needs no lock.
func (c *conn) newEntry(p *wire.Delegate) *entry {
	e := &entry{ns: c.ns, initiator: c, whole: &wire.Whole{Request: p.Request}}
	e.Delegation = wire.Delegation{
		Ref:          wire.Ref{Boot: c.hub.boot, ID: p.DelegationID},
		Namespace:    c.ns.name,
		From:         c.id,
		FromInstance: c.row.InstanceID,
		State:        wire.StateRunning,
		Deadline:     p.Deadline,
		RetryOf:      p.RetryOf,
		Target:       p.Target,
		DeadlineSecs: min(p.DeadlineSecs, maxNumber),
		Placement:    p.Placement,
		Fingerprint:  p.Fingerprint(),
		Summary:      wire.Headline(p.Prompt),
	}
	e.Prompt, e.PromptBytes = c.hub.excerpt(p.Prompt), len(p.Prompt)
	return e
}

// admitLocked makes v1's checks in v1's order.
func (c *conn) admitLocked(id wire.CallID, p *wire.Delegate, e *entry) *refusal {
	h, ns := c.hub, c.ns
	if ns.live[p.DelegationID] != nil {
		return &refusal{metrics.Duplicate, wire.Errorf(wire.CodeDuplicate, "delegation %q is already in flight; use another id", p.DelegationID)}
	}
	if limit := h.config().MaxInflightDelegations; h.inFlight >= limit {
		return &refusal{metrics.HubFull, wire.Errorf(wire.CodeSaturated, "the hub has %d delegations in flight, which is max_inflight_delegations", limit)}
	}
	parent, flaw := c.parentLocked(p)
	if flaw == nil && (p.Target.Name == nil) == (p.Target.Labels == nil) {
		flaw = invalid("the target must have exactly one of name and labels")
	}
	if flaw != nil {
		return &refusal{metrics.Invalid, flaw}
	}
	worker, why := c.pickLocked(&e.whole.Request)
	if why != nil {
		return why
	}
	now := h.clock.Now()
	if breach := c.checkPolicyLocked(p, parent, worker, now); breach != nil {
		return &refusal{metrics.Policy, breach}
	}
	if h.draining {
		return &refusal{metrics.Draining, wire.Errorf(wire.CodeSaturated, textShuttingDown)}
	}
	if !c.link.HasRoom(0) {
		return &refusal{metrics.Saturated, wire.Errorf(wire.CodeSaturated, "%s has more than max_outbound_queue_bytes of results to read first", c.id)}
	}
	e.assignLocked(parent, worker, now)
	return e.startLocked(id)
}

func (c *conn) parentLocked(p *wire.Delegate) (*entry, *wire.Error) {
	if p.ParentID == nil && p.ParentAdmission == nil {
		return nil, nil
	}
	if p.ParentID == nil || p.ParentAdmission == nil {
		return nil, invalid("parent_delegation_id and parent_admission go together")
	}
	parent := c.ns.live[*p.ParentID]
	if parent == nil || parent.Admission != *p.ParentAdmission || parent.worker != c {
		return nil, invalid("the parent is not a live delegation that this connection serves")
	}
	return parent, nil
}

func (c *conn) checkPolicyLocked(p *wire.Delegate, parent *entry, worker *conn, now time.Time) *wire.Error {
	var chain []wire.AgentID
	if parent != nil {
		chain = parent.Chain
	}
	policy, longest := c.ns.policy, uint64(c.hub.config().MaxDeadlineSecs)
	switch left := p.Deadline.Sub(now); {
	case c.role == wire.Worker && !policy.AllowWorkerInitiation:
		return denied("workers may not initiate in this namespace; see allow_worker_initiation")
	case len(chain) >= policy.MaxDepth:
		return denied("depth %d is over this namespace's max_depth of %d", len(chain)+1, policy.MaxDepth)
	case worker.id == c.id || slices.Contains(chain, worker.id):
		return cycle(worker.id)
	case left <= 0:
		return denied("the deadline is not in the future on the hub's clock (%s)", now.UTC().Format(time.RFC3339))
	case uint64(left/time.Second) > longest:
		return denied("the deadline is %d s away, over max_deadline_secs (%d)", left/time.Second, longest)
	case parent != nil && p.Deadline.After(parent.Deadline.Time):
		return denied("the deadline is after the parent's (%s)", parent.Deadline.Format(time.RFC3339))
	}
	return nil
}

func cycle(target wire.AgentID) *wire.Error {
	return denied("delegating to %s would make a cycle: it is the initiator or in its chain", target)
}

// assignLocked fills in the record and changes nothing else.
func (e *entry) assignLocked(parent *entry, worker *conn, now time.Time) {
	e.Admission, e.Started = e.ns.admissions+1, wire.At(now)
	e.worker, e.To, e.ToInstance, e.ServedBy = worker, worker.id, worker.row.InstanceID, worker.row.Registration
	if parent != nil {
		e.parent, e.Parent, e.Chain = parent, parent.Ref, parent.Chain
	}
	e.Chain = append(slices.Clip(e.Chain), e.From)
	if worker.has(wire.FeatureProgress) {
		e.Phase, e.LastActivity = wire.PhaseStarting, e.Started // so that a worker that never reports counts as silent
	}
	if e.ns.policy.MetadataOnly {
		e.Fingerprint = e.ns.hub.blind(e.Fingerprint)
	}
}

// startLocked admits the entry. The ack is queued under the same lock as the assignment, so no
// result can overtake it.
func (e *entry) startLocked(id wire.CallID) *refusal {
	h, ns, worker, initiator := e.ns.hub, e.ns, e.worker, e.initiator
	assignment := requestLocked(h, wire.MethodDelegate, wire.Assignment{
		Attempt:     e.Attempt(),
		Prompt:      e.whole.Request.Prompt,
		Deadline:    e.Deadline,
		From:        e.From,
		Chain:       e.Chain,
		Placement:   e.Placement,
		MayInitiate: worker.has(wire.FeatureInitiate) && ns.policy.AllowWorkerInitiation && len(e.Chain) < ns.policy.MaxDepth,
	})
	if len(assignment) > wire.MaxFrameBytes {
		return &refusal{metrics.Invalid, invalid("the prompt makes a frame of %d bytes as JSON, over the %d that a worker takes", len(assignment), wire.MaxFrameBytes)}
	}
	e.enrolLocked()
	if !worker.link.HasRoom(len(assignment)) {
		e.endLocked(notForwarded)
		return &refusal{metrics.Unreachable, wire.Errorf(wire.CodeTargetDisconnected, "%s is not reading its connection", e.To)}
	}
	worker.sendLocked(assignment)
	ack, _ := wire.EncodeResult(id, wire.Admitted{Attempt: e.Attempt(), AssignedTo: e.To}) // the hub's own types always encode
	initiator.link.Push(ack)
	return nil
}

func (e *entry) enrolLocked() {
	ns := e.ns
	ns.admissions = e.Admission
	ns.hub.inFlight++
	ns.live[e.ID], ns.attempts[e.Admission] = e, e
	e.initiator.initiated.add(e)
	e.worker.serving.add(e)
	e.worker.rerankLocked()
	for ancestor := e.parent; ancestor != nil; ancestor = ancestor.parent {
		ancestor.descendants.add(e)
	}
	if e.RetryOf.Admission != 0 {
		if original := ns.findLocked(e.RetryOf); original != nil && original != e {
			original.Retries = appendKeepingLast(original.Retries, e.Ref, maxRetries)
			original.changedLocked()
		}
	}
	e.changedLocked()
	ns.counters.Admitted()
	ns.emitLocked(func() wire.Event {
		event := e.event(wire.EventRequested)
		event.Deadline, event.Chain = e.Deadline, e.Chain
		if !e.Withheld {
			event.PromptExcerpt = &e.Prompt
		}
		return event
	})
}

func (e *entry) event(kind wire.EventKind) wire.Event {
	return wire.Event{Kind: kind, DelegationID: &e.ID, Admission: e.Admission, From: e.From, To: e.To}
}

func (c *conn) refusedLocked(p *wire.Delegate, why *refusal) *wire.Error {
	c.ns.counters.Refused(why.cause)
	note := c.note(wire.EventRefused, clip(why.Message, maxMessageBytes))
	note.Refusal = &wire.Refusal{ID: clip(p.DelegationID, maxIDBytes), Code: why.Code}
	if checkTarget(p.Target) == nil {
		note.Refusal.Target = p.Target
	}
	c.ns.noteRefusalLocked(note)
	return why.Error
}

func checkDelegate(p *wire.Delegate, maxPromptBytes int) *wire.Error {
	if len(p.Prompt) > maxPromptBytes {
		return invalid("the prompt is %d bytes, over max_prompt_bytes (%d)", len(p.Prompt), maxPromptBytes)
	}
	return cmp.Or(
		checkLength("delegation_id", p.DelegationID, maxIDBytes),
		checkTarget(p.Target),
		checkName("profile", p.Profile),
		checkName("location", p.Location),
		checkRef("retry_of", p.RetryOf),
	)
}
