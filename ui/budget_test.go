package ui

import (
	"testing"
	"time"

	"inflight/model/wire"
)

func TestSpendIsShownByCurrencyAndUnknownIsNotZero(t *testing.T) {
	durableTest(t, func(d *driver, h *durableHub) {
		d.resize(200, 50)
		a, b, c := detached("a", 1, "One"), detached("b", 2, "Two"), detached("c", 3, "Three")
		d.connectDurable(h, a.Boot, a, b, c)
		d.see("spent unknown")
		a.Usage, b.Usage = wire.Usage{Cost: 1.2, Currency: "USD"}, wire.Usage{Cost: 3, Currency: "EUR"}
		d.put(a, b)
		d.press("3")
		d.see(`spent >3.00 EUR \+ 1.20 USD`, `build-3 .*>3.00 EUR \+ 1.20 USD`)
	})
}

func TestALoopAndACostLimitThatIsNotEnforcedAreShown(t *testing.T) {
	durableTest(t, func(d *driver, h *durableHub) {
		d.resize(120, 40)
		row := detached("fix", 1, "Fix the build")
		row.BudgetUse = wire.BudgetUse{ToolCalls: 41, Limit: wire.Budget{MaxToolCalls: 300, MaxCost: 5}, CostUnenforced: true}
		row.Loop = wire.Loop{Calls: "make test", Repeats: 40}
		d.connectDurable(h, row.Boot, row)
		d.see("▲ looping", "looping, 40 times: make test")
		d.press("enter")
		d.see("41 of 300 tool calls; cost limit 5 is not enforced")
	})
}

func TestTheFormSendsABudgetAndARetryKeepsIt(t *testing.T) {
	durableTest(t, func(d *driver, h *durableHub) {
		row := detached("fix", 1, "Fix the build")
		row.Budget = wire.Budget{MaxToolCalls: 20, MaxCost: 2.5}
		d.connectDurable(h, row.Boot, row)
		d.press("R")
		d.paste("Again.")
		d.press("ctrl+s")
		d.see("would drop the budget")

		h.locked(func() { h.access.Info.TakesBudgets = true })
		d.wait(10 * time.Second) // for the socket to be asked again
		d.press("shift+tab", "shift+tab", "$", "ctrl+s")
		d.see("Give a cost above 0")
		d.press("backspace", "ctrl+s")
		same(d, len(h.scheduled), 1)
		same(d, h.scheduled[0].Request.Budget, row.Budget)
	})
}

func TestATasksOwnFailuresDoNotMakeItsWorkerFailing(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.connect()
		fail := func(admission int, kinds ...wire.ErrorKind) {
			for i, kind := range kinds {
				row := ended(job("task", admission+i, "build-3", 0), wire.StateFailed, "")
				row.ErrorKind = kind
				d.put(row)
			}
		}
		fail(1, wire.ErrorOverBudget, wire.ErrorRefused, wire.ErrorCutOff, wire.ErrorModel)
		d.see("build-3 .*✓ ready")
		fail(5, wire.ErrorModel, wire.ErrorAgent)
		d.see("build-3 .*▲ failing")
		d.seeNo("failing +fail")
	})
}
