package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"inflight/internal/node/proc"
	"inflight/internal/node/scribe"
	"inflight/internal/text"
	"inflight/internal/transport/hubclient"
	"inflight/internal/transport/peerwire"
	"inflight/internal/wake"
	"inflight/model/wire"
)

// The least time from one report to the next. It paces I/O, so it is real time whatever the clock.
const (
	urgentGap   = 20 * time.Millisecond
	gapPerEntry = time.Millisecond // a report carries the whole ledger
	routineGap  = 250 * time.Millisecond
)

// transcriptLead is how long a final report waits for the transcript's end to reach the hub. That
// report confirms a stop, so a long backlog must not hold it up.
const transcriptLead = time.Second

const maxLoggedBytes = 8 << 10

// tell sends all that the hub hears of a job, and returns when the hub has taken it or never will.
func (j *job) tell() {
	defer j.uplink.abandon()
	var alongside sync.WaitGroup
	defer alongside.Wait()
	alongside.Go(func() {
		<-j.gone
		j.logEnding()
	})
	if j.transcript != nil {
		alongside.Go(func() { j.uplink.deliver(j.transcribe) })
	}
	again := false
	j.uplink.deliver(func(ctx context.Context, s *hubclient.Session) error {
		defer func() { again = true }()
		return j.tellSession(ctx, s, again)
	})
	j.worker.mu.Lock()
	defer j.worker.mu.Unlock()
	j.worker.held.remove(j) // a long transcript may still be on its way
}

func (j *job) transcribe(ctx context.Context, s *hubclient.Session) error {
	call := func(ctx context.Context, batch scribe.Batch) (peerwire.EntryReceipt, error) {
		return hubclient.Call[peerwire.EntryReceipt](ctx, s, peerwire.MethodTranscribe, batch)
	}
	err := j.transcript.Send(ctx, j.uplink.ref, call, j.worker.window)
	j.logRefusal(ctx, peerwire.MethodTranscribe, err)
	return err
}

// tellSession sends, in order: progress, the result, the final report. again means that an earlier
// try failed, so the hub may have missed any of it.
func (j *job) tellSession(ctx context.Context, s *hubclient.Session, again bool) error {
	reports := j.offer.Has(wire.MethodProgress)
	if reports && again {
		j.send(ctx, s, wire.MethodProgress, j.progress.report(j.Attempt))
	}
	if reports {
		j.reportProgress(ctx, s)
	}
	if err := wake.Await(ctx, j.ctx.Done()); err != nil {
		return err
	}
	if reports && j.progress.urgency() == vital { // so that the ending is never seen without its ledger
		j.send(ctx, s, wire.MethodProgress, j.progress.report(j.Attempt))
	}
	answers := []<-chan error{j.send(ctx, s, wire.MethodResult, j.ending.result(j.Attempt))}
	if err := wake.Await(ctx, j.gone); err != nil {
		return err
	}
	if j.transcript != nil {
		lead, stop := context.WithTimeout(ctx, transcriptLead)
		_ = wake.Await(lead, j.transcript.Delivered())
		stop()
	}
	if reports {
		final := j.progress.report(j.Attempt)
		final.Final, final.Stopped = true, j.stopped
		answers = append(answers, j.send(ctx, s, wire.MethodProgress, final))
	}
	for _, answer := range answers {
		select {
		case err := <-answer:
			if mayYetBeTaken(err) {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// reportProgress keeps at most one report unanswered, until the job or the session ends. The first
// waits its gap too, so that a phase which passes at once is never shown.
func (j *job) reportProgress(ctx context.Context, s *hubclient.Session) {
	last, gap := time.Now(), urgentGap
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
		case <-ctx.Done():
			return
		case <-j.ctx.Done():
			return
		case <-j.progress.changed:
			continue
		case <-due:
		}
		report := j.progress.report(j.Attempt)
		last, gap = time.Now(), urgentGap+time.Duration(len(report.Ledger))*gapPerEntry
		if wake.Await(j.ctx, j.send(ctx, s, wire.MethodProgress, report)) != nil {
			return
		}
	}
}

// send queues a call, unless ctx has ended, and returns a channel for its answer.
func (j *job) send(ctx context.Context, s *hubclient.Session, method wire.Method, params any) <-chan error {
	answer := make(chan error, 1)
	done := func(_ wire.OK, err error) {
		j.logRefusal(ctx, method, err)
		answer <- err
	}
	err := ctx.Err()
	if err == nil {
		err = hubclient.Send(ctx, s, method, params, done)
	}
	if err != nil {
		done(wire.OK{}, err)
	}
	return answer
}

// logRefusal leaves out a dropped link, which is logged once for all jobs, and a refusal that is repeated at each try.
func (j *job) logRefusal(ctx context.Context, method wire.Method, err error) {
	if err == nil || ctx.Err() != nil || errors.Is(err, hubclient.ErrDisconnected) {
		return
	}
	if code := int64(wire.CodeOf(err)); j.lastRefusal.Swap(code) != code || code == 0 {
		j.log().Warn("the hub did not take a call", "method", string(method), "error", text.Line(err.Error()))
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
