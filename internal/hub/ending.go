package hub

import (
	"cmp"

	"inflight/model/wire"
)

// The texts that the hub itself gives an ending. They hold no content, so metadata_only keeps them.
const (
	textDeadline     = "deadline exceeded"
	textShuttingDown = "control plane shutting down"
	textNotForwarded = "target disconnected during routing"
)

func textWorkerGone(worker wire.AgentID) string { return string(worker) + " disconnected" }

func textInitiatorGone(initiator wire.AgentID) string {
	return "initiator " + string(initiator) + " disconnected"
}

// ending says how an attempt ends and who must be told.
type ending struct {
	outcome       wire.Outcome
	cancelledBy   wire.Actor // set when observers see delegation_cancelled
	tellInitiator bool
	stopWorker    bool
	stopReason    string
}

var (
	timedOut     = endedByHub(wire.Timeout, textDeadline)
	shutDown     = endedByHub(wire.TargetDisconnected, textShuttingDown)
	notForwarded = ending{outcome: wire.Outcome{Status: wire.Cancelled}, cancelledBy: wire.Actor{By: wire.ControlPlane, Reason: textNotForwarded}}
)

func endedByHub(status wire.Status, text string) ending {
	return ending{outcome: wire.Outcome{Status: status, Error: &text}, tellInitiator: true, stopWorker: true, stopReason: text}
}

func cancelledBy(actor wire.Actor) ending {
	return ending{outcome: wire.Outcome{Status: wire.Cancelled}, cancelledBy: actor, stopWorker: true, stopReason: actor.Reason}
}

func workerGone(e *entry) ending {
	return ending{outcome: wire.Outcome{Status: wire.TargetDisconnected, Error: new(textWorkerGone(e.To))}, tellInitiator: true}
}

func initiatorGone(e *entry) ending {
	return cancelledBy(wire.Actor{By: wire.ControlPlane, Reason: textInitiatorGone(e.From)})
}

// endLocked is the only way that a live entry ends. What it sends ignores the queue limit: there
// is one such frame for each admission, and a peer whose queue is full gets no new admissions.
func (e *entry) endLocked(how ending) {
	ns, initiator, worker := e.ns, e.initiator, e.worker
	now := ns.hub.clock.Now()
	e.releaseLocked()
	e.concludeLocked(how, wire.At(now))
	if how.tellInitiator {
		initiator.sendLocked(initiator.resultFrameLocked(wire.Result{Attempt: e.Attempt(), Outcome: how.outcome}))
	}
	if how.stopWorker {
		e.Stop = wire.StopRequested
		worker.sendLocked(requestLocked(ns.hub, wire.MethodCancel, wire.Cancel{Attempt: e.Attempt(), Reason: how.stopReason}))
	}
	if worker.has(wire.FeatureProgress) && !worker.dropped.Load() && len(worker.settling) < maxSettling+int(worker.granted) {
		e.quietSince = now
		worker.settling.add(e)
	} else if e.worker = nil; how.stopWorker {
		e.Stop = wire.StopUnconfirmed
	}
	e.changedLocked()
	ns.counters.Ended(how.outcome.Status, now.Sub(e.Started.Time))
	ns.emitLocked(func() wire.Event { return e.endingEvent(how) })
	e.keepLocked()
}

// releaseLocked frees what a live entry holds.
func (e *entry) releaseLocked() {
	h := e.ns.hub
	delete(e.ns.live, e.ID)
	delete(e.initiator.initiated, e)
	delete(e.worker.serving, e)
	e.initiator = nil
	e.worker.rerankLocked()
	for ancestor := e; ancestor != nil; {
		next := ancestor.parent
		delete(ancestor.descendants, e)
		if ancestor.initiator == nil && len(ancestor.descendants) == 0 {
			ancestor.parent, ancestor.descendants = nil, nil
		}
		ancestor = next
	}
	if h.inFlight--; h.inFlight == 0 && h.draining {
		signal(h.idle)
	}
}

