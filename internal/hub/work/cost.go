package work

import (
	"inflight/internal/rules/budget"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// This file counts what work costs against its ancestors. Each keeps a running total, which outlives
// the descendants' records, and its worker is told so that it can hold the work at its budget.

// chargeAncestors follows a report. before is the usage that the entry had until then.
func (m *Machine) chargeAncestors(e *entry, before wire.Usage) {
	was, is := budget.CostOf(before), budget.CostOf(e.Usage)
	if was == is || len(e.Custody.Ancestors) == 0 {
		return
	}
	was.Amount = -was.Amount
	m.changed(e, urgently) // in one commit with the totals, so that a restart neither loses the cost nor counts it again
	for _, admission := range e.Custody.Ancestors {
		if ancestor := m.attempts[admission]; ancestor != nil {
			ancestor.ChildCosts, ancestor.childCostsSentTo = budget.Add(budget.Add(ancestor.ChildCosts, was), is), nil
			m.changed(ancestor, urgently)
			m.sendChildCosts(ancestor)
		}
	}
}

// sendChildCosts tells an entry's worker the total, unless its present connection has had it.
// Each sweep calls this too, which covers a worker that was away or slow to read.
func (m *Machine) sendChildCosts(e *entry) {
	worker := e.worker
	if len(e.ChildCosts) == 0 || !e.State.Live() || worker == e.childCostsSentTo || worker == nil {
		return
	}
	if worker.connected && worker.has(wire.FeatureBudget) && m.Host.HasRoom(worker.row.Registration, 0) {
		e.childCostsSentTo = worker
		costs := peerwire.ChildCosts{Attempt: e.Attempt(), Costs: e.ChildCosts}
		m.send(worker, Outgoing{Kind: Call, Frame: encodeCall(m.NextCall(), peerwire.MethodChildCosts, costs)})
	}
}
