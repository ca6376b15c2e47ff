package text

import (
	"cmp"
	"strconv"

	"inflight/model/wire"
)

// Costs returns "1.20 USD + 0.50 EUR", or "" for none.
func Costs(costs ...wire.Money) string {
	var parts []string
	for _, m := range costs {
		parts = append(parts, Cost(wire.Usage{Cost: m.Amount, Currency: m.Currency}))
	}
	return Joined(" + ", parts...)
}

// Amount writes a limit on cost as its author would.
func Amount(amount float64) string { return strconv.FormatFloat(amount, 'f', -1, 64) }

// Budget returns "12 of 300 tool calls, cost limit 5", or "" for work that has made no call and has no limit.
func Budget(d *wire.Delegation) string {
	var calls, cost string
	limit := cmp.Or(d.Limit, d.Budget) // the request's, until its agent has started
	switch {
	case limit.MaxToolCalls > 0:
		calls = Count(d.ToolCalls) + " of " + Plural(limit.MaxToolCalls, "tool call")
	case d.ToolCalls > 0:
		calls = "no limit on tool calls, " + Count(d.ToolCalls) + " made"
	}
	if limit.MaxCost > 0 {
		cost = "cost limit " + Amount(limit.MaxCost)
	}
	return Joined("; ", calls, cost+Prefixed(" ", costCaveat(d)))
}

func costCaveat(d *wire.Delegation) string {
	switch {
	case !d.CostUnenforced:
		return ""
	case d.Usage.Cost == 0:
		return "is not enforced: the agent has reported no cost"
	}
	return "is checked only between turns, when the agent reports its cost"
}

// Loop returns "12 times: make test", or "" when there is no loop.
func Loop(loop wire.Loop) string {
	if loop.Repeats == 0 {
		return ""
	}
	return Plural(loop.Repeats, "time") + Prefixed(": ", loop.Calls)
}

// CostLimitCaveat is for someone who is setting a limit on cost.
const CostLimitCaveat = "Many agents report a cost late or never, so limit tool calls too."
