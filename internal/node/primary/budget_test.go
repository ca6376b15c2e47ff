package primary

import (
	"testing"

	"inflight/model/wire"
)

func TestABudgetIsNotSentToAHubThatWouldDropIt(t *testing.T) {
	r, op := connected(t, wire.Primary, stock), spawnOp("d")
	op.MaxToolCalls, r.identity.TakesBudgets = 5, false
	for range 2 { // and then on a hub of ours that does not say that it takes budgets
		_, err := r.Spawn(t.Context(), op)
		wantError(t, err, "this hub would drop max_tool_calls and max_cost")
		r.wantSilence()
		r.drop()
		r.reconnect(ours)
	}
}
