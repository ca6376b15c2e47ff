package work

import (
	"fmt"
	"slices"
	"time"

	"inflight/internal/text"
	"inflight/model/wire"
)

// maxUnanswered is how many decisions on one connection the hub waits for the answers to.
const maxUnanswered = 1024

// Order is an operator's act, with who made it.
type Order struct {
	*wire.Act
	Actor    wire.Actor
	Operator bool      // it may act on the work of other initiators
	Note     wire.Note // the act as it goes into the record
}

// Cancel ends an attempt and its live descendants.
func (m *Machine) Cancel(now time.Time, o *Order) (wire.Acted, *wire.Error) {
	defer m.begin(now)()
	e, refusal := m.target(o.Ref, o.Actor.By, o.Operator, string(o.Kind))
	if refusal != nil {
		return wire.Acted{}, refusal
	}
	if !e.State.Live() {
		return wire.Acted{}, e.alreadyEnded()
	}
	acted := wire.Acted{Children: m.Children(e.Admission), StoredUntil: e.WorkerAwayUntil}
	if o.DryRun {
		return acted, nil
	}
	how, said := cancelledBy(o.Actor), "cancelled by "+text.Actor(o.Actor)
	how.tellInitiator, how.Outcome.Error, how.stopReason = true, &said, m.excerpt(said)
	for _, victim := range append([]*entry{e}, m.descendants[e.Admission].ordered()...) {
		victim.Acts = appendKeepingLast(victim.Acts, o.Note, maxActs)
		if victim.Queued { // an older client waits to hear this, and would warn of processes that never were
			victim.Stop = wire.StopConfirmed
		}
		m.end(victim, how)
	}
	return acted, nil
}

// Decide answers a hold. The decision is kept until the worker has answered it in turn.
func (m *Machine) Decide(now time.Time, o *Order) (wire.Acted, *wire.Error) {
	defer m.begin(now)()
	e, refusal := m.target(o.Ref, o.Actor.By, o.Operator, string(o.Kind))
	if refusal == nil {
		refusal = m.checkDecision(e, o.Request)
	}
	if refusal == nil {
		refusal = checkAnswer(e, o.Act)
	}
	if refusal != nil {
		return wire.Acted{}, refusal
	}
	acted := wire.Acted{StoredUntil: e.WorkerAwayUntil}
	if o.DryRun {
		return acted, nil
	}
	decision := wire.Decision{Attempt: e.Attempt(), Request: o.Request, Approve: o.Kind == wire.ActApprove, Answer: o.Answer, Actor: o.Actor}
	e.Acts = appendKeepingLast(e.Acts, o.Note, maxActs)
	if e.worker.proven() {
		e.Custody.Decisions = appendKeepingLast(e.Custody.Decisions, decision, maxActs)
	}
	m.setHold(e, nil)
	m.sendDecision(e, decision)
	m.changed(e, urgently)
	return acted, nil
}

func (m *Machine) checkDecision(e *entry, request wire.RequestID) *wire.Error {
	switch earlier := e.decision(request); {
	case earlier != nil:
		verdict := map[wire.ActKind]string{wire.ActApprove: "approved", wire.ActDeny: "denied"}[earlier.Act.Kind]
		if earlier.Act.Answer != nil {
			verdict = "answered"
		}
		return TooLate(fmt.Sprintf("request %s was already %s", request, verdict), ActorOf(earlier))
	case !e.State.Live():
		return e.alreadyEnded()
	case e.Hold == nil:
		return wire.Errorf(wire.CodeNotFound, "%s is not held", e.Label())
	case e.Hold.Request != request:
		return wire.Errorf(wire.CodeNotFound, "%s is held on request %s, not %s; look at what it asks now", e.Label(), e.Hold.Request, request)
	case e.worker.away():
	case !e.worker.has(wire.FeatureHold):
		return wire.Errorf(wire.CodePolicyDenied, "%s did not declare the feature %q, so it cannot be sent a decision", e.To, wire.FeatureHold)
	case !m.Host.HasRoom(e.worker.row.Registration, 0):
		return wire.Errorf(wire.CodeTargetDisconnected, "%s is not reading its connection", e.To)
	}
	return nil
}

