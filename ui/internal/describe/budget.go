package describe

import (
	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/widget"
)

// Spend returns ">1.20 USD" for a sum that some work is missing from, "unknown" if all of it is, and "" if there is no work.
func Spend(spend model.Spend) string {
	switch {
	case len(spend.Costs) > 0:
		return text.Total(text.Costs(spend.Costs...), uint64(spend.Unreported))
	case spend.Unreported > 0:
		return "unknown"
	}
	return ""
}

func writeBudget(d *widget.Document, row *wire.Delegation) {
	style := theme.Plain
	if row.OverBudget || row.CostUnenforced && row.State.Live() {
		style = theme.Warn
	}
	d.Fact("Child cost", theme.Plain, text.Costs(row.ChildCosts...))
	d.Fact("Budget", style, text.Budget(row))
}
