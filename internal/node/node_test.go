package node

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/hubtest"
	"inflight/internal/testkit/sockettest"
	"inflight/internal/transport/hubclient"
	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

func TestInfoSaysWhoAndWhyNot(t *testing.T) {
	hub := startHub(t)
	desk := join(t, settingsOf(t, hub, "desk"))
	info := ask[wire.InfoReply](t, desk, wire.InfoOp{})
	if !info.Connected || info.Boot == "" || info.Name != "desk" || info.Operator || info.URL != hub.URL() || info.Problem != "" {
		t.Errorf("got %+v", info)
	}
	hub.Edit(hubtest.Configure(func(c *config.Hub) { c.Agents[0].Operator = true }))
	testkit.Eventually(t, "the grant shows", func() bool { return ask[wire.InfoReply](t, desk, wire.InfoOp{}).Operator })

	mistyped := settingsOf(t, hub, "oncall")
	mistyped.ControlPlane.AuthKey = "mistyped"
	stranger := start(t, mistyped)
	if problem, ok := errors.AsType[*hubclient.Problem](stranger.Connected(t.Context())); !ok || problem.Kind != hubclient.WrongKey {
		t.Errorf("got %v", problem)
	}
	if info := ask[wire.InfoReply](t, stranger, wire.InfoOp{}); info.Connected || info.Name != "oncall" || !strings.Contains(info.Problem, "key") {
		t.Errorf("got %+v", info)
	}
}

func TestEveryDescribedOpIsServed(t *testing.T) {
	var offer wire.Offer
	testkit.Must(t, wire.Unmarshal([]byte(socket.Document), &offer))
	client := sockettest.Dial(t, join(t, settingsOf(t, startHub(t), "heron")).Socket())
	for _, op := range offer.Methods {
		reply := client.Ask(`{"op":"` + string(op.Name) + `","delegation_id":"d","target":{},"prompt":"","deadline_secs":1,` +
			`"handle":"","reason":"","act":"deny","ref":{},"name":"n","text":"","command":"true"}`)
		if reply == "" || strings.Contains(reply, `"message":"malformed request`) || strings.Contains(reply, "not served") {
			t.Errorf("%s: got %.200q", op.Name, reply)
		}
	}
}

func TestAnOperatorCancelsAnothersWorkAsTheSocketsUser(t *testing.T) {
	hub := startHub(t, hubtest.Primary("other"))
	join(t, settingsOf(t, hub, "heron"))
	desk, other, oncall := join(t, settingsOf(t, hub, "desk")), join(t, settingsOf(t, hub, "other")), join(t, settingsOf(t, hub, "oncall"))
	spawned := spawn(t, desk, "@hang")
	cancel := wire.ActOp{Act: wire.Act{Kind: wire.ActCancel, Ref: spawned.Ref, Reason: "stuck", User: "forged"}}

	_, err := try[wire.ActedReply](t, other, cancel)
	testkit.Mentions(t, err, "operator = true")
	if whole := ask[wire.WholeReply](t, oncall, wire.RecallOp{Ref: spawned.Ref}); whole.Request.Prompt != "@hang" || whole.Outcome != nil {
		t.Errorf("got %+v", whole)
	}
	ask[wire.ActedReply](t, oncall, cancel)
	user := socket.Peer{UID: uint32(os.Geteuid())}.User()
	if outcome := await(t, desk, spawned); outcome.Status != wire.Cancelled || wire.Text(outcome.Error) != "cancelled by test/oncall ("+user+"): stuck" {
		t.Errorf("got %s: %s", outcome.Status, wire.Text(outcome.Error))
	}

	spawned = spawn(t, desk, "@hang")
	ask[wire.ActedReply](t, desk, wire.ActOp{Act: wire.Act{Kind: wire.ActCancel, Ref: spawned.Ref}})
	if outcome := await(t, desk, spawned); outcome.Status != wire.Cancelled {
		t.Errorf("a primary's act on its own work: got %s", outcome.Status)
	}
}

func TestATypedFailureReachesACallerThatAsked(t *testing.T) {
	hub := startHub(t)
	join(t, settingsOf(t, hub, "heron"))
	desk, op := join(t, settingsOf(t, hub, "desk")), spawnOp("hello")
	op.Profile = "missing"
	if outcome := await(t, desk, ask[wire.SpawnedReply](t, desk, op)); outcome.ErrorKind != wire.ErrorAgentNotFound {
		t.Errorf("got %+v", outcome)
	}
}

