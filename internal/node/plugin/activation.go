package plugin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"inflight/internal/config"
	"inflight/internal/node/proc"
	"inflight/internal/wake"
	"inflight/model/wire"
)

const defaultTimeoutSecs = 60

// activation is one try at one revision in one location.
type activation struct {
	cancel   context.CancelFunc // its optional plugins run on after the required ones, until this is called
	revision wire.Revision
	dir      string
	file     settings
	steps    []*step
}

// step is one plugin's part in an activation. The manager's lock guards the fields from running on.
type step struct {
	spec    wire.PluginSpec
	ctx     context.Context // ends with the activation, or when the plugin is removed
	abandon context.CancelFunc

	running bool
	state   wire.PluginState
	err     error
	took    time.Duration
	gave    contribution
}

func pendingSteps(specs []wire.PluginSpec) []*step {
	steps := make([]*step, len(specs))
	for i, spec := range specs {
		spec.Kind = cmp.Or(spec.Kind, wire.PluginExec)
		steps[i] = &step{spec: spec, state: wire.PluginPending}
	}
	return steps
}

func (m *Manager) beginLocked(ctx context.Context, l *location) *activation {
	a := &activation{revision: m.requested, dir: l.dir, file: m.file, steps: pendingSteps(m.specsLocked())}
	ctx, a.cancel = context.WithCancel(ctx)
	for _, s := range a.steps {
		s.ctx, s.abandon = context.WithCancel(ctx)
	}
	if before := l.latest; before != nil {
		before.cancel()
		// Through a retry a plugin shows as failed until it works, so that the cause stays on screen.
		for i, s := range before.steps {
			if before.revision == a.revision && s.state == wire.PluginFailed {
				a.steps[i].state, a.steps[i].err, a.steps[i].took = s.state, s.err, s.took
			}
		}
	}
	l.latest = a
	return a
}

// abandon stops a removed plugin, or keeps it from starting. If it is a required one that has yet to
// finish, the activation ends there, and the next takes its place.
func (a *activation) abandon(name wire.PluginName) {
	for _, s := range a.steps {
		if s.spec.Name == name {
			s.abandon()
		}
	}
}

// activate runs the required plugins in order, since one may install the next.
func (m *Manager) activate(l *location, a *activation) {
	contributed := map[string]string{}
	for _, s := range a.steps {
		job := job{spec: s.spec, dir: a.dir, env: a.file.env}
		if s.spec.Kind == wire.PluginMCP { // the agent will start it, so try it as the agent would
			job.env = proc.With(job.env, contributed)
		}
		if s.spec.Optional {
			m.startOptional(l, a, s, job)
			continue
		}
		if !m.runStep(l, a, s, job) {
			return
		}
		maps.Copy(contributed, s.gave.Env)
	}
	m.update(func() {
		now := m.clock.Now()
		l.current, l.failure, l.failures = a.generationLocked(), nil, 0
		l.opensAt, l.idleSince = now.Add(quietPeriod), now
		m.admitLocked(l)
	})
	if len(a.steps) > 0 {
		m.log.Info("plugins are active", "location", l.name, "revision", a.revision)
	}
}

// runStep runs one plugin once, and records what follows from that in the same move as its state.
func (m *Manager) runStep(l *location, a *activation, s *step, job job) (ok bool) {
	if s.ctx.Err() != nil {
		return false
	}
	m.update(func() {
		if s.running = true; s.state != wire.PluginFailed {
			s.state = wire.PluginActivating
		}
	})
	started := m.clock.Now()
	gave, err := m.runWithin(s.ctx, job)
	m.update(func() {
		s.running = false
		switch {
		case s.ctx.Err() != nil:
			s.state, s.err, err = wire.PluginPending, nil, nil
		case err != nil:
			s.state, s.err, s.took = wire.PluginFailed, err, m.clock.Since(started)
			if !s.spec.Optional {
				m.failLocked(l, a, s)
			}
		default:
			if s.state == wire.PluginFailed && !s.spec.Optional {
				l.failure = nil // the retry is past the cause, so work may wait for the rest
			}
			s.state, s.err, s.took, s.gave, ok = wire.PluginReady, nil, m.clock.Since(started), gave, true
			if l.applied() == a.revision { // an optional plugin, after the required ones
				l.current = a.generationLocked()
			}
		}
	})
	if err != nil {
		m.log.Warn("a plugin failed", "location", l.name, "plugin", s.spec.Name, "optional", s.spec.Optional, "error", err)
	}
	return ok
}

func (m *Manager) runWithin(ctx context.Context, job job) (contribution, error) {
	limit := config.Seconds(cmp.Or(job.spec.TimeoutSecs, defaultTimeoutSecs)).Duration()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := m.clock.AfterFunc(limit, func() { cancel(fmt.Errorf("timed out after %s (timeout_secs)", limit)) })
	defer timer.Stop()
	return m.run(ctx, job)
}

func (m *Manager) failLocked(l *location, a *activation, s *step) {
	a.cancel()
	err := &Error{wire.ErrorPluginFailed, fmt.Errorf("plugin %q failed in location %q: %w", s.spec.Name, l.name, s.err)}
	if a.revision == m.requested {
		l.failures++
		l.failure = &failure{err: err, retryAt: m.clock.Now().Add(backoff(l.failures))}
	}
	// If the plugin has been replaced or removed meanwhile, work waits for the next activation.
	if slices.ContainsFunc(pendingSteps(m.specsLocked()), func(now *step) bool { return reflect.DeepEqual(now.spec, s.spec) }) {
		l.failWaitersLocked(a.revision, err)
	}
}

// startOptional runs a plugin in the background until it works, but never beside its own last run.
func (m *Manager) startOptional(l *location, a *activation, s *step, job job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before, done := l.optionalRuns[s.spec.Name], make(chan struct{})
	l.optionalRuns[s.spec.Name] = done
	m.running.Go(func() {
		if before != nil {
			<-before
		}
		for failures := 1; !m.runStep(l, a, s, job) && s.ctx.Err() == nil; failures++ {
			wake.Sleep(s.ctx, m.clock, m.clock.Now().Add(backoff(failures)), nil)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		close(done)
		if l.optionalRuns[s.spec.Name] == done {
			delete(l.optionalRuns, s.spec.Name)
		}
	})
}
