//go:build postgres

package standby

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/bintest"
	"inflight/internal/testkit/pgtest"
	"inflight/model/wire"
)

var identities = []bintest.Identity{
	{Name: "worker", Type: wire.Worker}, {Name: "operator", Type: wire.Primary, Operator: true}, {Name: "wall", Type: wire.Observer},
}

type fleet struct {
	*bintest.Fleet
	t        testing.TB
	server   *pgtest.Server
	database string
	history  string // the table of a hub's file that names the database
	hubs     []*bintest.Hub
	metrics  []string
	operator *bintest.Runtime
}

func newFleet(t testing.TB) *fleet {
	f := &fleet{Fleet: bintest.New(t), t: t, server: pgtest.New(t)}
	f.database = f.server.Create(t)
	f.history = fmt.Sprintf("[history]\nurl = %q\n", string(pgtest.URL(f.server.Address, f.database, f.database)))
	return f
}

// addHub starts a hub. The first is active, since a hub has tried for the store once it logs that it listens.
func (f *fleet) addHub(history string) *bintest.Hub {
	known := identities
	if len(f.hubs) > 0 {
		known = f.hubs[0].Identities()
	}
	f.metrics = append(f.metrics, f.ReserveAddress())
	h := f.StartHub(bintest.HubOptions{Identities: known, TOML: fmt.Sprintf("metrics_listen = %q\n%s", f.metrics[len(f.hubs)], history)})
	f.awaitLog(h, "listening")
	f.hubs = append(f.hubs, h)
	return h
}

func (f *fleet) awaitLog(h *bintest.Hub, says string) {
	f.t.Helper()
	testkit.Eventually(f.t, "the hub logs "+says, func() bool { return strings.Contains(h.Log(), says) })
}

func (f *fleet) urls() string {
	var urls []string
	for _, h := range slices.Backward(f.hubs) { // the standby first
		urls = append(urls, h.URL())
	}
	return strings.Join(urls, ",")
}

func (f *fleet) startRuntimes() {
	f.StartRuntime(f.hubs[0], bintest.RuntimeOptions{Name: "worker", URL: f.urls(), Agent: acptest.Command(), Slots: 1})
	f.operator = f.StartRuntime(f.hubs[0], bintest.RuntimeOptions{Name: "operator", URL: f.urls()})
}

func startPair(t testing.TB) *fleet {
	f := newFleet(t)
	f.addHub(f.history)
	f.addHub(f.history)
	f.startRuntimes()
	return f
}

// run runs a command that has every hub's URL, and returns all that it printed.
func (f *fleet) run(args ...string) string {
	out := f.Run(nil, slices.Concat(args, f.hubs[0].ObserverFlags("wall"), []string{"--url", f.urls(), "--socket", f.operator.Socket})...)
	return out.Stdout + out.Stderr
}

func (f *fleet) says(output string, words ...string) {
	f.t.Helper()
	for _, word := range words {
		if !strings.Contains(output, word) {
			f.t.Fatalf("%q is not in:\n%s", word, output)
		}
	}
	if strings.Contains(output, pgtest.Password) {
		f.t.Fatalf("the password is in:\n%s", output)
	}
}

// spawn sends work until a hub takes it.
func (f *fleet) spawn(prompt string) (spawned wire.SpawnedReply) {
	f.t.Helper()
	testkit.Eventually(f.t, "a hub admits the work", func() (ok bool) {
		reply, _ := f.operator.Ask(wire.SpawnOp{
			DelegationID: wire.DelegationID(rand.Text()), Request: wire.Request{Target: wire.ByName("worker"), Prompt: prompt, DeadlineSecs: 600},
			Scheduling: wire.Scheduling{Detached: true}, Caller: wire.Caller{Extended: true},
		})
		spawned, ok = reply.(wire.SpawnedReply)
		return ok
	})
	return spawned
}

func (f *fleet) completes(spawned wire.SpawnedReply) {
	f.t.Helper()
	f.endsAs(spawned, wire.Completed)
}

func (f *fleet) endsAs(spawned wire.SpawnedReply, status wire.Status) {
	f.t.Helper()
	reply, err := f.operator.Ask(wire.AwaitOp{Handle: spawned.Handle})
	if ended, _ := reply.(wire.TerminalReply); ended.Status != status {
		f.t.Fatalf("it ended as %+v (%v)", reply, err)
	}
}

// begin starts an agent, which finishes once finish is called.
func (f *fleet) begin() (spawned wire.SpawnedReply, finish func()) {
	spawned = f.spawn(fmt.Sprintf("@pid %s\n@wait %s\n@reply finished", f.Path("began"), f.Path("finish")))
	acptest.Pid(f.t, f.Path("began"))
	return spawned, func() { f.Write("finish", "") }
}

