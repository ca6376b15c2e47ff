//go:build interop

package agents

import (
	"slices"
	"strings"

	"inflight/internal/testkit/realagent"
	"inflight/model"
	"inflight/model/wire"
)

// heldAtBudget approves every other request.
func (f *fleet) heldAtBudget(id string) wire.Detail {
	f.t.Helper()
	for {
		d := f.held(id)
		if d.Hold.Kind == wire.ToolBudget {
			return d
		}
		f.decide("approve", d)
	}
}

func isFlaggedAndHeldWhenItLoops(f *fleet) {
	limit := uint64(6)
	if f.agent == realagent.Gemini { // it ends a turn by itself at the fifth equal call, so its loop must span two
		limit = 3
	}
	id := f.spawnWithin(wire.Budget{MaxToolCalls: limit}, "loop ls /nowhere")
	d := f.heldAtBudget(id)
	f.expect(id, (d.Loop.Repeats >= 5) == (limit >= 5), "a flag from the fifth call")
	f.expect(id, d.OverBudget && d.ToolCalls >= limit && d.ToolCalls <= limit+2, "a hold at the limit")

	f.decide("approve", d)
	again := f.heldAtBudget(id)
	f.expect(id, again.Limit.MaxToolCalls == d.ToolCalls+limit && again.ToolCalls >= again.Limit.MaxToolCalls, "as many calls again")
	f.expect(id, strings.Contains(f.model.Heard(), "go on from where you stopped") && strings.Contains(f.model.Heard(), "Do it."), "the same session")
	f.expect(id, (again.Usage.Cost > 0) == reports[f.agent].cost, "the cost of the interrupted turns, or none")
	f.expect(id, again.Loop.Repeats >= 5 && strings.Contains(again.Loop.Calls, "nowhere"), "the loop, with its call and its count")
	rows := read[[]model.Delegation](f, "get", "delegations", "is:held is:over_budget")
	f.expect(id, len(rows) == 1 && strings.Contains(rows[0].Attention, "looping"), "attention that names the loop")

	f.decide("deny", again)
	ended := f.finish(id)
	f.expect(id, ended.State == wire.StateFailed && ended.ErrorKind == wire.ErrorOverBudget, "a failure as over_budget")
}

func isNotFlaggedWhenItPolls(f *fleet) {
	polls := slices.Repeat([]string{"sh date +%N"}, 5)
	if f.agent == realagent.Gemini { // which would stop by itself
		polls = polls[1:]
	}
	id := f.spawn(append(polls, "say Ready.")...)
	d := f.finish(id)
	f.expect(id, d.State == wire.StateCompleted && d.ToolCalls == uint64(len(polls)) && d.Loop.Repeats == 0, "every call counted, and no loop")
}
