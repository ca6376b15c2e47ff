package hub_test

import (
	"strings"
	"testing"
	"time"

	"inflight/model/wire"
)

func TestOperatorCancelEndsTheTreeAndTellsEveryone(t *testing.T) {
	f := start(t, trees)
	planner, oncall, wall := f.join("planner"), f.join("oncall"), f.watch(f.join("wall"))
	builder, linter, tester := f.join("builder", ours), f.join("linter", ours), f.join("tester")
	root := f.delegate(planner, f.work("root", "builder"))
	middle := f.delegate(builder, f.child(root, "middle", "linter"))
	leaf := f.delegate(linter, f.child(middle, "leaf", "tester"))
	bystander := f.delegate(planner, f.work("bystander", "tester"))
	same(t, "the children shown", wall.describe(root).Children, []wire.Ref{middle, leaf})
	linter.finish(middle, wire.Completed, "left the leaf running")

	cancel := wire.Act{Kind: wire.ActCancel, Ref: root, User: "root", Reason: "stuck", DryRun: true}
	same(t, "a dry run's children", oncall.act(cancel).Children, []wire.Ref{leaf})
	same(t, "the state after a dry run", wall.describe(root).State, wire.StateRunning)
	cancel.DryRun = false
	same(t, "the children", oncall.act(cancel).Children, []wire.Ref{leaf})

	for initiator, ref := range map[*peer]wire.Ref{planner: root, linter: leaf} {
		result := next[wire.Result](initiator, wire.MethodResult)
		same(t, "the result", result, wire.Result{Attempt: ref.Attempt(), Outcome: wire.Outcome{Status: wire.Cancelled, Error: new("cancelled by test/oncall (root): stuck")}})
	}
	same(t, "the root's cancel", next[wire.Cancel](builder, wire.MethodCancel).Attempt, root.Attempt())
	same(t, "the leaf's cancel", next[wire.Cancel](tester, wire.MethodCancel).Attempt, leaf.Attempt())
	wall.catchUp()
	same(t, "who cancelled", wall.rows[root].CancelledBy, wire.Actor{By: "test/oncall", User: "root", Reason: "stuck", At: f.now()})
	same(t, "stops", []wire.Stop{wall.rows[root].Stop, wall.rows[leaf].Stop}, []wire.Stop{wire.StopRequested, wire.StopUnconfirmed})
	same(t, "the bystander", wall.rows[bystander].State, wire.StateRunning)
	audit := wall.noted(wire.EventAct)
	same(t, "acts noted", len(audit), 1)
	same(t, "the act", *audit[0].Act, cancel)
	same(t, "the leaf's acts", wall.describe(leaf).Acts, audit)

	f.join("oncall").refused(wire.MethodAct, wire.Act{Kind: wire.ActCancel, Ref: root}, wire.CodeTooLate, "test/oncall (root): stuck", "09:00:00")
	oncall.refused(wire.MethodAct, wire.Act{Kind: wire.ActCancel, Ref: middle}, wire.CodeTooLate, "completed")
}

func TestAnActHitsOnlyTheAttemptThatItNames(t *testing.T) {
	f := start(t)
	planner, oncall, builder := f.join("planner"), f.join("oncall"), f.join("builder")
	first := f.delegate(planner, f.work("job", "builder"))
	builder.finish(first, wire.Failed, "")
	second := f.delegate(planner, f.work("job", "builder"))
	for ref, code := range map[wire.Ref]wire.Code{
		first: wire.CodeTooLate,
		{Boot: "earlier", ID: "job", Admission: second.Admission}:  wire.CodeNotFound,
		{Boot: f.Boot(), ID: "other", Admission: second.Admission}: wire.CodeNotFound,
		{Boot: f.Boot(), ID: "job"}:                                wire.CodeInvalidParams,
		{ID: "job", Admission: second.Admission}:                   wire.CodeInvalidParams,
	} {
		oncall.refused(wire.MethodAct, wire.Act{Kind: wire.ActCancel, Ref: ref}, code)
	}
	same(t, "the latest attempt", oncall.describe(wire.Ref{ID: "job"}).Ref, second)
	same(t, "its state", oncall.describe(second).State, wire.StateRunning)
}

