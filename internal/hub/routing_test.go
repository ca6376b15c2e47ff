package hub_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"inflight/internal/config"
	"inflight/internal/testkit/hubtest"
	"inflight/model/wire"
)

var pool = wire.Labels{"pool": "a"}

func (f *fleet) poolWork(id any) wire.Delegate {
	work := f.work(wire.DelegationID(fmt.Sprint(id)), "")
	work.Target = wire.Target{Labels: pool}
	return work
}

func TestActivatingAndFailedWorkersGoLast(t *testing.T) {
	f := start(t)
	planner := f.join("planner")
	for _, state := range []wire.LocationState{wire.LocationReady, wire.LocationEvicted, wire.LocationUnreported, wire.LocationActivating, wire.LocationFailed} {
		worker := f.join("builder", instance(wire.InstanceID(state)), labels(pool), slots(2))
		if state != wire.LocationUnreported {
			worker.ok(wire.MethodReadiness, located(state))
		}
	}
	var order []wire.InstanceID
	for i := range 10 {
		order = append(order, planner.describe(f.delegate(planner, f.poolWork(i))).ToInstance)
	}
	same(t, "the order", order, []wire.InstanceID{
		"unreported", "evicted", "ready", "unreported", "evicted", "ready", "activating", "activating", "failed", "failed",
	})
}

func TestARefusalSaysWhyForEachCandidate(t *testing.T) {
	f := start(t)
	planner, wall := f.join("planner"), f.watch(f.join("wall"))
	planner.refused(wire.MethodDelegate, f.poolWork("a"), wire.CodeNoTarget, "no worker is connected")
	planner.refused(wire.MethodDelegate, f.work("a", "builder"), wire.CodeNoTarget, "builder is offline")
	planner.refused(wire.MethodDelegate, f.work("a", "bilder"), wire.CodeNoTarget, "no agent with that name")
	planner.refused(wire.MethodDelegate, f.work("a", "triage"), wire.CodeNoTarget, "type primary")
	f.join("tester", labels(wire.Labels{"pool": "b"}))
	planner.refused(wire.MethodDelegate, f.poolWork("a"), wire.CodeNoTarget, "tester: labels differ")

	f.join("builder", labels(pool), slots(1)).ok(wire.MethodReadiness, located(wire.LocationFailed))
	f.join("linter", labels(pool)).ok(wire.MethodReadiness, wire.Readiness{Draining: true})
	f.delegate(planner, f.poolWork("a"))
	planner.refused(wire.MethodDelegate, f.poolWork("b"), wire.CodeSaturated, "builder: full (1/1), plugins failed", "linter: draining", "tester: labels differ")

	refusals := wall.catchUp().noted(wire.EventRefused)
	same(t, "refusals noted", len(refusals), 6)
	same(t, "the last", *refusals[5].Refusal, wire.Refusal{ID: "b", Target: wire.Target{Labels: pool}, Code: wire.CodeSaturated})
}

func TestAPlacementGoesOnlyToAWorkerThatTakesIt(t *testing.T) {
	f := start(t)
	planner := f.join("planner")
	work := f.poolWork("a")
	work.Placement = wire.Placement{Profile: "review", Location: "docs"}
	f.join("tester", labels(pool))
	planner.refused(wire.MethodDelegate, work, wire.CodeNoTarget, "tester", "profile")

	builder, linter := f.join("builder", labels(pool), ours), f.join("linter", labels(pool), ours)
	builder.ok(wire.MethodReadiness, wire.Readiness{Locations: []wire.Location{{Name: "docs", State: wire.LocationEvicted}}})
	linter.ok(wire.MethodReadiness, located(wire.LocationReady))
	f.delegate(planner, work)
	same(t, "the placement", next[wire.Assignment](builder, wire.MethodDelegate).Placement, work.Placement)
}

