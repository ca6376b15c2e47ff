// Package budget has the arithmetic of limits and costs that hubs, workers and screens share.
// Amounts in different currencies are never added together.
package budget

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"inflight/model/wire"
)

// Usual is what `inflight init` and `inflight up` start from.
var Usual = wire.Budget{MaxToolCalls: 300}

const (
	// Largest bounds a limit and an amount, so that a number stays exact in JSON.
	Largest = 1e12
	// MaxCurrencies bounds a list of costs.
	MaxCurrencies = 16
)

// Check returns what is wrong with a budget, or nil.
func Check(b wire.Budget) error {
	switch {
	case b.MaxToolCalls > Largest:
		return fmt.Errorf("max_tool_calls must be at most %.0f", Largest)
	case !(b.MaxCost >= 0 && b.MaxCost <= Largest): // written so that NaN fails
		return fmt.Errorf("max_cost must be a number from 0 to %.0f", Largest)
	}
	return nil
}

// Lowest returns the lowest of each limit that any of the budgets sets.
func Lowest(budgets ...wire.Budget) (lowest wire.Budget) {
	for _, b := range budgets {
		lowest.MaxToolCalls, lowest.MaxCost = lower(lowest.MaxToolCalls, b.MaxToolCalls), lower(lowest.MaxCost, b.MaxCost)
	}
	return lowest
}

func lower[N uint64 | float64](a, b N) N { return cmp.Or(min(a, b), max(a, b)) }

// CostOf returns the cost in a usage.
func CostOf(u wire.Usage) wire.Money { return wire.Money{Amount: u.Cost, Currency: u.Currency} }

// Add returns a copy of costs with an amount, which may be negative, added to its currency.
// The list is sorted by currency, and has none at zero. A full list takes no further currency.
func Add(costs []wire.Money, more wire.Money) []wire.Money {
	costs = slices.Clone(costs)
	i, listed := slices.BinarySearchFunc(costs, more, func(a, b wire.Money) int { return strings.Compare(a.Currency, b.Currency) })
	switch {
	case listed:
		costs[i].Amount = Round(costs[i].Amount + more.Amount)
	case len(costs) < MaxCurrencies:
		costs = slices.Insert(costs, i, wire.Money{Amount: Round(more.Amount), Currency: more.Currency})
	}
	return slices.DeleteFunc(costs, func(m wire.Money) bool { return m.Amount <= 0 })
}

// Round keeps nine decimals, so that 0.7 and 0.1 reach a limit of 0.8.
func Round(amount float64) float64 { return math.Round(min(amount, Largest)*1e9) / 1e9 }

// Counted returns the cost that is compared with a limit: the agent's own with its descendants',
// and of several currencies the largest amount.
func Counted(own wire.Usage, children []wire.Money) (largest wire.Money) {
	largest = CostOf(own)
	for _, total := range Add(children, largest) {
		if total.Amount > largest.Amount {
			largest = total
		}
	}
	return largest
}