func TestEachRoleMayCallOnlyWhatItShould(t *testing.T) {
	const allowed, denied, unseen = wire.Code(0), wire.CodePolicyDenied, wire.CodeNotFound
	f := start(t)
	callers := []*peer{f.join("planner"), f.join("triage"), f.join("oncall"), f.join("builder", ours), f.join("wall"), f.join("stranger"), f.join("window")}
	ref := f.delegate(callers[0], f.work("job", "builder"))
	callers[3].ok(wire.MethodProgress, f.report(ref, holding("r1")))
	act := func(kind wire.ActKind) wire.Act {
		return wire.Act{Kind: kind, Ref: ref, Request: "r1", Agent: "builder", DryRun: true}
	}
	for _, c := range []struct {
		method wire.Method
		params any
		want   [7]wire.Code // initiator, another primary, operator, worker, observer, and another namespace's operator and observer
	}{
		{wire.MethodAct, act(wire.ActCancel), [7]wire.Code{allowed, denied, allowed, denied, denied, unseen, denied}},
		{wire.MethodAct, act(wire.ActApprove), [7]wire.Code{allowed, denied, allowed, denied, denied, unseen, denied}},
		{wire.MethodAct, act(wire.ActDeny), [7]wire.Code{allowed, denied, allowed, denied, denied, unseen, denied}},
		{wire.MethodAct, act(wire.ActCordon), [7]wire.Code{denied, denied, allowed, denied, denied, unseen, denied}},
		{wire.MethodAct, act(wire.ActUncordon), [7]wire.Code{denied, denied, wire.CodeTooLate, denied, denied, unseen, denied}},
		{wire.MethodRecall, ref, [7]wire.Code{allowed, denied, allowed, denied, denied, unseen, denied}},
		{wire.MethodDescribe, ref, [7]wire.Code{allowed, denied, allowed, denied, allowed, unseen, unseen}},
		{wire.MethodHistory, wire.HistoryQuery{}, [7]wire.Code{denied, denied, allowed, denied, allowed, allowed, allowed}},
		{wire.MethodWatch, wire.Empty{}, [7]wire.Code{denied, denied, denied, denied, allowed, denied, allowed}},
		{wire.MethodReadiness, located(wire.LocationReady), [7]wire.Code{denied, denied, denied, allowed, denied, denied, denied}},
		{wire.MethodProgress, f.report(ref, holding("r1")), [7]wire.Code{denied, denied, denied, allowed, denied, denied, denied}},
		{wire.MethodWhoami, wire.Empty{}, [7]wire.Code{}},
		{wire.MethodDiscover, wire.Empty{}, [7]wire.Code{}},
	} {
		var got [7]wire.Code
		for i, caller := range callers {
			if answer := caller.Exchange(c.method, c.params); answer.Error != nil {
				got[i] = answer.Error.Code
			}
		}
		same(t, string(c.method), got, c.want)
	}
	callers[1].refused(wire.MethodAct, act(wire.ActCancel), denied, "test/triage", "operator = true")
	same(t, "another namespace's history", call[wire.HistoryPage](callers[6], wire.MethodHistory, wire.HistoryQuery{}).Delegations, nil)
	same(t, "another namespace's rows", len(f.watch(callers[6]).catchUp().rows), 0)
	same(t, "whoami", call[wire.Identity](callers[2], wire.MethodWhoami, nil), wire.Identity{Boot: f.Boot(), Namespace: "test", Name: "oncall", Type: wire.Primary, Operator: true, MaxDeadlineSecs: 1800, TakesBudgets: true})
}

func TestAHoldIsDecidedOnce(t *testing.T) {
	f := start(t)
	planner, oncall, builder := f.join("planner"), f.join("oncall"), f.join("builder", ours)
	ref := f.delegate(planner, f.work("deploy", "builder"))
	approve := wire.Act{Kind: wire.ActApprove, Ref: ref, Request: "r1", User: "root"}
	oncall.refused(wire.MethodAct, approve, wire.CodeNotFound, "not held")

	builder.ok(wire.MethodProgress, f.report(ref, holding("r1")))
	held := oncall.describe(ref)
	same(t, "the held row", []any{held.State, held.Request, held.Asks}, []any{wire.StateHeld, wire.RequestID("r1"), "kubectl rollout restart"})
	oncall.refused(wire.MethodAct, wire.Act{Kind: wire.ActApprove, Ref: ref, Request: "r0"}, wire.CodeNotFound, "r1")
	oncall.act(approve)
	same(t, "the decision", next[wire.Decision](builder, wire.MethodDecide),
		wire.Decision{Attempt: ref.Attempt(), Request: "r1", Approve: true, Actor: wire.Actor{By: "test/oncall", User: "root", At: f.now()}})

	builder.ok(wire.MethodProgress, f.report(ref, holding("r1"))) // it crossed the decision
	same(t, "the state after a stale report", oncall.describe(ref).State, wire.StateRunning)
	planner.refused(wire.MethodAct, wire.Act{Kind: wire.ActDeny, Ref: ref, Request: "r1"}, wire.CodeTooLate, "approved", "test/oncall (root)")

	builder.ok(wire.MethodProgress, f.report(ref, holding("r2")))
	oncall.refused(wire.MethodAct, approve, wire.CodeTooLate)
	oncall.act(wire.Act{Kind: wire.ActDeny, Ref: ref, Request: "r2"})
	same(t, "the second decision", next[wire.Decision](builder, wire.MethodDecide).Approve, false)

	builder.ok(wire.MethodProgress, f.report(ref, holding("r3")))
	f.pass(5 * time.Minute)
	ended := oncall.describe(ref)
	same(t, "a hold at its deadline", []any{ended.State, ended.Request, ended.Hold == nil}, []any{wire.StateTimeout, wire.RequestID(""), true})
	oncall.refused(wire.MethodAct, wire.Act{Kind: wire.ActApprove, Ref: ref, Request: "r3"}, wire.CodeTooLate, "timeout")
	for _, frame := range builder.drain() {
		same(t, "an extra decision", *frame.Method == wire.MethodDecide, false)
	}
}

