package soak

import (
	_ "embed"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"inflight/internal/secret"
	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
	"inflight/internal/testkit/relaytest"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

const (
	lease      = 3 * time.Second
	shortGrace = 4 * time.Second
	longGrace  = 2 * time.Minute // far longer than any survivable fault, however loaded the machine
	slots      = 24
)

//go:embed testdata/agent.sh
var agentScript string

// fleet is the system under test. The first worker and the first primary are never restarted,
// since a restart would hide what they leak.
type fleet struct {
	*bintest.Fleet
	t                  *testing.T
	hub                *bintest.Hub
	otherURLs          string // of more hubs, each after a comma
	workers, primaries []*member
	dashboardRelay     *relaytest.Relay
	witness            *witness
}

type member struct {
	*bintest.Runtime
	name  wire.AgentName
	relay *relaytest.Relay
}

var fleetIdentities = []bintest.Identity{
	{Name: "worker-0", Type: wire.Worker}, {Name: "worker-1", Type: wire.Worker}, {Name: "worker-2", Type: wire.Worker},
	{Name: "primary-0", Type: wire.Primary, Operator: true}, {Name: "primary-1", Type: wire.Primary}, {Name: "observer", Type: wire.Observer},
}

// hubSettings ends inside the table [history].
func hubSettings(grace time.Duration) string {
	return fmt.Sprintf("%s\nheartbeat_interval_secs = 1\nlease_expiry_secs = %d\nshutdown_drain_secs = 1\n[history]\n", graceLine(grace), lease/time.Second)
}

func startFleet(t *testing.T) *fleet {
	f := &fleet{Fleet: bintest.New(t), t: t}
	f.hub = f.StartHub(bintest.HubOptions{Identities: fleetIdentities, TOML: hubSettings(shortGrace) + fmt.Sprintf("path = %q", f.Path("history.db"))})
	f.startMembers()
	return f
}

func (f *fleet) startMembers() {
	agent := []string{"sh", f.Write("agent.sh", agentScript)}
	for _, identity := range fleetIdentities[:5] {
		m := &member{name: identity.Name, relay: relaytest.Start(f.t, f.hub.Address)}
		options := bintest.RuntimeOptions{Name: m.name, URL: m.relay.URL() + f.otherURLs}
		if identity.Type == wire.Worker {
			options.Agent, options.Slots, options.Labels = agent, slots, pool
			options.TOML = fmt.Sprintf("[pool]\ndrain_secs = 1\nmax_sessions = %d", slots)
			f.workers = append(f.workers, m)
		} else {
			f.primaries = append(f.primaries, m)
		}
		m.Runtime = f.StartRuntime(f.hub, options)
	}
	f.dashboardRelay = relaytest.Start(f.t, f.hub.Address)
}

func (f *fleet) members() []*member { return slices.Concat(f.workers, f.primaries) }

func (f *fleet) observer(url string) hubclient.Options {
	return hubclient.Options{
		Endpoint: hubclient.Endpoint{URL: url + f.otherURLs, Key: secret.Key(f.hub.Identity("observer").Key)},
		Register: wire.Register{Namespace: bintest.Namespace, Name: "observer", Type: wire.Observer, InstanceID: "soak"},
	}
}

// session connects an observer directly and serves it until its end is called.
func (f *fleet) session(handle func(wire.Frame)) (session *hubclient.Session, end func()) {
	f.t.Helper()
	session, err := hubclient.Dial(f.t.Context(), f.observer(f.hub.URL()))
	testkit.Must(f.t, err)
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
		return !f.dashboardRelay.Stalled() && !slices.ContainsFunc(f.members(), func(m *member) bool { return m.relay.Stalled() })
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

func graceLine(grace time.Duration) string {
	return fmt.Sprintf("reattach_secs = %d", grace/time.Second)
}

// lengthenGrace waits for the work of dead runtimes to end, and restarts the hub with the long grace.
func (f *fleet) lengthenGrace(book *journal) {
	f.t.Helper()
	f.heal()
	f.settles(func() string {
		for _, row := range f.snapshot().Delegations {
			if !row.State.Live() {
				continue
			}
			// Work that hangs until it is cancelled, and rightly outlived the caller who would have done that.
			if kind, serial := planOf(row); kind == cancel && (row.Detached || slices.Contains(book.unknown, serial)) {
				_, _ = f.primaries[0].Ask(wire.ActOp{Act: wire.Act{Kind: wire.ActCancel, Ref: row.Ref}})
			}
			return fmt.Sprintf("this never ended: %+v", row)
		}
		return ""
	})
	file := string(testkit.Value(os.ReadFile(f.hub.ConfigPath)))
	testkit.Must(f.t, os.WriteFile(f.hub.ConfigPath, []byte(strings.Replace(file, graceLine(shortGrace), graceLine(longGrace), 1)), 0o600))
	f.hub.Restart()
	f.heal()
}
