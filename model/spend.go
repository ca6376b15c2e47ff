package model

import (
	"cmp"
	"math"
	"slices"

	"inflight/internal/query"
	"inflight/internal/rules/budget"
	"inflight/model/wire"
)

// Spend is what the delegations that a fleet holds, live and ended, have cost.
type Spend struct {
	Costs      []wire.Money `json:"costs,omitzero"`      // one for each currency
	Unreported int          `json:"unreported,omitzero"` // delegations that have had a worker, and have reported no cost
}

// Spend sums up the cost of every delegation that the fleet holds.
func (f *Fleet) Spend() Spend { return f.delegations.spending.of(everyWorker) }

const (
	everyWorker  wire.AgentName = ""
	unitsInWhole                = 1e6 // costs are summed as integers, so that taking a row out undoes putting it in
)

// spending is the running totals for each worker's name, and for [everyWorker].
type spending map[wire.AgentName]map[costKind]costTotal

type costKind struct {
	reported bool
	currency string
}

type costTotal struct {
	rows  int
	units int64
}

// recountSpend puts row's cost in the place of old's. Either may be nil.
func (f *Fleet) recountSpend(old, row *Delegation) {
	if old != nil && row != nil && old.To == row.To && budget.CostOf(old.Usage) == budget.CostOf(row.Usage) {
		return
	}
	f.addSpend(old, -1)
	f.addSpend(row, 1)
}

func (f *Fleet) addSpend(d *Delegation, sign int) {
	if d == nil || d.worker() == everyWorker {
		return
	}
	var kind costKind
	var units int64
	if d.Usage.Cost > 0 {
		kind, units = costKind{true, d.Usage.Currency}, int64(math.Ceil(budget.Round(d.Usage.Cost*unitsInWhole)))
		f.touchReplicas(d.worker())
	}
	if f.delegations.spending == nil {
		f.delegations.spending = spending{}
	}
	s := f.delegations.spending
	for _, name := range []wire.AgentName{everyWorker, d.worker()} {
		if s[name] == nil {
			s[name] = map[costKind]costTotal{}
		}
		total := s[name][kind]
		s[name][kind] = costTotal{total.rows + sign, total.units + int64(sign)*units}
		if total.rows+sign == 0 {
			delete(s[name], kind)
		}
		if len(s[name]) == 0 {
			delete(s, name)
		}
	}
}

func (s spending) of(name wire.AgentName) (spend Spend) {
	for kind, total := range s[name] {
		if kind.reported {
			spend.Costs = append(spend.Costs, wire.Money{Amount: float64(total.units) / unitsInWhole, Currency: kind.currency})
		} else {
			spend.Unreported = total.rows
		}
	}
	slices.SortFunc(spend.Costs, func(a, b wire.Money) int { return cmp.Compare(a.Currency, b.Currency) })
	return spend
}

// agentCost is unknown for an agent with no cost, and for one with several currencies, which do not add up.
func agentCost(a *Agent) query.Quantity {
	if len(a.Spend.Costs) != 1 {
		return query.Quantity{}
	}
	return query.Fixed(a.Spend.Costs[0].Amount)
}
