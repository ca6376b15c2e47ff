package hub

import (
	"inflight/internal/hub/work"
	"inflight/model/wire"
)

// workHost is a namespace as its state machine sees it. The machine calls it under the hub's lock.
type workHost struct{ ns *namespace }

func (h workHost) HasRoom(to wire.Registration, bytes int) bool {
	c := h.ns.agents[to]
	return c != nil && c.link.HasRoom(bytes)
}

func (h workHost) Changed(r *work.Record) { h.ns.markRecordLocked(r) }

func (h workHost) LoadChanged(worker wire.AgentKey) { h.ns.markAgentLocked(worker) }

func (h workHost) Admitted(*work.Record) { h.ns.counters.Admitted() }

// Assigned is where a v1 observer first hears of a delegation, since v1 has no queue.
func (h workHost) Assigned(r *work.Record) {
	h.ns.emitLocked(func() wire.Event {
		event := eventOf(r, wire.EventRequested)
		event.Deadline, event.Chain = r.Deadline, r.Chain
		if !r.Withheld {
			event.PromptExcerpt = &r.Prompt
		}
		return event
	})
}

func (h workHost) Ended(r *work.Record, how work.Ending) {
	ns := h.ns
	ns.counters.Ended(how.Outcome.Status, r.Ended.Sub(r.Started.Time))
	if r.To != "" {
		ns.counters.Ran(r.Usage)
		ns.emitLocked(func() wire.Event { return h.endingEvent(r, how) })
	}
	if ns.hub.draining {
		ns.hub.idle.Notify()
	}
}

func eventOf(r *work.Record, kind wire.EventKind) wire.Event {
	return wire.Event{Kind: kind, DelegationID: &r.ID, Admission: r.Admission, From: r.From, To: r.To}
}

// endingEvent reads its texts from the record, where metadata_only has already been applied.
func (h workHost) endingEvent(r *work.Record, how work.Ending) wire.Event {
	visible := func(sent bool, text string) *string {
		if !sent || r.Withheld && text == "" {
			return nil
		}
		return &text
	}
	if how.CancelledBy.By != "" {
		event := eventOf(r, wire.EventCancelled)
		event.By, event.Reason = how.CancelledBy.By, visible(true, r.CancelledBy.Reason)
		if !r.Withheld {
			event.Reason = new(h.ns.hub.excerpt(how.CancelledBy.Reason)) // the row's is shorter
		}
		return event
	}
	event := eventOf(r, wire.EventCompleted)
	event.Status = how.Outcome.Status
	event.ResultExcerpt, event.Error = visible(how.Outcome.Result != nil, r.Result), visible(how.Outcome.Error != nil, r.Error)
	return event
}

// sendLocked follows every command. It queues the frames that may leave, and wakes the committer for the rest.
func (ns *namespace) sendLocked() {
	for ns.hub.holdsStore() {
		messages := ns.work.Sendable()
		if len(messages) == 0 {
			break
		}
		for _, message := range messages { // one may drop a connection, and so make more
			if c := ns.agents[message.To]; c != nil {
				c.deliverLocked(message)
			}
		}
	}
	if ns.work.CommitDue() {
		ns.committer.woken.Notify()
	}
}

func (c *conn) deliverLocked(message work.Outgoing) {
	switch frame := message.Frame; message.Kind {
	case work.Reply:
		c.link.Push(frame)
	case work.Call:
		c.link.PushUnasked(frame)
	case work.Result:
		if !c.sendResultLocked(frame) {
			c.dropLocked(closeOverflow)
		}
	case work.Event:
		if c.watch == nil && c.link.HasRoom(len(frame)) {
			c.link.PushUnasked(frame)
		}
	}
}
