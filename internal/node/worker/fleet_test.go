package worker

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"inflight/internal/node/proc"
	"inflight/internal/secret"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/bintest"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

// fleet is the built binary as a hub, a primary and two workers, seen through an observer.
type fleet struct {
	*bintest.Fleet
	t                *testing.T
	primary, manager *bintest.Runtime
	observer         *hubclient.Session
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{Fleet: bintest.New(t), t: t}
	hub := f.StartHub(bintest.HubOptions{
		Identities: []bintest.Identity{
			{Name: "oncall", Type: wire.Primary, Operator: true}, {Name: "eye", Type: wire.Observer},
			{Name: "manager", Type: wire.Worker}, {Name: "helper", Type: wire.Worker},
		},
		TOML: "reattach_secs = 0\n[namespaces.test]\nmax_depth = 2\nallow_worker_initiation = true\n",
	})
	f.primary = f.StartRuntime(hub, bintest.RuntimeOptions{Name: "oncall"})
	f.manager = f.StartRuntime(hub, bintest.RuntimeOptions{Name: "manager", Agent: acptest.Command(), TOML: `permissions = "ask"`})
	f.StartRuntime(hub, bintest.RuntimeOptions{Name: "helper", Agent: acptest.Command()})
	var err error
	f.observer, err = hubclient.Dial(t.Context(), hubclient.Options{
		Endpoint: hubclient.Endpoint{URL: hub.URL(), Key: secret.Key(hub.Identity("eye").Key)},
		Register: wire.Register{Namespace: bintest.Namespace, Name: "eye", Type: wire.Observer, InstanceID: "eye"},
	})
	testkit.Must(t, err)
	var served sync.WaitGroup
	served.Go(func() { _ = f.observer.Serve(t.Context(), func(wire.Frame) {}) })
	t.Cleanup(served.Wait)
	return f
}

func (f *fleet) ask(request wire.SocketRequest) {
	f.t.Helper()
	if reply, err := f.primary.Ask(request); err != nil || reply.Kind() == "error" {
		f.t.Fatalf("%s: %v, %v", request.Op(), reply, err)
	}
}

func (f *fleet) spawn(id wire.DelegationID, lines ...string) {
	f.t.Helper()
	f.ask(wire.SpawnOp{DelegationID: id, Request: wire.Request{Target: wire.ByName("manager"), Prompt: strings.Join(lines, "\n"), DeadlineSecs: 600}})
}

func (f *fleet) detail(id wire.DelegationID, what string, match func(wire.Detail) bool) (d wire.Detail) {
	f.t.Helper()
	testkit.Eventually(f.t, string(id)+" "+what, func() bool {
		d, _ = hubclient.Call[wire.Detail](f.t.Context(), f.observer, wire.MethodDescribe, wire.Ref{ID: id})
		return match(d)
	})
	return d
}

func TestChildrenEndWithTheirParentAndAgentsWithAKilledWorker(t *testing.T) {
	t.Parallel()
	if !proc.CanConfirm {
		t.Skip("this system cannot follow a process out of its group")
	}
	f := newFleet(t)

	f.spawn("parent", `@call inflight spawn_agent {"target":{"name":"helper"},"async":true,"prompt":"@pid `+f.Path("child")+`\n@hang"}`, "@ask finish")
	child := acptest.Pid(t, f.Path("child"))
	held := f.detail("parent", "is held", func(d wire.Detail) bool { return d.State == wire.StateHeld })
	if len(held.Children) != 1 {
		t.Fatalf("children: %v", held.Children)
	}
	f.ask(wire.ActOp{Act: wire.Act{Kind: wire.ActApprove, Ref: held.Ref, Request: held.Request}})
	f.detail("parent", "completes", func(d wire.Detail) bool { return d.Result == "permission: once" })
	f.detail(held.Children[0].ID, "ends with its parent", func(d wire.Detail) bool { return d.State == "cancelled" && d.Stop == "confirmed" })
	if acptest.Alive(child) {
		t.Error("the child's agent outlived a confirmed stop")
	}

	f.spawn("stuck", "@ignore-cancel", "@pid "+f.Path("agent"), "@detach "+f.Path("detached"), "@hang psql")
	f.detail("stuck", "is in its tool call", func(d wire.Detail) bool { return d.Tool == "psql" })
	f.manager.Kill()
	acptest.AwaitGone(t, acptest.Pid(t, f.Path("agent")), acptest.Pid(t, f.Path("detached")))
	lost := f.detail("stuck", "ends with its worker", func(d wire.Detail) bool { return d.State == "target_disconnected" })
	if !slices.Equal(lines(lost.Ledger), []string{"in_progress execute psql"}) {
		t.Errorf("ledger: %q", lines(lost.Ledger))
	}
}
