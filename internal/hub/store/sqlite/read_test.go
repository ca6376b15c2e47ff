package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"inflight/internal/query"
	"inflight/internal/testkit"
	"inflight/model/wire"
)

func TestATimeRangeHoldsItsStartAndNotItsEnd(t *testing.T) {
	s := open(t, tempPath(t), Options{})
	for n := 1; n <= 600; n++ {
		s.Put(record(n, wire.StateCompleted))
	}
	q := wire.HistoryQuery{Since: record(255, "").Started, Until: record(258, "").Started}
	same(t, []int{257, 256, 255}, admissions(all(t, s, prod, q)))
}

func TestPagesStayRightWhileRowsArrive(t *testing.T) {
	s := open(t, tempPath(t), Options{})
	for n := 1; n <= 6; n++ {
		s.Put(record(n, wire.StateCompleted))
	}
	pages := 0
	joined := everyPage(t, wire.HistoryQuery{Limit: 2}, func(q wire.HistoryQuery) (wire.HistoryPage, error) {
		pages++
		defer s.Put(record(6+pages, wire.StateCompleted))
		return s.Query(t.Context(), prod, q)
	})
	same(t, []int{6, 5, 4, 3, 2, 1}, admissions(joined))
	same(t, 3, pages)
}

func TestEveryPageFitsAFrame(t *testing.T) {
	s := open(t, tempPath(t), Options{})
	const rows = 30
	long := strings.Repeat("\x01", 10_000) // six times that in JSON
	for n := 1; n <= rows; n++ {
		r := record(n, wire.StateCompleted)
		r.To += wire.AgentID(long + string(r.ID))
		s.Put(r)
		s.PutNote(wire.Note{Namespace: prod, Text: long})
	}
	for _, view := range []wire.HistoryView{"", wire.HistoryStats, wire.HistoryNotes} {
		joined := everyPage(t, wire.HistoryQuery{View: view, Limit: 1 << 30}, func(q wire.HistoryQuery) (wire.HistoryPage, error) {
			page, err := s.Query(t.Context(), prod, q)
			if encoded, _ := wire.Marshal(page); len(encoded) > wire.MaxFrameBytes-1024 {
				t.Errorf("a page of %q has %d bytes", view, len(encoded))
			}
			return page, err
		})
		same(t, rows, len(joined.Delegations)+len(joined.Stats)+len(joined.Notes))
	}
}

func TestALongSearchPausesAndCarriesOn(t *testing.T) {
	s := open(t, tempPath(t), Options{})
	const rows = 2*blocksPerStep + 1
	for n := 1; n <= rows; n++ {
		s.Put(record(n*blockKeys, wire.StateCompleted))
	}
	seen, pauses := 0, 0
	testkit.Must(t, s.read(t.Context(), prod, func(ctx context.Context, sc scan) error {
		sc.filter, sc.columns, sc.pause = query.And{}, "id", epoch
		for {
			below, err := sc.run(ctx, func(*sql.Rows) error { seen++; return nil })
			if err != nil || below == 0 {
				return err
			}
			sc.from, pauses = below-1, pauses+1
		}
	}))
	same(t, [2]int{rows, 2}, [2]int{seen, pauses})
}

func TestStatsSumUpEachAgentsEndings(t *testing.T) {
	s := open(t, tempPath(t), Options{})
	for n := 1; n <= 100; n++ {
		r := record(n, wire.StateCompleted)
		if n <= 4 {
			r.State = []wire.State{wire.StateFailed, wire.StateTimeout, wire.StateDisconnected, wire.StateCancelled}[n-1]
		}
		r.Ended, r.Usage = r.Started.Shifted(time.Duration(n)*time.Second), wire.Usage{Tokens: 10, Cost: 0.25, Currency: "USD"}
		s.Put(r)
	}
	s.Put(record(101, wire.StateRunning))
	s.Put(record(102, wire.StateLost))
	for n, currency := range []string{"USD", "EUR", "EUR"} {
		r := record(200+n, wire.StateCompleted)
		r.To, r.Usage = "prod/abroad", wire.Usage{Cost: 1, Currency: currency}
		s.Put(r)
	}
	same(t, []wire.AgentStats{
		{Agent: "prod/abroad", Ended: 3, Completed: 3, P50MS: 1000, P95MS: 1000, Usage: wire.Usage{Currency: mixedCurrency}},
		{Agent: "prod/db-1", Ended: 101, Completed: 96, Failed: 3, P50MS: 50_000, P95MS: 95_000, Usage: wire.Usage{Tokens: 1000, Cost: 25, Currency: "USD"}},
	}, all(t, s, prod, wire.HistoryQuery{View: wire.HistoryStats}).Stats)
}

func TestPercentilesAreWithinOnePercentInLittleMemory(t *testing.T) {
	totals := tally{}
	for ms := range int64(300_000) {
		totals.add("a", wire.StateCompleted, sql.NullInt64{Int64: ms, Valid: true}, wire.Usage{})
	}
	if got := totals.sorted()[0]; got.P50MS/1500 != 100 || got.P95MS/2850 != 100 || len(totals["a"].durations) > 2000 {
		t.Errorf("%+v from %d buckets", got, len(totals["a"].durations))
	}
}

func TestABadQueryIsRefusedAndNeverMatchesEverything(t *testing.T) {
	s := open(t, tempPath(t), Options{})
	s.Put(record(1, wire.StateCompleted))
	for says, q := range map[string]wire.HistoryQuery{
		"never closed":     {Filter: `"open`},
		"did you mean":     {View: wire.HistoryStats, Filter: "stat:failed"},
		`no field "tokens`: {View: wire.HistoryNotes, Filter: "tokens:>1"},
		"no view":          {View: "agents"},
		"negative":         {Limit: -1},
		"first page":       {Cursor: "v1.1 OR 1=1"},
		"later than":       {Since: wire.At(epoch), Until: wire.At(epoch.Add(-time.Hour))},
	} {
		_, fromFile := s.Query(t.Context(), prod, q)
		_, fromMemory := Answer(q, nil, nil, epoch)
		for _, err := range []error{fromFile, fromMemory} {
			mentions(t, err, says)
			same(t, true, errors.Is(err, ErrBadQuery))
		}
	}
}

func TestTheLargestFilterRuns(t *testing.T) {
	s := open(t, tempPath(t), Options{})
	s.Put(record(1, wire.StateCompleted))
	depth := query.MaxDepth / 2
	filter := strings.Repeat("-(z OR ", depth) + strings.Repeat("job ", query.MaxTerms-depth) + strings.Repeat(")", depth)
	same(t, 1-depth%2, len(all(t, s, prod, wire.HistoryQuery{Filter: filter}).Delegations))
}

func TestAReadThatGetsNoTurnGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, tempPath(t), Options{})
		for range maxReads {
			s.readSlots <- struct{}{}
			defer func() { <-s.readSlots }()
		}
		_, err := s.Query(t.Context(), prod, wire.HistoryQuery{})
		same(t, true, errors.Is(err, ErrBusy))
	})
}

func TestCostsAddUpAsDecimals(t *testing.T) {
	totals := tally{}
	for range 13 {
		totals.add("prod/w", wire.StateCompleted, sql.NullInt64{}, wire.Usage{Cost: 0.02, Currency: "USD"})
	}
	same(t, 0.26, totals.sorted()[0].Cost)
}
