package ui

import (
	"testing"
	"time"

	"inflight/model"
	"inflight/model/wire"
)

func holding(request wire.Hold) func() wire.Detail {
	return func() wire.Detail {
		d := steering()
		d.State, d.Phase, d.Request, d.Asks, d.Hold = wire.StateHeld, wire.PhaseHeld, request.Request, request.Title, &request
		return d
	}
}

func TestALongRequestIsApprovedOnlyOnceAllOfItIsShown(t *testing.T) {
	whole := wire.Hold{Request: "r1", ToolCall: wire.ToolCall{Kind: wire.ToolExecute, Title: "Tidy"}, Command: "make clean && rm -r data"}
	excerpt := whole
	excerpt.Command, excerpt.Excerpt, excerpt.Cut = "make clean", true, true
	talkTest(t, holding(excerpt), func(d *driver, _ *talkingHub, row wire.Delegation) {
		d.press("a")
		d.see("only the start", "could not be read: its text is no longer kept")
		d.press("y")
		d.acted()
		d.hub.wholes[row.Ref] = wire.Whole{Hold: &whole}
		d.wait(3 * time.Second)
		d.see("rm -r data")
		d.press("a")
		d.see("rm -r data")
		d.seeNo("only the start")
		d.press("y")
		d.acted(wire.Act{Kind: wire.ActApprove, Ref: row.Ref, Request: "r1"})
	})
}

func TestAQuestionIsAnsweredOnlyOnceItsFormIsKnown(t *testing.T) {
	for why, seen := range map[string]func(*wire.Detail){
		"could not be read": func(d *wire.Detail) { d.Hold.Form, d.Hold.Excerpt = nil, true },
		"metadata_only":     func(d *wire.Detail) { d.Hold.Form, d.Hold.Text, d.Withheld = nil, "", true },
	} {
		observed := func() wire.Detail {
			d := questioning()
			seen(&d)
			return d
		}
		talkTest(t, observed, func(d *driver, _ *talkingHub, row wire.Delegation) {
			d.press("a", "enter")
			d.see(why)
			d.acted()
			d.hub.wholes[row.Ref] = wire.Whole{Hold: questioning().Hold}
			d.wait(3 * time.Second)
			d.see("Answer migrate", "staging")
		})
	}
}

func TestALastingApprovalIsNeverCalledOnce(t *testing.T) {
	screenTest(t, func(d *driver) {
		detail := holding(wire.Hold{Request: "r1", ToolCall: wire.ToolCall{Kind: wire.ToolExecute, Title: "git tag v1"}, Lasting: true})()
		d.connect(detail.Delegation)
		d.press("2", "a")
		d.feed(model.Change{Detail: &detail})
		d.see("allows every call like this one", "y approve it ")
		d.seeNo("once")
	})
}

func TestADecisionSaysWhatItDecides(t *testing.T) {
	overBudget := func() wire.Detail {
		d := holding(wire.Hold{Request: "r1", ToolCall: wire.ToolCall{Kind: wire.ToolBudget, Title: "more budget"}})()
		d.OverBudget = true
		return d
	}
	talkTest(t, overBudget, func(d *driver, _ *talkingHub, _ wire.Delegation) {
		d.press("a")
		d.see("Give migrate-7f3a#7 more budget", "y grant as much again")
		d.press("esc", "d")
		d.see("which fails the work")
	})
	talkTest(t, questioning, func(d *driver, _ *talkingHub, _ wire.Delegation) {
		d.press("d")
		d.see("Decline the question")
	})
}

func TestTheAskedCallIsNotListedAsAChange(t *testing.T) {
	call := wire.ToolCall{Kind: wire.ToolEdit, Title: "Edit billing.py"}
	asking := func() wire.Detail {
		d := holding(wire.Hold{Request: "r1", ToolCall: call})()
		d.Ledger, d.Changes = []wire.LedgerEntry{{ToolCall: call, Status: wire.StepPending}}, 1
		return d
	}
	talkTest(t, asking, func(d *driver, _ *talkingHub, _ wire.Delegation) {
		d.press("1", "a")
		d.see("Approve this", "nothing reported")
	})
}
