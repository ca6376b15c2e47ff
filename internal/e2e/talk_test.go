package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/bintest"
	"inflight/internal/testkit/gittest"
	"inflight/internal/testkit/relaytest"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// talking is a fleet whose one worker has one slot, and an agent with the given flags.
type talking struct {
	laptops
	worker *bintest.Runtime
	link   *relaytest.Relay
}

func startTalking(t *testing.T, hubTOML, workerTOML string, agentFlags ...string) talking {
	t.Parallel()
	f := talking{laptops: laptops{Fleet: bintest.New(t), t: t}}
	f.hub = f.StartHub(bintest.HubOptions{TOML: "[history]\npath = 'work.db'\n" + hubTOML, Identities: []bintest.Identity{
		{Name: "laptop", Type: wire.Observer}, {Name: "planner", Type: wire.Primary}, {Name: "db-1", Type: wire.Worker},
		{Name: "day", Type: wire.Primary, Operator: true}, {Name: "night", Type: wire.Primary, Operator: true},
	}})
	f.link = relaytest.Start(t, f.hub.Address)
	f.worker = f.StartRuntime(f.hub, bintest.RuntimeOptions{
		Name: "db-1", Agent: acptest.Command(agentFlags...), URL: f.link.URL(),
		TOML: fmt.Sprintf("working_dir = %q\npermissions = 'ask'\n%s", f.Dir, workerTOML),
	})
	return f
}

func (f talking) await(ref, what string, holds func(wire.Detail) bool) (d wire.Detail) {
	f.t.Helper()
	testkit.Eventually(f.t, ref+" "+what, func() bool {
		d = wire.Detail{}
		out := f.Run(nil, append([]string{"describe", ref, "-o", "json"}, f.hub.ObserverFlags("laptop")...)...)
		return wire.Unmarshal([]byte(out.Stdout), &d) == nil && holds(d)
	})
	return d
}

func (f talking) working(prompt string) (ref string) {
	f.t.Helper()
	ref = f.spawn(prompt)
	f.await(ref, "is working", func(d wire.Detail) bool { return d.Phase == wire.PhaseWorking && d.Output != "" })
	return ref
}

func (f talking) held(ref string) wire.Detail {
	f.t.Helper()
	return f.await(ref, "is held", func(d wire.Detail) bool { return d.Hold != nil })
}

func (f talking) do(code int, args ...string) func(parts ...string) string {
	return func(parts ...string) string {
		f.t.Helper()
		return strings.TrimSpace(f.want(code, f.as("night", args...), parts...).Stdout)
	}
}

func (f talking) result(ref, want string) {
	f.t.Helper()
	if got := f.do(0, "wait", ref)(); got != want {
		f.t.Errorf("%s gave %q, want %q", ref, got, want)
	}
}

func TestAMessageIsSteeredIntoTheTurnAndAudited(t *testing.T) {
	f := startTalking(t, "", "", acptest.Steers)
	ref := f.working("@reply \"begun\\n\"\n@steered\n@wait gate")
	f.want(1, f.as("planner", "send", ref, "not mine"), "operator grant")
	f.do(1, "send", ref, strings.Repeat("x", wire.MaxMessageBytes+1))("the limit is")
	f.do(1, "send", strings.Split(ref, "#")[0]+"#999", "to another attempt")("is not in flight")
	f.do(0, "send", ref, "use staging")("delivered in mid-turn")
	f.Write("gate", "")
	f.result(ref, "begun\nsteered: use staging")
	f.do(0, "logs", ref)("message from test/night", "in mid-turn", "use staging")
	f.do(0, "describe", ref)("Messages:", "delivered in mid-turn at ")
	f.do(0, "history", "--notes", "event:operator_act")("night", "message by ", "use staging")
}

