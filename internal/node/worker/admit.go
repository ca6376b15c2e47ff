package worker

import (
	"inflight/internal/text"
	"inflight/internal/transport/hubclient"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// maxUnreported bounds the endings that wait for a hub which assigns work and takes no results.
const maxUnreported = 4096

// Handle serves and answers a hub request that is a worker's, and reports whether it was one.
// It waits for nothing but room to queue the answer.
func (w *Worker) Handle(session *hubclient.Session, frame wire.Frame) (handled bool) {
	switch *frame.Method {
	case wire.MethodDelegate:
		acked := make(chan struct{})
		defer close(acked)
		hubclient.Answer(session, frame, func(a wire.Assignment) *wire.Error { return w.admit(session, a, acked) })
	case wire.MethodCancel:
		hubclient.Answer(session, frame, func(c wire.Cancel) *wire.Error {
			if j := w.find(session, c.Attempt); j != nil {
				w.end(j, ending{status: wire.Cancelled, cancelReason: c.Reason})
			}
			return nil
		})
	case peerwire.MethodMessage:
		hubclient.Answer(session, frame, func(f peerwire.Forwarded) *wire.Error {
			if j := w.find(session, f.Attempt); j != nil {
				return j.progress.receive(f)
			}
			return wire.Errorf(wire.CodeTooLate, "the delegation has ended") // and no report will have a receipt for it
		})
	case peerwire.MethodChildCosts:
		hubclient.Answer(session, frame, func(c peerwire.ChildCosts) *wire.Error {
			if j := w.find(session, c.Attempt); j != nil {
				j.progress.noteChildCosts(c.Costs)
			}
			return nil
		})
	case wire.MethodDecide:
		hubclient.Answer(session, frame, func(d wire.Decision) *wire.Error { return w.decide(session, d) })
	default:
		return false
	}
	return true
}

// admit reserves a slot or refuses. A refusal is a result like any other: v1 hubs ignore the ack.
func (w *Worker) admit(session *hubclient.Session, a wire.Assignment, acked <-chan struct{}) *wire.Error {
	required := w.plugins.Required()
	w.mu.Lock()
	defer w.mu.Unlock()
	l := w.link
	if l == nil || l.session != session || l.ctx.Err() != nil {
		return wire.Errorf(wire.CodeTargetDisconnected, "the worker is shutting down")
	}
	ref := l.refOf(a)
	if w.held.jobs[ref] != nil { // the hub could not tell that it had arrived
		return nil
	}
	if waiting := w.unreported.count() - len(w.live); waiting >= maxUnreported || l.keepsWork() && !w.held.hasRoom(ref) {
		return wire.Errorf(wire.CodeSaturated, "the hub has yet to take %d results from this worker", waiting)
	}
	j := w.newJobLocked(l, a, required)
	if l.keepsWork() {
		w.held.add(j)
	}
	refusal, refused := w.refusalLocked(a)
	if refused {
		j.finish(refusal)
		j.stopped = true
		j.markGone()
	} else {
		w.live[a.DelegationID] = j
		ticket := w.slots.request()
		w.agents.run(func() { j.serve(ticket) })
	}
	w.unreported.run(func() {
		<-acked
		j.tell()
	})
	return nil
}

func (w *Worker) refusalLocked(a wire.Assignment) (refusal ending, refused bool) {
	switch capacity := w.capacityLocked(); {
	case w.live[a.DelegationID] != nil:
		return endf(wire.Failed, "delegation id %s is already in flight on this worker", a.DelegationID), true
	case len(w.live) >= capacity:
		return endf(wire.Failed, "the worker is at its local delegation capacity (%d/%d); see max_delegated_sessions and [pool] max_sessions", len(w.live), capacity), true
	case w.draining:
		return endf(wire.Failed, "the worker is draining and takes no new work; nothing was started, so it is safe to retry"), true
	case !a.Deadline.After(w.options.Clock.Now()):
		return endf(wire.Timeout, "delegation deadline elapsed before the work arrived; if it was not short, compare the hosts' clocks"), true
	}
	return ending{}, false
}

// find returns the live job that a frame on session names.
func (w *Worker) find(session *hubclient.Session, attempt wire.Attempt) *job {
	w.mu.Lock()
	defer w.mu.Unlock()
	if j := w.live[attempt.DelegationID]; j != nil && j.Attempt == attempt && w.link.session == session {
		return j
	}
	return nil
}

func (w *Worker) decide(session *hubclient.Session, d wire.Decision) *wire.Error {
	j := w.find(session, d.Attempt)
	switch {
	case w.decided.has(d): // our answer was lost, and the agent did get it
		return nil
	case j == nil:
		return wire.Errorf(wire.CodeTooLate, "the delegation has ended")
	case !j.progress.decide(d):
		return wire.Errorf(wire.CodeTooLate, "that request has been decided or withdrawn")
	}
	if session.Reattached != nil {
		w.decided.add(d)
	}
	j.log().Info("permission decided", "request", string(d.Request), "approved", d.Approve, "by", text.Line(string(d.Actor.By)))
	return nil
}

// end gives a job its ending, unless it has one, and frees its id and its place for new work.
func (w *Worker) end(j *job, e ending) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.endLocked(j, e)
}

func (w *Worker) endLocked(j *job, e ending) {
	if w.live[j.DelegationID] == j {
		delete(w.live, j.DelegationID)
		j.finish(e)
	}
}

func (w *Worker) endAllLocked(e ending) {
	for _, j := range w.live {
		w.endLocked(j, e)
	}
}
