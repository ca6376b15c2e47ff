package cli

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"inflight/internal/secret"
	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

type hubProcess struct {
	*bintest.Hub
	t *testing.T
}

func startHubProcess(t *testing.T, toml string) hubProcess {
	t.Parallel()
	program, err := exec.LookPath("inflight")
	testkit.Must(t, err)
	return hubProcess{t: t, Hub: bintest.New(t).StartHub(bintest.HubOptions{
		Command:    []string{program, "hub"},
		Identities: []bintest.Identity{{Name: "planner", Type: wire.Primary}, {Name: "builder", Type: wire.Worker, Key: "first-key"}},
		TOML:       toml,
	})}
}

// join connects with a key, and returns the session and where the reason for its end arrives.
func (h hubProcess) join(name wire.AgentName, key string) (*hubclient.Session, <-chan *hubclient.Problem) {
	h.t.Helper()
	session, err := hubclient.Dial(h.t.Context(), hubclient.Options{
		Endpoint: hubclient.Endpoint{URL: h.URL(), Key: secret.Key(key)},
		Register: wire.Register{Namespace: bintest.Namespace, Name: name, Type: h.Identity(name).Type, InstanceID: "1"},
	})
	testkit.Must(h.t, err)
	ended := make(chan *hubclient.Problem, 1)
	go func() { ended <- session.Serve(h.t.Context(), func(wire.Frame) {}) }()
	return session, ended
}

func (h hubProcess) delegate() (*hubclient.Session, wire.Ref) {
	h.t.Helper()
	h.join("builder", "first-key")
	planner, _ := h.join("planner", h.Identity("planner").Key)
	work := wire.Delegate{DelegationID: "job", Request: wire.Request{Target: wire.ByName("builder")}, Deadline: wire.At(time.Now().Add(20 * time.Minute))}
	ack, err := hubclient.Call[wire.Admitted](h.t.Context(), planner, wire.MethodDelegate, work)
	testkit.Must(h.t, err)
	return planner, ack.Ref(planner.Identity.Boot)
}

func (h hubProcess) logs(words string) {
	h.t.Helper()
	testkit.Eventually(h.t, "the log to say "+words, func() bool { return strings.Contains(h.Log(), words) })
}

// rewrite replaces text in the hub's file, and keeps the file's time.
func (h hubProcess) rewrite(old, replacement string) {
	h.t.Helper()
	text, err := os.ReadFile(h.ConfigPath)
	before, _ := os.Stat(h.ConfigPath)
	next := h.ConfigPath + ".next"
	if err != nil || os.WriteFile(next, []byte(strings.Replace(string(text), old, replacement, 1)), 0o600) != nil ||
		os.Chtimes(next, time.Time{}, before.ModTime()) != nil || os.Rename(next, h.ConfigPath) != nil {
		h.t.Fatal("cannot rewrite the hub's file")
	}
}

func (h hubProcess) revoked(ended <-chan *hubclient.Problem) {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), bintest.Watchdog)
	defer cancel()
	select {
	case problem := <-ended:
		if !strings.Contains(problem.Error(), "revoked") {
			h.t.Fatalf("the session ended with %q", problem)
		}
	case <-ctx.Done():
		h.t.Fatal("the old key still works")
	}
}

func TestHubFollowsItsFile(t *testing.T) {
	h := startHubProcess(t, "")
	h.logs("msg=listening addr=" + h.Address)
	_, ended := h.join("builder", "first-key")
	h.rewrite("first-key", "second-key")
	h.revoked(ended)

	_, ended = h.join("builder", "second-key")
	h.rewrite("second-key", "latest-key") // the same size and time, which only SIGHUP shows
	h.Signal(syscall.SIGHUP)
	h.revoked(ended)

	h.rewrite("[[agents]]", "[[agents")
	h.logs("keeping the last good configuration")
	h.join("builder", "latest-key")
	if log := h.Log(); strings.Contains(log, "-key") || h.Stop() != 0 {
		t.Fatalf("want exit 0 and no key in the log:\n%s", log)
	}
}

func TestHubExitsAtOnceOnASecondSignal(t *testing.T) {
	h := startHubProcess(t, "shutdown_drain_secs = 600")
	h.delegate()
	h.Signal(syscall.SIGTERM)
	h.logs("msg=draining in_flight=1")
	if h.Signal(syscall.SIGINT); h.Wait() != 128+int(syscall.SIGINT) {
		t.Fatalf("exit code %d", h.Wait())
	}
}

func TestHubKilledWithWorkInFlightCallsItLost(t *testing.T) {
	h := startHubProcess(t, "[history]\npath = 'history.db'")
	h.rewrite("[[agents]]\n", "[[agents]]\noperator = true\n")
	h.Restart()
	planner, ref := h.delegate()
	testkit.Eventually(t, "the delegation to be written", func() bool {
		page, _ := hubclient.Call[wire.HistoryPage](t.Context(), planner, wire.MethodHistory, wire.HistoryQuery{})
		return len(page.Delegations) > 0
	})
	h.Restart()
	planner, again := h.delegate()
	lost, err := hubclient.Call[wire.Detail](t.Context(), planner, wire.MethodDescribe, ref)
	if err != nil || lost.State != wire.StateLost || again.Admission <= ref.Admission {
		t.Fatalf("%s is %q (%v), and the next is %s", ref.Label(), lost.State, err, again.Label())
	}
}
