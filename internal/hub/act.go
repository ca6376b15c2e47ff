package hub

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"inflight/internal/text"
	"inflight/model/wire"
)

func (c *conn) act(id wire.CallID, p *wire.Act) *wire.Error {
	if flaw := checkAct(p); flaw != nil {
		return flaw
	}
	p.Reason, p.User = wire.Truncate(p.Reason, maxReasonBytes), clip(p.User, maxNameBytes)
	return c.locked(func() *wire.Error {
		actor := wire.Actor{By: c.id, User: p.User, Reason: p.Reason, At: wire.At(c.hub.clock.Now())}
		var acted wire.Acted
		var refusal *wire.Error
		switch p.Kind {
		case wire.ActCancel:
			acted.Children, refusal = c.cancelTreeLocked(p, actor)
		case wire.ActApprove, wire.ActDeny:
			refusal = c.decideLocked(p, actor)
		case wire.ActCordon, wire.ActUncordon:
			refusal = c.cordonLocked(p, actor)
		}
		if refusal != nil {
			return refusal
		}
		return replyFitting(c, id, &acted, func() bool { return halve(&acted.Children) })
	})
}

func checkAct(p *wire.Act) *wire.Error {
	switch onAgent := p.Kind == wire.ActCordon || p.Kind == wire.ActUncordon; {
	case onAgent && p.Agent == "":
		return invalid("%s needs an agent", p.Kind)
	case !onAgent && (p.Ref.Boot == "" || p.Ref.Admission == 0):
		return invalid("%s needs a ref with boot, id and admission, so that it cannot hit another attempt", p.Kind)
	case !onAgent && p.Kind != wire.ActCancel && p.Request == "":
		return invalid("%s needs the id of the request that it answers", p.Kind)
	}
	return cmp.Or(checkRef("ref", p.Ref), checkName("request", p.Request), checkName("agent", p.Agent), checkName("instance_id", p.InstanceID))
}

func (c *conn) lacksGrant(what string) *wire.Error {
	return denied("%s may not %s: its [[agents]] entry in the hub's file lacks `operator = true`", c.id, what)
}

// targetLocked returns the attempt that an act names, live or not, if this primary may act on it.
func (c *conn) targetLocked(p *wire.Act) (*entry, *wire.Error) {
	e := c.ns.findLocked(p.Ref)
	switch {
	case e != nil && (e.From == c.id || c.isOperatorLocked()):
		return e, nil
	case e != nil:
		return nil, c.lacksGrant(string(p.Kind) + " another initiator's delegation")
	case p.Ref.Boot != c.hub.boot:
		return nil, wire.Errorf(wire.CodeNotFound, "%s belongs to another hub, or to this one before it restarted", p.Ref.Label())
	}
	return nil, wire.Errorf(wire.CodeNotFound, "%s is not in flight in %s, nor among its recent endings", p.Ref.Label(), c.ns.name)
}

func (c *conn) cancelTreeLocked(p *wire.Act, actor wire.Actor) ([]wire.Ref, *wire.Error) {
	e, refusal := c.targetLocked(p)
	if refusal != nil {
		return nil, refusal
	}
	if !e.State.Live() {
		return nil, e.alreadyEnded()
	}
	children := e.childrenLocked()
	if p.DryRun {
		return children, nil
	}
	how := cancelledBy(actor)
	text := "cancelled by " + text.Actor(actor)
	how.tellInitiator, how.outcome.Error, how.stopReason = true, &text, c.hub.excerpt(text)
	note := c.auditLocked(p, e.Label())
	for _, victim := range append([]*entry{e}, e.descendants.ordered()...) {
		victim.Acts = appendKeepingLast(victim.Acts, note, maxActs)
		victim.endLocked(how)
	}
	return children, nil
}

func (c *conn) decideLocked(p *wire.Act, actor wire.Actor) *wire.Error {
	e, refusal := c.targetLocked(p)
	if refusal != nil {
		return refusal
	}
	switch earlier := e.decision(p.Request); {
	case earlier != nil:
		verdict := map[wire.ActKind]string{wire.ActApprove: "approved", wire.ActDeny: "denied"}[earlier.Act.Kind]
		return tooLate(fmt.Sprintf("request %s was already %s", p.Request, verdict), actorOf(earlier))
	case !e.State.Live():
		return e.alreadyEnded()
	case e.Hold == nil:
		return wire.Errorf(wire.CodeNotFound, "%s is not held", e.Label())
	case e.Hold.Request != p.Request:
		return wire.Errorf(wire.CodeNotFound, "%s is held on request %s, not %s; look at what it asks now", e.Label(), e.Hold.Request, p.Request)
	case !e.worker.has(wire.FeatureHold):
		return denied("%s did not declare the feature %q, so it cannot be sent a decision", e.To, wire.FeatureHold)
	case !e.worker.link.HasRoom(0):
		return wire.Errorf(wire.CodeTargetDisconnected, "%s is not reading its connection", e.To)
	case p.DryRun:
		return nil
	}
	decision := wire.Decision{Attempt: e.Attempt(), Request: p.Request, Approve: p.Kind == wire.ActApprove, Actor: actor}
	e.worker.sendLocked(requestLocked(c.hub, wire.MethodDecide, decision))
	e.Acts = appendKeepingLast(e.Acts, c.auditLocked(p, e.Label()), maxActs)
	e.LastActivity = actor.At // the time spent held is not silence
	e.setHold(nil)
	e.changedLocked()
	return nil
}

// decision returns the act that answered a request, if one has.
func (e *entry) decision(request wire.RequestID) *wire.Note {
	i := slices.IndexFunc(e.Acts, func(n wire.Note) bool { return n.Act.Kind != wire.ActCancel && n.Act.Request == request })
	if i < 0 {
		return nil
	}
	return &e.Acts[i]
}

func (c *conn) auditLocked(p *wire.Act, target string) wire.Note {
	c.ns.counters.Acted(p.Kind)
	note := c.note(wire.EventAct, p.Reason)
	note.Act = p
	note = c.ns.noteLocked(note)
	c.hub.logLocked("operator act", "act", p.Kind, "target", target, "by", c.id, "user", p.User, "reason", note.Text)
	return note
}

func (e *entry) alreadyEnded() *wire.Error {
	if e.CancelledBy.By != "" {
		return tooLate(e.Label()+" was already cancelled", e.CancelledBy)
	}
	return wire.Errorf(wire.CodeTooLate, "%s already ended as %s at %s", e.Label(), e.State, e.Ended.Format(time.RFC3339))
}

// tooLate tells a second engineer who got there first.
func tooLate(what string, first wire.Actor) *wire.Error {
	return wire.Errorf(wire.CodeTooLate, "%s at %s by %s", what, first.At.Format(time.RFC3339), text.Actor(first))
}

func actorOf(act *wire.Note) wire.Actor {
	return wire.Actor{By: act.Agent, User: act.Act.User, Reason: act.Act.Reason, At: act.At}
}
