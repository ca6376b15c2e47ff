package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/internal/testkit/hubtest"
	"inflight/internal/testkit/sockettest"
	"inflight/internal/testkit/stocktest"
	"inflight/internal/transport/hubclient"
	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

const manyJobs = 1000

// callout is a hub with scripted peers. The worker ours confirms each stop, and the worker stock cannot.
type callout struct {
	*testing.T
	hub               *hubtest.Hub
	url               string
	desk, ours, stock *hubclient.Session
}

func startCallout(t *testing.T) *callout {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Observer("eye"), hubtest.Operator("oncall"), hubtest.Primary("desk"), hubtest.Worker("ours"), hubtest.Worker("stock"),
		hubtest.Policy(config.Policy{MaxDepth: 2, AllowWorkerInitiation: true}),
		hubtest.Configure(func(c *config.Hub) { c.DefaultMaxDelegatedSessionsCap, c.LeaseExpirySecs = manyJobs, 600 }))
	c := &callout{T: t, hub: h, url: h.URL()}
	c.desk, c.ours, c.stock = c.join("desk"), c.join("ours", wire.FeatureProgress, wire.FeatureHold), c.join("stock")
	return c
}

func (c *callout) join(name wire.AgentName, features ...wire.Feature) *hubclient.Session {
	options := c.hub.Client(name)
	options.Register.MaxSessions, options.Register.Features = new(uint32(manyJobs)), features
	s, err := hubclient.Dial(c.Context(), options)
	testkit.Must(c, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		_ = s.Serve(c.Context(), func(frame wire.Frame) {
			s.Reply(frame, nil)
			var cancel wire.Cancel
			if features != nil && *frame.Method == wire.MethodCancel && wire.Unmarshal(frame.Params, &cancel) == nil {
				serving.Go(func() { _ = c.report(wire.Report{Attempt: cancel.Attempt, Final: true, Stopped: true}) })
			}
		})
	})
	c.Cleanup(serving.Wait)
	return s
}

func (c *callout) report(r wire.Report) error {
	r.Sent, r.Phase = wire.At(time.Now()), cmp.Or(r.Phase, wire.PhaseWorking)
	_, err := hubclient.Call[wire.OK](c.Context(), c.ours, wire.MethodProgress, r)
	return err
}

func (c *callout) delegate(from *hubclient.Session, id string, to wire.AgentName, parent *wire.Attempt) wire.Attempt {
	c.Helper()
	d := wire.Delegate{DelegationID: wire.DelegationID(id), Request: wire.Request{Target: wire.ByName(to), Prompt: "do " + id}, Deadline: wire.At(time.Now().Add(20 * time.Minute))}
	if parent != nil {
		d.ParentID, d.ParentAdmission, d.Deadline = &parent.DelegationID, &parent.Admission, wire.At(time.Now().Add(10*time.Minute))
	}
	admitted, err := hubclient.Call[wire.Admitted](c.Context(), from, wire.MethodDelegate, d)
	testkit.Must(c, err)
	return admitted.Attempt
}

func (c *callout) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(c.Context(), 4*testkit.Watchdog) // a bulk act is slow under the race detector
	c.Cleanup(cancel)
	command := exec.CommandContext(ctx, "inflight", args...)
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + c.TempDir(), "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + os.Getenv("GOCOVERDIR"),
		"INFLIGHT_URL=" + c.url, "INFLIGHT_NAMESPACE=" + string(hubtest.Namespace), "INFLIGHT_NAME=eye", "INFLIGHT_KEY=" + string(c.hub.Key("eye")),
		"INFLIGHT_OPERATOR=oncall", "INFLIGHT_OPERATOR_KEY=" + string(c.hub.Key("oncall")),
	}
	return command
}

// expect runs a command to its end, and checks its exit code and that it printed each text.
func (c *callout) expect(command *exec.Cmd, code int, texts ...string) string {
	c.Helper()
	printed, err := command.CombinedOutput()
	if command.ProcessState == nil {
		c.Fatal(err)
	}
	if got := command.ProcessState.ExitCode(); got != code || slices.ContainsFunc(texts, func(s string) bool { return !strings.Contains(string(printed), s) }) {
		c.Fatalf("%v exited %d, want %d and %q:\n%.4000s", command.Args, got, code, texts, printed)
	}
	return string(printed)
}

// answering gives a command a terminal on which the answer has been typed.
func (c *callout) answering(answer string, args ...string) *exec.Cmd {
	keyboard, terminal, err := pty.Open()
	testkit.Must(c, err)
	c.Cleanup(func() { keyboard.Close(); terminal.Close() })
	_, err = keyboard.WriteString(answer + "\n")
	testkit.Must(c, err)
	command := c.command(args...)
	command.Stdin = terminal
	return command
}

