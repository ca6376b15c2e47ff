package worker

import (
	"os"
	"slices"
	"strings"
	"testing"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/peertest"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

func (r *rig) assignWithin(limit wire.Budget, lines ...string) wire.Attempt {
	r.t.Helper()
	a := r.assignment("costly", lines...)
	a.Budget = limit
	return r.send(a)
}

func (r *rig) heldAtBudget(a wire.Attempt) wire.Report {
	r.t.Helper()
	return r.report(a, func(got wire.Report) bool { return got.Hold != nil && got.Hold.Kind == wire.ToolBudget })
}

func (r *rig) answerHold(held wire.Report, approve bool) {
	r.t.Helper()
	testkit.Must(r.t, r.hub.Call(wire.MethodDecide, wire.Decision{Attempt: held.Attempt, Request: held.Hold.Request, Approve: approve, Actor: wire.Actor{By: "prod/oncall"}}))
}

func sameCall(times int, then ...string) []string {
	return append(slices.Repeat([]string{"@tool execute make test"}, times), then...)
}

func TestApprovalGrantsAsMuchAgainInTheSameSession(t *testing.T) {
	r := newRig(t, func(s *setup) { s.agent(acptest.LogTo + "heard") })
	a := r.assignWithin(wire.Budget{MaxToolCalls: 6}, sameCall(6, "@hang")...)
	held := r.heldAtBudget(a)
	if held.Hold.Title != "more budget: it has used 6 of 6 tool calls" || !held.OverBudget || held.Loop != (wire.Loop{Calls: "make test", Repeats: 6}) {
		t.Errorf("held as %+v, with %+v", held.Hold, held.Activity)
	}
	// Title and Input are all that a released hub passes on, and that a released dashboard shows.
	if !strings.Contains(held.Hold.Input, "Approving grants another 6 tool calls") {
		t.Errorf("the input is %q", held.Hold.Input)
	}
	r.answerHold(held, true)
	r.expect(a, wire.Completed, "go on from where you stopped", "6 times: make test") // this agent echoes its prompt
	if final := r.final(a); final.Limit.MaxToolCalls != 12 || final.OverBudget {
		t.Errorf("ended with %+v", final.BudgetUse)
	}
	if heard, _ := os.ReadFile(r.path("heard")); strings.Count(string(heard), `"session/new"`) != 1 || strings.Count(string(heard), `"session/prompt"`) != 2 {
		t.Errorf("the agent heard:\n%s", heard)
	}
}

func TestDenialFailsAsOverBudget(t *testing.T) {
	r := newRig(t)
	a := r.assignWithin(wire.Budget{MaxCost: 1}, "@reply Half done.", "@usage 100 1.25", "@hang deploy")
	r.answerHold(r.heldAtBudget(a), false)
	r.expect(a, wire.Failed, "over_budget: it has used 1.25 USD of 1, and more was denied by prod/oncall")
	if got := r.result(a); got.ErrorKind != wire.ErrorOverBudget || wire.Text(got.Result) != "Half done." {
		t.Errorf("ended as %+v", got)
	}
	if final := r.final(a); !final.Stopped || final.Denied != 0 || final.CostUnenforced {
		t.Errorf("ended with %+v", final)
	}
}

func TestWhereNoOneCanBeAskedItFails(t *testing.T) {
	r := newRig(t, func(s *setup) { s.stock, s.Config.Agent.MaxToolCalls = true, 2 })
	r.expect(r.assign("a", sameCall(2, "@hang")...), wire.Failed, "over_budget: it has used 2 of 2 tool calls, and this hub cannot ask")
}

func TestTheLowestOfWorkerProfileAndRequestWins(t *testing.T) {
	r := newRig(t, func(s *setup) {
		s.Config.Agent.MaxToolCalls, s.Config.Agent.MaxCost = 50, 5
		s.plugin("first", `echo '{"profiles":{"thrifty":{"max_tool_calls":20,"max_cost":9}}}'`)
		s.plugin("second", `echo '{"profiles":{"thrifty":{"max_tool_calls":40}}}'`)
	})
	for _, c := range []struct {
		profile     wire.ProfileName
		asked, want wire.Budget
	}{
		{"", wire.Budget{MaxToolCalls: 99}, wire.Budget{MaxToolCalls: 50, MaxCost: 5}},
		{"thrifty", wire.Budget{}, wire.Budget{MaxToolCalls: 20, MaxCost: 5}},
		{"thrifty", wire.Budget{MaxToolCalls: 3, MaxCost: 0.5}, wire.Budget{MaxToolCalls: 3, MaxCost: 0.5}},
	} {
		a := r.assignment("a", "hello")
		a.Profile, a.Budget = c.profile, c.asked
		if got := r.final(r.send(a)); got.Limit != c.want || !got.CostUnenforced {
			t.Errorf("%+v: got %+v", c, got.BudgetUse)
		}
	}
}

func TestWorkThatIsDoneAtItsBudgetIsCompleted(t *testing.T) {
	r := newRig(t)
	r.expect(r.assignWithin(wire.Budget{MaxToolCalls: 2}, sameCall(2, "@reply Done.")...), wire.Completed, "Done.")
	late := r.assignWithin(wire.Budget{MaxCost: 1}, sameCall(1, "@reply Done.", "@usage 100 24.55")...)
	r.expect(late, wire.Completed, "Done.")
	if final := r.final(late); !final.OverBudget || !final.CostUnenforced {
		t.Errorf("a cost that came with the answer left %+v", final.BudgetUse)
	}
}

func TestAnAgentThatRunsPastItsBudgetIsHeldAndGetsAWholeGrant(t *testing.T) {
	r := newRig(t)
	a := r.assignWithin(wire.Budget{MaxToolCalls: 2}, sameCall(7, "@reply Done.")...)
	r.answerHold(r.heldAtBudget(a), true)
	if final := r.final(a); final.Limit.MaxToolCalls != 9 {
		t.Errorf("ended with %+v", final.BudgetUse)
	}
}

func TestACallOverTheBudgetIsNeverPermitted(t *testing.T) {
	r := newRig(t, func(s *setup) { s.Config.Agent.Permissions = config.Allow })
	held := r.heldAtBudget(r.assignWithin(wire.Budget{MaxToolCalls: 1}, "@ask first", "@ask second"))
	if !strings.Contains(held.Output, "permission: once") || !strings.Contains(held.Output, "permission: cancelled") {
		t.Errorf("the agent said %q", held.Output)
	}
}

func TestChildrenCountAgainstTheCost(t *testing.T) {
	r := newRig(t)
	a := r.assignWithin(wire.Budget{MaxCost: 1}, "@usage 100 0.4", "@hang waiting")
	r.inTool(a, "waiting")
	testkit.Must(t, r.hub.Call(peerwire.MethodChildCosts, peerwire.ChildCosts{Attempt: a, Costs: []wire.Money{{Amount: 0.9, Currency: "EUR"}}}),
		r.hub.Call(peerwire.MethodChildCosts, peerwire.ChildCosts{Attempt: a, Costs: []wire.Money{{Amount: 0.9, Currency: "EUR"}, {Amount: 0.7, Currency: "USD"}}}))
	held := r.heldAtBudget(a)
	if held.Hold.Title != "more budget: it has used 1.10 USD of 1 with its children" {
		t.Errorf("held for %q", held.Hold.Title)
	}
	r.cancel(a)
	if got := r.result(a); got.Status != wire.Cancelled {
		t.Errorf("a cancel of the hold ended it as %+v", got)
	}
}

func TestAnAgentThatIgnoresTheInterruptionIsStopped(t *testing.T) {
	r, clock := onFakeClock(t)
	a := r.assignWithin(wire.Budget{MaxToolCalls: 1}, "@ignore-cancel", "@tool read notes", "@hang")
	r.report(a, func(got wire.Report) bool { return got.OverBudget })
	testkit.Eventually(t, "the ending", func() bool {
		if r.worker.Active() > 0 {
			clock.Advance(interruptAgain / 4)
		}
		return r.worker.Active() == 0
	})
	got := peertest.First(r.hub, wire.MethodResult, func(got wire.Result) bool { return got.Attempt == a })
	if got.ErrorKind != wire.ErrorOverBudget || !strings.Contains(wire.Text(got.Error), "did not stop") {
		t.Errorf("ended as %s: %s", got.Status, wire.Text(got.Error))
	}
}
