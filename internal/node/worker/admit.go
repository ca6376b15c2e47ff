package worker

import (
	"context"

	"inflight/internal/text"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

// maxUntold bounds the endings that wait for a hub which assigns work and takes no results.
const maxUntold = 4096

// link is one hub session and its work. Admissions mean nothing beyond it.
type link struct {
	session *hubclient.Session
	ctx     context.Context
	drop    context.CancelFunc
	stale   chan struct{}              // holds a token when readiness has changed
	live    map[wire.DelegationID]*job // those that have not ended; under the worker's lock
}

func newLink(session *hubclient.Session) *link {
	l := &link{session: session, stale: make(chan struct{}, 1), live: map[wire.DelegationID]*job{}}
	l.ctx, l.drop = context.WithCancel(context.Background())
	return l
}

// Handle serves and answers a hub request that is a worker's, and reports whether it was one.
// It waits for nothing but room to queue the answer.
func (w *Worker) Handle(session *hubclient.Session, frame wire.Frame) (handled bool) {
	switch *frame.Method {
	case wire.MethodDelegate:
		acked := make(chan struct{})
		defer close(acked)
		answer(session, frame, func(a wire.Assignment) *wire.Error { return w.admit(session, a, acked) })
	case wire.MethodCancel:
		answer(session, frame, func(c wire.Cancel) *wire.Error {
			if j := w.find(session, c.Attempt); j != nil {
				w.end(j, ending{status: wire.Cancelled})
			}
			return nil
		})
	case wire.MethodDecide:
		answer(session, frame, func(d wire.Decision) *wire.Error { return w.decide(session, d) })
	default:
		return false
	}
	return true
}

func answer[P any](session *hubclient.Session, frame wire.Frame, serve func(P) *wire.Error) {
	var params P
	if err := wire.Unmarshal(frame.Params, &params); err != nil {
		session.Reply(frame, wire.Errorf(wire.CodeInvalidParams, "invalid params: %v", err))
		return
	}
	session.Reply(frame, serve(params))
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
	if w.untold.count()-len(l.live) >= maxUntold {
		return wire.Errorf(wire.CodeSaturated, "the hub has yet to take %d results from this worker", maxUntold)
	}
	j := w.newJobLocked(l, a, required)
	w.untold.run(func() {
		<-acked
		j.tell()
	})
	if refusal, refused := w.refusalLocked(l, a); refused {
		j.finish(refusal)
		j.stopped = true
		close(j.gone)
		return nil
	}
	l.live[a.DelegationID] = j
	ticket := w.slots.request()
	w.agents.run(func() { j.serve(ticket) })
	return nil
}

func (w *Worker) refusalLocked(l *link, a wire.Assignment) (refusal ending, refused bool) {
	switch capacity := w.capacityLocked(); {
	case l.live[a.DelegationID] != nil:
		return endf(wire.Failed, "delegation id %s is already in flight on this worker", a.DelegationID), true
	case len(l.live) >= capacity:
		return endf(wire.Failed, "the worker is at its local delegation capacity (%d/%d); see max_delegated_sessions and [pool] max_sessions", len(l.live), capacity), true
	case w.draining:
		return endf(wire.Failed, "the worker is draining and takes no new work; nothing was started, so it is safe to retry"), true
	case !a.Deadline.After(w.options.Clock.Now()):
		return endf(wire.Timeout, "delegation deadline elapsed before the work arrived; if it was not short, compare the hosts' clocks"), true
	}
	return ending{}, false
}

func (w *Worker) find(session *hubclient.Session, attempt wire.Attempt) *job {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.link != nil && w.link.session == session {
		if j := w.link.live[attempt.DelegationID]; j != nil && j.Attempt == attempt {
			return j
		}
	}
	return nil
}

func (w *Worker) decide(session *hubclient.Session, d wire.Decision) *wire.Error {
	j := w.find(session, d.Attempt)
	switch {
	case j == nil:
		return wire.Errorf(wire.CodeTooLate, "the delegation has ended")
	case !j.progress.decide(d):
		return wire.Errorf(wire.CodeTooLate, "that request has been decided or withdrawn")
	}
	j.log().Info("permission decided", "request", string(d.Request), "approved", d.Approve, "by", text.Line(string(d.Actor.By)))
	return nil
}

// end gives a job its ending, unless it has one, and frees its id and its place for new work.
func (w *Worker) end(j *job, e ending) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if live := j.uplink.link.live; live[j.DelegationID] == j {
		delete(live, j.DelegationID)
		j.finish(e)
	}
}

func (w *Worker) endAll(l *link, e ending) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, j := range l.live {
		j.finish(e)
	}
	clear(l.live)
}