func TestACancelIsNotCalledStoppedWhileAChildMayRun(t *testing.T) {
	c := startCallout(t)
	for _, id := range []string{"a", "b"} {
		parent := c.delegate(c.desk, id, "ours", nil)
		c.delegate(c.ours, id+"-child", "stock", &parent)
	}
	c.expect(c.command("cancel", "a", "--yes"), 0, "a#1: cancelled with a-child#2; its own stop is confirmed, but a-child#2 may still be running")
	c.expect(c.command("cancel", "b", "--yes", "-o", "json"), 0, `"stop":"confirmed","unconfirmed_children":[{`, `"id":"b-child"`)
}

func TestAConfirmationShowsWhatIsAtStake(t *testing.T) {
	c := startCallout(t)
	job := c.delegate(c.desk, "job", "ours", nil)
	c.delegate(c.ours, "child", "stock", &job)
	testkit.Must(c, c.report(wire.Report{Attempt: job, Activity: wire.Activity{Phase: wire.PhaseHeld}, Progress: wire.Progress{
		Ledger: []wire.LedgerEntry{{ToolCall: wire.ToolCall{Kind: "edit", Title: "write", Paths: []string{"0042.sql"}}, Status: wire.StepCompleted}},
		Hold:   &wire.Hold{Request: "r1", ToolCall: wire.ToolCall{Kind: "execute", Title: "tidy up"}, Input: "cd /srv\nrm -r \x1b[2Jdata"},
	}}))
	c.expect(c.answering("", "cancel", "job", "typo"), 1, "write  0042.sql", "and its child child#2", "typo is left out", "Cancel job#1 in", "nothing was changed")
	c.expect(c.answering("y", "deny", "job", "--request", "r1"), 0, "asks: execute  tidy up", "rm -r ␛[2Jdata", "Deny this request of job#1 in", "job#1: denied")
}

func TestALongRequestIsShownWholeOrNotApproved(t *testing.T) {
	c := startCallout(t)
	job := c.delegate(c.desk, "job", "ours", nil)
	testkit.Must(c, c.report(wire.Report{Attempt: job, Activity: wire.Activity{Phase: wire.PhaseHeld}, Progress: wire.Progress{
		Hold: &wire.Hold{Request: "r1", ToolCall: wire.ToolCall{Kind: "edit"}, Diff: strings.Repeat("+harmless\n", 1000) + "+the last line\n"},
	}}))
	c.expect(c.command("describe", "job"), 0, "+the last line")
	asObserver := c.command("describe", "job")
	asObserver.Env = append(asObserver.Env, "INFLIGHT_OPERATOR=")
	if printed := c.expect(asObserver, 0, "only the start", "give --socket"); strings.Contains(printed, "the last line") {
		t.Error("an observer was shown the whole request")
	}
	c.expect(c.command("approve", "job", "--yes"), 2, "--request is needed")
	c.expect(c.answering("y", "approve", "job"), 0, "+the last line", "job#1: approved")
}

func TestTheStartOfARandomIDNamesItOnlyWhenNothingElseCan(t *testing.T) {
	c := startCallout(t)
	for _, id := range []string{"d-67dedf555f76", "d-67de00000000", "d-face12345678", "face"} {
		c.delegate(c.desk, id, "ours", nil)
	}
	c.expect(c.command("cancel", "67de", "--yes"), 1, "several ids", "d-67dedf555f76", "d-67de00000000")
	c.expect(c.command("cancel", "67ded", "d-67de0", "face", "--dry-run"), 0, "d-67dedf555f76#1: would", "d-67de00000000#2: would", "\nface#4: would")
	c.expect(c.command("describe", "67ded#2"), 1, "not in flight")
}

func TestAWorkerThatSendsNoTranscriptIsNamed(t *testing.T) {
	c := startCallout(t)
	c.delegate(c.desk, "job", "stock", nil)
	for _, verb := range []string{"logs", "diff"} {
		c.expect(c.command(verb, "job"), 1, "stock is a stock worker")
	}
}

func TestAnActThatGetsNoAnswerIsUnknown(t *testing.T) {
	c := startCallout(t)
	c.delegate(c.desk, "job", "ours", nil)
	// A runtime whose link to the hub drops each time that it has sent a write.
	runtime := testkit.Value(socket.Listen(sockettest.Path(t), socket.Options{}))
	t.Cleanup(runtime.Close)
	identity := c.desk.Identity
	runtime.Serve(func(_ context.Context, _ socket.Peer, request wire.SocketRequest) (wire.SocketReply, error) {
		if request.Op() == wire.OpInfo {
			return wire.InfoReply{Identity: identity, Connected: true}, nil
		}
		return nil, socket.WithCode(wire.CodeOutcomeUnknown, hubclient.ErrDisconnected)
	})
	through := func(args ...string) *exec.Cmd { return c.command(append(args, "--socket", runtime.Path())...) }
	c.expect(through("cancel", "job", "--yes"), 1, "job#1: unknown; it may or may not have been cancelled", "check before trying again")
	c.expect(through("cancel", "job", "--yes", "-o", "json"), 1, `"ok":false`, `"unknown":true`)
	c.expect(through("spawn", "--id", "new", "--target", "ours", "--prompt", "hi"), 1, "it is unknown whether new was admitted", "inflight describe new")
}

