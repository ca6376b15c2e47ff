// Package demo is a fleet to look at: a real hub, real runtimes and real sockets, in which only
// the agents and their plugins are scripted. They are child processes that speak ACP, and touch
// nothing. A seed fixes the order of the work and its ids.
package demo

import (
	"context"
	"net/url"
	"os"
	"sync"

	"inflight/internal/config"
	"inflight/internal/local"
	"inflight/model/wire"
)

// remoteWorker reaches the hub through the relay.
const remoteWorker wire.AgentName = "edge-1"

// Demo is the running fleet and the director that gives it work.
type Demo struct {
	*local.Fleet
	stop     context.CancelFunc
	director sync.WaitGroup
	relay    *relay
}

// Start starts the demo. Its children run this executable, which must pass them to [Play].
func Start(ctx context.Context, seed uint64) (*Demo, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	d := &Demo{}
	if d.relay, err = listenForRelay(); err != nil {
		return nil, err
	}
	if d.Fleet, err = local.Start(ctx, plan(self, d.relay.url())); err != nil {
		d.relay.close()
		return nil, err
	}
	ctx, d.stop = context.WithCancel(ctx)
	hub, err := url.Parse(d.Endpoint.URL)
	if err != nil {
		d.Close()
		return nil, err
	}
	d.relay.forwardTo(hub.Host)
	d.direct(ctx, seed)
	return d, nil
}

// Close ends the work and the fleet.
func (d *Demo) Close() {
	d.stop()
	d.director.Wait()
	d.Fleet.Close()
	d.relay.close()
}

func plan(self, relayURL string) local.Plan {
	worker := func(name wire.AgentName, slots uint32, labels wire.Labels, pluginNames ...role) config.Runtime {
		r := local.Runtime(name, wire.Worker)
		r.ControlPlane.MaxDelegatedSessions, r.ControlPlane.Labels = slots, labels
		r.Agent = config.Agent{Command: self, Args: roleArgs(roleAgent), WorkingDir: "/", Permissions: config.Allow}
		for _, plugin := range pluginNames {
			r.Plugins = append(r.Plugins, wire.PluginSpec{Name: wire.PluginName(plugin), Command: self, Args: roleArgs(plugin)})
		}
		return r
	}
	golang := wire.Labels{"lang": "go", "pool": "general"}
	writer := worker("docs-1", 2, wire.Labels{"role": "docs"}, "glossary")
	writer.Pool.LocationIdleSecs = 6 // so that it is evicted, and rebuilt, between jobs
	ops := worker("ops-1", 3, wire.Labels{"role": "ops"})
	ops.Agent.Permissions = config.Ask
	remote := worker(remoteWorker, 1, wire.Labels{"role": "export"})
	remote.ControlPlane.URL = relayURL

	hub := config.DefaultHub()
	hub.StuckAfterSecs = 5
	hub.Namespaces = map[wire.Namespace]config.Policy{"demo": {MaxDepth: 2, AllowWorkerInitiation: true}}
	return local.Plan{Namespace: "demo", Hub: hub, EndsAllWork: true, Runtimes: []config.Runtime{
		local.Runtime("planner", wire.Primary),
		local.Runtime("triage", wire.Primary),
		worker("build-1", 4, golang, "toolchain"),
		worker("build-2", 4, golang, "toolchain"),
		worker("db-1", 1, wire.Labels{"role": "database"}),
		writer,
		remote,
		worker("lint-1", 2, wire.Labels{"role": "lint"}),
		ops,
		worker("review-1", 2, wire.Labels{"role": "review"}, "rules", "models", "catalog"),
		worker("search-1", 2, wire.Labels{"role": "search"}, "index"),
	}}
}
