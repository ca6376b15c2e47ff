package hub_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"inflight/internal/config"
	"inflight/internal/testkit/hubtest"
	"inflight/model/wire"
)

func (f *fleet) pooled(id wire.DelegationID, pool string, priority wire.Priority) wire.Delegate {
	work := f.detached(id, "")
	work.Target, work.Priority = wire.Target{Labels: wire.Labels{"pool": pool}}, priority
	return work
}

// workThrough finishes each assignment as it comes, and returns their ids.
func (f *fleet) workThrough(worker *peer) (done []wire.DelegationID) {
	for len(worker.calls()) > 0 {
		assignment := next[wire.Assignment](worker, wire.MethodDelegate)
		worker.finish(assignment.Ref(""), wire.Completed, "")
		done = append(done, assignment.DelegationID)
	}
	return done
}

func TestTheQueueGoesByPriorityAndAgeAndNothingBlocksIt(t *testing.T) {
	f := start(t, withMetrics)
	oncall, builder, v1 := f.runtime("oncall"), f.join("builder", slots(1), labels(wire.Labels{"pool": "a"})), f.join("wall")
	f.delegate(oncall, f.pooled("first", "a", 0))
	stuck := f.delegate(oncall, f.pooled("for a worker that is offline", "b", 9))
	f.pass(time.Minute)
	f.delegate(oncall, f.pooled("old", "a", 0))
	f.delegate(oncall, f.detached("by name", "builder"))
	f.delegate(oncall, f.pooled("low", "a", -1))
	f.delegate(oncall, f.pooled("urgent", "a", 5))
	cancelled := f.delegate(oncall, f.pooled("cancelled", "a", 7))
	attached := f.work("attached", "builder")
	oncall.refused(wire.MethodDelegate, attached, wire.CodeSaturated, "full (1/1)")
	attached.Queue = true
	same(t, "a queued ack's worker", call[wire.Admitted](oncall, wire.MethodDelegate, attached).AssignedTo, "")

	row := f.row(cancelled)
	same(t, "a queued row", []any{row.State, row.Queued, row.To, row.Deadline}, []any{wire.StateWaiting, true, wire.AgentID(""), wire.Time{}})
	contains(t, f.scrape(), `inflight_delegations_queued{namespace="test"} 7`, `inflight_queue_oldest_age_seconds{namespace="test"} 60`)
	same(t, "the work that a v1 observer has heard of", len(slices.DeleteFunc(v1.drain(), func(frame wire.Frame) bool {
		return !strings.Contains(string(frame.Params), "delegation_")
	})), 1)
	oncall.act(wire.Act{Kind: wire.ActCancel, Ref: cancelled})
	same(t, "its stop", f.row(cancelled).Stop, wire.StopConfirmed)

	same(t, "the order", f.workThrough(builder), []wire.DelegationID{"first", "urgent", "old", "by name", "attached", "low"})
	same(t, "when its worker comes", f.workThrough(f.join("linter", labels(wire.Labels{"pool": "b"}))), []wire.DelegationID{stuck.ID})
	same(t, "leaks", f.Leaks(), nil)
}

func TestWhatCanNeverRunIsRefusedAtOnce(t *testing.T) {
	f := start(t, trees, hubtest.Configure(func(c *config.Hub) { c.MaxQueuedDelegations = 1 }))
	planner, builder := f.runtime("planner"), f.runtime("builder", slots(1), labels(wire.Labels{"pool": "a"}))
	f.join("linter")
	f.leave(f.join("tester", labels(wire.Labels{"pool": "c"})))
	parent := f.delegate(planner, f.pooled("parent", "a", 0))
	planner.refused(wire.MethodDelegate, f.detached("job", "nobody"), wire.CodeNoTarget, "no agent with that name")
	planner.refused(wire.MethodDelegate, f.detached("job", "triage"), wire.CodeNoTarget, "primary")
	planner.refused(wire.MethodDelegate, f.pooled("job", "typo", 0), wire.CodeNoTarget, "labels differ")
	builder.refused(wire.MethodDelegate, f.detached("job", "linter"), wire.CodePolicyDenied, "may not detach")

	tooLong, onStock, escapes := f.detached("job", "builder"), f.detached("job", "linter"), f.detached("job", "builder")
	tooLong.DeadlineSecs, onStock.Profile, escapes.Prompt = 1801, "reviewer", strings.Repeat("\x01", 174_700)
	planner.refused(wire.MethodDelegate, tooLong, wire.CodePolicyDenied, "max_deadline_secs")
	planner.refused(wire.MethodDelegate, onStock, wire.CodeNoTarget, "stock")
	planner.refused(wire.MethodDelegate, escapes, wire.CodeInvalidParams, "frame")

	child := f.child(parent, "child", "")
	child.Target, child.Queue = wire.Target{Labels: wire.Labels{"pool": "a"}}, true
	builder.refused(wire.MethodDelegate, child, wire.CodeSaturated, "full (1/1)") // only its parent's slot would do

	f.delegate(planner, f.pooled("for the labels last seen", "c", 0))
	planner.refused(wire.MethodDelegate, f.detached("job", "builder"), wire.CodeSaturated, "max_queued_delegations")

	f.Edit(metadataOnly)
	planner.refused(wire.MethodDelegate, f.detached("job", "linter"), wire.CodePolicyDenied, "metadata_only")
	waits := f.work("job", "builder")
	waits.Queue = true
	planner.refused(wire.MethodDelegate, waits, wire.CodeSaturated, "metadata_only")
}

