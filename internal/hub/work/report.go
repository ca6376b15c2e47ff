package work

import (
	"cmp"
	"time"

	"inflight/model/wire"
)

// Report takes a worker's progress, which counts only from the process that serves or served the
// attempt. The machine answers a final report, once it is committed; the host answers any other.
func (m *Machine) Report(now time.Time, worker *Peer, call wire.CallID, report *wire.Report) {
	defer m.begin(now)()
	e := m.named(report.Attempt)
	if e != nil && !m.assignedTo(e, worker) {
		e = nil
	}
	if e != nil && !e.Custody.Reported {
		m.apply(e, worker, report)
	}
	if report.Final {
		m.acknowledge(worker, call, e)
	}
}

func (m *Machine) apply(e *entry, worker *Peer, report *wire.Report) {
	retime(report, e.Started.Time, m.now)
	spentBefore := e.Usage
	e.Activity, e.Progress, e.Changes = report.Activity, report.Progress, len(report.Ledger)+report.LedgerCut
	m.chargeAncestors(e, spentBefore)
	e.Custody.Begun, e.quietSince = true, m.now
	m.noteEdits(e, report)
	if report.Final && worker.proven() && e.Boot != m.Boot {
		// An earlier hub ended it, and stopped before it could store that.
		m.end(e, lost(textLost))
	}
	m.noteConversation(e, report)
	// A report can cross a decision on its way, and must not open the hold again.
	if !e.State.Live() || report.Hold != nil && e.decision(report.Hold.Request) != nil {
		m.setHold(e, nil)
	} else {
		m.setHold(e, report.Hold)
		m.timeHold(e, report.Hold)
	}
	if report.Final && !e.State.Live() {
		m.settle(e, report.Stopped)
	} else {
		m.changed(e, lazily)
	}
	if e.keptBytes > 0 {
		m.keep(e)
	}
}

// retime moves a report's times to the hub's clock, and within the attempt's life so far.
func retime(report *wire.Report, started, now time.Time) {
	offset := now.Sub(report.Sent.Time)
	move := func(t *wire.Time) {
		*t = t.Shifted(offset)
		switch {
		case t.IsZero():
		case t.After(now):
			*t = wire.At(now)
		case t.Before(started):
			*t = wire.At(started)
		}
	}
	move(&report.LastActivity)
	for i := range report.Conversation.Receipts {
		move(&report.Conversation.Receipts[i].Delivered)
	}
	for i := range report.Ledger {
		move(&report.Ledger[i].Started)
		move(&report.Ledger[i].Ended)
	}
	if report.Hold != nil {
		move(&report.Hold.Since)
	}
}

// setHold keeps the hold, the row's account of it and the state in step.
func (m *Machine) setHold(e *entry, hold *wire.Hold) {
	e.Hold = hold
	if e.Whole != nil && (m.rules.MetadataOnly || e.Whole.Hold != nil) { // so that its initiator can still read it
		whole := *e.Whole
		whole.Hold = hold
		e.Whole = &whole
	}
	if hold == nil && e.Phase == wire.PhaseHeld {
		e.Phase = wire.PhaseWorking
	}
	state := wire.StateRunning
	switch {
	case hold != nil:
		state, e.Request, e.Asks = wire.StateHeld, hold.Request, wire.Headline(cmp.Or(hold.Title, string(hold.Kind)))
		e.Asking = hold.Kind == wire.ToolQuestion && e.State.Live()
	case e.Phase == wire.PhaseQueued || e.Phase == wire.PhasePlugins:
		state = wire.StateWaiting
	}
	_ = e.Move(e.Attempt(), state, m.stamp()) // an ending stays as it is
}

// timeHold stops the clock of detached work while it is held, and starts it again with the deadline
// moved. Only a worker that can reattach stops its own clock too.
func (m *Machine) timeHold(e *entry, hold *wire.Hold) {
	switch stopped := !e.Custody.HeldSince.IsZero(); {
	case hold == nil && stopped:
		e.Deadline, e.Custody.HeldSince = m.deadlineOf(e), wire.Time{}
	case hold != nil && !stopped && e.Detached && e.workerOwner().proven():
		e.Custody.HeldSince = cmp.Or(hold.Since, m.stamp())
	}
}

// deadlineOf returns an entry's deadline as it would be if its hold ended now.
func (m *Machine) deadlineOf(e *entry) wire.Time {
	if e.Custody.HeldSince.IsZero() {
		return e.Deadline
	}
	return e.Deadline.Shifted(max(m.now.Sub(e.Custody.HeldSince.Time), 0))
}
