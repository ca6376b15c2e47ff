package e2e

import (
	"fmt"
	"strings"
	"testing"

	"inflight/internal/node/proc"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/bintest"
	"inflight/internal/testkit/relaytest"
	"inflight/model/wire"
)

// shows waits until describe's JSON for ref has part, and returns it.
func (f laptops) shows(ref, part string) (described string) {
	f.t.Helper()
	testkit.Eventually(f.t, ref+" shows "+part, func() bool {
		described = f.Run(nil, append([]string{"describe", ref, "-o", "json"}, f.hub.ObserverFlags("laptop")...)...).Stdout
		return strings.Contains(described, part)
	})
	return described
}

// startRemote starts the worker db-2, on a link that can be failed.
func (f laptops) startRemote(agentTOML string) *relaytest.Relay {
	link := relaytest.Start(f.t, f.hub.Address)
	f.StartRuntime(f.hub, bintest.RuntimeOptions{
		Name: "db-2", URL: link.URL(), Agent: acptest.Command(), TOML: fmt.Sprintf("working_dir = %q\n%s", f.Dir, agentTOML),
	})
	return link
}

func TestAnAgentGoesOnWaitingForItsChildThroughAKilledHub(t *testing.T) {
	f := startLaptops(t)
	f.startRemote("")
	parent := f.spawn(`@call inflight spawn_agent {"target":{"name":"db-2"},"prompt":"@pid pid\n@wait gate\n@reply from the child"}`)
	acptest.Pid(t, f.Path("pid"))
	f.hub.Restart()
	f.Write("gate", "")
	f.want(0, f.as("night", "wait", parent), `"status":"completed","result":"from the child"`)
}

func TestACancelIsStoredForAWorkerThatIsAway(t *testing.T) {
	f := startLaptops(t)
	link := f.startRemote("")
	ref := f.spawn("@pid pid\n@hang", "--target", "db-2")
	agent := acptest.Pid(t, f.Path("pid"))
	link.Partition(testkit.Watchdog)
	link.Cut()
	f.shows(ref, "worker_away_until")
	f.want(0, f.as("night", "cancel", ref, "--yes"), "stored")
	f.hub.Restart()
	if !acptest.Alive(agent) {
		t.Fatal("the agent stopped before its worker could have heard")
	}
	link.Partition(0)
	if acptest.AwaitGone(t, agent); proc.CanConfirm {
		f.shows(ref, `"stop":"confirmed"`)
	}
}

func TestADecisionMadeWhileItsWorkerIsAwayReachesTheAgent(t *testing.T) {
	f := startLaptops(t)
	link := f.startRemote(`permissions = "ask"`)
	ref := f.spawn("@ask drop table orders", "--target", "db-2")
	var held wire.Delegation
	testkit.Must(t, wire.Unmarshal([]byte(f.shows(ref, `"state":"held"`)), &held))
	link.Partition(testkit.Watchdog)
	link.Cut()
	f.shows(ref, "worker_away_until")
	f.want(0, f.as("night", "approve", ref, "--request", string(held.Request), "--yes"), "stored")
	f.hub.Restart()
	link.Partition(0)
	f.want(0, f.as("night", "wait", ref), "permission: once")
}

func TestAnActWhoseAnswerIsLostIsReportedAsUnknown(t *testing.T) {
	f := startLaptops(t)
	link := relaytest.Start(t, f.hub.Address)
	night := f.StartRuntime(f.hub, bintest.RuntimeOptions{Name: "night", URL: link.URL()})
	ref := f.spawn("@pid pid\n@hang")
	agent := acptest.Pid(t, f.Path("pid"))
	link.LoseAnswers()
	outcome := make(chan bintest.Output)
	go func() {
		outcome <- f.Run(nil, append([]string{"cancel", ref, "--yes", "--socket", night.Socket}, f.hub.ObserverFlags("laptop")...)...)
	}()
	acptest.AwaitGone(t, agent)
	link.Cut()
	if out := <-outcome; out.Code != 1 || !strings.Contains(out.Stdout, "unknown") || strings.Contains(out.Stdout, "failed") {
		t.Errorf("got %+v", out)
	}
}