func TestACordonOutlivesConnectionsAndRestarts(t *testing.T) {
	f := start(t, withHistory(t))
	planner, oncall, builder := f.join("planner"), f.join("oncall"), f.join("builder")
	running := f.delegate(planner, f.work("running", "builder"))
	cordon := wire.Act{Kind: wire.ActCordon, Agent: "builder", User: "root", Reason: "bad disk"}
	oncall.act(cordon)
	oncall.refused(wire.MethodAct, cordon, wire.CodeTooLate, "test/oncall (root): bad disk")
	planner.refused(wire.MethodDelegate, f.work("new", "builder"), wire.CodeSaturated, "builder: cordoned")
	builder.finish(running, wire.Completed, "")
	same(t, "the work it had", next[wire.Result](planner, wire.MethodResult).Status, wire.Completed)

	f.Restart()
	same(t, "the offline row's cordon", f.watch(f.join("wall")).catchUp().agent("builder")[0].Cordon.Reason, "bad disk")
	planner, oncall, _ = f.join("planner"), f.join("oncall"), f.join("builder", instance("new"))
	planner.refused(wire.MethodDelegate, f.work("new", "builder"), wire.CodeSaturated, "cordoned")
	oncall.refused(wire.MethodAct, wire.Act{Kind: wire.ActUncordon, Agent: "builder", InstanceID: "new"}, wire.CodeInvalidParams, "by name")
	uncordon := wire.Act{Kind: wire.ActUncordon, Agent: "builder", User: "root"}
	oncall.act(uncordon)
	oncall.refused(wire.MethodAct, uncordon, wire.CodeTooLate, "already uncordoned", "(root)")
	f.delegate(planner, f.work("new", "builder"))

	f.Restart()
	f.join("builder")
	f.delegate(f.join("planner"), f.work("new", "builder"))
}

func TestACordonCanNameOneInstance(t *testing.T) {
	f := start(t)
	planner, oncall, _ := f.join("planner"), f.join("oncall"), f.join("builder", instance("old"))
	newer := f.join("builder", instance("new"))
	oncall.refused(wire.MethodAct, wire.Act{Kind: wire.ActCordon, Agent: "builder", InstanceID: "typo"}, wire.CodeNotFound)
	oncall.refused(wire.MethodAct, wire.Act{Kind: wire.ActCordon, Agent: "planner"}, wire.CodeInvalidParams, "only workers")
	oncall.act(wire.Act{Kind: wire.ActCordon, Agent: "builder", InstanceID: "new"})
	f.leave(newer)
	f.join("builder", instance("new"))
	same(t, "who serves", oncall.describe(f.delegate(planner, f.work("a", "builder"))).ToInstance, "old")
	oncall.act(wire.Act{Kind: wire.ActUncordon, Agent: "builder"})
	same(t, "who serves", oncall.describe(f.delegate(planner, f.work("b", "builder"))).ToInstance, "new")
}

func TestAnObserverGetsAnExcerptOfAHoldAndARecallAllOfIt(t *testing.T) {
	f := start(t)
	planner, builder, wall := f.join("planner"), f.join("builder", ours), f.join("wall")
	ref := f.delegate(planner, f.work("job", "builder"))
	report := func(hold wire.Hold) {
		builder.ok(wire.MethodProgress, f.report(ref, func(r *wire.Report) { r.Hold = &hold }))
	}
	short := wire.Hold{Request: "r", ToolCall: wire.ToolCall{Kind: wire.ToolEdit}, Command: "ls", Diff: "+a", Fields: []wire.Field{{Name: "n", Value: "v"}}}
	report(short)
	same(t, "a short request", *wall.describe(ref).Hold, short)

	long := strings.Repeat("é", 10_000) + "THE END"
	for _, lengthen := range []func(*wire.Hold){
		func(h *wire.Hold) { h.Command = long },
		func(h *wire.Hold) { h.Text = long },
		func(h *wire.Hold) { h.Diff = long },
		func(h *wire.Hold) { h.Fields = []wire.Field{{Name: "n", Value: long}, {Name: "m", Value: long}} },
		func(h *wire.Hold) { h.Form = []wire.Input{{Key: "k", Type: wire.InputText, Description: long}} },
	} {
		whole := short
		lengthen(&whole)
		report(whole)
		seen := wall.describe(ref).Hold
		if encoded, _ := wire.Marshal(seen); !seen.Excerpt || !seen.Cut || len(encoded) > 4096+256 {
			t.Errorf("an observer read %d bytes: %.200s", len(encoded), encoded)
		}
		for _, reader := range []*peer{planner, f.join("oncall")} {
			same(t, "what a recall has", *call[wire.Whole](reader, wire.MethodRecall, ref).Hold, whole)
		}
	}
}
