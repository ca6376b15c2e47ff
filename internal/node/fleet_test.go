package node

import (
	"context"
	"testing"

	"go.uber.org/goleak"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/hubtest"
	"inflight/internal/testkit/sockettest"
	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func startHub(t *testing.T, options ...hubtest.Option) *hubtest.Hub {
	return hubtest.Start(t, append(options, hubtest.Primary("desk"), hubtest.Operator("oncall"), hubtest.Worker("heron"))...)
}

func settingsOf(t *testing.T, hub *hubtest.Hub, name wire.AgentName) config.Runtime {
	c, identity, agent := config.DefaultRuntime(), hub.Identity(name), acptest.Command()
	link := &c.ControlPlane
	link.URL, link.AuthKey, link.Namespace, link.Name, link.Type = hub.URL(), identity.Key, identity.Namespace, name, identity.Type
	c.Agent.Command, c.Agent.Args, c.Agent.WorkingDir = agent[0], agent[1:], t.TempDir()
	c.Socket.Path = sockettest.Path(t)
	return c
}

// start returns a node that stops at once, without draining, when the test ends.
func start(t *testing.T, c config.Runtime) *Node {
	t.Helper()
	n, err := Start(t.Context(), Options{Config: c, Executable: "/bin/inflight"})
	testkit.Must(t, err)
	t.Cleanup(n.Close)
	return n
}

func join(t *testing.T, c config.Runtime) *Node {
	t.Helper()
	n := start(t, c)
	testkit.Must(t, n.Connected(t.Context()))
	return n
}

func try[R wire.SocketReply](t *testing.T, n *Node, request wire.SocketRequest) (R, error) {
	ctx, stop := context.WithTimeout(t.Context(), testkit.Watchdog)
	defer stop()
	return socket.Call[R](ctx, n.Socket(), request)
}

func ask[R wire.SocketReply](t *testing.T, n *Node, request wire.SocketRequest) R {
	t.Helper()
	reply, err := try[R](t, n, request)
	testkit.Must(t, err)
	return reply
}

func spawnOp(prompt string) wire.SpawnOp {
	return wire.SpawnOp{
		DelegationID: socket.NewDelegationID(), Caller: wire.Caller{Extended: true},
		Request: wire.Request{Target: wire.ByName("heron"), Prompt: prompt, DeadlineSecs: 600},
	}
}

func spawn(t *testing.T, n *Node, prompt string) wire.SpawnedReply {
	t.Helper()
	return ask[wire.SpawnedReply](t, n, spawnOp(prompt))
}

func await(t *testing.T, n *Node, spawned wire.SpawnedReply) wire.Outcome {
	t.Helper()
	return ask[wire.TerminalReply](t, n, wire.AwaitOp{Handle: spawned.Handle, Caller: wire.Caller{Extended: true}}).Outcome
}

// seenByAgent returns what a new agent says that it was given, as JSON.
func seenByAgent(t *testing.T, n *Node) string {
	t.Helper()
	outcome := await(t, n, spawn(t, n, "@seen"))
	if outcome.Status != wire.Completed {
		t.Fatalf("%s: %s", outcome.Status, wire.Text(outcome.Error))
	}
	return *outcome.Result
}
