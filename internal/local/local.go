// Package local runs hubs and runtimes inside this process, on loopback and with fresh keys.
// Closing a fleet stops every agent that it started, and removes every file that it made but its history.
// A fleet that is announced in a [Directory] can be found by other processes of the same user.
package local

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"inflight/internal/config"
	"inflight/internal/hub"
	"inflight/internal/node"
	"inflight/internal/secret"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

// The identities that every fleet has.
const (
	Observer wire.AgentName = "dashboard"
	Operator wire.AgentName = "operator"
)

// Plan describes a fleet. Addresses, and its members' keys and identities, are filled in.
type Plan struct {
	Namespace wire.Namespace
	Hub       config.Hub
	Runtimes  []config.Runtime // beside the Operator; one that names a URL dials that in place of the hub's
	Env       []string         // for agents and plugins; nil means only the few variables that every agent gets
	Log       *slog.Logger     // nil means none
	// EndsAllWork cancels stored work that an earlier fleet left live, and at the end its own.
	EndsAllWork bool
}

// Fleet is a hub, an operator's primary and the planned runtimes.
type Fleet struct {
	Namespace wire.Namespace
	Endpoint  hubclient.Endpoint // the Observer's

	dir                string
	announcedAt        string // the file that [Fleet.Announce] wrote
	endsAllWork        bool
	log                *slog.Logger
	hub                *hub.Hub
	primaries, workers []*node.Node
}

// Runtime returns the defaults for one member of a fleet.
func Runtime(name wire.AgentName, role wire.AgentType) config.Runtime {
	r := config.DefaultRuntime()
	r.ControlPlane.Name, r.ControlPlane.Type = name, role
	return r
}

// Start starts the fleet and returns without waiting for its runtimes to connect.
func Start(ctx context.Context, plan Plan) (*Fleet, error) {
	dir, err := socketDir()
	if err != nil {
		return nil, err
	}
	return startIn(ctx, dir, plan)
}

// startIn gives the fleet dir, for its sockets and to remove.
func startIn(ctx context.Context, dir string, plan Plan) (_ *Fleet, err error) {
	f := &Fleet{Namespace: plan.Namespace, Endpoint: hubclient.Endpoint{Key: secret.NewKey()}, dir: dir, log: cmp.Or(plan.Log, slog.New(slog.DiscardHandler))}
	defer func() {
		if err != nil {
			f.Close()
		}
	}()
	runtimes := append([]config.Runtime{Runtime(Operator, wire.Primary)}, plan.Runtimes...)
	plan.Hub.Listen = "127.0.0.1:0"
	plan.Hub.Agents = append(slices.Clip(plan.Hub.Agents), config.Identity{Key: f.Endpoint.Key, Namespace: plan.Namespace, Name: Observer, Type: wire.Observer})
	for i := range runtimes {
		plane := &runtimes[i].ControlPlane
		plane.AuthKey, plane.Namespace = secret.NewKey(), plan.Namespace
		plan.Hub.Agents = append(plan.Hub.Agents, config.Identity{
			Key: plane.AuthKey, Namespace: plane.Namespace, Name: plane.Name, Type: plane.Type, Operator: plane.Name == Operator,
		})
	}
	if f.hub, err = hub.Start(hub.Options{Config: plan.Hub, Log: f.log.With("in", "hub")}); err != nil {
		return nil, err
	}
	f.Endpoint.URL = f.hub.URL()
	for _, runtime := range runtimes {
		runtime.ControlPlane.URL = cmp.Or(runtime.ControlPlane.URL, f.Endpoint.URL)
		if err := f.add(ctx, node.Options{Config: runtime, Env: plan.Env, Log: f.log.With("in", runtime.ControlPlane.Name)}); err != nil {
			return nil, err
		}
		if runtime.ControlPlane.Name == Operator && plan.EndsAllWork { // before there is a worker to take any
			if err := f.cancelLeftovers(ctx); err != nil {
				return nil, fmt.Errorf("cannot cancel the work that the last fleet left: %w", err)
			}
		}
	}
	return f, nil
}

func (f *Fleet) cancelLeftovers(ctx context.Context) error {
	if err := f.Connected(ctx); err != nil {
		return err
	}
	err := f.cancelAll(ctx, "left over from a fleet that did not quit cleanly")
	f.endsAllWork = err == nil
	return err
}

// StartOperator starts only a primary, on a hub that runs elsewhere. Its socket is that of [Operator].
func StartOperator(ctx context.Context, endpoint hubclient.Endpoint, namespace wire.Namespace, name wire.AgentName) (_ *Fleet, err error) {
	f := &Fleet{Namespace: namespace}
	if f.dir, err = socketDir(); err != nil {
		return nil, err
	}
	runtime := Runtime(name, wire.Primary)
	plane := &runtime.ControlPlane
	plane.URL, plane.AuthKey, plane.Namespace = endpoint.URL, endpoint.Key, namespace
	plane.CAFile, plane.AllowInsecureTransport = endpoint.CAFile, endpoint.AllowInsecure
	if err := f.add(ctx, node.Options{Config: runtime, Socket: f.Socket(Operator)}); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Fleet) add(ctx context.Context, options node.Options) error {
	plane := options.Config.ControlPlane
	if options.Socket == "" {
		options.Socket = f.Socket(plane.Name)
	}
	// Close stops the primaries first, so a worker need only wait for the hub's cancels to arrive.
	options.Config.Pool.DrainSecs = 5
	started, err := node.Start(context.WithoutCancel(ctx), options) // Close stops it, in order
	switch {
	case err != nil:
		return fmt.Errorf("starting %s: %w", plane.Name, err)
	case plane.Type == wire.Primary:
		f.primaries = append(f.primaries, started)
	default:
		f.workers = append(f.workers, started)
	}
	return nil
}

// Socket returns the path of a runtime's socket.
func (f *Fleet) Socket(name wire.AgentName) string { return filepath.Join(f.dir, string(name)+".sock") }

// Close stops the primaries first, so that history shows their work as cancelled.
func (f *Fleet) Close() {
	if f.announcedAt != "" {
		_ = os.Remove(f.announcedAt) // one that stays is seen to be stale
	}
	if f.endsAllWork {
		if err := f.cancelAll(context.Background(), "the fleet quit"); err != nil {
			f.log.Warn("the next fleet here will cancel what is left", "cause", err)
		}
	}
	for _, group := range [][]*node.Node{f.primaries, f.workers} {
		var closing sync.WaitGroup
		for _, n := range group {
			closing.Go(n.Close)
		}
		closing.Wait()
	}
	if f.hub != nil {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		_ = f.hub.Shutdown(now) // its error says only that it did not wait
	}
	_ = os.RemoveAll(f.dir)
}

// Connected waits until every runtime is registered, or one has failed to dial.
func (f *Fleet) Connected(ctx context.Context) error {
	for _, n := range slices.Concat(f.primaries, f.workers) {
		if err := n.Connected(ctx); err != nil {
			return err
		}
	}
	return nil
}

// socketDir makes a private directory with a path short enough for a socket's address.
func socketDir() (string, error) {
	parent := os.TempDir()
	if len(parent) > 60 {
		parent = "/tmp"
	}
	return os.MkdirTemp(parent, "inflight-")
}