func (e *entry) concludeLocked(how ending, now wire.Time) {
	h := e.ns.hub
	e.whole = &wire.Whole{Request: e.whole.Request, Outcome: new(how.outcome)}
	e.State, e.Ended, e.ErrorKind = wire.State(how.outcome.Status), now, how.outcome.ErrorKind
	e.Result, e.Error = h.excerpt(wire.Text(how.outcome.Result)), h.excerpt(wire.Text(how.outcome.Error))
	if how.cancelledBy.By != "" {
		e.CancelledBy = how.cancelledBy
		e.CancelledBy.At, e.CancelledBy.Reason = now, wire.Truncate(how.cancelledBy.Reason, maxReasonBytes)
	}
	e.Conclusion = wire.Headline(cmp.Or(e.CancelledBy.Reason, e.Error, e.Result))
	e.setHold(nil)
}

// endingEvent reads its texts from the record, where metadata_only has already been applied.
func (e *entry) endingEvent(how ending) wire.Event {
	visible := func(sent bool, text string) *string {
		if !sent || e.Withheld && text == "" {
			return nil
		}
		return &text
	}
	if how.cancelledBy.By != "" {
		event := e.event(wire.EventCancelled)
		event.By, event.Reason = how.cancelledBy.By, visible(true, e.CancelledBy.Reason)
		if !e.Withheld {
			event.Reason = new(e.ns.hub.excerpt(how.cancelledBy.Reason)) // the row's is shorter
		}
		return event
	}
	event := e.event(wire.EventCompleted)
	event.Status = how.outcome.Status
	event.ResultExcerpt, event.Error = visible(how.outcome.Result != nil, e.Result), visible(how.outcome.Error != nil, e.Error)
	return event
}

// resultFrameLocked encodes a result for its initiator, cutting texts whose escapes would
// overfill the frame.
func (c *conn) resultFrameLocked(r wire.Result) []byte {
	if !c.has(wire.FeatureErrorKind) {
		r.ErrorKind = ""
	}
	whole, limit := r.Outcome, max(len(wire.Text(r.Result)), len(wire.Text(r.Error)))
	for {
		frame := requestLocked(c.hub, wire.MethodResult, r)
		if len(frame) <= wire.MaxFrameBytes || limit == 0 {
			return frame
		}
		limit = shrunk(limit, len(frame))
		r.Result, r.Error = truncated(whole.Result, limit), truncated(whole.Error, limit)
	}
}

// result counts only from the serving connection, for the live admission. Anything else gets the
// same OK, so that the answer tells a peer nothing about work that is not its own.
func (c *conn) result(id wire.CallID, p *wire.Result) *wire.Error {
	limit := c.hub.config().MaxResultBytes
	p.Result, p.Error, p.ErrorKind = truncated(p.Result, limit), truncated(p.Error, limit), clip(p.ErrorKind, maxWordBytes)
	return c.acknowledge(id, func() *wire.Error {
		e := c.ns.live[p.DelegationID]
		if e == nil || e.Admission != p.Admission || e.worker != c {
			return nil
		}
		initiator := e.initiator
		sent := initiator.sendResultLocked(initiator.resultFrameLocked(*p))
		if e.endLocked(ending{outcome: p.Outcome}); !sent {
			initiator.dropLocked(closeOverflow)
		}
		return nil
	})
}

func (c *conn) cancel(id wire.CallID, p *wire.Cancel) *wire.Error {
	return c.acknowledge(id, func() *wire.Error {
		e := c.ns.live[p.DelegationID]
		if e == nil || e.Admission != p.Admission || e.initiator != c {
			return denied("that is not a live delegation that this connection initiated")
		}
		e.endLocked(cancelledBy(wire.Actor{By: c.id, Reason: c.hub.excerpt(p.Reason)}))
		return nil
	})
}

// settleLocked ends the wait for the worker's final report.
func (e *entry) settleLocked(stopped bool) {
	if e.worker != nil {
		delete(e.worker.settling, e)
		e.worker = nil
	}
	switch {
	case e.Stop != "" && stopped:
		e.Stop = wire.StopConfirmed
	case e.Stop == wire.StopRequested:
		e.Stop = wire.StopUnconfirmed
	}
	e.changedLocked()
	e.forgetIfUnusedLocked()
}