func nameOf(h *bintest.Hub) string {
	_, port, _ := net.SplitHostPort(h.Address)
	return net.JoinHostPort(testkit.Value(os.Hostname()), port)
}

func TestEverySurfaceSaysWhichHubIsActiveAndAHandoverKeepsTheWork(t *testing.T) {
	t.Parallel()
	f := startPair(t)
	first, second := f.hubs[0], f.hubs[1]
	status, body := bintest.Get("http://" + second.Address + "/ready")
	f.says(fmt.Sprint(status, " ", body), "503 standby: "+nameOf(first)+" has been the active hub since")
	status, body = bintest.Get("http://" + first.Address + "/ready")
	f.says(fmt.Sprint(status, " ", body), "200 ready", "active: "+nameOf(first))
	for i, active := range []string{"1", "0"} {
		_, scraped := bintest.Get("http://" + f.metrics[i] + "/metrics")
		f.says(scraped, "inflight_hub_active "+active, `inflight_hub_active_since_timestamp_seconds{hub="`+nameOf(first)+`"}`)
	}
	f.says(f.run("doctor"), nameOf(first)+" has been the active hub since")

	running, finish := f.begin()
	if code := first.Stop(); code != 0 {
		t.Fatalf("the hub exited with %d", code)
	}
	bintest.AwaitActive(t, second)
	finish()
	f.completes(running)
	f.says(f.run("doctor"), nameOf(second)+" has been the active hub since")
	f.says(f.run("history"), "completed")
	f.says(first.Log() + second.Log())
}

func TestWhileTheDatabaseIsAwayClientsNameTheCauseAndWorkGoesOn(t *testing.T) {
	t.Parallel()
	f := startPair(t)
	running, finish := f.begin()
	f.server.Crash()
	f.awaitLog(f.hubs[0], "no longer active")
	testkit.Eventually(t, "it is a standby", func() bool {
		status, body := bintest.Get("http://" + f.hubs[0].Address + "/ready")
		return status == http.StatusServiceUnavailable && strings.HasPrefix(body, "standby")
	})
	f.says(f.run("get", "delegations"), "PostgreSQL refuses connections")
	finish()
	testkit.Must(t, f.server.Start())
	f.completes(running)
	f.says(f.hubs[0].Log() + f.hubs[1].Log())
}

func TestAHubThatLostItsLeaseDoesNotCallItselfActive(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.addHub(f.history)
	// The lease lasts in the database, and the hub can neither renew nor end it.
	testkit.Must(t, f.server.Exec(f.database, "UPDATE inflight.owners SET expires = 'infinity', epoch = epoch + 1"))
	testkit.Eventually(t, "it says that no hub is active", func() bool {
		_, body := bintest.Get("http://" + h.Address + "/ready")
		return strings.HasPrefix(body, "standby: no hub is active")
	})
}

func TestAQueuedRowThatIsCancelledDuringAFailoverNeverRuns(t *testing.T) {
	t.Parallel()
	f := startPair(t)
	running, finish := f.begin() // which takes the worker's one slot
	before, during := f.spawn("@pid "+f.Path("before")), f.spawn("@pid "+f.Path("during"))
	last := f.spawn("after both")
	cancel := func(spawned wire.SpawnedReply) {
		testkit.Eventually(t, "a hub takes the cancel", func() bool {
			reply, err := f.operator.Ask(wire.CancelOp{Handle: spawned.Handle, Caller: wire.Caller{Extended: true}})
			_, refused := reply.(wire.ErrorReply)
			return err == nil && !refused
		})
	}
	cancel(before)
	f.hubs[0].Kill()
	cancel(during)
	finish()
	f.completes(running)
	f.completes(last)
	for name, spawned := range map[string]wire.SpawnedReply{"before": before, "during": during} {
		f.endsAs(spawned, wire.Cancelled)
		if _, err := os.Stat(f.Path(name)); err == nil {
			t.Errorf("the row that was cancelled %s the failover ran", name)
		}
	}
}

