// Package worker serves delegations, each with an ACP agent process of its own.
//
// It promises one result for each assignment, sent before its agent is torn down (with isolate, once
// its work is committed), and on a hub that takes reports one final report after that. Reports are
// conflated: a slow hub gets the latest state, and never delays an agent or its teardown. A slot is
// free for new work at the ending, and that work starts once the slot's last agent is gone.
//
// On a hub that offers x/reattach, work outlives a connection. A result and a final report are kept,
// and sent again, until the hub has taken them; an assignment that comes twice runs once; and a worker
// that is cut off has stopped its agents before the hub's grace ends. On any other hub, work ends with
// the connection that assigned it.
package worker

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/config"
	"inflight/internal/node/plugin"
	"inflight/internal/node/proc"
	"inflight/internal/node/scribe"
	"inflight/internal/wake"
	"inflight/model/wire"
)

// lastResultsWait is how long a drain waits for the hub to take the last results, once every agent is gone.
const lastResultsWait = 2 * time.Second

// Tools returns the MCP server through which an assignment's agent may delegate, or nil for none.
// It is called just before the agent starts. release, unless nil, is called once, at the ending.
type Tools func(wire.Assignment) (server *plugin.MCPServer, release func())

// Options configure a [Worker].
type Options struct {
	Config    config.Runtime
	Env       []string        // what agents inherit, less our keys; nil means OpenAB's scrubbed environment
	Worktrees string          // where isolate makes them; empty means the user's state directory
	Tools     Tools           // may be nil
	Clock     clockwork.Clock // for deadlines, the drain and plugins; nil means real
	Log       *slog.Logger    // nil means none
	// CheckAgent opens a session with each location's agent before work does, for readiness.
	CheckAgent bool
}

// Worker is the serving part of a runtime. It is safe for concurrent use.
type Worker struct {
	options    Options
	plugins    *plugin.Manager
	checks     *agentChecks
	stopChecks func()
	slots      slots
	agents     tally // jobs that may still have a process
	unreported tally // jobs that still have something to tell the hub
	links      sync.WaitGroup
	recovery   tally // of the worktrees that a crash has left
	window     scribe.Window
	decided    recentDecisions

	catchUpLimit time.Duration // it is real time, so tests set it

	mu       sync.Mutex
	config   config.Runtime
	link     *link                      // the newest; nil before the first
	live     map[wire.DelegationID]*job // those that have not ended
	held     holdings
	draining bool
	closed   bool
}

// New starts to activate the worker's plugins, and returns without waiting. Close must be called.
func New(o Options) *Worker {
	o.Clock, o.Log = cmp.Or(o.Clock, clockwork.NewRealClock()), cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	w := &Worker{options: o, config: o.Config, catchUpLimit: catchUpLimit, live: map[wire.DelegationID]*job{}}
	w.held, w.window = newHoldings(), scribe.NewWindow()
	w.recovery.run(func() { w.recoverWorktrees(o.Config) })
	w.checks = newAgentChecks(w)
	w.plugins = plugin.New(plugin.Options{Config: o.Config, Env: w.environment(o.Config), Clock: o.Clock, Log: o.Log, OnChange: w.locationsChanged})
	w.stopChecks = background(context.Background(), w.checks.run)
	return w
}

func (w *Worker) environment(c config.Runtime) []string {
	base := w.options.Env
	if base == nil {
		base = proc.Scrubbed(c.Agent.WorkingDir, c.Agent.InheritEnv...)
	}
	return w.withoutKeys(proc.With(base, c.Agent.Env), c)
}

// The key that the process started with may still be in its environment after a reload.
func (w *Worker) withoutKeys(env []string, c config.Runtime) []string {
	return proc.WithoutKeys(env, c.ControlPlane.AuthKey, w.options.Config.ControlPlane.AuthKey)
}

// Features returns what to declare in cp/register.
func (w *Worker) Features() []wire.Feature {
	features := []wire.Feature{
		wire.FeatureReadiness, wire.FeatureProgress, wire.FeatureHold, wire.FeatureProfile, wire.FeatureLocation, wire.FeatureTalk, wire.FeatureBudget,
	}
	if w.options.Tools != nil {
		features = append(features, wire.FeatureInitiate)
	}
	return features
}

// Plugins returns the manager, for run-time changes.
func (w *Worker) Plugins() *plugin.Manager { return w.plugins }

// Active counts the delegations that have not ended, for heartbeats.
func (w *Worker) Active() uint32 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return uint32(len(w.live))
}

// Idle reports whether no agent is left and the hub has taken every result and final report.
func (w *Worker) Idle() bool { return w.agents.count() == 0 && w.unreported.count() == 0 }

// Reload applies an edited file to later work. What is running keeps what it started with.
func (w *Worker) Reload(c config.Runtime) {
	w.mu.Lock()
	if !w.closed && !maps.Equal(c.Locations, w.config.Locations) {
		w.recovery.run(func() { w.recoverWorktrees(c) })
	}
	w.config = c
	w.slots.resize(w.capacityLocked())
	w.mu.Unlock()
	w.plugins.SetFile(c, w.environment(c))
	w.locationsChanged()
}

func (w *Worker) capacityLocked() int {
	if w.link == nil {
		return 0
	}
	return min(int(w.link.session.Registered.MaxSessions), w.config.Pool.MaxSessions)
}

// Drain refuses new work and lets the rest finish, for up to drain_secs or until ctx ends; what is
// left then ends as target_disconnected. It returns when every agent is gone and the hub has been
// told, so the session must still be served meanwhile. A hub that is away, and keeps work meanwhile,
// is waited for within the same limit.
func (w *Worker) Drain(ctx context.Context) {
	w.mu.Lock()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer w.options.Clock.AfterFunc(w.config.Pool.DrainSecs.Duration(), stop).Stop()
	w.draining = true
	w.mu.Unlock()
	w.readinessChanged()

	idle := w.agents.none()
	_ = wake.Await(ctx, idle)
	w.mu.Lock()
	w.endAllLocked(endf(wire.TargetDisconnected, "the worker shut down before the work was finished"))
	patient := w.link != nil && w.link.session.Grace() > 0
	w.mu.Unlock()
	<-idle
	told := w.unreported.none()
	select {
	case <-told:
	case <-time.After(lastResultsWait):
	}
	if patient {
		_ = wake.Await(ctx, told)
	}
}

// Close stops all work and every plugin at once, and tells the hub nothing more. It may be called again.
func (w *Worker) Close() {
	w.mu.Lock()
	w.draining, w.closed = true, true
	w.abandonAllLocked()
	if w.link != nil {
		w.link.drop()
		w.link.retire()
	}
	w.mu.Unlock()
	w.links.Wait()
	<-w.recovery.none()
	w.stopChecks()
	w.plugins.Close()
	<-w.agents.none()
	<-w.unreported.none()
}
