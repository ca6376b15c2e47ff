package sqlite_test

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"inflight/internal/config"
	"inflight/internal/secret"
	"inflight/internal/testkit"
	"inflight/internal/testkit/hubtest"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

const (
	hubPathEnv = "INFLIGHT_TEST_HISTORY_HUB"
	fullEnv    = "INFLIGHT_TEST_HISTORY_FULL"
	watchdog   = time.Minute
)

var roles = map[wire.AgentName]wire.AgentType{"oncall": wire.Primary, "db-1": wire.Worker, "screen": wire.Observer}

func keyOf(name wire.AgentName) secret.Key { return secret.Key("test-key-of-" + name) }

func startHub(t *testing.T, path string, options ...hubtest.Option) *hubtest.Hub {
	for name, role := range roles {
		options = append(options, hubtest.Agent(config.Identity{Name: name, Type: role, Key: keyOf(name), Operator: role == wire.Primary}))
	}
	return hubtest.Start(t, append(options, hubtest.Configure(func(c *config.Hub) { c.History.Path = path }))...)
}

// hubProcess runs a hub in a process of its own. In that process it does not return.
func hubProcess(t *testing.T, path string, env ...string) (url string, kill func()) {
	t.Helper()
	if path := os.Getenv(hubPathEnv); path != "" {
		url := startHub(t, path).URL()
		if os.Getenv(fullEnv) != "" { // from here on the system refuses to write, as on a full disk
			testkit.Must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{}))
		}
		fmt.Println(url)
		_, _ = io.Copy(io.Discard, os.Stdin)
		t.SkipNow()
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(append(os.Environ(), env...), hubPathEnv+"="+path, "TMPDIR="+t.TempDir())
	_, err := child.StdinPipe()
	testkit.Must(t, err)
	out, err := child.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, child.Start())
	kill = func() { _, _ = child.Process.Kill(), child.Wait() }
	t.Cleanup(kill)
	url, err = bufio.NewReader(out).ReadString('\n')
	testkit.Must(t, err)
	return strings.TrimSpace(url), kill
}

// peers are an operator, a worker that takes everything, and an observer.
type peers struct {
	t                        *testing.T
	oncall, worker, observer *hubclient.Session
}

func join(t *testing.T, url string) peers {
	t.Helper()
	dial := func(name wire.AgentName) *hubclient.Session {
		who := wire.Register{Namespace: hubtest.Namespace, Name: name, Type: roles[name], InstanceID: "i-1"}
		if who.Type == wire.Worker {
			who.MaxSessions, who.Features = new(uint32(8)), []wire.Feature{wire.FeatureProgress}
		}
		session, err := hubclient.Dial(t.Context(), hubclient.Options{Endpoint: hubclient.Endpoint{URL: url, Key: keyOf(name)}, Register: who})
		testkit.Must(t, err)
		served := make(chan struct{})
		go func() {
			defer close(served)
			_ = session.Serve(t.Context(), func(frame wire.Frame) { session.Reply(frame, nil) })
		}()
		t.Cleanup(func() { <-served })
		return session
	}
	return peers{t, dial("oncall"), dial("db-1"), dial("screen")}
}

func call[R, P any](t *testing.T, session *hubclient.Session, method wire.Method, params P) R {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), watchdog)
	defer cancel()
	reply, err := hubclient.Call[R](ctx, session, method, params)
	testkit.Must(t, err)
	return reply
}

func request(id wire.DelegationID) wire.Delegate {
	return wire.Delegate{DelegationID: id, Deadline: wire.At(time.Now().Add(10 * time.Minute)),
		Request: wire.Request{Target: wire.ByName("db-1"), Prompt: "PRIVATE prompt"}}
}

