package hub

import (
	"cmp"
	"errors"
	"time"

	"inflight/internal/hub/store"
	"inflight/internal/hub/work"
	"inflight/internal/rules/budget"
	"inflight/model/wire"
)

// delegate decodes its own params, so that a request that cannot be decoded is counted as a refusal too.
func (c *conn) delegate(id wire.CallID, params wire.Raw) *wire.Error {
	p := new(wire.Delegate)
	flaw := decode(params, p)
	if flaw == nil {
		flaw = checkDelegate(p, c.hub.config().MaxPromptBytes)
	}
	if flaw != nil {
		return c.locked(func() *wire.Error { return c.refusedLocked(p, &work.Refusal{Cause: work.Invalid, Error: flaw}) })
	}
	spawn := &work.Spawn{Delegate: p, Call: id, Fingerprint: p.Fingerprint()}
	switch err := c.findFollowed(spawn); {
	case err != nil && p.Resent:
		return c.hangUp(err)
	case err != nil:
		return historyRefusal(err)
	}
	admit := func(m *work.Machine, now time.Time) *wire.Error {
		if why := c.admitLocked(m, now, spawn); why != nil {
			return c.refusedLocked(p, why)
		}
		return nil
	}
	if !p.Resent || p.Key == "" || c.hub.store == nil {
		return c.command(admit)
	}

	// The first copy may have been admitted, and have ended and left memory since.
	var known bool
	refusal := c.command(func(m *work.Machine, now time.Time) *wire.Error {
		known = m.KnowsKey(c.peer, p.Key)
		if known {
			return admit(m, now)
		}
		return nil
	})
	if known || refusal != nil {
		return refusal
	}
	switch record, err := c.hub.store.ByKey(c.hub.ctx, c.ns.name, c.id, p.Key); {
	case err == nil:
		spawn.Stored = &record
	case !errors.Is(err, store.ErrNotFound):
		return c.hangUp(err)
	}
	return c.command(admit)
}

// hangUp takes the place of an answer to a resent request when the store cannot be read. A refusal
// would say that the work never started; with no answer, the initiator sends it again or calls it unknown.
func (c *conn) hangUp(cause error) *wire.Error {
	c.hub.log.Warn("cannot tell whether a request was admitted before", "agent", c.id, "cause", cause)
	c.hub.update(func() { c.dropLocked(closeUnreadable) })
	return nil
}

func (c *conn) refusedLocked(p *wire.Delegate, why *work.Refusal) *wire.Error {
	c.ns.counters.Refused(why.Cause)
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
	if err := budget.Check(p.Budget); err != nil {
		return invalid("%v", err)
	}
	if p.Follows != (wire.Ref{}) {
		if flaw := checkExactRef("a follow-up", p.Follows); flaw != nil {
			return flaw
		}
	}
	return cmp.Or(
		checkLength("delegation_id", p.DelegationID, maxIDBytes),
		checkTarget(p.Target),
		checkName("profile", p.Profile),
		checkName("location", p.Location),
		checkName("key", p.Key),
		checkRef("retry_of", p.RetryOf),
	)
}

func (c *conn) result(id wire.CallID, p *wire.Result) *wire.Error {
	limit := c.hub.config().MaxResultBytes
	p.Result, p.Error, p.ErrorKind = work.Truncated(p.Result, limit), work.Truncated(p.Error, limit), clip(p.ErrorKind, maxWordBytes)
	return c.command(func(m *work.Machine, now time.Time) *wire.Error {
		m.Finish(now, c.peer, id, p)
		return nil
	})
}

func (c *conn) cancel(id wire.CallID, p *wire.Cancel) *wire.Error {
	return c.command(func(m *work.Machine, now time.Time) *wire.Error {
		if refusal := m.Withdraw(now, c.peer, p); refusal != nil {
			return refusal
		}
		return c.replyLocked(encodeReply(id, wire.OK{OK: true}))
	})
}
