package ui

import (
	"errors"
	"testing"
	"time"

	"inflight/model/wire"
	"inflight/ui/internal/page"
)

func (d *driver) lastQuery() wire.HistoryQuery { return d.hub.queries[len(d.hub.queries)-1] }

func TestHistoryPagesFiltersAndOpensDetails(t *testing.T) {
	screenTest(t, func(d *driver) {
		first, second := ended(job("newest", 8, "db-1", time.Hour), wire.StateCompleted, ""), ended(job("oldest", 7, "db-1", 24*time.Hour), wire.StateLost, "")
		d.hub.details[second.Ref] = wire.Detail{Delegation: second, Prompt: "Drop the index."}
		d.hub.history = func(q wire.HistoryQuery) (wire.HistoryPage, error) {
			return map[wire.Cursor]wire.HistoryPage{
				"": {Delegations: []wire.Delegation{first}, Next: "empty"}, "empty": {Next: "last"}, "last": {Delegations: []wire.Delegation{second}},
			}[q.Cursor], nil
		}
		d.connect()
		d.press("6", "/to:db-1", "enter", "t", "jj", "enter")
		want := wire.HistoryQuery{Filter: "to:db-1", Since: wire.At(d.app.session.Now().Add(-time.Hour)), Limit: page.HistoryPageRows}
		same(d, d.lastQuery(), want)
		d.wait(time.Minute)
		d.press("]")
		want.Cursor = "last"
		same(d, d.lastQuery(), want)
		d.see("oldest", "page 2")
		d.press("enter")
		d.see("oldest #7", `\? lost`, "Drop the index")
		d.press("x")
		d.see("has already ended")
		d.press("esc", "[")
		d.see("newest", "page 1")
		asked := len(d.hub.queries)
		d.press("/", ` "`, "enter")
		same(d, len(d.hub.queries), asked)
	})
}

func TestLiveRowsInHistoryKeepUp(t *testing.T) {
	screenTest(t, func(d *driver) {
		a, b, _ := abc()
		d.hub.history = func(wire.HistoryQuery) (wire.HistoryPage, error) {
			return wire.HistoryPage{Delegations: []wire.Delegation{a, b}}, nil
		}
		d.connect(a)
		d.press("6")
		d.put(ended(a, wire.StateFailed, ""))
		d.see(`✗ failed +A `, `\? unverified +B `)
	})
}

func TestHistoryStatisticsSortAndDrillDown(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.story()
		d.press("6", "v", "s", "jj", "enter")
		d.inOrder(`db-1 +9 +100%`, `build-3 +1,204 +98% +34s +3m11s +8.4M +96.40 USD`)
		d.press("enter")
		same(d, d.lastQuery(), wire.HistoryQuery{Filter: "to:db-1", Limit: page.HistoryPageRows})
	})
}

func TestHistorySaysWhyItIsEmpty(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.press("6")
		d.see("once it is connected")
		d.connect()
		d.see("Nothing in history")
		d.hub.history = func(wire.HistoryQuery) (wire.HistoryPage, error) {
			return wire.HistoryPage{}, errors.New("database is locked")
		}
		d.press("r")
		d.see("Database is locked", "Press r to try again")
		d.press("t", "G", "enter", "02:30..02:45", "enter")
		same(d, d.lastQuery().Until.Sub(d.lastQuery().Since.Time), 15*time.Minute)
	})
}