// sentDecision is what the answer to an x/decide is about.
type sentDecision struct {
	wire.Attempt
	request wire.RequestID
}

func (m *Machine) sendDecision(e *entry, decision wire.Decision) {
	worker := e.worker
	if !worker.connected {
		return
	}
	call := m.NextCall()
	if worker.decisions == nil {
		worker.decisions = map[wire.CallID]sentDecision{}
	}
	if len(worker.decisions) < maxUnanswered {
		worker.decisions[call] = sentDecision{decision.Attempt, decision.Request}
	}
	m.send(worker, Outgoing{Kind: Call, Frame: encodeCall(call, wire.MethodDecide, decision)})
	if e.Hold == nil {
		e.LastActivity = m.stamp() // the time spent held is not silence
		m.timeHold(e, nil)
	}
}

func (m *Machine) redeliverDecisions(e *entry) {
	for _, decision := range e.Custody.Decisions {
		if e.worker.has(wire.FeatureHold) {
			m.sendDecision(e, decision)
			m.changed(e, lazily)
		}
	}
}

// Answered takes a worker's answer to a call of the hub's. If it says that a decision came after the
// agent had withdrawn its request, the act's note is marked and returned, for the host to publish again.
func (m *Machine) Answered(now time.Time, worker *Peer, call wire.CallID, refusal *wire.Error) (amended *wire.Note) {
	defer m.begin(now)()
	sent, awaited := worker.decisions[call]
	delete(worker.decisions, call)
	e := m.named(sent.Attempt)
	if !awaited || e == nil {
		return nil
	}
	e.Custody.Decisions = slices.DeleteFunc(slices.Clone(e.Custody.Decisions), func(d wire.Decision) bool { return d.Request == sent.request })
	when := lazily
	if refusal != nil && refusal.Code == wire.CodeTooLate && e.decision(sent.request) != nil {
		e.Acts = slices.Clone(e.Acts)
		amended, when = e.decision(sent.request), urgently
		amended.TooLate = true
	}
	m.changed(e, when)
	return amended
}

// target returns the attempt that an act names, live or not, if this primary may act on it.
func (m *Machine) target(ref wire.Ref, by wire.AgentID, operator bool, verb string) (*entry, *wire.Error) {
	e := m.find(ref)
	switch {
	case e != nil && (e.From == by || operator):
		return e, nil
	case e != nil:
		return nil, LacksGrant(by, verb+" another initiator's delegation")
	case ref.Boot != m.Boot:
		return nil, wire.Errorf(wire.CodeNotFound, "%s belongs to another hub, or ended before this one restarted", ref.Label())
	}
	return nil, wire.Errorf(wire.CodeNotFound, "%s is not in flight in %s, nor among its recent endings", ref.Label(), m.Namespace)
}

// LacksGrant refuses what only an operator may do.
func LacksGrant(who wire.AgentID, what string) *wire.Error {
	return wire.Errorf(wire.CodePolicyDenied, "%s may not %s: its [[agents]] entry in the hub's file lacks `operator = true`", who, what)
}

// decision returns the act that answered a request, if one has.
func (e *entry) decision(request wire.RequestID) *wire.Note {
	i := slices.IndexFunc(e.Acts, func(n wire.Note) bool { return n.Act.Kind != wire.ActCancel && n.Act.Request == request })
	if i < 0 {
		return nil
	}
	return &e.Acts[i]
}

func (e *entry) alreadyEnded() *wire.Error {
	if e.CancelledBy.By != "" {
		return TooLate(e.Label()+" was already cancelled", e.CancelledBy)
	}
	return wire.Errorf(wire.CodeTooLate, "%s already ended as %s at %s", e.Label(), e.State, e.Ended.Format(time.RFC3339))
}

// TooLate refuses an act that someone else has already made, and says who and when.
func TooLate(what string, first wire.Actor) *wire.Error {
	return wire.Errorf(wire.CodeTooLate, "%s at %s by %s", what, first.At.Format(time.RFC3339), text.Actor(first))
}

// ActorOf returns who made the act in a note.
func ActorOf(act *wire.Note) wire.Actor {
	return wire.Actor{By: act.Agent, User: act.Act.User, Reason: act.Act.Reason, At: act.At}
}