func TestMessagesToQueuedAndAwayWorkArriveOnceThroughAKilledHub(t *testing.T) {
	f := startTalking(t, "", "")
	running := f.working("@reply first\n@wait gate")
	waiting := f.spawn("@reply queued")
	f.do(0, "send", running, "@run echo early >> heard\n@reply second")("waiting for the agent's next turn")
	f.worker.Signal(syscall.SIGSTOP) // so that it cannot dial again
	f.link.Cut()
	f.await(running, "is away", func(d wire.Detail) bool { return !d.WorkerAwayUntil.IsZero() })
	f.do(0, "send", running, "@run echo late >> heard")("stored until its worker returns")
	f.do(0, "send", waiting, "@run cat heard")("stored until the work starts")
	f.hub.Restart()
	f.worker.Signal(syscall.SIGCONT)
	f.await(running, "has both", func(d wire.Detail) bool { return d.LastMessage == wire.Receipt{ID: 2, Delivery: wire.DeliveryWaiting} })
	f.Write("gate", "")
	f.result(running, "first\n\nsecond")
	f.result(waiting, "queuedearly\nlate")
	f.do(0, "describe", running)("delivered as the next turn")
	f.do(0, "describe", waiting)("delivered with the prompt")
}

func TestActsOnWorkWhoseWorkerIsAwaySayThatTheyAreStored(t *testing.T) {
	f := startTalking(t, "", "")
	ref := f.spawn("@ask drop the table\n@hang")
	request := string(f.held(ref).Request)
	f.worker.Signal(syscall.SIGSTOP) // so that it cannot dial again
	f.link.Cut()
	f.await(ref, "is away", func(d wire.Detail) bool { return !d.WorkerAwayUntil.IsZero() })
	f.do(0, "approve", ref, "--request", request, "--yes")("approved; stored until its worker returns")
	f.do(0, "cancel", ref, "--yes")("cancelled; stored", "regardless")
	f.worker.Signal(syscall.SIGCONT)
	f.await(ref, "has stopped", func(d wire.Detail) bool { return d.Stop == wire.StopConfirmed })
}

func TestAMessageThatACancelOvertakesIsShownAsNotDelivered(t *testing.T) {
	f := startTalking(t, "", "")
	ref := f.working("@reply begun\n@hang")
	for range peerwire.MaxWaitingMessages {
		f.do(0, "send", ref, "@run touch heard")()
	}
	f.do(1, "send", ref, "one too many")("has yet to take")
	f.do(0, "cancel", ref, "--yes")("stopped")
	f.do(0, "describe", ref)("not delivered: the work ended first")
	f.do(1, "send", ref, "go on")("cannot be followed up", "retry it")
	if _, err := os.Stat(f.Path("heard")); err == nil {
		t.Error("a cancelled agent was given another turn")
	}
}

func TestAFollowUpResumesTheSessionAfterBothProcessesRestart(t *testing.T) {
	for _, flag := range []string{acptest.Resumes, acptest.Loads} {
		t.Run(flag, func(t *testing.T) {
			f := startTalking(t, "", "", flag)
			first := f.working("@usage 100 1.5\n@reply begun\n@hang")
			f.do(0, "cancel", first, "--yes")()
			f.hub.Restart()
			f.worker.Restart()
			f.want(1, f.as("planner", "send", first, "not mine"), "operator grant")
			second := f.do(0, "send", first, "@wait gate\n@usage 200 2\n@seen")()
			f.do(1, "send", first, "twice")(second + " is already continuing")
			f.Write("gate", "")
			f.do(0, "wait", second)(`"resumed":true`)
			d := f.await(second, "has ended", func(wire.Detail) bool { return true })
			if d.Follows.Label() != first || len(d.Ledger) > 0 || strings.Contains(d.Output, "long ago") {
				t.Errorf("it follows %v, with the ledger %v and the output %q", d.Follows, d.Ledger, d.Output)
			}
			if d.Usage.Cost != 0.5 {
				t.Errorf("it cost %v of a session that went from 1.5 to 2", d.Usage.Cost)
			}
			f.do(0, "history", "--notes", "event:operator_act")("follow-up, as " + second)

			testkit.Must(t, os.Remove(f.Path(acptest.SessionFile)))
			third := f.do(0, "send", second, "@run touch ran")()
			f.do(1, "wait", third)("cannot_resume", "Session not found", "retry "+second)
		})
	}
}

func TestAFollowUpContinuesInTheSameWorktree(t *testing.T) {
	repo := gittest.New(t, map[string]string{"README": "hello"})
	f := startTalking(t, "", fmt.Sprintf("[locations.repo]\ndir = %q\nisolate = true\n", repo), acptest.Resumes)
	first := f.spawn("@run echo one > notes; pwd", "--location", "repo")
	dir := f.do(0, "wait", first)()
	second := f.do(0, "send", first, "@run cat notes; pwd")()
	f.result(second, "one\n"+dir)
	f.do(0, "diff", second)("for the earlier changes, see inflight diff '" + first)
}

