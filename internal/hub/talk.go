package hub

import (
	"errors"
	"time"

	"inflight/internal/hub/metrics"
	"inflight/internal/hub/store"
	"inflight/internal/hub/work"
	"inflight/internal/rules/talk"
	"inflight/model/wire"
)

// sendMessage answers once the message and its note are committed.
func (c *conn) sendMessage(id wire.CallID, p *wire.Send) *wire.Error {
	if flaw := checkExactRef("a message", p.Ref); flaw != nil {
		return flaw
	}
	if err := talk.CheckText(p.Text); err != nil {
		return invalid("%v", err)
	}
	user := clip(p.User, maxNameBytes)
	return c.command(func(m *work.Machine, now time.Time) *wire.Error {
		sent, refusal := m.Send(now, wire.Actor{By: c.id, User: user, At: wire.At(now)}, c.isOperatorLocked(), p)
		if refusal != nil {
			return refusal
		}
		c.auditTalkLocked(metrics.ActMessage, wire.Addressed{Ref: p.Ref, User: user}, p.Text)
		return c.replyLocked(encodeReply(id, wire.Sent{Message: sent.ID}))
	})
}

func checkExactRef(what string, ref wire.Ref) *wire.Error {
	if !isExact(ref) {
		return inexact(what)
	}
	return checkRef("ref", ref)
}

func (c *conn) auditTalkLocked(what wire.ActKind, to wire.Addressed, text string) {
	note := c.note(wire.EventAct, wire.Truncate(c.hub.excerpt(text), maxReasonBytes))
	note.Addressed = to
	c.auditLocked(what, to.Ref.Label(), to.User, c.ns.stampLocked(note))
}

// findFollowed reads the attempt that a follow-up names from the store, if it has left memory.
func (c *conn) findFollowed(s *work.Spawn) error {
	if s.Follows == (wire.Ref{}) {
		return nil
	}
	inMemory := false
	c.hub.update(func() { inMemory = c.ns.work.Find(s.Follows) != nil })
	if inMemory || c.hub.store == nil {
		return nil
	}
	switch record, err := c.hub.store.Get(c.hub.ctx, c.ns.name, s.Follows); {
	case err == nil:
		s.Followed.Stored = &record
	case !errors.Is(err, store.ErrNotFound):
		return err
	}
	return nil
}

// admitLocked admits a request, and audits it if it is a new follow-up.
func (c *conn) admitLocked(m *work.Machine, now time.Time, s *work.Spawn) *work.Refusal {
	before := m.Admission
	s.Followed.Operator = c.isOperatorLocked()
	why := m.Admit(now, c.peer, s)
	if why == nil && s.Follows != (wire.Ref{}) && m.Admission != before {
		started := wire.Ref{Boot: m.Boot, ID: s.DelegationID, Admission: m.Admission}
		c.auditTalkLocked(metrics.ActFollowUp, wire.Addressed{Ref: s.Follows, User: clip(s.User, maxNameBytes), FollowUp: started}, s.Prompt)
	}
	return why
}