func TestChildrenDoNotWaitForEachOthersParents(t *testing.T) {
	f := start(t, trees)
	planner, builder, linter := f.runtime("planner"), f.runtime("builder", slots(1)), f.runtime("linter", slots(1))
	a, b := f.delegate(planner, f.work("a", "builder")), f.delegate(planner, f.work("b", "linter"))
	ofA, ofB := f.child(a, "child of a", "linter"), f.child(b, "child of b", "builder")
	ofA.Queue, ofB.Queue = true, true
	child := f.delegate(builder, ofA)
	linter.refused(wire.MethodDelegate, ofB, wire.CodeSaturated)
	linter.finish(b, wire.Completed, "")
	same(t, "the first child's worker", f.row(child).To, "test/linter")
}

func TestTheQueueWaitsOutACordonAFailedPluginAndTheHubsLimit(t *testing.T) {
	f := start(t, hubtest.Configure(func(c *config.Hub) { c.MaxInflightDelegations = 1 }))
	oncall, builder, linter := f.runtime("oncall"), f.runtime("builder"), f.runtime("linter")
	builder.ok(wire.MethodReadiness, located(wire.LocationFailed))
	ref := f.delegate(oncall, f.detached("job", "builder"))
	waits := func(why string) {
		t.Helper()
		same(t, "queued "+why, f.row(ref).Queued, true)
	}
	waits("for a plugin")
	oncall.act(wire.Act{Kind: wire.ActCordon, Agent: "builder"})
	builder.ok(wire.MethodReadiness, located(wire.LocationReady))
	waits("for a cordon")
	other := f.delegate(oncall, f.work("other", "linter"))
	oncall.act(wire.Act{Kind: wire.ActUncordon, Agent: "builder"})
	waits("for the hub's limit")
	linter.finish(other, wire.Completed, "")
	same(t, "at last", f.workThrough(builder), []wire.DelegationID{"job"})

	mistyped := f.detached("mistyped", "builder")
	mistyped.Location = "nowhere"
	same(t, "a location that no worker has goes to fail", f.row(f.delegate(oncall, mistyped)).To, "test/builder")
}

func TestQueueingAndHoldsDoNotUseUpRunTime(t *testing.T) {
	f := start(t, trees, hubtest.Configure(func(c *config.Hub) { c.LeaseExpirySecs, c.MaxQueueWaitSecs, c.MaxHoldSecs = 1e6, 7200, 3600 }))
	oncall := f.runtime("oncall")
	ref, forgotten := f.delegate(oncall, f.detached("job", "builder")), f.delegate(oncall, f.detached("forgotten", "builder"))
	unserved := f.delegate(oncall, f.detached("unserved", "tester"))
	attached := f.work("attached", "tester")
	attached.Queue = true
	impatient := f.delegate(oncall, attached)
	f.pass(time.Hour)
	same(t, "attached work at its deadline", f.row(impatient).State, wire.StateTimeout)

	builder := f.runtime("builder")
	assignment := next[wire.Assignment](builder, wire.MethodDelegate)
	same(t, "its time", []any{assignment.RunSecs, assignment.Deadline}, []any{uint64(600), f.now().Shifted(10 * time.Minute)})
	f.pass(9 * time.Minute)
	builder.ok(wire.MethodProgress, f.report(ref, holding("r")))
	builder.ok(wire.MethodProgress, f.report(forgotten, holding("r")))
	f.pass(59 * time.Minute)
	oncall.act(wire.Act{Kind: wire.ActApprove, Ref: ref, Request: "r"})
	same(t, "the deadline after the hold", f.row(ref).Deadline, f.now().Shifted(time.Minute))
	f.join("linter")
	same(t, "a child's deadline", f.row(f.delegate(builder, f.child(ref, "child", "linter"))).Deadline, f.row(ref).Deadline)
	f.pass(time.Minute)
	for ref, words := range map[wire.Ref]string{ref: "deadline exceeded", forgotten: "max_hold_secs", unserved: "still queued"} {
		row := f.row(ref)
		same(t, ref.Label(), row.State, wire.StateTimeout)
		contains(t, row.Error, words)
	}
}

func TestAStockWorkerGetsDetachedWorkAsV1(t *testing.T) {
	f := start(t)
	builder := f.join("builder")
	work := f.detached("job", "builder")
	work.DeadlineSecs = 0
	ref := f.delegate(f.runtime("planner"), work)
	same(t, "its assignment", next[wire.Assignment](builder, wire.MethodDelegate), wire.Assignment{
		Attempt: ref.Attempt(), Prompt: "Do job", Deadline: f.now().Shifted(5 * time.Minute), From: "test/planner", Chain: []wire.AgentID{"test/planner"},
	})
}
