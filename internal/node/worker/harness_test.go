package worker

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"go.uber.org/goleak"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/peertest"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

const (
	watchdog = 2 * time.Minute
	hubKey   = "the-key-of-this-worker"
)

func TestMain(m *testing.M) {
	for _, name := range networkVariables { // each would add a hint to the text of a failure
		_ = os.Unsetenv(name)
	}
	goleak.VerifyTestMain(m)
}

// setup is what a test may change before the worker starts.
type setup struct {
	Options
	stock   bool        // the hub offers nothing beyond v1
	slots   uint32      // as the hub acks them
	keeping *keepingHub // nil: work ends with its connection
}

// respond acks whatever a worker sends.
func (s *setup) respond(to wire.Frame) ([]byte, error) {
	if s.keeping != nil {
		if reply, err := s.keeping.respond(to); reply != nil {
			return reply, err
		}
	}
	switch {
	case *to.Method == wire.MethodRegister:
		return wire.EncodeResult(*to.ID, wire.Registered{ProtocolVersion: 1, HeartbeatSecs: 15, LeaseSecs: 3600, MaxSessions: s.slots})
	case s.stock && !strings.HasPrefix(string(*to.Method), "cp/"):
		return wire.EncodeError(*to.ID, wire.Errorf(wire.CodeMethodNotFound, "no such method"))
	case *to.Method == wire.MethodDiscover:
		return wire.EncodeResult(*to.ID, wire.Offer{Methods: []wire.OfferedMethod{{Name: wire.MethodProgress}, {Name: wire.MethodReadiness}, {Name: wire.MethodAct}}})
	}
	return wire.EncodeResult(*to.ID, wire.OK{OK: true})
}

func (s *setup) agent(flags ...string) {
	command := acptest.Command(flags...)
	s.Config.Agent.Command, s.Config.Agent.Args = command[0], command[1:]
}

func (s *setup) plugin(name wire.PluginName, script string) {
	s.Config.Plugins = append(s.Config.Plugins, shellPlugin(name, script))
}

func shellPlugin(name wire.PluginName, script string) wire.PluginSpec {
	return wire.PluginSpec{Name: name, Kind: wire.PluginExec, Command: "sh", Args: []string{"-c", script}}
}

// rig is a worker on a scripted hub, which can send what a sound hub never would.
type rig struct {
	t      testing.TB
	dir    string
	setup  setup
	worker *Worker
	hub    *peertest.Hub
	url    string
	last   wire.Admission
}

func newRig(t testing.TB, changes ...func(*setup)) *rig {
	t.Helper()
	r := &rig{t: t, setup: setup{Options: Options{Config: config.DefaultRuntime(), Clock: clockwork.NewRealClock()}, slots: 1}}
	r.dir, _ = filepath.EvalSymlinks(t.TempDir())
	r.setup.Config.ControlPlane.AuthKey, r.setup.Config.Agent.WorkingDir = hubKey, r.dir
	r.setup.agent()
	for _, change := range changes {
		change(&r.setup)
	}
	r.hub = peertest.StartHub(t, r.setup.respond)
	r.url, r.worker = r.hub.URL, New(r.setup.Options)
	t.Cleanup(r.worker.Close)
	r.connect()
	return r
}

func (r *rig) connect() {
	r.t.Helper()
	session, err := hubclient.Dial(r.t.Context(), hubclient.Options{
		Endpoint: hubclient.Endpoint{URL: r.url, Key: hubKey}, Clock: r.setup.Clock, Active: r.worker.Active,
		Owner: hubclient.NewOwner(func() (serving, _ []wire.Ref) { return r.worker.Serving(), nil }), Readiness: r.worker.Readiness,
		Register: wire.Register{Namespace: "prod", Name: "w1", Type: wire.Worker, InstanceID: "i1", Features: r.worker.Features()},
	})
	testkit.Must(r.t, err)
	r.worker.Connected(session)
	var served sync.WaitGroup
	served.Go(func() {
		_ = session.Serve(r.t.Context(), func(frame wire.Frame) {
			if !r.worker.Handle(session, frame) {
				session.Reply(frame, wire.Errorf(wire.CodeMethodNotFound, "not a worker's"))
			}
		})
	})
	r.t.Cleanup(served.Wait)
}

