package hub

import (
	"errors"
	"slices"
	"time"

	"inflight/internal/hub/store"
	"inflight/internal/hub/work"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// minSecretBytes keeps a careless runtime from choosing a secret that a replica would choose too.
const minSecretBytes = 16

// reattach gives a runtime the work that its process had. Endings that have left memory are read
// from the store first, outside the lock.
func (c *conn) reattach(id wire.CallID, p *peerwire.Reattach) *wire.Error {
	if flaw := c.checkReattach(p); flaw != nil {
		return flaw
	}
	request := &work.Return{Reattach: *p, Call: id, Stored: map[wire.Ref]work.Record{}}
	lookedUp := map[wire.Ref]bool{}
	for {
		var missing []wire.Ref
		refusal := c.locked(func() *wire.Error {
			if c.hub.store != nil {
				missing = slices.DeleteFunc(c.ns.work.Missing(p), func(ref wire.Ref) bool { return lookedUp[ref] })
			}
			if len(missing) > 0 {
				return nil
			}
			return c.reattachLocked(request)
		})
		if refusal != nil || len(missing) == 0 {
			return refusal
		}
		for _, ref := range missing {
			lookedUp[ref] = true
			switch record, err := c.hub.store.Get(c.hub.ctx, c.ns.name, ref); {
			case errors.Is(err, store.ErrNotFound):
			case err != nil:
				return historyRefusal(err)
			case record.From == c.id || record.To == c.id:
				request.Stored[ref] = record
			}
		}
	}
}

func (c *conn) checkReattach(p *peerwire.Reattach) *wire.Error {
	switch {
	case !c.has(wire.FeatureReattach):
		return denied("%s needs the feature %q in %s", peerwire.MethodReattach, wire.FeatureReattach, wire.MethodRegister)
	case c.peer != nil:
		return invalid("this connection has already called %s", peerwire.MethodReattach)
	case len(p.Secret) < minSecretBytes || len(p.Secret) > maxNameBytes:
		return invalid("secret must be %d to %d random bytes of text", minSecretBytes, maxNameBytes)
	case len(p.Serving) > maxListed || len(p.Awaiting) > maxListed:
		return invalid("serving and awaiting may each list %d attempts", maxListed)
	}
	for _, ref := range slices.Concat(p.Serving, p.Awaiting) {
		if ref.Admission == 0 {
			return invalid("every listed attempt needs its admission")
		}
		if flaw := checkRef("a listed attempt", ref); flaw != nil {
			return flaw
		}
	}
	return nil
}

func (c *conn) reattachLocked(request *work.Return) *wire.Error {
	ns := c.ns
	older := ns.agents[ns.work.Replaces(&c.row, request.Secret)]
	if older == nil && c.identity.online >= c.hub.config().MaxConnectionsPerIdentity {
		return c.identity.tooManyConnections()
	}
	request.Row = c.row
	peer, refusal := ns.work.Reattach(c.hub.clock.Now(), request)
	if refusal != nil {
		return refusal
	}
	if older != nil {
		older.dropLocked(closeReplaced)
	}
	c.peer = peer
	c.announceLocked()
	return nil
}

func (c *conn) leave(id wire.CallID, _ wire.Raw) *wire.Error {
	return c.command(func(m *work.Machine, now time.Time) *wire.Error {
		m.Leave(now, c.peer)
		return c.replyLocked(encodeReply(id, wire.OK{OK: true}))
	})
}
