package worker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"inflight/internal/transport/hubclient"
	"inflight/internal/wake"
	"inflight/model/wire"
)

// stopMargin is how long before the end of the hub's grace a cut-off worker begins to stop its
// agents. A teardown takes five seconds at most.
const stopMargin = 6 * time.Second

// link is one hub session.
type link struct {
	session *hubclient.Session
	stale   wake.Signal // notified when readiness has changed

	ctx  context.Context // ends with the session
	drop context.CancelFunc

	newest context.Context // ends when there is a newer link, or the worker closes
	retire context.CancelFunc
}

func newLink(session *hubclient.Session) *link {
	l := &link{session: session, stale: wake.NewSignal()}
	l.ctx, l.drop = context.WithCancel(context.Background())
	l.newest, l.retire = context.WithCancel(context.Background())
	return l
}

// keepsWork reports whether the hub will know this link's work on a later one.
func (l *link) keepsWork() bool { return l.session.Reattached != nil }

func (l *link) refOf(a wire.Assignment) wire.Ref {
	return a.Ref(cmp.Or(a.Boot, l.session.Identity.Boot))
}

// Connected gives the worker a new session, before its first frame. The worker sees for itself
// when the session ends, which is also how it learns of a lost lease.
func (w *Worker) Connected(session *hubclient.Session) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	l := newLink(session)
	if old := w.link; old != nil {
		old.drop()
		old.retire()
		w.carryOverLocked(old, l)
	}
	w.link = l
	w.slots.resize(w.capacityLocked())
	w.links.Go(func() { w.reportReadiness(l) })
	w.links.Go(func() {
		_ = wake.Await(l.ctx, session.Done())
		w.mu.Lock()
		defer w.mu.Unlock()
		l.drop()
		if w.link == l {
			w.endWithoutGraceLocked(l)
		}
	})
	if session.Grace() > 0 {
		w.links.Go(func() { w.stopWhenCutOff(l) })
	}
}

func (w *Worker) endWithoutGraceLocked(dropped *link) {
	switch {
	case !dropped.keepsWork():
		w.endAllLocked(ending{status: wire.Cancelled})
	case dropped.session.Grace() == 0:
		w.endAllLocked(endf(wire.TargetDisconnected, "the worker lost its link to the hub, and stopped the agent"))
	}
}

// carryOverLocked keeps the work that the new link's hub knows, and stops the rest.
func (w *Worker) carryOverLocked(old, next *link) {
	w.endWithoutGraceLocked(old)
	if !next.keepsWork() {
		w.abandonAllLocked()
		return
	}
	for _, ref := range next.session.Reattached.Unknown {
		if j := w.held.jobs[ref]; j != nil {
			j.log().Warn("the hub came back with no record of this delegation")
			j.uplink.abandon()
			w.held.remove(j)
			w.endLocked(j, ending{status: wire.Cancelled})
		}
	}
	if len(w.held.jobs) > 0 {
		w.options.Log.Info("reattached", "running", len(w.live), "ended_meanwhile", len(w.held.jobs)-len(w.live))
	}
}

// Abandon stops all work at once, and tells the hub nothing more of it.
func (w *Worker) Abandon() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.abandonAllLocked()
}

func (w *Worker) abandonAllLocked() {
	w.held.abandon()
	w.held = newHoldings()
	w.endAllLocked(ending{status: wire.Cancelled})
}

// stopWhenCutOff stops every agent before the hub may give their work up, and someone runs it again.
// It goes by answered heartbeats alone, because a link can look open long after the hub has lost it.
func (w *Worker) stopWhenCutOff(l *link) {
	clock, grace := w.options.Clock, l.session.Grace()
	left := func() time.Duration { return clock.Until(l.session.GraceEnds()) - min(stopMargin, grace/2) }
	for wait := left(); wait > 0; wait = left() {
		timer := clock.NewTimer(wait)
		err := wake.Await(l.newest, timer.Chan())
		timer.Stop()
		if err != nil {
			return
		}
	}
	w.mu.Lock()
	l.drop() // first, so that it admits nothing more
	if w.link == l {
		w.endAllLocked(endf(wire.TargetDisconnected, "the worker was cut off from the hub for its reattach_secs (%s), and stopped the agent", grace))
	}
	w.mu.Unlock()
	l.session.Close()
}

// Serving lists the attempts whose final report the hub has yet to take, for x/reattach.
func (w *Worker) Serving() []wire.Ref {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.held.jobs))
}

// holdings are the jobs that a worker lists in x/reattach. The worker's lock guards them.
type holdings struct {
	jobs  map[wire.Ref]*job
	bytes int // that they take in that list

	// known is the parent of their uplinks' contexts. It also reaches a job that has left the list
	// and is still sending its transcript.
	known   context.Context
	abandon context.CancelFunc
}

func newHoldings() holdings {
	h := holdings{jobs: map[wire.Ref]*job{}}
	h.known, h.abandon = context.WithCancel(context.Background())
	return h
}

func (h *holdings) hasRoom(ref wire.Ref) bool {
	return h.bytes+hubclient.HeldBytes(ref) <= hubclient.MaxHeldBytes
}

func (h *holdings) add(j *job) {
	h.jobs[j.uplink.ref] = j
	h.bytes += hubclient.HeldBytes(j.uplink.ref)
}

func (h *holdings) remove(j *job) {
	if h.jobs[j.uplink.ref] == j {
		delete(h.jobs, j.uplink.ref)
		h.bytes -= hubclient.HeldBytes(j.uplink.ref)
	}
}

// maxDecisions is how many decisions are remembered. Only one whose answer was lost comes again, and
// it comes at the next connection.
const maxDecisions = 1024

// recentDecisions are those that agents were given, so that a repeat is not called too late.
type recentDecisions struct {
	mu    sync.Mutex
	given []decisionKey // oldest first
}

type decisionKey struct {
	admission wire.Admission
	request   wire.RequestID
	approve   bool
}

func (r *recentDecisions) add(d wire.Decision) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.given = append(r.given[max(0, len(r.given)+1-maxDecisions):], decisionKey{d.Admission, d.Request, d.Approve})
}

func (r *recentDecisions) has(d wire.Decision) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.given, decisionKey{d.Admission, d.Request, d.Approve})
}
