package hub

import (
	"errors"
	"slices"

	"inflight/internal/hub/store/sqlite"
	"inflight/model/wire"
)

// inBackground serves a request that may wait for the disk, so that heartbeats are still read.
func (c *conn) inBackground(id wire.CallID, serve func() *wire.Error) *wire.Error {
	if c.queries.Add(1) > maxQueries {
		c.queries.Add(-1)
		return wire.Errorf(wire.CodeSaturated, "this connection has %d reads of history under way; wait for one", maxQueries)
	}
	c.hub.readers.Go(func() {
		defer c.queries.Add(-1)
		defer c.containPanic()
		if refusal := serve(); refusal != nil {
			c.refuse(id, refusal)
		}
	})
	return nil
}

// reading is what a read takes from under the lock.
type reading struct {
	sqlite.Record
	found        bool
	operator     bool
	metadataOnly bool
}

// read finds an attempt in memory, or else in history, and gives it to answer.
func (c *conn) read(id wire.CallID, ref wire.Ref, needWhole bool, answer func(*reading) *wire.Error) *wire.Error {
	if flaw := checkRef("ref", ref); flaw != nil {
		return flaw
	}
	var r reading
	var retries []wire.Ref
	refusal := c.locked(func() *wire.Error {
		r.operator, r.metadataOnly = c.isOperatorLocked(), c.ns.policy.MetadataOnly
		if e := c.ns.findLocked(ref); e != nil {
			r.Detail, r.Whole, r.found = e.Detail, e.whole, true
			r.Children = e.childrenLocked()
		} else {
			retries = c.ns.retriesOfLocked(ref)
		}
		return nil
	})
	switch inMemory := r.found && (r.Whole != nil || !needWhole); {
	case refusal != nil:
		return refusal
	case inMemory, r.found && c.hub.store == nil:
		return answer(&r)
	case c.hub.store == nil:
		return c.notFound(ref)
	}
	return c.inBackground(id, func() *wire.Error {
		var err error
		if r.Record, err = c.hub.store.Get(c.hub.ctx, c.ns.name, ref); errors.Is(err, sqlite.ErrNotFound) {
			return c.notFound(ref)
		} else if err != nil {
			return historyRefusal(err)
		}
		for _, retry := range retries { // a record that has left memory does not learn of them
			if !slices.Contains(r.Retries, retry) {
				r.Retries = appendKeepingLast(r.Retries, retry, maxRetries)
			}
		}
		return answer(&r)
	})
}

func (c *conn) notFound(ref wire.Ref) *wire.Error {
	name, where := string(ref.ID), "its history"
	if ref.Admission != 0 {
		name = ref.Label()
	}
	if c.hub.store == nil {
		where = "its recent endings; with a [history] path the hub would keep older ones"
	}
	return wire.Errorf(wire.CodeNotFound, "%s is not in flight in %s, nor in %s", name, c.ns.name, where)
}

func historyRefusal(err error) *wire.Error {
	code := wire.CodeInternal
	if errors.Is(err, sqlite.ErrBadQuery) {
		code = wire.CodeInvalidParams
	} else if errors.Is(err, sqlite.ErrBusy) {
		code = wire.CodeSaturated
	}
	return &wire.Error{Code: code, Message: err.Error()}
}

func (c *conn) describe(id wire.CallID, ref *wire.Ref) *wire.Error {
	return c.read(id, *ref, false, func(r *reading) *wire.Error {
		if c.role != wire.Observer && !r.operator && r.From != c.id {
			return c.lacksGrant("describe another initiator's delegation")
		}
		if r.metadataOnly {
			withholdDetail(&r.Detail)
		}
		return replyFitting(c, id, &r.Detail, func() bool { return shrinkDetail(&r.Detail) })
	})
}

// shrinkDetail halves the large parts of a detail. Every cut shows, except in the list of children.
func shrinkDetail(d *wire.Detail) (shrank bool) {
	for _, text := range []*string{&d.Prompt, &d.Result, &d.Error} {
		if len(*text) > maxReasonBytes {
			*text, shrank = wire.Truncate(*text, len(*text)/2), true
		}
	}
	if len(d.Ledger) > 1 {
		cutLedger(&d.Progress, len(d.Ledger)/2)
		return true
	}
	return shrank || halve(&d.Children) || halve(&d.Acts)
}

func (c *conn) recall(id wire.CallID, ref *wire.Ref) *wire.Error {
	return c.read(id, *ref, true, func(r *reading) *wire.Error {
		switch own := r.From == c.id; {
		case !own && !r.operator:
			return c.lacksGrant("read another initiator's prompt and result")
		case !own && (r.metadataOnly || r.Withheld):
			return denied("%s is metadata_only, so only the initiator may read the texts of %s", c.ns.name, r.Label())
		case r.Whole == nil:
			return wire.Errorf(wire.CodeNotFound, "the whole texts of %s were not kept", r.Label())
		}
		whole := *r.Whole
		return replyFitting(c, id, &whole, func() bool { return shrinkOutcome(&whole) })
	})
}

// shrinkOutcome makes room in a frame at the outcome's cost. A prompt is never cut: it may be sent again.
func shrinkOutcome(w *wire.Whole) bool {
	if w.Outcome == nil {
		return false
	}
	outcome := *w.Outcome
	limit := max(len(wire.Text(outcome.Result)), len(wire.Text(outcome.Error))) / 2
	outcome.Result, outcome.Error = truncated(outcome.Result, limit), truncated(outcome.Error, limit)
	w.Outcome = &outcome
	return limit > 0
}

func (c *conn) history(id wire.CallID, q *wire.HistoryQuery) *wire.Error {
	return c.inBackground(id, func() *wire.Error {
		h := c.hub
		var allowed, metadataOnly bool
		var rows []wire.Delegation
		var notes []wire.Note
		h.update(func() {
			allowed, metadataOnly = c.role == wire.Observer || c.isOperatorLocked(), c.ns.policy.MetadataOnly
			if allowed && h.store == nil {
				rows, notes = c.ns.rowsLocked(), c.ns.notes.all()
			}
		})
		if !allowed {
			return c.lacksGrant("read the history")
		}
		var page wire.HistoryPage
		var err error
		if h.store == nil {
			page, err = sqlite.Answer(*q, rows, notes, h.clock.Now())
		} else {
			page, err = h.store.Query(h.ctx, c.ns.name, *q)
		}
		if err != nil {
			return historyRefusal(err)
		}
		if metadataOnly { // rows may date from before it was turned on
			page.Notes = mapped(page.Notes, withholdNote)
			for i := range page.Delegations {
				withholdRow(&page.Delegations[i])
			}
		}
		return reply(c, id, page)
	})
}