func TestToolsFollowTheHubsPolicyAndCarryNoKey(t *testing.T) {
	hub := startHub(t)
	settings := settingsOf(t, hub, "heron")
	settings.Agent.DelegationTools = true // which only a stock hub leaves to the file
	heron, desk := join(t, settings), join(t, settingsOf(t, hub, "desk"))
	if seen := seenByAgent(t, desk); strings.Contains(seen, "/bin/inflight") {
		t.Errorf("tools were offered against policy: %s", seen)
	}
	hub.Edit(hubtest.Policy(config.Policy{MaxDepth: 2, AllowWorkerInitiation: true}))
	text := seenByAgent(t, desk)
	var seen struct {
		Servers []acptest.MCPServer `json:"mcpServers"`
	}
	testkit.Must(t, wire.Unmarshal([]byte(text), &seen))
	if len(seen.Servers) != 1 || !slices.Equal(seen.Servers[0].Args, []string{"mcp", "--socket", heron.Socket()}) ||
		strings.Contains(text, string(hub.Key("heron"))) {
		t.Fatalf("got %s", text)
	}
	list := wire.ListAgentsOp{Caller: wire.Caller{Token: wire.Token(seen.Servers[0].Env[0].Value)}}
	testkit.Eventually(t, "the credential ends with its delegation", func() bool {
		_, err := try[wire.AgentsReply](t, heron, list)
		return err != nil && strings.Contains(err.Error(), "unknown agent credential")
	})
}

func TestWithNoGraceNewLinkSettingsWaitForWorkToEnd(t *testing.T) {
	hub := startHub(t, noGrace)
	settings := settingsOf(t, hub, "heron")
	heron, desk := join(t, settings), join(t, settingsOf(t, hub, "desk"))
	instance := ask[wire.InfoReply](t, heron, wire.InfoOp{}).InstanceID
	gate := filepath.Join(t.TempDir(), "gate")
	spawned := spawn(t, desk, "@pid "+gate+".pid\n@wait "+gate)
	acptest.Pid(t, gate+".pid")

	settings.ControlPlane.Labels = wire.Labels{"zone": "south"}
	testkit.Must(t, heron.Reload(settings))
	moved := func() bool {
		return slices.ContainsFunc(ask[wire.AgentsReply](t, desk, wire.ListAgentsOp{}).Agents, func(a wire.ListedAgent) bool {
			return a.Labels["zone"] == "south" && a.InstanceID == instance
		})
	}
	if moved() {
		t.Error("it reconnected under running work")
	}
	testkit.Must(t, os.WriteFile(gate, nil, 0o600))
	if outcome := await(t, desk, spawned); outcome.Status != wire.Completed {
		t.Errorf("got %s: %s", outcome.Status, wire.Text(outcome.Error))
	}
	testkit.Eventually(t, "the new labels are registered", moved)
}

func TestSettingsThatCannotWorkAreRefused(t *testing.T) {
	settings := settingsOf(t, startHub(t), "heron")
	heron := join(t, settings)
	primary, missingCA := settings, settings
	primary.ControlPlane.Type = wire.Primary
	missingCA.ControlPlane.CAFile = filepath.Join(t.TempDir(), "ca.pem")
	testkit.Mentions(t, heron.Reload(primary), "a running worker cannot become a primary")
	testkit.Mentions(t, heron.Reload(missingCA), "ca.pem")
	_, err := Start(t.Context(), Options{Config: missingCA, Socket: sockettest.Path(t)})
	testkit.Mentions(t, err, "ca.pem")
	if !ask[wire.InfoReply](t, heron, wire.InfoOp{}).Connected {
		t.Error("a refused edit cost the link")
	}
}

func TestClosingAPrimaryTellsItsWaitersAndStopsItsWork(t *testing.T) {
	hub := startHub(t)
	join(t, settingsOf(t, hub, "heron"))
	desk, pidFile := join(t, settingsOf(t, hub, "desk")), filepath.Join(t.TempDir(), "pid")
	spawned := spawn(t, desk, "@pid "+pidFile+"\n@hang")
	waiter := sockettest.Dial(t, desk.Socket())
	waiter.Ask(`{"op":"info"}` + "\n" + `{"op":"await","handle":"` + string(spawned.Handle) + `"}`)
	agent := acptest.Pid(t, pidFile)
	var closers sync.WaitGroup
	closers.Go(desk.Close)
	closers.Go(desk.Close)
	closers.Wait()
	if line := waiter.Line(); !strings.Contains(line, "control-plane connection dropped: the runtime is stopping") {
		t.Errorf("got %q", line)
	}
	acptest.AwaitGone(t, agent)
}

func TestResultsOutlastTheHub(t *testing.T) {
	hub := startHub(t, noGrace)
	join(t, settingsOf(t, hub, "heron"))
	desk := join(t, settingsOf(t, hub, "desk"))
	spawned := spawn(t, desk, "@reply kept")
	await(t, desk, spawned)
	hub.Stop()
	testkit.Eventually(t, "the link is down", func() bool { return !ask[wire.InfoReply](t, desk, wire.InfoOp{}).Connected })
	if got := ask[wire.TerminalReply](t, desk, wire.CheckOp{Handle: spawned.Handle}); *got.Result != "kept" {
		t.Errorf("got %+v", got)
	}
	_, err := try[wire.SpawnedReply](t, desk, spawnOp("hello"))
	testkit.Mentions(t, err, "control-plane client is not connected\nFix: the runtime keeps trying to reach its hub; its last attempt said: ")
}
