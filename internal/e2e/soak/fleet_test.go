package soak

import (
	_ "embed"
	"fmt"
	"slices"
	"testing"
	"time"

	"inflight/internal/secret"
	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

const lease = 3 * time.Second

//go:embed testdata/agent.sh
var agentScript string

// fleet is the system under test. The first worker and the first primary are never restarted,
// since a restart would hide what they leak.
type fleet struct {
	*bintest.Fleet
	t                  *testing.T
	hub                *bintest.Hub
	workers, primaries []*member
	dashboardRelay     *relay
	witness            *witness
	killedBoots        map[wire.BootID]bool
}

type member struct {
	*bintest.Runtime
	name  wire.AgentName
	relay *relay
}

func startFleet(t *testing.T) *fleet {
	f := &fleet{Fleet: bintest.New(t), t: t, killedBoots: map[wire.BootID]bool{}}
	identities := []bintest.Identity{
		{Name: "worker-0", Type: wire.Worker}, {Name: "worker-1", Type: wire.Worker}, {Name: "worker-2", Type: wire.Worker},
		{Name: "primary-0", Type: wire.Primary}, {Name: "primary-1", Type: wire.Primary}, {Name: "observer", Type: wire.Observer},
	}
	f.hub = f.StartHub(bintest.HubOptions{Identities: identities, TOML: fmt.Sprintf(
		"heartbeat_interval_secs = 1\nlease_expiry_secs = %d\nshutdown_drain_secs = 1\n[history]\npath = %q",
		lease/time.Second, f.Path("history.db"))})
	agent := []string{"sh", f.Write("agent.sh", agentScript)}
	for _, identity := range identities[:5] {
		m := &member{name: identity.Name, relay: startRelay(t, f.hub.Address)}
		options := bintest.RuntimeOptions{Name: m.name, URL: m.relay.url()}
		if identity.Type == wire.Worker {
			options.Agent, options.Slots, options.Labels = agent, 6, pool
			options.TOML = "[pool]\ndrain_secs = 1"
			f.workers = append(f.workers, m)
		} else {
			f.primaries = append(f.primaries, m)
		}
		m.Runtime = f.StartRuntime(f.hub, options)
	}
	f.dashboardRelay = startRelay(t, f.hub.Address)
	return f
}

func (f *fleet) members() []*member { return slices.Concat(f.workers, f.primaries) }

func (f *fleet) observer(url string) hubclient.Options {
	return hubclient.Options{
		Endpoint: hubclient.Endpoint{URL: url, Key: secret.Key(f.hub.Identity("observer").Key)},
		Register: wire.Register{Namespace: bintest.Namespace, Name: "observer", Type: wire.Observer, InstanceID: "soak"},
	}
}

// session connects an observer directly and serves it until its end is called.
func (f *fleet) session(handle func(wire.Frame)) (session *hubclient.Session, end func()) {
	f.t.Helper()
	session, err := hubclient.Dial(f.t.Context(), f.observer(f.hub.URL()))
	if err != nil {
		f.t.Fatal(err)
	}
	served := make(chan struct{})
	go func() {
		defer close(served)
		_ = session.Serve(f.t.Context(), handle)
	}()
	return session, func() { session.Close(); <-served }
}

// heal waits until no socket is stalled and everyone is connected.
func (f *fleet) heal() {
	f.t.Helper()
	testkit.Eventually(f.t, "the stalls are over", func() bool {
		return !f.dashboardRelay.stalled() && !slices.ContainsFunc(f.members(), func(m *member) bool { return m.relay.stalled() })
	})
	for _, m := range f.members() {
		m.WaitReady()
	}
}

func (f *fleet) stop(name string, p *bintest.Process) {
	if code := p.Stop(); code != 0 {
		f.t.Errorf("%s exited with %d after SIGTERM", name, code)
	}
}

func (f *fleet) cycle(m *member) {
	f.stop(string(m.name), m.Process)
	m.Restart()
}

// noteKill records that the running hub may leave work lost.
func (f *fleet) noteKill() {
	session, end := f.session(func(wire.Frame) {})
	defer end()
	f.killedBoots[session.Identity.Boot] = true
}
