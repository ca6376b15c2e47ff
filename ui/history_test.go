package ui

import (
	"errors"
	"strings"
	"testing"
	"time"

	"inflight/model/wire"
)

func (d *driver) lastQuery() wire.HistoryQuery { return d.hub.queries[len(d.hub.queries)-1] }

func TestHistoryPagesFiltersAndOpensDetails(t *testing.T) {
	screenTest(t, func(d *driver) {
		first, second := ended(job("newest", 8, "db-1", time.Hour), wire.StateCompleted, ""), ended(job("oldest", 7, "db-1", day), wire.StateLost, "")
		d.hub.details[second.Ref] = wire.Detail{Delegation: second, Prompt: "Drop the index."}
		d.hub.history = func(q wire.HistoryQuery) (wire.HistoryPage, error) {
			return map[wire.Cursor]wire.HistoryPage{
				"": {Delegations: []wire.Delegation{first}, Next: "empty"}, "empty": {Next: "last"}, "last": {Delegations: []wire.Delegation{second}},
			}[q.Cursor], nil
		}
		d.connect()
		d.press("6", "/to:db-1", "enter", "t", "jj", "enter")
		want := wire.HistoryQuery{Filter: "to:db-1", Since: wire.At(d.app.session.now().Add(-time.Hour)), Limit: historyPageRows}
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
		same(d, d.lastQuery(), wire.HistoryQuery{Filter: "to:db-1", Limit: historyPageRows})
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

func TestParsePeriod(t *testing.T) {
	now := time.Date(2027, 3, 4, 9, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"02:30..03:30":            "Mar 04 02:30:00 to Mar 04 03:30:00",
		"23:00..01:00":            "Mar 03 23:00:00 to Mar 04 01:00:00",
		"3h..2h":                  "Mar 04 06:00:00 to Mar 04 07:00:00",
		"2d":                      "since Mar 02 09:00:00",
		"2027-02-01 02:30..02:45": "Feb 01 02:30:00 to Feb 01 02:45:00",
		"2h..3h":                  "before it starts",
		"lately":                  "is not a time",
	} {
		if p, err := parsePeriod(text, now); !strings.Contains(p.label+why(err), want) {
			t.Errorf("%s: got %q, %v; want %q", text, p.label, err, want)
		}
	}
}

func FuzzTypedValues(f *testing.F) {
	for _, seed := range []string{"02:30..03:30", "3d..", "a=b,c=d", "90s", "11;rgb:ffff/0/80"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := parsePeriod(text, time.Unix(1e9, 0)); err == nil && !p.until.IsZero() && !p.until.After(p.since) {
			t.Errorf("%q ends before it starts", text)
		}
		if target, err := parseTarget(text); err == nil && (target.Name == nil) == (len(target.Labels) == 0) {
			t.Errorf("%q is not exactly one of a name and labels", text)
		}
		if secs, err := parseDeadline(text); err == nil && secs == 0 {
			t.Errorf("%q is no time at all", text)
		}
		if color := parseBackground(text); color != nil && *color > 0xffffff {
			t.Errorf("%q is out of range", text)
		}
	})
}
