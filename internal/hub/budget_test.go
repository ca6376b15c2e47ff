package hub_test

import (
	"strings"
	"testing"
	"time"

	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

func enforcesBudgets(r *wire.Register) { r.Features = append(r.Features, wire.FeatureBudget) }

func costing(amount float64, currency string) func(*wire.Report) {
	return func(r *wire.Report) { r.Usage = wire.Usage{Cost: amount, Currency: currency} }
}

func TestABudgetGoesOnlyToAWorkerThatEnforcesIt(t *testing.T) {
	f := start(t, withHistory(t))
	oncall, older := f.runtime("oncall"), f.join("builder", ours, slots(1))
	f.join("tester")
	limited := func(work wire.Delegate) wire.Delegate {
		work.Budget = wire.Budget{MaxToolCalls: 20, MaxCost: 1.5}
		return work
	}
	for _, name := range []wire.AgentName{"builder", "tester"} {
		oncall.refused(wire.MethodDelegate, limited(f.work("a", name)), wire.CodeNoTarget, "cannot enforce a budget")
		oncall.refused(wire.MethodDelegate, limited(f.detached("a", name)), wire.CodeNoTarget, "cannot enforce a budget")
	}
	negative := f.work("a", "builder")
	negative.MaxCost = -1
	oncall.refused(wire.MethodDelegate, negative, wire.CodeInvalidParams, "max_cost")

	// In the queue it waits for a worker that can, and holds up no work that any can take.
	f.leave(older)
	waiting, plain := f.delegate(oncall, limited(f.detached("limited", "builder"))), f.delegate(oncall, f.detached("plain", "builder"))
	older = f.join("builder", ours)
	same(t, "what the older worker gets", next[wire.Assignment](older, wire.MethodDelegate).Attempt, plain.Attempt())
	same(t, "still queued", f.row(waiting).Queued, true)
	f.kill()
	given := next[wire.Assignment](f.runtime("builder", enforcesBudgets), wire.MethodDelegate)
	want := limited(wire.Delegate{}).Budget
	same(t, "the budget, after a restart", []any{given.Attempt, given.Budget, f.row(waiting).Budget}, []any{waiting.Attempt(), want, want})
}

func TestDescendantsCountAgainstEveryAncestor(t *testing.T) {
	f := start(t, trees, withHistory(t))
	planner, builder := f.runtime("planner"), f.runtime("builder", enforcesBudgets)
	linter, tester := f.runtime("linter"), f.runtime("tester")
	root := f.delegate(planner, f.work("root", "builder"))
	child := f.delegate(builder, f.child(root, "child", "linter"))
	grandchild := f.delegate(linter, f.child(child, "grandchild", "tester"))
	told := func() []wire.Money { return next[peerwire.ChildCosts](builder, peerwire.MethodChildCosts).Costs }

	tester.ok(wire.MethodProgress, f.report(grandchild, costing(0.25, "USD")))
	same(t, "the first total", told(), []wire.Money{{Amount: 0.25, Currency: "USD"}})
	tester.finish(grandchild, wire.Completed, "done")
	tester.ok(wire.MethodProgress, f.report(grandchild, func(r *wire.Report) { costing(0.5, "USD")(r); r.Final, r.Stopped = true, true }))
	same(t, "with a cost that came after the ending", told(), []wire.Money{{Amount: 0.5, Currency: "USD"}})
	linter.ok(wire.MethodProgress, f.report(child, costing(2, "EUR")))
	both := []wire.Money{{Amount: 2, Currency: "EUR"}, {Amount: 0.5, Currency: "USD"}}
	same(t, "two currencies", told(), both)
	same(t, "the child's own descendants", f.row(child).ChildCosts, both[1:])
	same(t, "what a worker without the feature is sent", linter.calls(), []wire.Method{wire.MethodDelegate, wire.MethodResult})

	f.kill()
	linter = f.back("linter", serving(child))
	linter.ok(wire.MethodProgress, f.report(child, costing(2, "EUR"))) // as a worker does on its return
	builder, _ = f.attach("builder", peerwire.Reattach{Serving: []wire.Ref{root}, Awaiting: []wire.Ref{child}}, enforcesBudgets)
	f.pass(time.Second)
	same(t, "after a restart", told(), both)
	f.pass(time.Second)
	same(t, "what is sent with no change", builder.calls(), nil)
}

func TestSpendIsCountedOnceAndByCurrency(t *testing.T) {
	f := start(t, withMetrics)
	planner, builder := f.join("planner"), f.join("builder", ours)
	for id, currency := range map[wire.DelegationID]string{"a": "USD", "b": "usd", "c": "EUR", "d": "credits"} {
		ref := f.delegate(planner, f.work(id, "builder"))
		for _, amount := range []float64{1, 1, 1.5} {
			builder.ok(wire.MethodProgress, f.report(ref, func(r *wire.Report) { costing(amount, currency)(r); r.ToolCalls, r.Usage.Tokens = 3, 100 }))
		}
		builder.finish(ref, wire.Completed, "")
	}
	builder.finish(f.delegate(planner, f.work("silent", "builder")), wire.Completed, "")
	scrape := f.scrape()
	contains(t, scrape,
		`inflight_cost_total{currency="USD",namespace="test"} 3`+"\n", `inflight_cost_total{currency="EUR",namespace="test"} 1.5`,
		`inflight_delegations_cost_unknown_total{namespace="test"} 2`,
		`inflight_tool_calls_total{namespace="test"} 12`, `inflight_tokens_total{namespace="test"} 400`)
	same(t, "a series for a made-up currency", strings.Contains(strings.ToLower(scrape), "credits"), false)
}

func TestMetadataOnlyKeepsTheCountOfALoopAndNotItsCall(t *testing.T) {
	f := start(t, metadataOnly)
	planner, builder := f.join("planner"), f.join("builder", ours)
	ref := f.delegate(planner, f.work("a", "builder"))
	builder.ok(wire.MethodProgress, f.report(ref, func(r *wire.Report) { r.Loop = wire.Loop{Calls: "cat payroll.csv", Repeats: 9} }))
	same(t, "the loop", f.row(ref).Loop, wire.Loop{Repeats: 9})
}
