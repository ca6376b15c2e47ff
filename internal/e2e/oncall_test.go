package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"inflight/internal/node/proc"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/bintest"
	"inflight/internal/testkit/ptytest"
	"inflight/internal/testkit/stocktest"
	"inflight/model/wire"
)

type fleet struct {
	*bintest.Fleet
	t       *testing.T
	hub     *bintest.Hub
	planner *bintest.Runtime
}

func startFleet(t *testing.T) fleet {
	f := fleet{Fleet: bintest.New(t), t: t}
	f.hub = f.StartHub(bintest.HubOptions{TOML: "stuck_after_secs = 1\n", Identities: []bintest.Identity{
		{Name: "laptop", Type: wire.Observer}, {Name: "oncall", Type: wire.Primary, Operator: true},
		{Name: "planner", Type: wire.Primary}, {Name: "db-1", Type: wire.Worker},
	}})
	f.StartRuntime(f.hub, bintest.RuntimeOptions{Name: "db-1", Slots: 4, Agent: acptest.Command()})
	f.planner = f.StartRuntime(f.hub, bintest.RuntimeOptions{Name: "planner"})
	return f
}

func (f fleet) spawn(id wire.DelegationID, prompt string) wire.Handle {
	f.t.Helper()
	reply, err := f.planner.Ask(wire.SpawnOp{DelegationID: id, Request: wire.Request{Target: wire.ByName("db-1"), Prompt: prompt, DeadlineSecs: 1800}})
	spawned, ok := reply.(wire.SpawnedReply)
	if !ok {
		f.t.Fatalf("spawning %s: %v, %v", id, reply, err)
	}
	return spawned.Handle
}

func (f fleet) dashboard(flags ...string) screen {
	return open(f.t, f.Fleet, []string{"INFLIGHT_OPERATOR_KEY=" + f.hub.Identity("oncall").Key}, append(f.hub.ObserverFlags("laptop"), flags...)...)
}

func TestFromThePageToAConfirmedCancel(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	handle := f.spawn("migrate", fmt.Sprintf("@pid %s\n@detach %s\n@ignore-cancel\n@edit %s\n@hang psql -f 0042.sql",
		f.Path("agent.pid"), f.Path("child.pid"), f.Path("0042.sql")))
	agent, child := acptest.Pid(t, f.Path("agent.pid")), acptest.Pid(t, f.Path("child.pid"))
	f.spawn("newer", "@reply fine")
	testkit.Eventually(t, "the delegation to be stuck", func() bool {
		return strings.Contains(f.Run(nil, append([]string{"get", "delegations", "is:stuck"}, f.hub.ObserverFlags("laptop")...)...).Stdout, "psql")
	})

	s := f.dashboard("--operator", "oncall")
	s.See(`STATE.*\n.*▌.*stuck +migrate .*silent \S+ in: psql -f 0042.sql`, `edit +\S*0042.sql`, `as oncall`)
	s.cancel("migrate", `edit +\S*0042.sql`, `execute +psql -f 0042.sql`)
	if !proc.CanConfirm {
		s.See(`unconfirmed`)
		t.Skip("only Linux can find a detached child")
	}
	s.See(`stopped +migrate`)
	if acptest.Alive(agent) || acptest.Alive(child) {
		t.Errorf("shown as stopped, yet alive: agent %t, child %t", acptest.Alive(agent), acptest.Alive(child))
	}
	reply, err := f.planner.Ask(wire.AwaitOp{Handle: handle})
	if ending, _ := reply.(wire.TerminalReply); ending.Status != wire.Cancelled {
		t.Errorf("the initiator was told %v, %v", reply, err)
	}
	s.quit()
}

func TestTheDashboardOutlivesItsHub(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.spawn("long", "@hang")
	s := f.dashboard()
	s.See(`● live`, `long .*db-1`, `read-only`)

	f.hub.Signal(syscall.SIGSTOP)
	s.See(`stale`, `long .*db-1`)
	f.hub.Restart()
	s.See(`● live`, `lost +long`)
	s.quit()
}

func TestBadSettingsKeepTheDashboardUpWithTheFix(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	for want, flags := range map[string][]string{
		`(?s)does not know this key.*\[\[agents\]\]`: {"--key-file", f.Write("wrong.key", "wrong")},
		`does not belong to the observer test/other`: {"--name", "other"},
		`(?is)cannot reach.*check the URL`:           {"--url", f.ReserveAddress()},
		`none\.sock`:                                 {"--socket", f.Path("none.sock")},
	} {
		s := f.dashboard(flags...)
		s.See(want)
		s.quit()
	}
}

func TestAStockHubIsShownForWhatItIs(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.spawn("earlier", "@hang")
	stock := stocktest.Start(t, f.hub.URL())
	s := f.dashboard("--url", stock.URL(), "--operator", "oncall")
	s.See(`1 earlier, details unavailable`, `not reported`, `as oncall`)
	id := s.spawn("db-1", "@hang")
	s.cancel(id)
	s.See(`cancelled`)
	s.back()

	stock.SetStock(false)
	stock.Disconnect(wire.Observer)
	s.See(`earlier @hang +planner`, `db-1 .*ready`)
	s.quit()
}

func TestACommandAsksBeforeItCancels(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	f.spawn("job", "@hang")
	for _, c := range []struct{ answer, want string }{{"\r", "nothing was changed"}, {"y\r", "job#1: cancelled"}} {
		command := f.Command(append([]string{"cancel", "job", "--socket", f.planner.Socket}, f.hub.ObserverFlags("laptop")...)...)
		terminal := ptytest.Start(t, command, ptytest.Options{Width: 120, Height: 24})
		terminal.See(`job#1 +planner → db-1`, `\[y/N\]`)
		terminal.Type(c.answer)
		terminal.See(c.want)
		terminal.ExitCode()
	}
}
