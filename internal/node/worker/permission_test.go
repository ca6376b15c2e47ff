package worker

import (
	"slices"
	"strings"
	"testing"
	"time"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/model/wire"
)

func mode(permissions config.Permissions) func(*setup) {
	return func(s *setup) { s.Config.Agent.Permissions = permissions }
}

func (r *rig) held(a wire.Attempt, title string) wire.Report {
	r.t.Helper()
	return r.report(a, func(got wire.Report) bool { return got.Hold != nil && got.Hold.Title == title })
}

func (r *rig) decide(a wire.Attempt, request wire.RequestID, approve bool) error {
	return r.hub.Call(wire.MethodDecide, wire.Decision{Attempt: a, Request: request, Approve: approve, Actor: wire.Actor{By: "prod/oncall", Reason: "not tonight"}})
}

func permissionLine(id, title, options string) string {
	return `{"jsonrpc":"2.0","id":"` + id + `","method":"session/request_permission","params":{"toolCall":{"toolCallId":"` + id + `","title":"` + title + `"}` + options + `}}`
}

func offering(kinds ...string) string {
	for i, kind := range kinds {
		kinds[i] = `{"optionId":"the_` + kind + `","kind":"` + kind + `"}`
	}
	return `,"options":[` + strings.Join(kinds, ",") + `]`
}

func TestAllowAndDenyPickTheirOption(t *testing.T) {
	t.Parallel()
	allow, deny := newRig(t), newRig(t, mode(config.Deny))
	for _, c := range []struct {
		r             *rig
		options, want string
	}{
		{allow, offering("reject_once", "allow_always", "allow_once"), `"optionId":"the_allow_once"`},
		{allow, offering("custom", "allow_once"), `"optionId":"the_allow_once"`},
		{allow, offering("reject_always", "custom"), `"optionId":"the_custom"`},
		{allow, offering("reject_once"), `"outcome":"cancelled"`},
		{allow, offering(), `"outcome":"cancelled"`},
		{allow, "", `"optionId":"allow_once"`},
		{allow, offering("allow_always", "reject_once"), `"optionId":"the_reject_once"`},
		{allow, offering("allow_always"), `"outcome":"cancelled"`},
		{allow, offering("allow_always"), `[permission denied for "x": the agent offers only a lasting approval`},
		{deny, offering("allow_once", "reject_always", "reject_once"), `"optionId":"the_reject_once"`},
		{deny, offering("allow_once", "custom"), `"outcome":"cancelled"`},
		{deny, "", `"outcome":"cancelled"`},
	} {
		if got := c.r.run("@request " + permissionLine("p", "x", c.options)); !strings.Contains(got, c.want) {
			t.Errorf("%s: answered %s, want %s", c.options, got, c.want)
		}
	}
}

func TestAskHoldsForOneExactDecision(t *testing.T) {
	t.Parallel()
	r := newRig(t, mode(config.Ask))
	a := r.assign("d", "@edit plan.md", "@ask kubectl apply", "@ask kubectl delete")
	report := r.held(a, "kubectl apply")
	apply := report.Hold.Request
	if report.Phase != wire.PhaseHeld || report.Hold.Kind != wire.ToolExecute || report.Hold.Input != `{"command":"kubectl apply"}` || len(report.Ledger) != 2 {
		t.Errorf("held as %+v, %+v", report, report.Hold)
	}
	tooLate := func(what string, err error) {
		if wire.CodeOf(err) != wire.CodeTooLate {
			t.Errorf("%s: %v", what, err)
		}
	}
	tooLate("another request", r.decide(a, "other", true))
	tooLate("another admission", r.decide(wire.Attempt{DelegationID: "d", Admission: 99}, apply, true))
	testkit.Must(t, r.decide(a, apply, true))
	remove := r.held(a, "kubectl delete")
	tooLate("a second approval", r.decide(a, apply, true))
	if !strings.Contains(remove.Output, "permission: once") {
		t.Errorf("the approval was not for one call: %q", remove.Output)
	}
	testkit.Must(t, r.decide(a, remove.Hold.Request, false))
	r.expect(a, wire.Completed, "permission: reject", "and said: not tonight")
	want := []string{"completed edit Edit plan.md @plan.md", "completed execute kubectl apply", "failed execute kubectl delete"}
	if final := r.final(a); !slices.Equal(lines(final.Ledger), want) || final.Hold != nil || final.Denied != 1 || strings.Contains(final.Output, "[permission denied") {
		t.Errorf("final report: %+v", final)
	}
}

func TestRequestsAreHeldOneAtATime(t *testing.T) {
	t.Parallel()
	r := newRig(t, mode(config.Ask))
	a := r.assign("d", "@raw "+permissionLine("1", "one", offering("allow_once")), "@raw "+permissionLine("2", "two", offering("allow_always")), "@hang")
	earlier := r.report(a, func(got wire.Report) bool { return got.Hold != nil }).Hold
	testkit.Must(t, r.decide(a, earlier.Request, true))
	r.held(a, map[string]string{"one": "two", "two": "one"}[earlier.Title])
	if input := r.held(a, "two").Hold.Input; !strings.Contains(input, "every call like this one") {
		t.Errorf("a lasting approval is not disclosed: %q", input)
	}
}

func TestWithdrawnRequestIsNoLongerHeld(t *testing.T) {
	t.Parallel()
	r := newRig(t, mode(config.Ask))
	a := r.assign("d", "@raw "+permissionLine("1", "one", ""), "@wait go", `@raw {"jsonrpc":"2.0","method":"$/cancel_request","params":{"requestId":"1"}}`, "@hang next")
	r.held(a, "one")
	r.touch("go")
	r.report(a, func(got wire.Report) bool {
		return got.Tool == "next" && got.Phase == wire.PhaseWorking && got.Hold == nil
	})
}

func TestDeadlineRunsWhileHeldAndApprovesNothing(t *testing.T) {
	t.Parallel()
	r, clock := onFakeClock(t, mode(config.Ask))
	a := r.assign("d", "@ask deploy")
	hold := r.held(a, "deploy").Hold
	clock.Advance(10 * time.Minute)
	r.expect(a, wire.Timeout, "held for a decision on: deploy")
	if err := r.decide(a, hold.Request, true); wire.CodeOf(err) != wire.CodeTooLate {
		t.Errorf("approved after the ending: %v", err)
	}
	if final := r.final(a); final.Hold != nil || final.Ledger[0].Status == wire.StepCompleted {
		t.Errorf("final report: %+v", final)
	}
}

func TestAskOnAStockHubDeniesWithTheReason(t *testing.T) {
	t.Parallel()
	r := newRig(t, mode(config.Ask), func(s *setup) { s.stock = true })
	r.expect(r.assign("d", "@ask deploy"), wire.Completed, "permission: reject", `permission denied for "deploy"`, "this hub cannot ask")
}

func TestAgentThatEndsMutelyOnADenialIsExplained(t *testing.T) {
	t.Parallel()
	r := newRig(t, mode(config.Deny))
	got := r.run("@reply Starting.", "@raw "+permissionLine("1", "one", ""), "@raw "+permissionLine("2", "two", ""), "@empty")
	if want := "Starting.\n\n" + `[permission denied for "two": this worker runs it with permissions = "deny"; 2 denied in all]`; got != want {
		t.Errorf("result = %q", got)
	}
}
