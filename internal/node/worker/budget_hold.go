package worker

import (
	"cmp"
	"context"
	"fmt"

	"inflight/internal/node/acp"
	"inflight/internal/rules/budget"
	"inflight/internal/text"
	"inflight/model/wire"
)

// settleBudget comes between turns, and waits for an operator for as long as the budget is used up.
// last is how the turn ended. If no more is granted, it returns the failure, with last's answer.
func (j *job) settleBudget(last ending) (e ending, overspent bool) {
	for j.progress.needsMoreBudget(last) {
		used, why := j.progress.usedUp(), "this hub cannot ask an operator for more"
		if j.canHold() {
			verdict := j.progress.awaitVerdict(j.progress.holdAtBudget(j.ctx))
			if verdict.Choice == acp.Allow {
				continue // children may have reached the other limit meanwhile
			}
			why = "more was " + cmp.Or(verdict.Reason, "not granted")
		}
		e = failed(wire.ErrorOverBudget, "it has used "+used+", and "+why)
		e.answer, e.droppedBytes = last.answer, last.droppedBytes
		return e, true
	}
	return e, false
}

// needsMoreBudget reports whether the budget is used up and the agent has more to do. Work that reaches
// its limit as it finishes needs none. An agent may end an interrupted turn with end_turn, so a turn
// counts as finished only if the agent spoke after its last call, and that call was within the limit.
func (p *progress) needsMoreBudget(last ending) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.allowance.costBeforeTurn = p.activity.Usage.Cost
	p.checkBudgetLocked()
	if !p.activity.OverBudget {
		return false
	}
	limit := p.activity.Limit.MaxToolCalls
	p.allowance.cutShort = last.status != wire.Completed || !p.allowance.spokeSinceCall || limit > 0 && p.activity.ToolCalls > limit
	return p.allowance.cutShort || len(p.inbox.waiting) > 0
}

// holdAtBudget asks an operator for more. Title and Input say it all, since older hubs and dashboards show only those.
func (p *progress) holdAtBudget(wanted context.Context) *request {
	p.mu.Lock()
	defer p.mu.Unlock()
	due := p.grantDueLocked()
	var calls, cost string
	if due.MaxToolCalls > 0 {
		calls = "another " + text.Plural(due.MaxToolCalls, "tool call")
	}
	if due.MaxCost > 0 {
		cost = "another " + text.Amount(due.MaxCost) + text.Prefixed(" ", p.costLocked().Currency)
	}
	r := newRequest(wanted, wire.Hold{ToolCall: wire.ToolCall{Kind: wire.ToolBudget, Title: "more budget: it has used " + p.usedUpLocked()}})
	r.Text = fmt.Sprintf("Approving grants %s, and the same session goes on. Denying fails it as %s.", cmp.Or(text.Joined(" and ", calls, cost), "what is left"), wire.ErrorOverBudget)
	if loop := text.Loop(p.activity.Loop); loop != "" {
		r.Text = "It is looping, " + loop + "\n" + r.Text
	}
	r.Input = r.Text
	p.allowance.asked, p.activity.StopReason = due, "" // the turn's stop reason was our doing
	p.transcript.Add(wire.Entry{Kind: wire.EntryNotice, Text: "Held for " + r.Title})
	p.holdLocked(r)
	return r
}

// concludeBudgetLocked raises the limits if more was granted, and tells the agent to go on. A grant counts
// from what has been used, so work that overshot is not held again at once.
func (p *progress) concludeBudgetLocked(r *request, by wire.Actor) {
	if r.verdict.Choice != acp.Allow {
		return
	}
	if p.allowance.cutShort {
		words := "You were interrupted because this task had used " + p.usedUpLocked() + ". The operator has granted more: go on from where you stopped."
		p.tellLocked(words + text.Prefixed(" You had been repeating yourself with the same outcome, ", text.Loop(p.activity.Loop)))
	}
	if by.Reason != "" {
		p.tellLocked("The operator granted more budget, and said: " + by.Reason)
	}
	if more := p.allowance.asked.MaxToolCalls; more > 0 {
		p.activity.Limit.MaxToolCalls = p.activity.ToolCalls + more
	}
	if more := p.allowance.asked.MaxCost; more > 0 {
		p.activity.Limit.MaxCost = budget.Round(p.costLocked().Amount + more)
	}
	p.activity.OverBudget = false
}
