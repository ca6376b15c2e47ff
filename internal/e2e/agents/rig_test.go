//go:build interop

package agents

import (
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
	"inflight/internal/testkit/modeltest"
	"inflight/internal/testkit/realagent"
	"inflight/model/wire"
)

func TestMain(m *testing.M) {
	realagent.Isolate()
	os.Exit(m.Run())
}

// fleet is a hub, an operator and one worker, whose agent works in an empty repository.
type fleet struct {
	*bintest.Fleet
	t       *testing.T
	agent   realagent.Name
	model   *modeltest.Model
	repo    string
	hub     *bintest.Hub
	primary *bintest.Runtime
	flags   []string                                      // that reach the hub and the operator's socket
	adjust  func(agent *realagent.Agent, modelURL string) // before the worker starts; may be nil
	tasks   int
}

// newFleet starts all but the worker.
func newFleet(t *testing.T, agent realagent.Name) *fleet {
	f := &fleet{Fleet: bintest.New(t), t: t, agent: agent, model: new(modeltest.Model)}
	f.repo = f.Path("repo")
	testkit.Must(t, exec.Command("git", "init", "-q", f.repo).Run())
	f.hub = f.StartHub(bintest.HubOptions{TOML: "[history]\npath = 'work.db'\n", Identities: []bintest.Identity{
		{Name: "oncall", Type: wire.Primary, Operator: true}, {Name: "eye", Type: wire.Observer}, {Name: "worker", Type: wire.Worker},
	}})
	f.primary = f.StartRuntime(f.hub, bintest.RuntimeOptions{Name: "oncall"})
	f.flags = append(f.hub.ObserverFlags("eye"), "--socket", f.primary.Socket)
	return f
}

// startWorker returns once the worker has checked its agent. more continues the file's [agent] table.
func (f *fleet) startWorker(permissions, more string) wire.AgentCheck {
	server := httptest.NewServer(f.model)
	f.t.Cleanup(server.Close)
	agent, err := realagent.Setup(f.agent, f.Path("home"), server.URL)
	testkit.Must(f.t, err)
	if f.adjust != nil {
		f.adjust(&agent, server.URL)
	}
	file := fmt.Sprintf("permissions = %q\nworking_dir = %q\n", permissions, f.repo)
	for name, value := range agent.Env {
		file += fmt.Sprintf("env.%s = %q\n", name, value)
	}
	f.StartRuntime(f.hub, bintest.RuntimeOptions{Name: "worker", Agent: agent.Command, TOML: file + more})
	var rows []wire.Location
	f.poll("the agent is checked", func() bool {
		rows = read[[]wire.Location](f, "get", "plugins")
		return len(rows) > 0 && rows[0].AgentCheck != nil && rows[0].AgentCheck.State != wire.PluginActivating
	})
	return *rows[0].AgentCheck
}

// in returns the fleet for use in a subtest.
func (f *fleet) in(t *testing.T) *fleet {
	f.tasks += 100
	inner := *f
	inner.t = t
	return &inner
}

// inflight runs a command on the fleet, and returns what it printed.
func (f *fleet) inflight(args ...string) string {
	f.t.Helper()
	out := f.Run(nil, append(args, f.flags...)...)
	if out.Code != 0 {
		f.t.Fatalf("inflight %q: %+v", args, out)
	}
	return out.Stdout
}

func read[T any](f *fleet, args ...string) (printed T) {
	f.t.Helper()
	testkit.Must(f.t, wire.Unmarshal([]byte(f.inflight(append(args, "-o", "json")...)), &printed))
	return printed
}

// poll is slower than [testkit.Eventually], since each try starts a process.
func (f *fleet) poll(what string, holds func() bool) {
	f.t.Helper()
	pace := time.NewTicker(200 * time.Millisecond)
	defer pace.Stop()
	testkit.Eventually(f.t, what, func() bool {
		<-pace.C
		return holds()
	})
}

// spawn starts a delegation whose model plays a script of package modeltest, and returns its id.
func (f *fleet) spawn(steps ...string) (id string) {
	f.t.Helper()
	return f.spawnWithin(wire.Budget{}, steps...)
}

func (f *fleet) spawnWithin(limit wire.Budget, steps ...string) (id string) {
	f.t.Helper()
	f.tasks++
	id = fmt.Sprint("task-", f.tasks)
	request := wire.Request{Target: wire.ByName("worker"), Prompt: "Do it. [[" + strings.Join(steps, " ;; ") + "]]", DeadlineSecs: 600, Budget: limit}
	if reply, err := f.primary.Ask(wire.SpawnOp{DelegationID: wire.DelegationID(id), Request: request}); err != nil || reply.Kind() != (wire.SpawnedReply{}).Kind() {
		f.t.Fatalf("spawn: %v, %v", reply, err)
	}
	f.t.Cleanup(func() { f.Run(nil, append([]string{"cancel", id, "--yes"}, f.flags...)...) }) // frees the slot after a failure
	return id
}

func (f *fleet) await(id, what string, holds func(wire.Detail) bool) (d wire.Detail) {
	f.t.Helper()
	f.poll(id+" "+what, func() bool {
		d = read[wire.Detail](f, "describe", id)
		return holds(d)
	})
	return d
}

// next returns when the delegation is held or has ended.
func (f *fleet) next(id string) wire.Detail {
	f.t.Helper()
	return f.await(id, "is held or has ended", func(d wire.Detail) bool { return d.Hold != nil || !d.State.Live() })
}

func (f *fleet) held(id string) wire.Detail {
	f.t.Helper()
	d := f.next(id)
	if d.Hold == nil {
		f.t.Fatalf("nothing was held:\n%s", f.inflight("describe", id))
	}
	return d
}

// decide gives the verdict "approve" or "deny".
func (f *fleet) decide(verdict string, d wire.Detail) {
	f.t.Helper()
	f.inflight(verdict, d.Label(), "--request", string(d.Request), "--yes")
}

// finish approves whatever is held, and returns the ending.
func (f *fleet) finish(id string) wire.Detail {
	f.t.Helper()
	for {
		d := f.next(id)
		if d.Hold == nil {
			return d
		}
		f.decide("approve", d)
	}
}

// expect fails the test with the delegation's description.
func (f *fleet) expect(id string, holds bool, what string) {
	f.t.Helper()
	if !holds {
		f.t.Errorf("want %s:\n%s", what, f.inflight("describe", id, "-o", "json"))
	}
}

// file returns a file of the repository, or "" if there is none.
func (f *fleet) file(name string) string {
	content, _ := os.ReadFile(filepath.Join(f.repo, name))
	return string(content)
}

func (f *fleet) writeFile(name, content string) {
	path := filepath.Join(f.repo, name)
	testkit.Must(f.t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
}