func TestAdditionsGoOnlyToPeersThatDeclaredThem(t *testing.T) {
	fields := func(p *peer, method wire.Method) []string {
		return slices.Sorted(maps.Keys(next[map[string]any](p, method)))
	}
	for _, c := range []struct {
		trait              trait
		assignment, result []string
	}{
		{slots(1), []string{"admission", "chain", "deadline", "delegation_id", "from", "prompt"}, []string{"admission", "delegation_id", "status"}},
		{ours, []string{"admission", "chain", "deadline", "delegation_id", "from", "may_initiate", "prompt"}, []string{"admission", "delegation_id", "error_kind", "status"}},
	} {
		f := start(t, trees)
		planner, builder := f.join("planner", c.trait), f.join("builder", c.trait)
		work := f.work("job", "builder")
		work.DeadlineSecs = 300
		ref := f.delegate(planner, work)
		same(t, "the assignment's fields", fields(builder, wire.MethodDelegate), c.assignment)
		builder.ok(wire.MethodProgress, f.report(ref, holding("r")))
		if answer := planner.Exchange(wire.MethodAct, wire.Act{Kind: wire.ActApprove, Ref: ref, Request: "r"}); (answer.Error == nil) != (len(builder.drain()) == 1) {
			t.Errorf("an approval's answer (%v) disagrees with what the worker got", answer.Error)
		}
		builder.ok(wire.MethodResult, wire.Result{Attempt: ref.Attempt(), Outcome: wire.Outcome{Status: wire.Failed, ErrorKind: wire.ErrorPluginFailed}})
		same(t, "the result's fields", fields(planner, wire.MethodResult), c.result)
	}
}

func TestMayInitiateFollowsDepth(t *testing.T) {
	f := start(t, hubtest.Policy(config.Policy{MaxDepth: 2, AllowWorkerInitiation: true}))
	builder, linter := f.join("builder", ours), f.join("linter", ours)
	root := f.delegate(f.join("planner"), f.work("root", "builder"))
	f.delegate(builder, f.child(root, "leaf", "linter"))
	same(t, "at depth 1", next[wire.Assignment](builder, wire.MethodDelegate).MayInitiate, true)
	same(t, "at the greatest depth", next[wire.Assignment](linter, wire.MethodDelegate).MayInitiate, false)
}

func TestARowHoldsEveryAuthoredFieldAndRecallTheWholeText(t *testing.T) {
	f := start(t, withHistory(t), hubtest.Configure(func(c *config.Hub) { c.MaxEventExcerptBytes = 64 }))
	planner, builder := f.join("planner"), f.join("builder", ours)
	original := f.delegate(planner, f.work("original", "builder"))
	work := f.work("retry", "builder")
	work.Prompt, work.DeadlineSecs, work.RetryOf = fmt.Sprintf("First line\n%0200d", 0), 300, original
	work.Placement = wire.Placement{Profile: "review", Location: "docs"}
	ref := f.delegate(planner, work)
	same(t, "the retries", planner.describe(original).Retries, []wire.Ref{ref})
	same(t, "the request while it runs", call[wire.Whole](planner, wire.MethodRecall, ref), wire.Whole{Request: work.Request})
	builder.finish(ref, wire.Completed, work.Prompt)

	excerpt := wire.Truncate(work.Prompt, 64)
	want := wire.Detail{Prompt: excerpt, PromptBytes: len(work.Prompt), Result: excerpt, Delegation: wire.Delegation{
		Ref: ref, Namespace: "test", From: "test/planner", To: "test/builder", State: wire.StateCompleted,
		FromInstance: "planner-1", ToInstance: "builder-1", ServedBy: 2, Started: f.now(), Deadline: work.Deadline, Ended: f.now(),
		Chain: []wire.AgentID{"test/planner"}, RetryOf: original, Target: work.Target, DeadlineSecs: 300, Placement: work.Placement,
		Fingerprint: work.Fingerprint(), Summary: "First line", Conclusion: "First line",
		Activity: wire.Activity{Phase: wire.PhaseStarting, LastActivity: f.now()},
	}}
	for range 2 {
		oncall := f.join("oncall")
		same(t, "the detail", oncall.describe(ref), want)
		same(t, "the whole", call[wire.Whole](oncall, wire.MethodRecall, ref), wire.Whole{Request: work.Request, Outcome: &wire.Outcome{Status: wire.Completed, Result: &work.Prompt}})
		f.Restart()
	}
}
