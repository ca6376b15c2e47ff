package work

import (
	"cmp"
	"time"

	"inflight/model/wire"
)

// The texts that the hub itself gives an ending. They hold no content, so metadata_only keeps them.
const (
	TextShuttingDown  = "control plane shutting down"
	textDeadline      = "deadline exceeded"
	textNotForwarded  = "target disconnected during routing"
	textQueueTimeout  = "it was still queued when its time ran out"
	textHoldTimeout   = "nobody answered its request within max_hold_secs"
	textWorkerRemoved = "its worker was removed from the hub's file while it was queued"
	textNotStored     = "it was refused, because the hub could not store it"
	textPromptGone    = "the hub restarted before it started, and its prompt was not kept"
	textResultGone    = "it has ended, and the hub did not keep its result"
	textForgotten     = "its worker came back without it; its outcome is unknown"
	textLost          = "the hub stopped while this was in flight; its outcome is unknown"
)

var hubTexts = []string{
	TextShuttingDown, textDeadline, textNotForwarded, textQueueTimeout, textHoldTimeout, textWorkerRemoved, textNotStored, textPromptGone,
}

func textWorkerGone(worker wire.AgentID) string { return string(worker) + " disconnected" }

func textInitiatorGone(initiator wire.AgentID) string {
	return "initiator " + string(initiator) + " disconnected"
}

// Ending says how an attempt ends and who must be told.
type Ending struct {
	Outcome     wire.Outcome
	CancelledBy wire.Actor // set when observers see delegation_cancelled

	lost          bool // the outcome is unknown, which v1 can only call target_disconnected
	fromWorker    bool
	tellInitiator bool
	stopWorker    bool
	stopReason    string
	neverArrived  bool // the worker does not have it, so there is nothing to stop or to wait for
}

func (how Ending) resultKind() Kind {
	if how.fromWorker {
		return Result
	}
	return Call
}

func endedByHub(status wire.Status, text string) Ending {
	return Ending{Outcome: wire.Outcome{Status: status, Error: &text}, tellInitiator: true, stopWorker: true, stopReason: text}
}

func timedOut() Ending { return endedByHub(wire.Timeout, textDeadline) }

func lost(text string) Ending {
	return Ending{Outcome: wire.Outcome{Status: wire.TargetDisconnected, Error: &text}, lost: true, tellInitiator: true, neverArrived: true}
}

func promptGone() Ending {
	return Ending{Outcome: wire.Outcome{Status: wire.Failed, Error: new(textPromptGone)}, tellInitiator: true, neverArrived: true}
}

func notForwarded() Ending {
	how := cancelledBy(wire.Actor{By: wire.ControlPlane, Reason: textNotForwarded})
	how.neverArrived = true
	return how
}

func cancelledBy(actor wire.Actor) Ending {
	return Ending{Outcome: wire.Outcome{Status: wire.Cancelled}, CancelledBy: actor, stopWorker: true, stopReason: actor.Reason}
}

func workerGone(e *entry) Ending {
	return Ending{Outcome: wire.Outcome{Status: wire.TargetDisconnected, Error: new(textWorkerGone(e.To))}, tellInitiator: true}
}

func initiatorGone(e *entry) Ending {
	return cancelledBy(wire.Actor{By: wire.ControlPlane, Reason: textInitiatorGone(e.From)})
}

// end is the only way that a live entry ends. It does nothing to one that has ended.
func (m *Machine) end(e *entry, how Ending) {
	state := wire.State(how.Outcome.Status)
	if how.lost {
		state = wire.StateLost
	}
	if e.Move(e.Attempt(), state, m.stamp()) != nil {
		return
	}
	worker := e.worker
	m.release(e)
	m.forgetEdits(e)
	m.conclude(e, how)
	if initiator := e.initiator; initiator != nil && !initiator.away() {
		if how.tellInitiator && initiator.connected {
			m.sendResult(initiator, e, how.resultKind())
		}
		delete(initiator.initiated, e)
		e.initiator = nil
	}
	if worker != nil && !how.neverArrived {
		m.awaitReport(e, worker, how)
	}
	m.changed(e, urgently)
	m.Host.Ended(e.Record, how)
	m.keep(e)
}

// release frees what a live entry holds.
func (m *Machine) release(e *entry) {
	delete(m.live, e.ID)
	for _, ancestor := range e.Custody.Ancestors {
		delete(m.descendants[ancestor], e)
		if len(m.descendants[ancestor]) == 0 {
			delete(m.descendants, ancestor)
		}
	}
	if e.line != nil {
		m.dequeue(e)
	} else {
		m.vacate(e)
	}
}

