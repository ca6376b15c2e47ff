// Package hubtest runs a real hub on a loopback port for a test, and stops it when the test ends.
package hubtest

import (
	"context"
	"slices"
	"testing"

	"github.com/jonboulle/clockwork"

	"inflight/internal/config"
	"inflight/internal/hub"
	"inflight/internal/secret"
	"inflight/internal/testkit/bintest"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

// Namespace holds every identity that names no other.
const Namespace wire.Namespace = "test"

// Option changes how a hub starts.
type Option func(*hub.Options)

// Agent adds an identity, with a fresh key unless it has one. Names must differ even across namespaces.
func Agent(identity config.Identity) Option {
	if identity.Key == "" {
		identity.Key = secret.NewKey()
	}
	if identity.Namespace == "" {
		identity.Namespace = Namespace
	}
	return Configure(func(c *config.Hub) { c.Agents = append(c.Agents, identity) })
}

// Primary adds a primary without the operator grant.
func Primary(name wire.AgentName) Option {
	return Agent(config.Identity{Name: name, Type: wire.Primary})
}

// Operator adds a primary with the operator grant.
func Operator(name wire.AgentName) Option {
	return Agent(config.Identity{Name: name, Type: wire.Primary, Operator: true})
}

// Worker adds a worker.
func Worker(name wire.AgentName) Option { return Agent(config.Identity{Name: name, Type: wire.Worker}) }

// Observer adds an observer.
func Observer(name wire.AgentName) Option {
	return Agent(config.Identity{Name: name, Type: wire.Observer})
}

// Policy sets the rules of [Namespace].
func Policy(policy config.Policy) Option {
	return Configure(func(c *config.Hub) { c.Namespaces = map[wire.Namespace]config.Policy{Namespace: policy} })
}

// Configure edits the configuration, which starts as the default.
func Configure(edit func(*config.Hub)) Option { return func(o *hub.Options) { edit(&o.Config) } }

// Clock gives the hub a fake clock. The hub keeps one ticker on it, and a timer for each
// connection that has yet to register.
func Clock(clock clockwork.Clock) Option { return func(o *hub.Options) { o.Clock = clock } }

// Hub is a running hub and what a test needs to reach it.
type Hub struct {
	*hub.Hub
	Options hub.Options
	t       testing.TB
}

// Start starts a hub.
func Start(t testing.TB, options ...Option) *Hub {
	t.Helper()
	h := &Hub{Options: hub.Options{Config: config.DefaultHub()}, t: t}
	h.Options.Config.Listen = bintest.ReserveAddress(t) // so that no other test takes the port before a restart
	for _, option := range options {
		option(&h.Options)
	}
	h.start()
	t.Cleanup(h.Stop)
	return h
}

func (h *Hub) start() {
	h.t.Helper()
	running, err := hub.Start(h.Options)
	if err != nil {
		h.t.Fatalf("starting the hub: %v", err)
	}
	h.Hub, h.Options.Config.Listen = running, running.Addr().String()
}

// Stop shuts the hub down without waiting for work in flight, which gets its endings.
func (h *Hub) Stop() {
	h.t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	if err := h.Shutdown(ctx); err != nil {
		h.t.Errorf("stopping the hub: %v", err)
	}
}

// Restart stops the hub if it is running, and starts another on the same address with the same keys.
func (h *Hub) Restart() {
	h.t.Helper()
	h.Stop()
	h.start()
}

// Edit reloads the hub with a changed configuration.
func (h *Hub) Edit(options ...Option) {
	h.t.Helper()
	h.Options.Config.Agents = slices.Clone(h.Options.Config.Agents)
	for _, option := range options {
		option(&h.Options)
	}
	if err := h.Reload(h.Options.Config); err != nil {
		h.t.Fatalf("reloading the hub: %v", err)
	}
}

// Identity returns the identity with this name.
func (h *Hub) Identity(name wire.AgentName) config.Identity {
	h.t.Helper()
	i := slices.IndexFunc(h.Options.Config.Agents, func(a config.Identity) bool { return a.Name == name })
	if i < 0 {
		h.t.Fatalf("the test hub has no identity %q", name)
	}
	return h.Options.Config.Agents[i]
}

// Key returns an identity's key.
func (h *Hub) Key(name wire.AgentName) secret.Key {
	h.t.Helper()
	return h.Identity(name).Key
}

// Client returns what connects as an identity, with the instance id "NAME-1".
func (h *Hub) Client(name wire.AgentName) hubclient.Options {
	h.t.Helper()
	who := h.Identity(name)
	return hubclient.Options{
		Endpoint: hubclient.Endpoint{URL: h.URL(), Key: who.Key, CAFile: h.Options.Config.TLSCertFile},
		Register: wire.Register{Namespace: who.Namespace, Name: name, Type: who.Type, InstanceID: wire.InstanceID(name + "-1")},
	}
}