// begin starts work that has edited one file.
func (p peers) begin(id wire.DelegationID) wire.Ref {
	p.t.Helper()
	attempt := call[wire.Admitted](p.t, p.oncall, wire.MethodDelegate, request(id)).Attempt
	report := wire.Report{Attempt: attempt, Sent: wire.At(time.Now())}
	report.Activity = wire.Activity{Phase: wire.PhaseWorking, Tool: "PRIVATE tool", Said: "PRIVATE line"}
	report.Progress = wire.Progress{Output: "PRIVATE output", Plan: []wire.PlanStep{{Text: "PRIVATE step", Status: wire.StepPending}},
		Ledger: []wire.LedgerEntry{{ToolCall: wire.ToolCall{Kind: wire.ToolEdit, Title: "PRIVATE title", Paths: []string{"PRIVATE.sql"}}, Status: wire.StepCompleted}}}
	call[wire.Raw](p.t, p.worker, wire.MethodProgress, report)
	return attempt.Ref(p.oncall.Identity.Boot)
}

func (p peers) finish(ref wire.Ref, status wire.Status) {
	p.t.Helper()
	outcome := wire.Outcome{Status: status, Result: new("PRIVATE result"), Error: new("PRIVATE error")}
	call[wire.Raw](p.t, p.worker, wire.MethodResult, wire.Result{Attempt: ref.Attempt(), Outcome: outcome})
}

func (p peers) act(act wire.Act) {
	p.t.Helper()
	act.Reason = "PRIVATE reason"
	call[wire.Acted](p.t, p.oncall, wire.MethodAct, act)
}

func (p peers) history(q wire.HistoryQuery) wire.HistoryPage {
	p.t.Helper()
	return call[wire.HistoryPage](p.t, p.observer, wire.MethodHistory, q)
}

// liftCordon fails unless the worker was cordoned.
func (p peers) liftCordon() {
	p.t.Helper()
	if _, err := hubclient.Call[wire.Admitted](p.t.Context(), p.oncall, wire.MethodDelegate, request("refused")); err == nil {
		p.t.Fatal("the cordon did not carry on")
	}
	p.act(wire.Act{Kind: wire.ActUncordon, Agent: "db-1"})
}

func TestAHubCarriesOnAfterACleanStop(t *testing.T) {
	t.Parallel()
	h := startHub(t, filepath.Join(t.TempDir(), "history.db"))
	p := join(t, h.URL())
	done, open := p.begin("done"), p.begin("open")
	p.finish(done, wire.Completed)
	p.act(wire.Act{Kind: wire.ActCordon, Agent: "db-1"})
	h.Restart()

	p = join(t, h.URL())
	rows := p.history(wire.HistoryQuery{}).Delegations
	if len(rows) != 2 || rows[0].Ref != open || rows[0].State.Live() || rows[0].State == wire.StateLost || rows[1].State != wire.StateCompleted {
		t.Errorf("history holds %+v", rows)
	}
	if whole := call[wire.Whole](t, p.oncall, wire.MethodRecall, done); whole.Outcome == nil || wire.Text(whole.Outcome.Result) != "PRIVATE result" {
		t.Errorf("recalled %+v", whole)
	}
	for _, kind := range []wire.EventKind{wire.EventAct, wire.EventRegistered, wire.EventDeregistered} {
		notes := p.history(wire.HistoryQuery{View: wire.HistoryNotes, Filter: "event:" + string(kind)}).Notes
		if len(notes) == 0 || notes[len(notes)-1].Boot != done.Boot {
			t.Errorf("of %s, history holds %+v", kind, notes)
		}
	}
	p.liftCordon()
	if next := p.begin("next"); next.Admission != open.Admission+1 {
		t.Errorf("admission %d follows %d", next.Admission, open.Admission)
	}
}

