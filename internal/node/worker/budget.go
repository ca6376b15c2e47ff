package worker

import (
	"cmp"
	"context"
	"time"

	"inflight/internal/rules/budget"
	"inflight/internal/text"
	"inflight/internal/wake"
	"inflight/model/wire"
)

// This file counts what a delegation uses, and interrupts its turn at its budget. budget_hold.go has what follows.

const (
	interruptAgain = 2 * time.Second // an agent that is between two steps may miss a cancel
	interruptTries = 10              // after which it is stopped by force
)

// allowance is what progress needs, beside [wire.BudgetUse], to enforce a budget. The progress's lock guards it.
type allowance struct {
	sessionCost    float64 // as the agent last gave it, with what earlier attempts spent
	costBeforeTurn float64 // this attempt's, when the running turn began
	childCosts     []wire.Money
	spokeSinceCall bool // the agent has said something since its last tool call began

	// Of the latest hold.
	asked    wire.Budget // what approving it grants
	cutShort bool        // the turn before it was interrupted before it was done
}

// ownCostLocked returns this attempt's part of what its agent says that the whole session has cost.
func (p *progress) ownCostLocked(sessionCost float64) float64 {
	if sessionCost < p.terms.inheritedCost { // this agent counts from zero again
		p.terms.inheritedCost = 0
	}
	p.allowance.sessionCost = sessionCost
	return sessionCost - p.terms.inheritedCost
}

func (p *progress) noteChildCosts(costs []wire.Money) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.allowance.childCosts = nil
	for _, m := range costs {
		p.allowance.childCosts = budget.Add(p.allowance.childCosts, wire.Money{Amount: m.Amount, Currency: shortened(m.Currency, maxWordBytes)})
	}
	p.checkBudgetLocked()
}

// countCallsLocked is called after any news of a tool call. It counts a new one against the budget.
func (p *progress) countCallsLocked() {
	if p.ledger.made > p.activity.ToolCalls {
		p.activity.ToolCalls, p.allowance.spokeSinceCall = p.ledger.made, false
		if p.activity.Usage.Cost > p.allowance.costBeforeTurn { // a cost came in mid-turn, so a limit on cost can interrupt this agent
			p.activity.CostUnenforced = false
		}
	}
	p.checkBudgetLocked()
}

// callsUsedUpLocked lets the last call that is allowed run to its end.
func (p *progress) callsUsedUpLocked() bool {
	made, limit := p.activity.ToolCalls, p.activity.Limit.MaxToolCalls
	return limit > 0 && (made > limit || made == limit && p.ledger.current() == "")
}

func (p *progress) costLocked() wire.Money {
	return budget.Counted(p.activity.Usage, p.allowance.childCosts)
}

func (p *progress) costUsedUpLocked() bool {
	return p.activity.Limit.MaxCost > 0 && p.costLocked().Amount >= p.activity.Limit.MaxCost
}

// checkBudgetLocked has the turn interrupted once a limit is reached, and withdraws the requests that wait.
func (p *progress) checkBudgetLocked() {
	if p.activity.OverBudget || p.stoppingLocked() || !p.callsUsedUpLocked() && !p.costUsedUpLocked() {
		return
	}
	p.activity.OverBudget = true
	p.withdrawLocked(anyRequest)
	p.overspent.Notify()
	p.raiseLocked(routine)
}

func (p *progress) overBudget() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.activity.OverBudget
}

// guardBudget interrupts the turn when the budget is reached, and returns when running ends.
func (j *job) guardBudget(running context.Context) {
	for !j.progress.overBudget() {
		if wake.Await(running, j.progress.overspent) != nil {
			return
		}
	}
	for range interruptTries {
		j.agent.Interrupt()
		if wake.Await(running, j.worker.options.Clock.After(interruptAgain)) != nil {
			return
		}
	}
	j.worker.end(j, failed(wire.ErrorOverBudget, "it has used "+j.progress.usedUp()+", and the agent did not stop when it was interrupted"))
}

// usedUp names the limits that have been reached: "300 of 300 tool calls".
func (p *progress) usedUp() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.usedUpLocked()
}

func (p *progress) usedUpLocked() string {
	var calls, cost string
	due, limit := p.grantDueLocked(), p.activity.Limit
	if due.MaxToolCalls > 0 {
		calls = text.Count(p.activity.ToolCalls) + " of " + text.Plural(limit.MaxToolCalls, "tool call")
	}
	if due.MaxCost > 0 {
		cost = text.Costs(p.costLocked()) + " of " + text.Amount(limit.MaxCost)
		if len(p.allowance.childCosts) > 0 {
			cost += " with its children"
		}
	}
	return cmp.Or(text.Joined(" and ", calls, cost), "its budget") // an agent may take back a cost that it gave
}

// grantDueLocked returns the part of the grant that is for limits which have been reached.
func (p *progress) grantDueLocked() (due wire.Budget) {
	if p.activity.ToolCalls >= p.activity.Limit.MaxToolCalls {
		due.MaxToolCalls = p.terms.budget.MaxToolCalls
	}
	if p.costUsedUpLocked() {
		due.MaxCost = p.terms.budget.MaxCost
	}
	return due
}
