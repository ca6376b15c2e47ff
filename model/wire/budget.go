package wire

// FeatureBudget declares that the worker enforces Assignment.Budget, and takes x/child_costs.
const FeatureBudget Feature = "budget"

// ErrorOverBudget is the failure of work that reached its budget and was granted no more.
const ErrorOverBudget ErrorKind = "over_budget"

// ToolBudget is the kind of a [Hold] that asks for more budget, and not for a tool call.
const ToolBudget ToolKind = "budget"

// Budget is how much a delegation may do before it is held for an operator. Zero means no limit.
type Budget struct {
	MaxToolCalls uint64  `json:"max_tool_calls,omitzero"`
	MaxCost      float64 `json:"max_cost,omitzero"` // in the currency that the agent reports; descendants count
}

// BudgetUse is the part of [Activity] that says how work stands with its budget.
type BudgetUse struct {
	ToolCalls uint64 `json:"tool_calls,omitzero"` // of every kind, reads too
	// Limit is the lowest of the worker's, the profile's and the request's, with what operators have granted since.
	Limit      Budget `json:"limit,omitzero"`
	OverBudget bool   `json:"over_budget,omitzero"` // it has reached Limit, and has been granted no more
	// CostUnenforced is set while there is a limit on cost, and the agent has never given a cost in the middle of a turn.
	CostUnenforced bool `json:"cost_unenforced,omitzero"`
}

// Loop is a tool call, or a short cycle of them, that an agent keeps making with the same outcome.
type Loop struct {
	Calls   string `json:"calls,omitzero"`   // a headline, with " → " between the calls of a cycle
	Repeats uint64 `json:"repeats,omitzero"` // 0: there is no loop
}

// Money is an amount in one currency.
type Money struct {
	Amount   float64 `json:"amount"`
	Currency string  `json:"currency,omitzero"`
}