func TestTheReasonForADenialReachesTheAgent(t *testing.T) {
	f := startTalking(t, "", "")
	ref := f.spawn("@ask drop the table")
	f.do(0, "deny", ref, "--request", string(f.held(ref).Request), "--reason", "archive it first", "--yes")()
	f.do(0, "wait", ref)("permission: reject", `denied your request "drop the table", and said: archive it first`)
}

const deployQuestion = `@question {"mode":"form","message":"Where to?","requestedSchema":{"required":["env"],"properties":{` +
	`"replicas":{"type":"integer","minimum":1},"env":{"type":"string","enum":["staging","prod"]}}}}`

func TestAQuestionIsHeldUntilItIsAnswered(t *testing.T) {
	f := startTalking(t, "", "")
	ref := f.spawn(deployQuestion + "\n" + deployQuestion + "\n" + deployQuestion)
	decide := func(code int, verb string, request wire.RequestID, values ...string) func(...string) string {
		return f.do(code, append([]string{verb, ref, "--yes", "--request", string(request)}, values...)...)
	}
	next := func(after wire.RequestID) wire.RequestID {
		return f.await(ref, "asks again", func(d wire.Detail) bool { return d.Hold != nil && d.Request != after }).Request
	}
	first := next("")
	f.do(0, "describe", ref)("Where to?", `env: one of "staging", "prod", required`)
	decide(1, "approve", first)("is a question")
	decide(1, "answer", first, "test")(`"test" is not one of`)
	decide(1, "answer", first, "env=prod", "replicas=0")("at least 1")
	decide(1, "answer", first, "env=prod", "size=2")(`no field "size"`)
	decide(0, "answer", first, "staging")("answered")
	second := next(first)
	decide(1, "answer", first, "prod")("has been decided")
	decide(0, "answer", second, "env=prod", "replicas=3")()
	decide(0, "deny", next(second))()
	f.result(ref, `answer: {"action":"accept","content":{"env":"staging"}}answer: {"action":"accept","content":{"env":"prod","replicas":3}}answer: {"action":"decline"}`)
	f.do(0, "logs", ref)("question from the agent", "answer from test/night", "The question was declined")
}

func TestMetadataOnlyKeepsTalkOffTheDiskAndDeclinesQuestions(t *testing.T) {
	f := startTalking(t, "[namespaces.test]\nmetadata_only = true\n", "", acptest.Steers, acptest.Resumes)
	planner := f.StartRuntime(f.hub, bintest.RuntimeOptions{Name: "planner"})
	waited := f.background("agent", "spawn", "--socket", planner.Socket, "--target", "db-1", "--prompt", deployQuestion+"\n@pid pid\n@steered")
	acptest.Pid(t, f.Path("pid"))
	var rows []wire.Delegation
	testkit.Must(t, wire.Unmarshal([]byte(f.do(0, "get", "delegations", "-o", "json")()), &rows))
	ref := rows[0].Label()
	f.do(0, "send", ref, "the-secret-plan")("delivered")
	if got := waited(); !strings.Contains(got, "decline") || !strings.Contains(got, "steered: the-secret-plan") {
		t.Errorf("the initiator got %s", got)
	}
	f.do(1, "send", ref, "the-secret-sequel")("metadata_only", "--socket")
	sequel := strings.TrimSpace(f.want(0, append([]string{"send", ref, "the-secret-sequel", "--socket", planner.Socket}, f.hub.ObserverFlags("laptop")...)).Stdout)
	f.await(sequel, "completes", func(d wire.Detail) bool { return d.State == wire.StateCompleted })
	seen := f.do(0, "describe", ref, "-o", "json")() + f.do(0, "history", "--notes")("message by")
	f.hub.Stop()
	stored, err := os.ReadFile(f.Path("work.db"))
	testkit.Must(t, err)
	if strings.Contains(seen+string(stored)+f.hub.Log(), "the-secret") {
		t.Error("a message's text was shown, stored or logged")
	}
}