func (m *Machine) conclude(e *entry, how Ending) {
	e.outcome = new(how.Outcome)
	if e.Whole != nil {
		e.Whole, e.wholeUnsaved = &wire.Whole{Request: e.Whole.Request, Outcome: e.outcome}, true
	}
	e.ErrorKind = how.Outcome.ErrorKind
	e.Resumable = e.Resumable && e.ErrorKind != wire.ErrorCannotResume
	e.closeMessages(fateOfMessages(e, how))
	e.Result, e.Error = m.excerpt(wire.Text(how.Outcome.Result)), m.excerpt(wire.Text(how.Outcome.Error))
	if how.CancelledBy.By != "" {
		e.CancelledBy = how.CancelledBy
		e.CancelledBy.At, e.CancelledBy.Reason = e.Ended, wire.Truncate(how.CancelledBy.Reason, maxReasonBytes)
	}
	e.Conclusion = wire.Headline(cmp.Or(e.CancelledBy.Reason, e.Error, e.Result))
	e.WorkerAwayUntil, e.InitiatorAwayUntil = wire.Time{}, wire.Time{}
	e.Custody.Decisions, e.Custody.HeldSince = nil, wire.Time{} // an approval must not follow a cancel
	m.setHold(e, nil)
}

// outcomeForInitiator never passes an excerpt off as the result.
func (e *entry) outcomeForInitiator() wire.Outcome {
	switch {
	case e.outcome != nil:
		return *e.outcome
	case e.State == wire.StateLost:
		return wire.Outcome{Status: wire.TargetDisconnected, Error: new(cmp.Or(e.Conclusion, textLost))}
	}
	return wire.Outcome{Status: wire.Status(e.State), Error: new(cmp.Or(e.Error, textResultGone)), ErrorKind: e.ErrorKind}
}

// awaitReport tells the worker to stop if it must, and waits for its final report if one can come.
// A worker that is away is told on its return.
func (m *Machine) awaitReport(e *entry, worker *Peer, how Ending) {
	e.worker = worker
	if how.stopWorker {
		e.Stop = wire.StopRequested
		m.sendCancel(e, how.stopReason)
	}
	reports := worker.away() || worker.connected && worker.has(wire.FeatureProgress)
	if !reports || len(worker.settling) >= maxSettling+int(worker.row.MaxSessions) {
		e.worker = nil
		if how.stopWorker {
			e.Stop = wire.StopUnconfirmed
		}
		return
	}
	e.quietSince = m.now
	worker.settling.add(e)
	if worker.away() && how.stopWorker {
		e.WorkerAwayUntil = wire.At(worker.awayUntil)
	}
}

func (m *Machine) sendCancel(e *entry, reason string) {
	frame := encodeCall(m.NextCall(), wire.MethodCancel, wire.Cancel{Attempt: e.Attempt(), Reason: reason})
	m.send(e.worker, Outgoing{Kind: Call, Frame: frame, claim: claimEnded, about: e})
}

// settle records the worker's final report, which says whether any process of an ended attempt is left.
func (m *Machine) settle(e *entry, stopped bool) {
	e.Custody.Reported = true
	switch {
	case !stopped:
		e.Stop = wire.StopUnconfirmed
	case e.Stop != "":
		e.Stop = wire.StopConfirmed
	}
	m.unlinkWorker(e, urgently)
}

// stopAwaitingReport gives up on the final report. One that comes later still counts.
func (m *Machine) stopAwaitingReport(e *entry) {
	if e.Stop == wire.StopRequested {
		e.Stop = wire.StopUnconfirmed
	}
	m.unlinkWorker(e, lazily)
}

func (m *Machine) unlinkWorker(e *entry, when urgency) {
	if e.worker != nil {
		delete(e.worker.settling, e)
		e.worker = nil
	}
	e.WorkerAwayUntil = wire.Time{}
	m.changed(e, when)
	m.forgetIfUnneeded(e)
}

// Finish takes a worker's result. It counts only from the process that serves that admission.
// Anything else gets the same OK, so that the answer tells a peer nothing about work that is not its own.
func (m *Machine) Finish(now time.Time, worker *Peer, call wire.CallID, result *wire.Result) {
	defer m.begin(now)()
	e := m.named(result.Attempt)
	if e == nil || !m.assignedTo(e, worker) {
		m.acknowledge(worker, call, nil)
		return
	}
	m.end(e, Ending{Outcome: result.Outcome, fromWorker: true, tellInitiator: true})
	m.acknowledge(worker, call, e)
}

// Withdraw takes an initiator's cp/cancel. One that can reattach may repeat it.
func (m *Machine) Withdraw(now time.Time, from *Peer, cancel *wire.Cancel) *wire.Error {
	defer m.begin(now)()
	e := m.named(cancel.Attempt)
	if e == nil || e.initiator != from && (!from.proven() || e.initiatorOwner() != from.owner) || !e.State.Live() && e.CancelledBy.By != from.id {
		return wire.Errorf(wire.CodePolicyDenied, "that is not a live delegation that this connection initiated")
	}
	m.end(e, cancelledBy(wire.Actor{By: from.id, Reason: m.excerpt(cancel.Reason)}))
	return nil
}
