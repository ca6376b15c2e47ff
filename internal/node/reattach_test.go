package node

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"inflight/internal/config"
	"inflight/internal/secret"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/hubtest"
	"inflight/internal/testkit/relaytest"
	"inflight/model/wire"
)

var noGrace = hubtest.Configure(func(c *config.Hub) { c.ReattachSecs = 0 })

// busyFleet has three agents at work, which finish when they are let go. Each runtime's link can be failed.
type busyFleet struct {
	t                   *testing.T
	hub                 *hubtest.Hub
	heron, desk         *Node
	heronLink, deskLink *relaytest.Relay
	settings            config.Runtime // heron's
	working             []wire.SpawnedReply
}

func startBusyFleet(t *testing.T) *busyFleet {
	t.Parallel()
	store := filepath.Join(t.TempDir(), "history.db")
	f := &busyFleet{t: t, hub: startHub(t, hubtest.Configure(func(c *config.Hub) { c.History.Path, c.LeaseExpirySecs = store, 3600 }))}
	f.heronLink, f.deskLink = relaytest.Start(t, f.hub.Addr().String()), relaytest.Start(t, f.hub.Addr().String())
	desk := settingsOf(t, f.hub, "desk")
	f.settings = settingsOf(t, f.hub, "heron")
	f.settings.ControlPlane.URL, desk.ControlPlane.URL = f.heronLink.URL(), f.deskLink.URL()
	f.settings.ControlPlane.MaxDelegatedSessions = 9
	f.heron, f.desk = join(t, f.settings), join(t, desk)
	for i := range 3 {
		f.working = append(f.working, spawn(t, f.desk, fmt.Sprintf("@run printf x >> runs%d\n@pid pid%[1]d\n@wait gate\n@run cat runs%[1]d", i)))
	}
	for i := range 3 {
		f.agent(i)
	}
	return f
}

func (f *busyFleet) agent(i int) (pid int) {
	return acptest.Pid(f.t, filepath.Join(f.settings.Agent.WorkingDir, fmt.Sprint("pid", i)))
}

func (f *busyFleet) letGo() {
	testkit.Must(f.t, os.WriteFile(filepath.Join(f.settings.Agent.WorkingDir, "gate"), nil, 0o600))
}

func (f *busyFleet) allFinishOnce() {
	f.t.Helper()
	f.letGo()
	for _, spawned := range f.working {
		if outcome := await(f.t, f.desk, spawned); wire.Text(outcome.Result) != "x" {
			f.t.Errorf("%s is %s: %s%s", spawned.Ref.Label(), outcome.Status, wire.Text(outcome.Result), wire.Text(outcome.Error))
		}
	}
}

// relinking does what should cost the worker its connection, and waits for the next.
func (f *busyFleet) relinking(do func()) {
	f.t.Helper()
	old, _ := f.heron.primary.Link()
	do()
	testkit.Eventually(f.t, "the worker has a new connection", func() bool {
		s, _ := f.heron.primary.Link()
		return s != nil && s != old
	})
}

func (f *busyFleet) reload() { testkit.Must(f.t, f.heron.Reload(f.settings)) }

func TestWorkOutlivesItsConnections(t *testing.T) {
	for name, fault := range map[string]func(*busyFleet){
		"the worker's link is reset":  func(f *busyFleet) { f.relinking(f.heronLink.Cut) },
		"the primary's link is reset": func(f *busyFleet) { f.deskLink.Cut() },
		"the hub is restarted":        func(f *busyFleet) { f.relinking(f.hub.Restart) },
		"the work ends while there is no hub": func(f *busyFleet) {
			f.hub.Stop()
			f.letGo()
			for i := range f.working {
				acptest.AwaitGone(f.t, f.agent(i))
			}
			f.hub.Restart()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := startBusyFleet(t)
			fault(f)
			f.allFinishOnce()
		})
	}
}

func TestNoWorkGoesToAConnectionThatOnlyTheWorkerSawReset(t *testing.T) {
	f := startBusyFleet(t)
	f.relinking(func() { f.heronLink.CutClients(time.Hour) })
	for range 6 {
		f.working = append(f.working, spawn(t, f.desk, "@reply x"))
	}
	f.allFinishOnce()
}

