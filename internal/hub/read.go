package hub

import (
	"cmp"
	"errors"
	"sync/atomic"
	"time"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/history"
	"inflight/internal/hub/work"
	"inflight/model/wire"
)

// historyPatience is how long a query waits for recent changes to be stored, so that it sees them.
const historyPatience = time.Second

// inBackground serves a request that may wait, on a goroutine of its own, so that the connection's
// next frame is read at once. underWay counts the requests of its kind, of which limit may run.
func (c *conn) inBackground(id wire.CallID, underWay *atomic.Int32, limit int32, kind string, serve func() *wire.Error) *wire.Error {
	if underWay.Add(1) > limit {
		underWay.Add(-1)
		return wire.Errorf(wire.CodeSaturated, "this connection has %d %s under way; wait for one", limit, kind)
	}
	c.hub.readers.Go(func() {
		defer underWay.Add(-1)
		defer c.containPanic()
		if refusal := serve(); refusal != nil {
			c.refuse(id, refusal)
		}
	})
	return nil
}

func (c *conn) queryInBackground(id wire.CallID, serve func() *wire.Error) *wire.Error {
	return c.inBackground(id, &c.queries, maxQueries, "reads of history", serve)
}

// reading is an attempt as a read found it, and what the reader may do.
type reading struct {
	work.Record
	children     []wire.Ref
	found        bool
	operator     bool
	metadataOnly bool
}

func (c *conn) readMemory(ref wire.Ref) (r reading, refusal *wire.Error) {
	refusal = c.locked(func() *wire.Error {
		r.operator, r.metadataOnly = c.isOperatorLocked(), c.ns.policy.MetadataOnly
		if record := c.ns.work.Find(ref); record != nil {
			r.Record, r.children, r.found = *record, c.ns.work.Children(record.Admission), true
		}
		return nil
	})
	return r, refusal
}

// readStore waits for the disk.
func (c *conn) readStore(ref wire.Ref, into *reading) *wire.Error {
	if c.hub.store == nil {
		return c.notFound(ref)
	}
	switch record, err := c.hub.store.Get(c.hub.ctx, c.ns.name, ref); {
	case errors.Is(err, store.ErrNotFound):
		return c.notFound(ref)
	case err != nil:
		return historyRefusal(err)
	default:
		into.Record = record
		return nil
	}
}

// read finds an attempt in memory, or else in the store, and sends what answer makes of it.
func (c *conn) read(id wire.CallID, ref wire.Ref, needWhole bool, answer func(*reading) ([]byte, *wire.Error)) *wire.Error {
	if flaw := checkRef("ref", ref); flaw != nil {
		return flaw
	}
	switch r, refusal := c.readMemory(ref); {
	case refusal != nil:
		return refusal
	case r.found && (r.Whole != nil || !needWhole || c.hub.store == nil):
		return c.reply(answer(&r))
	case c.hub.store == nil:
		return c.notFound(ref)
	default:
		return c.queryInBackground(id, func() *wire.Error {
			if refusal := c.readStore(ref, &r); refusal != nil {
				return refusal
			}
			c.hub.update(func() { c.ns.work.AddRetries(&r.Record) })
			return c.reply(answer(&r))
		})
	}
}

// checkMayReadWhole guards uncut text, which is for the initiator and, unless metadata_only, operators.
func (c *conn) checkMayReadWhole(r *reading, what string) *wire.Error {
	switch {
	case r.From == c.id:
		return nil
	case !r.operator:
		return work.LacksGrant(c.id, "read another initiator's "+what)
	case r.metadataOnly || r.Withheld:
		return denied("%s is metadata_only, so only the initiator may read the %s of %s", c.ns.name, what, r.Label())
	}
	return nil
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
	if errors.Is(err, store.ErrBadQuery) {
		code = wire.CodeInvalidParams
	} else if errors.Is(err, store.ErrBusy) {
		code = wire.CodeSaturated
	}
	return &wire.Error{Code: code, Message: err.Error()}
}

func (c *conn) describe(id wire.CallID, ref *wire.Ref) *wire.Error {
	return c.read(id, *ref, false, func(r *reading) ([]byte, *wire.Error) {
		if c.role != wire.Observer && !r.operator && r.From != c.id {
			return nil, work.LacksGrant(c.id, "describe another initiator's delegation")
		}
		if r.metadataOnly {
			r.Withhold()
		}
		detail := r.Detail()
		detail.Children = r.children
		if detail.Hold != nil && c.role == wire.Observer {
			detail.Hold = holdExcerpt(*detail.Hold, c.hub.config().MaxEventExcerptBytes)
		}
		return encodeFitting(id, &detail, func() bool { return shrinkDetail(&detail) })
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
	return c.read(id, *ref, true, func(r *reading) ([]byte, *wire.Error) {
		if refusal := c.checkMayReadWhole(r, "prompt and result"); refusal != nil {
			return nil, refusal
		}
		if r.Whole == nil {
			return nil, wire.Errorf(wire.CodeNotFound, "the whole texts of %s were not kept", r.Label())
		}
		whole := *r.Whole
		whole.Hold = cmp.Or(whole.Hold, r.Hold) // metadata_only has emptied the record's
		return encodeFitting(id, &whole, func() bool { return shrinkWhole(&whole) })
	})
}

// shrinkWhole makes room in a frame at the cost of the hold or the outcome. A prompt is never cut: it may be sent again.
func shrinkWhole(w *wire.Whole) bool {
	if w.Hold != nil {
		w.Hold = nil
		return true
	}
	if w.Outcome == nil {
		return false
	}
	outcome := *w.Outcome
	limit := max(len(wire.Text(outcome.Result)), len(wire.Text(outcome.Error))) / 2
	outcome.Result, outcome.Error = work.Truncated(outcome.Result, limit), work.Truncated(outcome.Error, limit)
	w.Outcome = &outcome
	return limit > 0
}

func (c *conn) history(id wire.CallID, q *wire.HistoryQuery) *wire.Error {
	return c.queryInBackground(id, func() *wire.Error {
		h := c.hub
		var allowed, metadataOnly bool
		var records []work.Record
		var notes []wire.Note
		h.update(func() {
			allowed, metadataOnly = c.role == wire.Observer || c.isOperatorLocked(), c.ns.policy.MetadataOnly
			if allowed && h.store == nil {
				for _, r := range c.ns.work.Records() {
					records = append(records, *r)
				}
				notes = c.ns.notes.all()
			}
		})
		if !allowed {
			return work.LacksGrant(c.id, "read the history")
		}
		var page wire.HistoryPage
		var err error
		if h.store == nil {
			page, err = history.Answer(*q, records, notes, h.clock.Now())
		} else {
			c.ns.saveAll(historyPatience)
			page, err = h.store.Query(h.ctx, c.ns.name, *q)
		}
		if err != nil {
			return historyRefusal(err)
		}
		if metadataOnly { // rows may date from before it was turned on
			work.WithholdNotes(page.Notes)
			for i := range page.Delegations {
				work.WithholdRow(&page.Delegations[i])
			}
		}
		return c.reply(encodeReply(id, page))
	})
}
