package hub

import (
	"cmp"
	"time"

	"inflight/internal/hub/work"
	"inflight/model/wire"
)

func (c *conn) act(id wire.CallID, p *wire.Act) *wire.Error {
	if flaw := checkAct(p); flaw != nil {
		return flaw
	}
	p.Reason, p.User = wire.Truncate(p.Reason, maxReasonBytes), clip(p.User, maxNameBytes)
	return c.command(func(m *work.Machine, now time.Time) (refusal *wire.Error) {
		order := &work.Order{
			Act:      p,
			Actor:    wire.Actor{By: c.id, User: p.User, Reason: p.Reason, At: wire.At(now)},
			Operator: c.isOperatorLocked(),
			Note:     c.note(wire.EventAct, p.Reason),
		}
		order.Note.Act = p
		order.Note = c.ns.stampLocked(order.Note)
		var acted wire.Acted
		target := p.Ref.Label()
		switch p.Kind {
		case wire.ActCancel:
			acted, refusal = m.Cancel(now, order)
		case wire.ActApprove, wire.ActDeny:
			acted, refusal = m.Decide(now, order)
		case wire.ActCordon, wire.ActUncordon:
			target, refusal = cordonKey{p.Agent, p.InstanceID}.String(), c.ns.cordonLocked(order)
		}
		if refusal != nil {
			return refusal
		}
		if !p.DryRun {
			c.auditLocked(p.Kind, target, p.User, order.Note)
		}
		return c.replyLocked(encodeFitting(id, &acted, func() bool { return halve(&acted.Children) }))
	})
}

func checkAct(p *wire.Act) *wire.Error {
	switch onAgent := p.Kind == wire.ActCordon || p.Kind == wire.ActUncordon; {
	case p.Answer != nil && p.Kind != wire.ActApprove:
		return invalid("%s takes no answer", p.Kind)
	case onAgent && p.Agent == "":
		return invalid("%s needs an agent", p.Kind)
	case !onAgent && !isExact(p.Ref):
		return inexact(string(p.Kind))
	case !onAgent && p.Kind != wire.ActCancel && p.Request == "":
		return invalid("%s needs the id of the request that it answers", p.Kind)
	}
	return cmp.Or(checkRef("ref", p.Ref), checkName("request", p.Request), checkName("agent", p.Agent), checkName("instance_id", p.InstanceID))
}

func isExact(ref wire.Ref) bool { return ref.Boot != "" && ref.Admission != 0 }

func inexact(what string) *wire.Error {
	return invalid("%s needs a ref with boot, id and admission, so that it cannot hit another attempt", what)
}

// auditLocked records an act that took effect. Its answer waits until that is committed.
func (c *conn) auditLocked(kind wire.ActKind, target, user string, stamped wire.Note) {
	c.ns.counters.Acted(kind)
	c.ns.keepNoteLocked(stamped)
	c.ns.work.CommitFirst()
	var reason string
	if stamped.Act != nil { // the text of any other is a message, which is not for the log
		reason = stamped.Text
	}
	c.hub.log.Info("operator act", "act", kind, "target", target, "by", c.id, "user", user, "reason", reason)
}

// answered takes a peer's answer to a call of the hub's. Only the answer to a decision says anything.
func (c *conn) answered(frame *wire.Frame) {
	c.answers.Add(1)
	if frame.ID == nil || !c.has(wire.FeatureHold) {
		return
	}
	_ = c.command(func(m *work.Machine, now time.Time) *wire.Error { // an answer gets no answer
		if amended := m.Answered(now, c.peer, *frame.ID, frame.Error); amended != nil {
			c.ns.keepNoteLocked(*amended)
		}
		return nil
	})
}