func TestAKeyIsChangedUnderRunningWorkInEitherOrder(t *testing.T) {
	for name, hubFirst := range map[string]bool{"the hub's file first": true, "the worker's file first": false} {
		t.Run(name, func(t *testing.T) {
			f, key := startBusyFleet(t), secret.NewKey()
			f.settings.ControlPlane.AuthKey = key
			edits := []func(){f.reload, func() {
				f.hub.Edit(hubtest.Configure(func(c *config.Hub) {
					c.Agents[slices.IndexFunc(c.Agents, func(a config.Identity) bool { return a.Name == "heron" })].Key = key
				}))
			}}
			if hubFirst {
				slices.Reverse(edits)
			}
			f.relinking(func() { edits[0](); edits[1]() })
			f.allFinishOnce()
		})
	}
}

func TestNewLinkSettingsApplyAtOnceWithTheWorkKept(t *testing.T) {
	f := startBusyFleet(t)
	f.settings.ControlPlane.Labels = wire.Labels{"zone": "south"}
	f.relinking(f.reload)
	if !slices.ContainsFunc(ask[wire.AgentsReply](t, f.desk, wire.ListAgentsOp{}).Agents, func(a wire.ListedAgent) bool {
		return a.Labels["zone"] == "south" && a.Active == 3
	}) {
		t.Error("the roster lacks the new label, or the work")
	}
	f.settings.ControlPlane.URL = f.hub.URL()
	f.relinking(f.reload)
	f.allFinishOnce()
}

func TestLinkSettingsThatWouldLoseWorkWaitForIt(t *testing.T) {
	f := startBusyFleet(t)
	elsewhere := hubtest.Start(t, hubtest.Agent(f.hub.Identity("heron")))
	inUse := f.settings.ControlPlane
	mistyped, renamed, moved := inUse, inUse, inUse
	mistyped.AuthKey, renamed.Name, moved.URL = "mistyped", "egret", elsewhere.URL()
	testkit.Mentions(t, f.heron.checkWorkCarriesOver(inUse, mistyped), "does not know this key")
	testkit.Mentions(t, f.heron.checkWorkCarriesOver(inUse, renamed), "the old name")
	testkit.Mentions(t, f.heron.checkWorkCarriesOver(inUse, moved), "another hub")
	f.settings.ControlPlane = moved
	f.relinking(func() { f.reload(); f.allFinishOnce() })
	if info := ask[wire.InfoReply](t, f.heron, wire.InfoOp{}); info.URL != elsewhere.URL() {
		t.Errorf("it is on %s", info.URL)
	}
}

// The grace is longer than the watchdog, so only x/leave can end the attached work in time.
func TestAPrimaryThatExitsTakesOnlyItsAttachedWorkAlong(t *testing.T) {
	f, op := startBusyFleet(t), spawnOp("@wait gate\n@reply still here")
	op.Detached = true
	detached := ask[wire.SpawnedReply](t, f.desk, op)
	f.desk.Close()
	for i := range f.working {
		acptest.AwaitGone(t, f.agent(i))
	}
	f.letGo()
	oncall := join(t, settingsOf(t, f.hub, "oncall"))
	var outcome *wire.Outcome
	testkit.Eventually(t, "the detached work ends", func() bool {
		outcome = ask[wire.WholeReply](t, oncall, wire.RecallOp{Ref: detached.Ref}).Outcome
		return outcome != nil
	})
	if wire.Text(outcome.Result) != "still here" {
		t.Errorf("got %+v", outcome)
	}
}

func TestAnErrorCrossesTheSocketWithItsCodeUnlessTheCallerIsV1(t *testing.T) {
	desk := join(t, settingsOf(t, startHub(t), "desk"))
	for extended, want := range map[bool]wire.Code{true: wire.CodeNoTarget, false: 0} {
		op := spawnOp("hello")
		op.Extended = extended
		if _, err := try[wire.SpawnedReply](t, desk, op); err == nil || wire.CodeOf(err) != want {
			t.Errorf("extended %t: got %v with code %d", extended, err, wire.CodeOf(err))
		}
	}
}

func TestARuntimeNamesTheOneThatDiedOnItsSocket(t *testing.T) {
	settings := settingsOf(t, startHub(t), "desk")
	path := instancePath(settings.Socket.Path)
	// This is the file's format at version 1.
	testkit.Must(t, os.WriteFile(path, []byte(`{"version":1,"instance_id":"the-dead-one"}`), 0o600))
	n := join(t, settings)
	if written, _ := os.ReadFile(path); n.owner.Succeeds != "the-dead-one" || !strings.Contains(string(written), string(n.instance)) {
		t.Errorf("it succeeds %q, and wrote %s", n.owner.Succeeds, written)
	}
	n.Close()
	if next := join(t, settings); next.owner.Succeeds != "" {
		t.Errorf("after a clean exit the next one succeeds %q", next.owner.Succeeds)
	}
}
