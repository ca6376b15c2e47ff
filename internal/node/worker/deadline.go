package worker

import (
	"context"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/config"
	"inflight/internal/wake"
	"inflight/model/wire"
)

// maxHeld bounds the time that detached work may spend held, all its holds together.
const maxHeld = 24 * time.Hour

// watchDeadline ends the job when its time is used up, unless stop is called first. Attached work
// ends at a fixed moment. Detached work has a length of run time, which holds do not use up.
func (j *job) watchDeadline() (stop func()) {
	detached := j.RunSecs > 0
	budget, late := j.Deadline.Sub(j.received), "delegation deadline elapsed"
	if detached {
		budget = config.Seconds(j.RunSecs).Duration()
	}
	if hard := j.config.Pool.PromptHardTimeoutSecs.Duration(); hard < budget {
		budget, late = hard, late+" (the worker's prompt_hard_timeout_secs)"
	}
	clock := j.worker.options.Clock
	left := func() time.Duration {
		left := budget - clock.Since(j.received)
		if held, still := j.progress.heldFor(); detached && still {
			// Its time is standing still, so look again no sooner than a second from now.
			left = min(max(left+held, time.Second), maxHeld-held)
		} else if detached {
			left += held
		}
		return left
	}
	watching, stop := context.WithCancel(j.ctx)
	timer := clock.NewTimer(left())
	j.worker.agents.run(func() {
		defer timer.Stop()
		for wake.Await(watching, timer.Chan()) == nil {
			if wait := left(); wait > 0 {
				timer.Reset(wait)
				continue
			}
			if held, _ := j.progress.heldFor(); detached && held >= maxHeld {
				late = "no operator decided within 24 hours; it timed out"
			}
			j.worker.end(j, endf(wire.Timeout, "%s%s", late, j.progress.whereabouts()))
		}
	})
	return stop
}

// heldFor returns how long the job has been held in all, and whether it is held now.
func (p *progress) heldFor() (total time.Duration, still bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.holdTime.total(p.clock), p.holdTime.running()
}

// stopwatch adds up stretches of time.
type stopwatch struct {
	earlier time.Duration
	started time.Time // zero while it is stopped
}

func (s *stopwatch) running() bool { return !s.started.IsZero() }

func (s *stopwatch) runWhile(run bool, clock clockwork.Clock) {
	switch {
	case run == s.running():
	case run:
		s.started = clock.Now()
	default:
		*s = stopwatch{earlier: s.total(clock)}
	}
}

func (s *stopwatch) total(clock clockwork.Clock) time.Duration {
	if s.running() {
		return s.earlier + clock.Since(s.started)
	}
	return s.earlier
}
