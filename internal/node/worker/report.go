package worker

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"inflight/internal/node/proc"
	"inflight/internal/text"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

// The least time from one report to the next. It paces I/O, so it is real time whatever the clock.
const (
	promptGap   = 20 * time.Millisecond
	gapPerEntry = time.Millisecond // a report carries the whole ledger
	routineGap  = 250 * time.Millisecond
)

const maxLoggedBytes = 8 << 10

// tell sends all that the hub hears of a job, in order: progress, the result, the final report.
func (j *job) tell() {
	reports := j.offer.Has(wire.MethodProgress)
	if reports {
		j.reportProgress()
	}
	<-j.ctx.Done()
	taken := make(chan struct{}, 1)
	if reports && j.progress.urgency() == vital { // so that the ending is never seen without its ledger
		send(j, wire.MethodProgress, j.progress.report(j.Attempt), nil)
	}
	send(j, wire.MethodResult, j.ending.result(j.Attempt), taken)
	<-j.gone
	j.logEnding()
	if reports {
		final := j.progress.report(j.Attempt)
		final.Final, final.Stopped = true, j.stopped
		taken = make(chan struct{}, 1)
		send(j, wire.MethodProgress, final, taken)
	}
	_ = await(j.uplink.link.ctx, taken)
}

// reportProgress keeps at most one report unanswered, until the ending. The first waits its gap
// too, so that a phase which passes at once is never shown.
func (j *job) reportProgress() {
	last, gap, taken := time.Now(), promptGap, make(chan struct{}, 1)
	for {
		var due <-chan time.Time
		switch j.progress.urgency() {
		case nothingNew:
		case routine:
			due = time.After(routineGap - time.Since(last))
		default:
			due = time.After(gap - time.Since(last))
		}
		select {
		case <-j.ctx.Done():
			return
		case <-j.progress.changed:
			continue
		case <-due:
		}
		report := j.progress.report(j.Attempt)
		last, gap = time.Now(), promptGap+time.Duration(len(report.Ledger))*gapPerEntry
		if send(j, wire.MethodProgress, report, taken); await(j.ctx, taken) != nil {
			return
		}
	}
}

// send queues a call, unless the session is over, and signals taken when nothing more will come of it.
func send[P any](j *job, method wire.Method, params P, taken chan struct{}) {
	done := func(_ wire.OK, err error) {
		if err != nil && j.uplink.link.ctx.Err() == nil && !errors.Is(err, hubclient.ErrDisconnected) {
			j.log().Warn("the hub did not take a call", "method", string(method), "error", text.Line(err.Error()))
		}
		notify(taken)
	}
	err := j.uplink.link.ctx.Err()
	if err == nil {
		err = hubclient.Send(j.uplink.link.ctx, j.uplink.link.session, method, params, done)
	}
	if err != nil {
		done(wire.OK{}, err)
	}
}

func (j *job) logEnding() {
	level := slog.LevelInfo
	if j.ending.status == wire.Failed || !j.stopped && proc.CanConfirm {
		level = slog.LevelWarn
	}
	if !j.worker.options.Log.Enabled(context.Background(), level) {
		return
	}
	log := j.log().With("status", string(j.ending.status), "took", j.worker.options.Clock.Since(j.received).Round(time.Millisecond), "stopped", j.stopped)
	if j.ending.status != wire.Completed && j.ending.text != "" {
		log = log.With("error", text.Line(wire.Clip(j.ending.text, maxLoggedBytes)))
	}
	log.Log(context.Background(), level, "delegation ended")
	if j.agent != nil && j.agent.Stderr() != "" {
		j.log().Debug("the end of the agent's stderr", "text", text.Line(j.agent.Stderr()))
	}
}