func TestARuntimeRefusesAHubWhoseEpochIsLowerThanOneItHasSeen(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	first := f.addHub(f.history)
	// A copy of the store, as an old primary is after a failover, with a hub of its own.
	first.Stop()
	testkit.Must(t, f.server.Exec("postgres", "CREATE DATABASE stale OWNER "+f.database+" TEMPLATE "+f.database),
		f.server.Exec(f.database, "UPDATE inflight.owners SET epoch = epoch + 1000000"))
	first.Restart()
	bintest.AwaitActive(t, first)
	stale := f.addHub(strings.Replace(f.history, "/"+f.database+"?", "/stale?", 1))
	bintest.AwaitActive(t, stale)
	worker := f.StartRuntime(first, bintest.RuntimeOptions{Name: "worker", URL: first.URL() + "," + stale.URL(), Agent: acptest.Command()})

	first.Stop()
	testkit.Eventually(t, "the worker refuses the other hub", func() bool { return strings.Contains(worker.Log(), stale.URL()+" has been replaced") })
	first.Restart()
	worker.WaitReady()
}

func TestAStandbyTakesOverWithTheFileAsItWasLastEdited(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	first, second := f.addHub(f.history), f.addHub(f.history)
	f.startRuntimes()
	file := string(testkit.Value(os.ReadFile(second.ConfigPath)))
	testkit.Must(t, os.WriteFile(second.ConfigPath, []byte("max_deadline_secs = 77\n"+file), 0o600))
	second.Signal(syscall.SIGHUP)
	f.awaitLog(second, "reloaded")
	first.Stop()
	bintest.AwaitActive(t, second)
	f.operator.WaitReady()
	f.says(f.run("spawn", "--target", "worker", "--prompt", "x", "--deadline", "10m"), "limit of 1m17s")
}

func TestAHubThatIsSetUpWronglyExitsWithTheCauseAndTheFix(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	for history, says := range map[string]string{
		strings.Replace(f.history, pgtest.Password, pgtest.Password+"x", 1): "refused the password",
		strings.Replace(f.history, "/fleet1?", "/missing?", 1):              "CREATE DATABASE",
		strings.Replace(f.history, "postgres:", "postgre:", 1):              "must begin with postgres://",
		strings.Replace(f.history, "url =", "path =", 1):                    "for PostgreSQL, use url",
		strings.Replace(f.history, "url =", "uri =", 1):                     "url",
		strings.TrimSuffix(f.history, "\"\n"):                               "bad.toml:3",
		f.history + "path = 'history.db'":                                   "both a path and a url",
		"[history]\nurl = '${UNSET_DATABASE}'":                              "UNSET_DATABASE",
	} {
		out := f.Run(nil, "hub", "-c", f.Write("bad.toml", "listen = '127.0.0.1:0'\n"+history))
		if f.says(out.Stdout+out.Stderr, says); out.Code == 0 {
			t.Errorf("%s: it exited with 0", says)
		}
	}
}

func TestAFleetMovesFromSQLiteToPostgreSQLUnderRunningWork(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	path := f.Path("history.db")
	h := f.addHub(fmt.Sprintf("[history]\npath = %q\n", path))
	f.startRuntimes()
	f.completes(f.spawn("before the move"))
	running, finish := f.begin()

	file := string(testkit.Value(os.ReadFile(h.ConfigPath)))
	moved := strings.Replace(file, fmt.Sprintf("[history]\npath = %q\n", path), f.history, 1)
	importInto := func() string {
		out := f.Run(nil, "hub", "import", "-c", f.Write("moved.toml", moved), path)
		return out.Stdout + out.Stderr
	}
	f.says(importInto(), "stop it first")
	h.Stop()
	f.says(importInto(), "delegations  2 rows", "read back whole")
	f.says(importInto(), "has a history already")
	testkit.Must(t, os.WriteFile(h.ConfigPath, []byte(moved), 0o600))
	h.Restart()
	finish()
	f.completes(running)
	f.says(f.run("history", "move"), "before the move")
	f.says(importInto(), "stop every hub first")
}

// BenchmarkTakeover times from a signal to the active hub until the standby is ready, and until new
// work has gone through it to an agent and back.
func BenchmarkTakeover(b *testing.B) {
	for name, signal := range map[string]syscall.Signal{"SIGTERM": syscall.SIGTERM, "kill-9": syscall.SIGKILL} {
		b.Run(name, func(b *testing.B) {
			f := startPair(b)
			var ready, served []float64
			for b.Loop() {
				i := bintest.AwaitActive(b, f.hubs...)
				f.completes(f.spawn("before"))
				began := time.Now()
				f.hubs[i].Signal(signal)
				bintest.AwaitActive(b, f.hubs[1-i])
				ready = append(ready, time.Since(began).Seconds())
				f.completes(f.spawn("after"))
				served = append(served, time.Since(began).Seconds())
				f.hubs[i].Restart()
			}
			b.ReportMetric(slices.Max(ready), "worst-ready-s")
			b.ReportMetric(slices.Max(served), "worst-served-s")
		})
	}
}
