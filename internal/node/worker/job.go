package worker

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"inflight/internal/config"
	"inflight/internal/node/acp"
	"inflight/internal/node/plugin"
	"inflight/internal/node/scribe"
	"inflight/internal/text"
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

	ctx    context.Context // ends at the ending
	cancel context.CancelFunc
	ending ending // set before ctx ends

	gone    chan struct{} // closed after teardown
	stopped bool          // set before gone closes

	// What serve has to give back.
	lease         *plugin.Lease
	agent         *acp.Agent
	isolation     *isolation // nil without isolate
	setupSurvived bool
	release       func()
}

func (w *Worker) newJobLocked(l *link, a wire.Assignment, required wire.Revision) *job {
	j := &job{
		Assignment: a, worker: w, uplink: newUplink(w, l, a), offer: l.session.Offer, config: w.config, required: required,
		received: w.options.Clock.Now(), progress: newProgress(w.options.Clock), gone: make(chan struct{}),
	}
	j.ctx, j.cancel = context.WithCancel(context.Background())
	j.beginTranscript()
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
	e, err := j.work(ticket)
	if err != nil {
		e = j.failure(err)
	}
	if j.isolation == nil { // otherwise the result waits for the commit, so that whoever has it finds the branch whole
		j.worker.end(j, e)
	}
	stopWatching()

	var children sync.WaitGroup
	if j.release != nil {
		children.Go(j.release) // it may wait for the hub, and the agent must not run on meanwhile
	}
	j.stopped = (j.agent == nil || j.agent.Close()) && !j.setupSurvived
	if j.isolation != nil {
		j.worker.end(j, j.commitWork(e))
	}
	if j.lease != nil {
		j.lease.Release()
	}
	j.worker.slots.giveBack(ticket)
	close(j.gone)
	children.Wait()
}

// work runs until the turn or the job ends.
func (j *job) work(ticket chan struct{}) (ending, error) {
	earliest := time.After(cancelWindow)
	select {
	case <-ticket:
	default:
		j.progress.enter(wire.PhaseQueued)
	}
	if err := await(j.ctx, ticket); err != nil {
		return ending{}, err
	}
	if err := j.awaitPredecessor(); err != nil {
		return ending{}, err
	}
	launch, err := j.resolve()
	if err == nil {
		err = j.stillWanted(earliest)
	}
	if err != nil {
		return ending{}, err
	}
	return j.runAgent(launch), nil
}

// resolve waits at the location's barrier.
func (j *job) resolve() (launch plugin.Launch, err error) {
	j.progress.enter(wire.PhasePlugins)
	j.progress.waitOn(j.waitingOn)
	if j.lease, err = j.worker.plugins.Acquire(j.ctx, j.Location, j.required); err != nil {
		return launch, err
	}
	j.progress.enter(wire.PhaseStarting)
	return j.lease.Resolve(j.Profile)
}

func (j *job) waitingOn() string { return j.worker.plugins.WaitingOn(j.Location) }
