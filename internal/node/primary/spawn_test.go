package primary

import (
	"context"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/internal/testkit/peertest"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

func TestBadRequestsAreRefusedInStocksOrderAndWords(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	both := wire.ByName("w")
	both.Labels = wire.Labels{"a": "b"}
	for _, c := range []struct {
		target wire.Target
		secs   uint64
		want   string
	}{
		{wire.Target{}, 0, "target must set exactly one"},
		{both, 0, "target must set exactly one"},
		{wire.ByName(""), 0, "target.name is empty"},
		{wire.Target{Labels: wire.Labels{}}, 0, "target.labels is empty"},
		{wire.ByName("w"), 0, "deadline_secs must be within 1..=1800"},
		{wire.ByName("w"), 1801, "deadline_secs must be within 1..=1800"},
		{wire.ByName("w"), 1800, "unknown parent handle token"},
	} {
		op := wire.SpawnOp{Request: wire.Request{Target: c.target, DeadlineSecs: c.secs}, Parent: new(wire.Handle("none"))}
		_, err := r.Spawn(t.Context(), op)
		wantError(t, err, c.want)
	}
	r.wantSilence()
}

func TestAStockHubAndAStockClientSeeOnlyV1(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	op := spawnOp("d")
	op.RetryOf, op.Extended = wire.Ref{ID: "old", Admission: 3}, false
	wait, frame := r.startSpawn(t.Context(), op)
	if want := `{"delegation_id":"d","target":{"name":"heron"},"prompt":"count","deadline":"2027-03-04T09:05:00Z"}`; string(frame.Params) != want {
		t.Errorf("got %s", frame.Params)
	}
	attempt := r.admit(frame)
	spawned, err := wait()
	testkit.Must(t, err)
	line, _ := wire.EncodeSocketReply(spawned)
	if !regexp.MustCompile(`^{"kind":"spawned","handle":"[0-9a-f]{64}","assigned_to":"lab/heron"}$`).Match(line) {
		t.Errorf("got %s", line)
	}
	outcome := fieldguard.Full[wire.Outcome]()
	r.push(wire.MethodResult, wire.Result{Attempt: attempt, Outcome: outcome})
	extended, err := r.Await(t.Context(), wire.AwaitOp{Handle: spawned.Handle, Caller: wire.Caller{Extended: true}})
	if diff := cmp.Diff(outcome, extended.Outcome); err != nil || diff != "" {
		t.Error(diff, err)
	}
	outcome.ErrorKind = ""
	plain, _ := r.startAwait(spawned)()
	if diff := cmp.Diff(outcome, plain.Outcome); diff != "" {
		t.Error(diff)
	}
}

func TestOurHubGetsEveryField(t *testing.T) {
	r := connected(t, wire.Primary, durable)
	parent := r.spawn(spawnOp("parent"))
	op := fieldguard.Full[wire.SpawnOp]()
	op.Target.Labels, op.Token, op.Parent, op.Detached = nil, "", &parent.Handle, false // a child cannot be detached
	wait, frame := r.startSpawn(t.Context(), op)
	sent := peertest.Decode[wire.Delegate](r.t, frame.Params)
	if unset := fieldguard.Unset(sent); !cmp.Equal(unset, []string{"Request.Target.Labels", "Resent", "Scheduling.Detached"}) {
		t.Errorf("dropped: %v", unset)
	}
	if !cmp.Equal(sent.Request, op.Request) || sent.RetryOf != op.RetryOf || *sent.ParentID != "parent" || *sent.ParentAdmission != 1 {
		t.Errorf("got %s", frame.Params)
	}
	attempt := r.admit(frame)
	if spawned, err := wait(); err != nil || spawned.Ref != attempt.Ref("boot") {
		t.Errorf("got %+v, %v", spawned, err)
	}
}

func TestPlacementIsRefusedWheneverTheHubIsStock(t *testing.T) {
	r := connected(t, wire.Primary, ours)
	for _, placement := range []wire.Placement{{Profile: "reviewer"}, {Location: "api"}} {
		op := spawnOp("d")
		op.Placement = placement
		r.spawn(op)
		r.drop()
		r.reconnect(stock)
		_, err := r.Spawn(t.Context(), op)
		wantError(t, err, "a stock hub drops profile and location")
		r.wantSilence()
		r.drop()
		r.reconnect(ours)
	}
}

func TestARefusalIsPassedOnWithItsCode(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	wait, frame := r.startSpawn(t.Context(), spawnOp("d"))
	r.hub.Refuse(frame, wire.CodeNoTarget, "no such agent")
	if _, err := wait(); err == nil || err.Error() != "control plane returned an error: no such agent (code -32004)" {
		t.Fatalf("got %v", err)
	}
}

func TestAnOversizedPromptFailsAloneAndTheLinkSurvives(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	op := spawnOp("d")
	op.Prompt = strings.Repeat("p", wire.MaxFrameBytes-100)
	_, err := r.Spawn(t.Context(), op)
	wantError(t, err, "invalid request: the frame is over the limit of 1048576 bytes")
	r.spawn(spawnOp("next"))
}

func TestABadAckOverwritesNothing(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	live, ended := r.spawn(spawnOp("d")), r.spawn(spawnOp("d"))
	r.complete(ended, "kept")
	for _, ack := range []any{
		wire.Admitted{Attempt: live.Ref.Attempt()},
		wire.Admitted{Attempt: ended.Ref.Attempt()},
		wire.Admitted{Attempt: wire.Attempt{DelegationID: "other", Admission: 9}},
		wire.OK{OK: true},
	} {
		wait, frame := r.startSpawn(t.Context(), spawnOp("d"))
		r.hub.Answer(frame, ack)
		_, err := wait()
		wantError(t, err, "internal error: ")
	}
	r.wantState(live, "running")
	r.wantState(ended, "completed: kept")
}

func TestAResultRightBehindItsAckIsKept(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	for range 200 {
		wait, frame := r.startSpawn(t.Context(), spawnOp("d"))
		r.push(wire.MethodResult, completed(r.admit(frame), "quick"))
		spawned, err := wait()
		testkit.Must(t, err)
		r.wantState(spawned, "completed: quick")
	}
}

func TestRequestsWaitOutADialButNotABackoff(t *testing.T) {
	r := dialling(t, wire.Primary)
	wait := start(func() (*hubclient.Session, error) { return r.Session(t.Context()) })
	r.welcome(stock)
	_, err := wait()
	testkit.Must(t, err)
	r.drop()
	_, err = r.Spawn(t.Context(), spawnOp("d"))
	wantError(t, err, "control-plane client is not connected")
	_, err = r.ListAgents(t.Context(), wire.ListAgentsOp{})
	wantError(t, err, "control-plane client is not connected")
}

func TestACallerThatLeftStillSpawnsAndIsStillTracked(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	gone, leave := context.WithCancel(t.Context())
	leave()
	for range 20 {
		wait, frame := r.startSpawn(gone, spawnOp("d"))
		_, _ = wait()
		attempt := r.admit(frame)
		r.wantSilence()
		_, err := r.Act(t.Context(), wire.Act{Kind: wire.ActCancel, Ref: attempt.Ref(""), DryRun: true})
		testkit.Must(t, err)
	}
}

func TestWithheldRepliesAndDepartedCallersLeaveNothingBehind(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	patient, _ := r.startSpawn(t.Context(), spawnOp("patient"))
	ctx, leave := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	for range 2 * hubclient.MaxPendingCalls {
		callers.Go(func() { _, _ = r.Spawn(ctx, spawnOp("d")) })
	}
	for range hubclient.MaxPendingCalls - 1 {
		r.hub.Expect(wire.MethodDelegate)
	}
	leave()
	callers.Wait()
	r.wantSilence()
	r.clock.Advance(hubclient.CallTimeout)
	_, err := patient()
	wantError(t, err, "timed out: ")
	if r.spawn(spawnOp("next")); len(r.history.byHandle) != 1 {
		t.Errorf("%d entries", len(r.history.byHandle))
	}
}

func TestWorkSentToAPrimaryFailsAtOnce(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	attempt := wire.Attempt{DelegationID: "d", Admission: 7}
	r.hub.Write(wire.EncodeRequest(1, wire.MethodDelegate, wire.Assignment{Attempt: attempt}))
	var refused, ended bool
	for range 2 {
		_, data, err := r.hub.ReadMessage()
		testkit.Must(t, err)
		if frame, _ := wire.ParseFrame(data); frame.Method == nil {
			refused = frame.Error.Code == wire.CodePolicyDenied
		} else {
			result := peertest.Decode[wire.Result](r.t, frame.Params)
			ended = result.Attempt == attempt && result.Status == wire.Failed && strings.Contains(*result.Error, "lab/desk is a primary")
		}
	}
	if !refused || !ended {
		t.Errorf("refused: %v, ended: %v", refused, ended)
	}
}

func TestHubRequestsAreAnsweredAsStockDoes(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	for _, c := range []struct {
		method wire.Method
		params any
		want   wire.Code
	}{
		{wire.MethodCancel, wire.Cancel{}, 0},
		{wire.MethodResult, completed(wire.Attempt{}, "untracked"), 0},
		{wire.MethodResult, wire.Result{Outcome: wire.Outcome{Status: "odd"}}, wire.CodeInvalidParams},
		{wire.MethodDelegate, wire.Empty{}, wire.CodeInvalidParams},
		{"cp/other", wire.Empty{}, wire.CodeMethodNotFound},
	} {
		got := r.push(c.method, c.params)
		if c.want == 0 && string(got.Result) != `{"ok":true}` || c.want != 0 && (got.Error == nil || got.Error.Code != c.want) {
			t.Errorf("%s: got %s %v", c.method, got.Result, got.Error)
		}
	}
}

func TestTheRosterKeepsEveryField(t *testing.T) {
	r := connected(t, wire.Worker, stock)
	wait := start(func() (wire.AgentsReply, error) { return r.ListAgents(t.Context(), wire.ListAgentsOp{}) })
	r.hub.Answer(r.hub.Expect(wire.MethodListAgents), fieldguard.Full[wire.Roster]())
	if listed, err := wait(); err != nil || len(fieldguard.Unset(listed)) > 0 {
		t.Errorf("dropped: %v, %v", fieldguard.Unset(listed), err)
	}
}

func BenchmarkSpawnAndComplete(b *testing.B) {
	r := connected(b, wire.Primary, ours)
	b.ReportAllocs()
	for b.Loop() {
		r.complete(r.spawn(spawnOp("d")), "done")
	}
}