// onFakeClock returns a rig whose default location is open, and whose time then stands still.
func onFakeClock(t *testing.T, changes ...func(*setup)) (*rig, *clockwork.FakeClock) {
	t.Helper()
	clock := clockwork.NewFakeClockAt(time.Date(2027, 3, 4, 9, 0, 0, 0, time.UTC))
	r := newRig(t, append(changes, func(s *setup) { s.Clock = clock })...)
	testkit.Eventually(t, "an open location", func() bool {
		clock.Advance(20 * time.Millisecond)
		return r.worker.Plugins().WaitingOn("") == ""
	})
	return r, clock
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) touch(name string) {
	testkit.Must(r.t, os.WriteFile(r.path(name), nil, 0o600))
}

func (r *rig) exists(name string) bool {
	_, err := os.Stat(r.path(name))
	return err == nil
}

func (r *rig) pid(file string) int { return acptest.Pid(r.t, r.path(file)) }

func (r *rig) assignment(id wire.DelegationID, lines ...string) wire.Assignment {
	r.last++
	return wire.Assignment{
		Attempt: wire.Attempt{DelegationID: id, Admission: r.last}, Prompt: strings.Join(lines, "\n"),
		Deadline: wire.At(r.setup.Clock.Now().Add(10 * time.Minute)), From: "prod/planner", Chain: []wire.AgentID{"prod/planner"},
	}
}

func (r *rig) send(a wire.Assignment) wire.Attempt {
	r.t.Helper()
	testkit.Must(r.t, r.hub.Call(wire.MethodDelegate, a))
	return a.Attempt
}

func (r *rig) assign(id wire.DelegationID, lines ...string) wire.Attempt {
	r.t.Helper()
	return r.send(r.assignment(id, lines...))
}

func (r *rig) cancel(a wire.Attempt) {
	r.t.Helper()
	testkit.Must(r.t, r.hub.Call(wire.MethodCancel, wire.Cancel{Attempt: a}))
}

// expect waits for an ending, and returns its result or error, which must hold each of parts.
func (r *rig) expect(a wire.Attempt, status wire.Status, parts ...string) string {
	r.t.Helper()
	got := r.result(a)
	text := wire.Text(cmp.Or(got.Error, got.Result))
	if got.Status != status || status == wire.Completed && (got.Result == nil || got.Error != nil) {
		r.t.Fatalf("%v ended %s with %.300q, want %s", a, got.Status, text, status)
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Errorf("no %q in %.1000q", part, text)
		}
	}
	return text
}

func (r *rig) run(lines ...string) string {
	r.t.Helper()
	return r.expect(r.assign("run", lines...), wire.Completed)
}

func (r *rig) seen(a wire.Assignment) (seen acptest.Seen) {
	r.t.Helper()
	a.Prompt = "@seen"
	testkit.Must(r.t, wire.Unmarshal([]byte(r.expect(r.send(a), wire.Completed)), &seen))
	return seen
}

func (r *rig) result(a wire.Attempt) wire.Result {
	r.t.Helper()
	return peertest.First(r.hub, wire.MethodResult, func(got wire.Result) bool { return got.Attempt == a })
}

func (r *rig) report(a wire.Attempt, match func(wire.Report) bool) wire.Report {
	r.t.Helper()
	return peertest.First(r.hub, wire.MethodProgress, func(got wire.Report) bool { return got.Attempt == a && match(got) })
}

func (r *rig) final(a wire.Attempt) wire.Report {
	r.t.Helper()
	return r.report(a, func(got wire.Report) bool { return got.Final })
}

func (r *rig) inTool(a wire.Attempt, title string) wire.Report {
	r.t.Helper()
	return r.report(a, func(got wire.Report) bool { return got.Tool == title })
}

func (r *rig) readiness(match func(wire.Readiness) bool) {
	r.t.Helper()
	peertest.First(r.hub, wire.MethodReadiness, match)
}
