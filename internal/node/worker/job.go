package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"inflight/internal/config"
	"inflight/internal/node/acp"
	"inflight/internal/node/plugin"
	"inflight/internal/node/scribe"
	"inflight/internal/node/worktree"
	"inflight/internal/text"
	"inflight/internal/transport/peerwire"
	"inflight/internal/wake"
	"inflight/model/wire"
)

// job is one attempt. One goroutine serves it and another tells the hub, so that neither waits for the other.
type job struct {
	wire.Assignment
	worker     *Worker
	uplink     *uplink    // the way to the hub, whichever connection that is now
	offer      wire.Offer // of the hub that assigned it
	config     config.Runtime
	required   wire.Revision
	received   time.Time
	progress   *progress
	transcript *scribe.Scribe // nil on a hub that keeps none

	lastRefusal atomic.Int64 // the code of the hub's last refusal of a call

	ctx    context.Context // ends at the ending
	cancel context.CancelFunc
	ending ending // set before ctx ends

	gone    chan struct{} // closed after teardown
	stopped bool          // set before gone closes

	// What serve has to give back.
	lease         *plugin.Lease
	agent         *acp.Agent
	tree          *worktree.Tree // nil without isolate
	stopDiffing   func()         // nil unless the tree is being watched
	setupSurvived bool
	release       func()
}

func (w *Worker) newJobLocked(l *link, a wire.Assignment, required wire.Revision) *job {
	j := &job{
		Assignment: a, worker: w, uplink: w.newUplinkLocked(l, a), offer: l.session.Offer, config: w.config, required: required,
		received: w.options.Clock.Now(), progress: newProgress(w.options.Clock), gone: make(chan struct{}),
	}
	j.ctx, j.cancel = context.WithCancel(context.Background())
	if j.offer.Has(peerwire.MethodTranscribe) {
		j.transcript = scribe.New(w.options.Clock, a.From, a.Prompt)
		j.progress.transcript = j.transcript
	}
	return j
}

func (j *job) log() *slog.Logger {
	return j.worker.options.Log.With("delegation", text.Line(wire.Headline(string(j.DelegationID))), "admission", uint64(j.Admission))
}

// finish is called once, under the worker's lock.
func (j *job) finish(e ending) {
	j.ending = e
	j.progress.enter(wire.PhaseStopping)
	j.cancel()
}

func (j *job) serve(ticket chan struct{}) {
	stopWatching := j.watchDeadline()
	e := j.work(ticket)
	if j.tree == nil { // otherwise the result waits for the commit, so that whoever has it finds the branch whole
		j.worker.end(j, e)
	}
	stopWatching()

	var children sync.WaitGroup
	if j.release != nil {
		children.Go(j.release) // it may wait for the hub, and the agent must not run on meanwhile
	}
	j.stopped = (j.agent == nil || j.agent.Close()) && !j.setupSurvived
	if j.tree != nil {
		j.worker.end(j, j.commitWork(e))
	}
	if j.lease != nil {
		j.lease.Release()
	}
	j.worker.slots.giveBack(ticket)
	j.markGone()
	children.Wait()
}

// markGone ends the transcript, once the job has its ending and nothing of it runs.
func (j *job) markGone() {
	j.transcript.Add(wire.Entry{Kind: wire.EntryEnd, Status: j.ending.status, Text: j.ending.text + j.ending.cancelReason})
	close(j.gone)
}

// work runs until the agent's last turn or the job ends.
func (j *job) work(ticket chan struct{}) ending {
	launch, err := j.prepare(ticket)
	if err == nil {
		return j.runAgent(launch)
	}
	e := ending{status: wire.Failed, text: err.Error()}
	if typed, ok := errors.AsType[*plugin.Error](err); ok {
		e.kind = typed.Kind
	}
	return e
}

// prepare waits for all that must come before an agent: a slot, the attempt that the job follows,
// the location's plugins, and any cancel that is on its way.
func (j *job) prepare(ticket chan struct{}) (launch plugin.Launch, err error) {
	earliest := time.After(cancelWindow)
	select {
	case <-ticket:
	default:
		j.progress.enter(wire.PhaseQueued)
	}
	if err := wake.Await(j.ctx, ticket); err != nil {
		return launch, err
	}
	if err := j.awaitPredecessor(); err != nil {
		return launch, err
	}
	j.progress.enter(wire.PhasePlugins)
	j.progress.waitOn(j.waitingOn)
	if j.lease, err = j.worker.plugins.Acquire(j.ctx, j.Location, j.required); err != nil {
		return launch, err
	}
	j.progress.enter(wire.PhaseStarting)
	if launch, err = j.lease.Resolve(j.Profile); err != nil {
		return launch, err
	}
	return launch, j.stillWanted(earliest)
}

func (j *job) waitingOn() string { return j.worker.plugins.WaitingOn(j.Location) }