func TestWholeTextsAreNotReadThroughASocketInAnotherNamespace(t *testing.T) {
	c := startCallout(t)
	c.delegate(c.desk, "job", "ours", nil)
	runtime := testkit.Value(socket.Listen(sockettest.Path(t), socket.Options{}))
	t.Cleanup(runtime.Close)
	identity := c.desk.Identity
	identity.Namespace = "other" // where job#1 would be other work
	runtime.Serve(func(context.Context, socket.Peer, wire.SocketRequest) (wire.SocketReply, error) {
		return wire.InfoReply{Identity: identity, Connected: true}, nil
	})
	for _, verb := range []string{"wait", "logs", "diff"} {
		c.expect(c.command(verb, "job", "--socket", runtime.Path()), 1, "is in namespace other")
	}
}

func TestABulkCancelHasAnOutcomeForEach(t *testing.T) {
	c := startCallout(t)
	for i := range manyJobs {
		c.delegate(c.desk, fmt.Sprint("job-", i), "ours", nil)
	}
	c.delegate(c.desk, "bystander", "stock", nil)
	if got := strings.Count(c.expect(c.command("cancel", "--filter", "to:ours", "--yes"), 0), ": cancelled"); got != manyJobs {
		t.Errorf("%d were cancelled, want %d", got, manyJobs)
	}
	c.expect(c.command("describe", "bystander", "-o", "json"), 0, `"state":"running"`, `"ledger":[]`)
}

func TestATargetNamedTwiceIsActedOnOnce(t *testing.T) {
	c := startCallout(t)
	c.delegate(c.desk, "job", "ours", nil)
	c.expect(c.command("cancel", "job", "job#1", "--yes"), 0)
	c.expect(c.command("cordon", "ours", string(hubtest.Namespace.Agent("ours")), "--yes"), 0)
}

func TestAStockHubSaysWhatItCannotDo(t *testing.T) {
	c := startCallout(t)
	c.url = stocktest.Start(t, c.hub.URL()).URL()
	c.expect(c.command("cancel", "--filter", "is:live", "--yes"), 0, "nothing live matches")
	c.delegate(c.desk, "job", "stock", nil)
	c.expect(c.command("get", "delegations", "-o", "json"), 0, "[]", "1 earlier, details unavailable")
	c.expect(c.command("get", "plugins", "-o", "json"), 0, `"state":"unreported"`)
	c.expect(c.command("describe", "job"), 1, "stock hub", "inflight events")
	c.expect(c.command("history"), 1, "stock hub")
	c.expect(c.command("cancel", "--filter", "is:live", "--yes"), 1, "cannot list the work in flight (1)")
	c.expect(c.command("cancel", "job", "--yes"), 1, "stock hub")
	c.expect(c.command("cancel", "job", "--dry-run"), 1, "stock hub")
	c.expect(c.command("approve", "job", "--request", "r1", "--yes"), 1, "a stock hub cannot approve")
	c.expect(c.command("cordon", "stock", "--yes"), 1, "a stock hub cannot cordon")
}

func TestAMistakeInTheArgumentsNeedsNoHub(t *testing.T) {
	c := startCallout(t)
	c.hub.Stop()
	c.expect(c.command("history", "--since", "yesterdayish"), 2, "is not a time")
	c.expect(c.command("history", "--since", "1h", "--until", "2h"), 2, "is later than --until")
	c.expect(c.command("cancel", "job", "-o", "csv"), 2, "a table or JSON")
	c.expect(c.command("logs"), 2, "Usage: inflight logs REF")
	c.expect(c.command("spawn", "Fix it"), 2, "with --prompt")
	for _, verb := range []string{"describe", "cancel", "cordon", "deny"} {
		c.expect(c.command(verb, ""), 2, "an argument is empty")
	}
}

func TestARangeOfClockTimesMayReachPastNow(t *testing.T) {
	today := func(hour, minute int) time.Time { return time.Date(2027, 6, 4, hour, minute, 0, 0, time.Local) }
	q, err := historyFlags{since: "02:30", until: "03:30"}.query(nil, today(3, 0))
	if err != nil || !q.Since.Equal(today(2, 30)) || !q.Until.Equal(today(3, 30)) {
		t.Errorf("got %v to %v, and %v", q.Since, q.Until, err)
	}
}

func TestAnObserverGetsAllOfTheEndpoint(t *testing.T) {
	options := observerOptions(hubclient.Endpoint{URL: "wss://hub", Key: "key", CAFile: "ca.pem", AllowInsecure: true}, "prod", "eye")
	if unset := fieldguard.Unset(options); len(unset) > 0 {
		t.Errorf("not passed on: %v", unset)
	}
}
