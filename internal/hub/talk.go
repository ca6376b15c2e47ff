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
	if ref.Boot == "" || ref.Admission == 0 {
		return invalid("%s needs a ref with boot, id and admission, so that it cannot reach another attempt", what)
	}
	return checkRef("ref", ref)
}

func (c *conn) auditTalkLocked(what wire.ActKind, to wire.Addressed, text string) {
	c.ns.counters.Acted(what)
	note := c.note(wire.EventAct, wire.Truncate(c.hub.excerpt(text), maxReasonBytes))
	note.Addressed = to
	c.ns.noteLocked(note)
	c.ns.work.CommitFirst()
	c.hub.log.Info("operator act", "act", what, "target", to.Ref.Label(), "by", c.id, "user", to.User)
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

func boundConversation(c *wire.Conversation) {
	c.Receipts = c.Receipts[max(0, len(c.Receipts)-maxReceipts):]
	for i := range c.Receipts {
		c.Receipts[i].Delivery = clip(c.Receipts[i].Delivery, maxWordBytes)
	}
	if s := c.Session; len(s.ID)+len(s.Host)+len(s.Dir)+len(s.Branch) > maxSessionBytes { // a part of one would be another session
		c.Session = wire.AgentSession{}
	}
}

const (
	maxReceipts     = 64
	maxSessionBytes = 2048
)
