package worker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"inflight/internal/config"
	"inflight/internal/node/acp"
	"inflight/internal/node/plugin"
	"inflight/internal/text"
	"inflight/internal/wake"
	"inflight/model/wire"
)

// A failed check is repeated, at intervals that double: a login is fixed outside the worker's file.
const (
	firstRecheck = 15 * time.Second
	lastRecheck  = 5 * time.Minute
)

// agentChecks opens a session with each location's default agent, at the start and after a change,
// so that readiness shows a missing command or login before work fails on it. It checks one location
// at a time, and work never waits for it.
type agentChecks struct {
	worker *Worker
	wake   wake.Signal

	mu      sync.Mutex
	results map[wire.LocationName]*checkResult
}

// checkResult is replaced, never changed.
type checkResult struct {
	wire.AgentCheck
	subject checkSubject
	launch  plugin.Launch
	wait    time.Duration // from the last failure to retryAt
	retryAt time.Time     // zero unless it failed
}

// checkSubject is what a result holds for: when it changes, the agent is checked again.
type checkSubject struct {
	revision    wire.Revision
	permissions config.Permissions
	options     map[string]string
}

func newAgentChecks(w *Worker) *agentChecks {
	return &agentChecks{worker: w, wake: wake.NewSignal(), results: map[wire.LocationName]*checkResult{}}
}

func (c *agentChecks) run(ctx context.Context) {
	for c.worker.options.CheckAgent && ctx.Err() == nil {
		wake.Sleep(ctx, c.worker.options.Clock, c.checkAll(ctx), c.wake)
	}
}

// locationsChanged is called when a location or the worker's file may have changed.
func (w *Worker) locationsChanged() {
	w.checks.wake.Notify()
	w.readinessChanged()
}

func (c *agentChecks) file() config.Runtime {
	c.worker.mu.Lock()
	defer c.worker.mu.Unlock()
	return c.worker.config
}

func subjectOf(l wire.Location, file config.Runtime) checkSubject {
	return checkSubject{l.Applied, file.Agent.Permissions, file.Pool.DefaultConfigOptions}
}

func serves(l wire.Location) bool {
	return l.State == wire.LocationReady || l.State == wire.LocationDegraded
}

// current returns a location's result, or nil when it has none that still holds.
func (c *agentChecks) current(l wire.Location, file config.Runtime) *checkResult {
	c.mu.Lock()
	defer c.mu.Unlock()
	if result := c.results[l.Name]; result != nil && reflect.DeepEqual(result.subject, subjectOf(l, file)) {
		return result
	}
	return nil
}

// checkAll returns the time of the next retry, or zero.
func (c *agentChecks) checkAll(ctx context.Context) (next time.Time) {
	locations := c.worker.plugins.Readiness()
	c.mu.Lock()
	maps.DeleteFunc(c.results, func(name wire.LocationName, _ *checkResult) bool {
		return !slices.ContainsFunc(locations, func(l wire.Location) bool { return l.Name == name })
	})
	c.mu.Unlock()
	for _, l := range locations {
		file := c.file()
		if !serves(l) {
			continue
		}
		result := c.current(l, file)
		if result == nil || !result.retryAt.IsZero() && !c.worker.options.Clock.Now().Before(result.retryAt) {
			result = c.check(ctx, l, file, result)
			if ctx.Err() != nil {
				break
			}
			c.mu.Lock()
			c.results[l.Name] = result
			c.mu.Unlock()
			c.worker.readinessChanged()
		}
		if !result.retryAt.IsZero() && (next.IsZero() || result.retryAt.Before(next)) {
			next = result.retryAt
		}
	}
	return next
}

func (c *agentChecks) check(ctx context.Context, l wire.Location, file config.Runtime, earlier *checkResult) *checkResult {
	w, result := c.worker, &checkResult{subject: subjectOf(l, file), wait: firstRecheck}
	lease, err := w.plugins.Acquire(ctx, l.Name, l.Applied)
	if err == nil {
		defer lease.Release()
		result.launch, err = lease.Resolve("")
	}
	var info acp.Info
	if err == nil {
		info, err = acp.Probe(ctx, w.agentSpec(result.launch, lease.Dir, file), sessionFor(result.launch, file))
	}
	result.AgentCheck = wire.AgentCheck{State: wire.PluginReady, Name: info.Name, Version: info.Version}
	log := w.options.Log.With("location", string(l.Name))
	if err == nil {
		result.Supervision = supervision(result.launch.Permissions, info.Control)
		if result.NotEnforced {
			log.Warn("permissions are not enforced: the agent may act without asking", "permissions", string(result.Permissions))
		}
		return result
	}
	result.State = wire.PluginFailed
	result.Error, result.Fix = c.explain(err, result.launch)
	if earlier != nil {
		result.wait = min(max(2*earlier.wait, firstRecheck), lastRecheck)
	}
	result.retryAt = w.options.Clock.Now().Add(result.wait)
	if ctx.Err() == nil && (earlier == nil || earlier.State != wire.PluginFailed) {
		log.Warn("the agent cannot serve", "error", text.Line(result.Error), "fix", result.Fix)
	}
	return result
}

func (c *agentChecks) explain(err error, launch plugin.Launch) (cause, fix string) {
	problem, ok := errors.AsType[*acp.ProbeError](err)
	if !ok {
		return shortened(err.Error(), maxInputBytes), ""
	}
	cause, fix = problem.Cause+text.Prefixed("\nThe end of its stderr:\n", problem.Stderr), problem.Fix
	switch problem.Fault {
	case acp.NeedsLogin:
		fix = c.worker.withKeyHint(fix)
	case acp.NotFound, acp.CannotStart:
		fix = "install the agent, or correct [agent] command or the location's directory in the worker's file"
	case acp.NotACP, acp.NoSession:
		fix = strings.TrimSuffix(fix+". "+networkHint(launch.Env), ". ")
	}
	return shortened(cause, maxInputBytes), fix
}

// learn is told how a job's session opened. If that contradicts the location's last check, it is checked again at once.
func (c *agentChecks) learn(name wire.LocationName, launch plugin.Launch, opening error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name = cmp.Or(name, wire.DefaultLocation)
	if old := c.results[name]; old != nil && old.launch.Profile == launch.Profile && (opening == nil) != (old.State == wire.PluginReady) {
		stale := *old
		stale.retryAt = c.worker.options.Clock.Now()
		c.results[name] = &stale
		c.wake.Notify()
	}
}

// overlay adds the checks to what the plugins report. A location is not ready until its agent is.
func (c *agentChecks) overlay(locations []wire.Location) []wire.Location {
	if !c.worker.options.CheckAgent {
		return locations
	}
	file := c.file()
	for i := range locations {
		l := &locations[i]
		switch result := c.current(*l, file); {
		case !serves(*l):
		case result == nil:
			l.State, l.AgentCheck = wire.LocationActivating, &wire.AgentCheck{State: wire.PluginActivating}
		case result.State == wire.PluginFailed:
			l.State, l.AgentCheck = wire.LocationFailed, &result.AgentCheck
		default:
			l.AgentCheck = &result.AgentCheck
		}
	}
	return locations
}