func TestAHubCarriesOnAfterAKill(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "history.db")
	url, kill := hubProcess(t, path)
	p := join(t, url)
	inFlight := []wire.Ref{p.begin("a"), p.begin("b"), p.begin("c")}
	p.act(wire.Act{Kind: wire.ActCordon, Agent: "db-1"})
	testkit.Eventually(t, "the edits and the cordon are in the file", func() bool { // by the writer's own pace: a query through the hub would hasten it
		db, err := sql.Open("sqlite", "file:"+path+"?mode=ro")
		testkit.Must(t, err)
		defer db.Close()
		var edited, cordons int
		err = db.QueryRow("SELECT (SELECT count(*) FROM delegations WHERE changes > 0), count(*) FROM cordons").Scan(&edited, &cordons)
		return err == nil && edited == 3 && cordons == 1
	})
	kill()

	p = join(t, startHub(t, path).URL())
	if rows := p.history(wire.HistoryQuery{Filter: "is:lost"}).Delegations; len(rows) != 3 {
		t.Errorf("lost: %+v", rows)
	}
	for _, ref := range inFlight {
		d := call[wire.Detail](t, p.observer, wire.MethodDescribe, ref)
		if d.State != wire.StateLost || len(d.Ledger) != 1 || d.Ledger[0].Paths[0] != "PRIVATE.sql" {
			t.Errorf("after the kill: %+v", d)
		}
	}
	p.liftCordon()
	if next := p.begin("a"); next.Admission <= inFlight[2].Admission {
		t.Errorf("admission %d was used again", next.Admission)
	}
}

func TestAHubRoutesWhileItsDiskTakesNothing(t *testing.T) {
	t.Parallel()
	url, _ := hubProcess(t, filepath.Join(t.TempDir(), "history.db"), fullEnv+"=1")
	p := join(t, url)
	testkit.Eventually(t, "the hub reports that history is failing", func() bool {
		response, err := http.Get("http" + strings.TrimSuffix(strings.TrimPrefix(url, "ws"), "/cp") + "/ready")
		testkit.Must(t, err)
		defer http.DefaultClient.CloseIdleConnections()
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return err == nil && response.StatusCode == http.StatusOK && bytes.Contains(body, []byte("history: failing"))
	})
	ref := p.begin("job")
	p.finish(ref, wire.Completed)
	if d := call[wire.Detail](t, p.observer, wire.MethodDescribe, ref); d.State != wire.StateCompleted {
		t.Errorf("got %+v", d)
	}
}

func TestAHubWritesNoContentUnderMetadataOnly(t *testing.T) {
	t.Parallel()
	for _, metadataOnly := range []bool{false, true} {
		path := filepath.Join(t.TempDir(), "history.db")
		h := startHub(t, path, hubtest.Policy(config.Policy{MaxDepth: 1, MetadataOnly: metadataOnly}))
		p := join(t, h.URL())
		refs := []wire.Ref{p.begin("completed"), p.begin("failed"), p.begin("cancelled"), p.begin("withdrawn"), p.begin("open")}
		p.history(wire.HistoryQuery{}) // so that the live records reach the disk too
		p.finish(refs[0], wire.Completed)
		p.finish(refs[1], wire.Failed)
		p.act(wire.Act{Kind: wire.ActCancel, Ref: refs[2]})
		call[wire.Raw](t, p.oncall, wire.MethodCancel, wire.Cancel{Attempt: refs[3].Attempt(), Reason: "PRIVATE reason"})
		p.act(wire.Act{Kind: wire.ActCordon, Agent: "db-1"})
		if rows := p.history(wire.HistoryQuery{Filter: "changes:1"}).Delegations; len(rows) != len(refs) {
			t.Errorf("history holds %+v", rows)
		}
		wal, err := os.ReadFile(path + "-wal")
		testkit.Must(t, err)
		h.Stop()
		file, err := os.ReadFile(path)
		testkit.Must(t, err)
		if written := bytes.Contains(bytes.ToLower(append(wal, file...)), []byte("private")); written == metadataOnly {
			t.Errorf("with metadata_only %v, content was written: %v", metadataOnly, written)
		}
	}
}
