package hub

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/history"
	"inflight/internal/hub/work"
	"inflight/model/wire"
)

// historyPatience is how long a query waits for recent changes to be stored, so that it sees them.
const historyPatience = time.Second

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

// reading is an attempt as a read found it, and who is asking.
type reading struct {
	work.Record
	children     []wire.Ref
	found        bool
	operator     bool
	metadataOnly bool
}

// read finds an attempt in memory, or else in the store, and sends what answer makes of it.
func (c *conn) read(id wire.CallID, ref wire.Ref, needWhole bool, answer func(*reading) ([]byte, *wire.Error)) *wire.Error {
	if flaw := checkRef("ref", ref); flaw != nil {
		return flaw
	}
	var r reading
	refusal := c.locked(func() *wire.Error {
		r.operator, r.metadataOnly = c.isOperatorLocked(), c.ns.policy.MetadataOnly
		if record := c.ns.work.Find(ref); record != nil {
			r.Record, r.children, r.found = *record, c.ns.work.Children(record.Admission), true
		}
		return nil
	})
	switch inMemory := r.found && (r.Whole != nil || !needWhole); {
	case refusal != nil:
		return refusal
	case inMemory, r.found && c.hub.store == nil:
		return c.reply(answer(&r))
	case c.hub.store == nil:
		return c.notFound(ref)
	}
	return c.inBackground(id, func() *wire.Error {
		var err error
		r.Record, err = c.hub.store.Get(c.hub.ctx, c.ns.name, ref)
		if errors.Is(err, store.ErrNotFound) {
			return c.notFound(ref)
		} else if err != nil {
			return historyRefusal(err)
		}
		c.hub.update(func() { c.ns.work.AddRetries(&r.Record) })
		return c.reply(answer(&r))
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

// holdExcerpt returns what an observer may read of a held request: its title, paths and input,
// which have small bounds of their own, and limit bytes of the rest.
func holdExcerpt(h wire.Hold, limit int) *wire.Hold {
	left := limit
	take := func(text string) string {
		kept := wire.Clip(text, left)
		left, h.Excerpt = left-len(kept), h.Excerpt || len(kept) < len(text)
		return kept
	}
	h.Command = take(h.Command)
	h.Text = take(h.Text)
	h.Fields = mapped(h.Fields, func(f wire.Field) wire.Field { return wire.Field{Name: take(f.Name), Value: take(f.Value)} })
	h.Fields = slices.DeleteFunc(h.Fields, func(f wire.Field) bool { return f == wire.Field{} })
	h.Diff = take(h.Diff)
	if form, _ := wire.Marshal(h.Form); h.Form != nil && len(form) > left { // part of a form could not be answered
		h.Form, h.Excerpt = nil, true
	}
	h.Cut = h.Cut || h.Excerpt
	return &h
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
		switch own := r.From == c.id; {
		case !own && !r.operator:
			return nil, work.LacksGrant(c.id, "read another initiator's prompt and result")
		case !own && (r.metadataOnly || r.Withheld):
			return nil, denied("%s is metadata_only, so only the initiator may read the texts of %s", c.ns.name, r.Label())
		case r.Whole == nil:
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
	return c.inBackground(id, func() *wire.Error {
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
			page.Notes = mapped(page.Notes, work.WithholdNote)
			for i := range page.Delegations {
				work.WithholdRow(&page.Delegations[i])
			}
		}
		return c.reply(encodeReply(id, page))
	})
}
