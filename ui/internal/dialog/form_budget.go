package dialog

import (
	"errors"
	"strconv"
	"strings"

	"inflight/internal/rules/budget"
	"inflight/internal/text"
	"inflight/model/wire"
)

func (f *spawnForm) fillBudget(b wire.Budget) {
	if b.MaxToolCalls > 0 {
		f.fields[toolCallsField].Set(strconv.FormatUint(b.MaxToolCalls, 10))
	}
	if b.MaxCost > 0 {
		f.fields[costField].Set(text.Amount(b.MaxCost))
	}
}

// budget reads the two limits. With an error it also names the field at fault.
func (f *spawnForm) budget() (b wire.Budget, at formField, err error) {
	if typed := strings.TrimSpace(f.fields[toolCallsField].Value()); typed != "" {
		if b.MaxToolCalls, err = strconv.ParseUint(typed, 10, 64); err != nil || b.MaxToolCalls == 0 || budget.Check(b) != nil {
			return wire.Budget{}, toolCallsField, errors.New("give a whole number of tool calls, such as 100, or leave it empty")
		}
	}
	if typed := strings.TrimSpace(f.fields[costField].Value()); typed != "" {
		if b.MaxCost, err = strconv.ParseFloat(typed, 64); err != nil || b.MaxCost == 0 || budget.Check(b) != nil {
			return wire.Budget{}, costField, errors.New("give a cost above 0 with no currency, such as 2.50, or leave it empty")
		}
	}
	return b, at, nil
}

func (f *spawnForm) costWarning() string {
	if b, _, _ := f.budget(); b.MaxCost > 0 && b.MaxToolCalls == 0 {
		return text.CostLimitCaveat
	}
	return ""
}
