package demo

import (
	"context"
	"os"
	"sync"

	"inflight/internal/config"
	"inflight/internal/local"
	"inflight/model/wire"
)

// Demo is the running fleet and the director that gives it work.
type Demo struct {
	*local.Fleet
	stop     context.CancelFunc
	director sync.WaitGroup
	playing  sync.Map // the names of the jobs that edit files and are under way
}

// Start starts the demo. Its children run this executable, which must pass them to [Play].
func Start(ctx context.Context, seed uint64) (*Demo, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	fleet, err := local.Start(ctx, plan(self))
	if err != nil {
		return nil, err
	}
	d := &Demo{Fleet: fleet}
	ctx, d.stop = context.WithCancel(ctx)
	d.direct(ctx, seed)
	return d, nil
}

// Close ends the work and the fleet.
func (d *Demo) Close() {
	d.stop()
	d.director.Wait()
	d.Fleet.Close()
}

func plan(self string) local.Plan {
	worker := func(name wire.AgentName, slots uint32, labels wire.Labels, pluginNames ...role) config.Runtime {
		r := local.Runtime(name, wire.Worker)
		r.ControlPlane.MaxDelegatedSessions, r.ControlPlane.Labels = slots, labels
		r.Agent = config.Agent{Command: self, Args: roleArgs(roleAgent), WorkingDir: "/", Permissions: config.Ask}
		for _, plugin := range pluginNames {
			r.Plugins = append(r.Plugins, wire.PluginSpec{Name: wire.PluginName(plugin), Command: self, Args: roleArgs(plugin)})
		}
		return r
	}
	golang := wire.Labels{"lang": "go", "pool": "general"}
	writer := worker("docs-1", 2, wire.Labels{"role": "docs"}, "glossary")
	writer.Pool.LocationIdleSecs = 6 // so that it is evicted, and rebuilt, between jobs

	hub := config.DefaultHub()
	hub.StuckAfterSecs = 5
	hub.Namespaces = map[wire.Namespace]config.Policy{"demo": {MaxDepth: 2, AllowWorkerInitiation: true}}
	return local.Plan{Namespace: "demo", Hub: hub, Runtimes: []config.Runtime{
		local.Runtime("planner", wire.Primary),
		local.Runtime("triage", wire.Primary),
		worker("build-1", 4, golang, "toolchain"),
		worker("build-2", 4, golang, "toolchain"),
		worker("db-1", 1, wire.Labels{"role": "database"}),
		writer,
		worker("lint-1", 2, wire.Labels{"role": "lint"}),
		worker("ops-1", 3, wire.Labels{"role": "ops"}),
		worker("review-1", 2, wire.Labels{"role": "review"}, "rules", "models", "catalog"),
		worker("search-1", 2, wire.Labels{"role": "search"}, "index"),
	}}
}
