package store_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/history"
	"inflight/internal/hub/work"
	"inflight/internal/query"
	"inflight/internal/testkit"
	"inflight/internal/testkit/storetest"
	"inflight/model/wire"
)

// finds checks a query before and after the rows are indexed.
func finds(t *testing.T, s opened, want map[wire.HistoryQuery][]int) {
	t.Helper()
	for range 2 {
		for q, rows := range want {
			if got := admissions(all(t, s, prod, q)); fmt.Sprint(got) != fmt.Sprint(rows) {
				t.Errorf("%+v: got %v, want %v", q, got, rows)
			}
		}
		testkit.Must(t, s.CatchUp(t.Context()))
	}
}

func TestATimeRangeHoldsItsStartAndNotItsEnd(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s := db.open(store.Options{})
		commit(t, s, storetest.Completed(1, 600)...)
		finds(t, s, map[wire.HistoryQuery][]int{{Since: record(255, "").Started, Until: record(258, "").Started}: {257, 256, 255}})
	})
}

func TestSearchCoversTheLedgerAndFoldsEveryScript(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s := db.open(store.Options{})
		rows := storetest.Completed(1, 4)
		rows[0].Ledger[0].Paths = []string{"README.md", "src/Billing.py"}
		rows[1].Ledger[0].Title = "git push --force"
		rows[2].Summary = "Überprüfe ЖУРНАЛ"
		commit(t, s, rows...)
		finds(t, s, map[wire.HistoryQuery][]int{
			{Filter: "billing.py"}: {1}, {Filter: "-billing.py"}: {4, 3, 2}, {Filter: `"push --force"`}: {2},
			{Filter: "prompt:billing"}: nil, {Filter: "überprüfe журнал"}: {3},
		})
	})
}

func TestTextOfOneOrTwoCharactersIsFoundAnywhere(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s, rows := db.open(store.Options{}), storetest.Completed(1, 4)
		rows[0].Summary, rows[1].Summary = "審查員", `a "quoted" word`
		rows[2].Ledger[0].Paths = []string{"the last of its words is ü"}
		for r := '一'; r < '一'+200; r++ { // more trigrams begin with its "zz" than a search lists
			rows[3].Summary += "zz" + string(r)
		}
		commit(t, s, rows...)
		finds(t, s, map[wire.HistoryQuery][]int{
			{Filter: "審查"}: {1}, {Filter: "員"}: {1}, {Filter: "Ü"}: {3}, {Filter: "zz"}: {4}, {Filter: query.Quote(`d"`)}: {2},
			{Filter: "qq"}: nil, {Filter: "qq OR ü"}: {3}, {Filter: "ü words"}: {3}, {Filter: "-ü"}: {4, 2, 1},
		})
	})
}

func TestATimeRangeFindsRowsFromAClockThatWasSetBack(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s, early := db.open(store.Options{}), record(9000, wire.StateCompleted)
		early.Started = record(2, "").Started
		commit(t, s, record(1, wire.StateCompleted), record(1023, wire.StateCompleted), record(1024, wire.StateCompleted), early, record(20_000, wire.StateRunning))
		finds(t, s, map[wire.HistoryQuery][]int{
			{Until: record(1024, "").Started}: {9000, 1023, 1}, {Since: record(1024, "").Started}: {20_000, 1024}, {Until: wire.At(epoch)}: nil,
		})
	})
}

// hurriedClock has moved on a minute each time that it is read.
type hurriedClock struct{ *clockwork.FakeClock }

func (c hurriedClock) Now() time.Time {
	c.Advance(time.Minute)
	return c.FakeClock.Now()
}

func TestASlowSearchGivesShortPagesThatMissNothing(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s, batch := db.open(store.Options{Clock: hurriedClock{clockwork.NewFakeClockAt(epoch)}}), store.Batch{Namespace: prod, Records: storetest.Completed(1, 20)}
		for i, r := range batch.Records {
			batch.Records[i].Priority = wire.Priority(i % 10) // which no column has
			batch.Notes = append(batch.Notes, wire.Note{Seq: uint64(i), At: r.Ended, Agent: wire.AgentID(fmt.Sprint("prod/agent-", i%10))})
		}
		testkit.Must(t, s.Commit(t.Context(), batch))
		for _, q := range []wire.HistoryQuery{{Filter: "priority:1", Limit: 2}, {Filter: "agent-1", Limit: 2, View: wire.HistoryNotes}} {
			first := testkit.Value(s.Query(t.Context(), prod, q))
			storetest.Same(t, first.Next != "" && len(first.Delegations)+len(first.Notes) == 0, true)
			joined := all(t, s, prod, q)
			storetest.Same(t, len(joined.Delegations)+len(joined.Notes), 2)
		}
	})
}

func TestARowThatChangesAfterItWasIndexedIsFoundAsItIsNow(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s, r := db.open(store.Options{}), record(1, wire.StateCancelled)
		r.Stop = wire.StopUnconfirmed
		commit(t, s, r)
		testkit.Must(t, s.CatchUp(t.Context()))
		r.Stop, r.Ledger = wire.StopConfirmed, []wire.LedgerEntry{{ToolCall: wire.ToolCall{Title: "late entry"}}}
		commit(t, s, r)
		finds(t, s, map[wire.HistoryQuery][]int{{Filter: "stop:confirmed late"}: {1}, {Filter: "stop:unconfirmed"}: nil})
	})
}

func TestPagesStayRightWhileRowsArrive(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s, pages := db.open(store.Options{}), 0
		commit(t, s, storetest.Completed(1, 6)...)
		joined := storetest.EveryPage(t, wire.HistoryQuery{Limit: 2}, func(q wire.HistoryQuery) (wire.HistoryPage, error) {
			pages++
			defer commit(t, s, record(6+pages, wire.StateCompleted))
			return s.Query(t.Context(), prod, q)
		})
		storetest.Same(t, admissions(joined), []int{6, 5, 4, 3, 2, 1})
		storetest.Same(t, pages, 3)
	})
}

func TestAScanCrossesGapsInAdmissions(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s := db.open(store.Options{})
		want := []int{300_000, 283_617, 283_616, 283_615, 100_001, 1}
		for _, n := range want {
			commit(t, s, record(n, wire.StateCompleted))
		}
		finds(t, s, map[wire.HistoryQuery][]int{{Filter: "db"}: want, {Filter: "db", Limit: 1}: want})
	})
}

func TestEveryPageFitsAFrame(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s, batch := db.open(store.Options{}), store.Batch{Namespace: prod, Records: storetest.Completed(1, 30)}
		long := strings.Repeat("\x01", 10_000) // six times that in JSON
		for i := range batch.Records {
			batch.Records[i].To += wire.AgentID(fmt.Sprint(long, i))
			batch.Notes = append(batch.Notes, wire.Note{Seq: uint64(i), Namespace: prod, Text: long})
		}
		testkit.Must(t, s.Commit(t.Context(), batch))
		for _, view := range []wire.HistoryView{"", wire.HistoryStats, wire.HistoryNotes} {
			joined := storetest.EveryPage(t, wire.HistoryQuery{View: view, Limit: 1 << 30}, func(q wire.HistoryQuery) (wire.HistoryPage, error) {
				page, err := s.Query(t.Context(), prod, q)
				if encoded, _ := wire.Marshal(page); len(encoded) > wire.MaxFrameBytes-1024 {
					t.Errorf("a page of %q has %d bytes", view, len(encoded))
				}
				return page, err
			})
			storetest.Same(t, len(joined.Delegations)+len(joined.Stats)+len(joined.Notes), 30)
		}
	})
}

func TestStatsSumUpEachAgentsEndingsAndSayWhatWasNotReported(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s, rows := db.open(store.Options{}), storetest.Completed(1, 100)
		for i := range rows {
			r := &rows[i]
			if i < 4 {
				r.State = []wire.State{wire.StateFailed, wire.StateTimeout, wire.StateDisconnected, wire.StateCancelled}[i]
			}
			if r.Ended = r.Started.Shifted(time.Duration(i+1) * time.Second); i >= 10 {
				r.Usage = wire.Usage{Tokens: 10, Cost: 0.02, Currency: "USD"}
			}
		}
		neverAssigned := record(103, wire.StateCancelled)
		neverAssigned.To = ""
		rows = append(rows, record(101, wire.StateRunning), record(102, wire.StateLost), neverAssigned)
		for n, currency := range []string{"USD", "EUR", "EUR"} {
			r := record(200+n, wire.StateCompleted)
			r.To, r.Usage = "prod/abroad", wire.Usage{Cost: 1, Currency: currency}
			rows = append(rows, r)
		}
		commit(t, s, rows...)
		storetest.Same(t,
			all(t, s, prod, wire.HistoryQuery{View: wire.HistoryStats}).Stats, []wire.AgentStats{
				{Agent: "prod/abroad", Ended: 3, Completed: 3, P50MS: 1000, P95MS: 1000, Usage: wire.Usage{Currency: "mixed"}, NoTokens: 3},
				{Agent: "prod/db-1", Ended: 100, Completed: 96, Failed: 3, P50MS: 50_000, P95MS: 95_000,
					Usage: wire.Usage{Tokens: 900, Cost: 1.8, Currency: "USD"}, NoTokens: 10, NoCost: 10},
			})
	})
}

func TestABadQueryIsRefusedAndNeverMatchesEverything(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s := db.open(store.Options{})
		commit(t, s, record(1, wire.StateCompleted))
		for says, q := range map[string]wire.HistoryQuery{
			"never closed":     {Filter: `"open`},
			"did you mean":     {View: wire.HistoryStats, Filter: "stat:failed"},
			`no field "tokens`: {View: wire.HistoryNotes, Filter: "tokens:>1"},
			"no view":          {View: "agents"},
			"negative":         {Limit: -1},
			"first page":       {Cursor: "v1.1 OR 1=1"},
			"later than":       {Since: wire.At(epoch), Until: wire.At(epoch.Add(-time.Hour))},
		} {
			_, fromDatabase := s.Query(t.Context(), prod, q)
			_, fromMemory := history.Answer(q, nil, nil, epoch)
			for _, err := range []error{fromDatabase, fromMemory} {
				testkit.Mentions(t, err, says)
				storetest.Same(t, errors.Is(err, store.ErrBadQuery), true)
			}
		}
	})
}

func TestTheLargestFiltersRun(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		s, depth := db.open(store.Options{}), query.MaxDepth/2
		commit(t, s, record(1, wire.StateCompleted))
		rest := strings.Repeat("job-1 ", query.MaxTerms-depth) + strings.Repeat(")", depth)
		finds(t, s, map[wire.HistoryQuery][]int{
			{Filter: strings.Repeat("-(id:zzz OR ", depth) + strings.ReplaceAll(rest, "job", "id:job")}: []int{1}[:1-depth%2],
			{Filter: strings.Repeat("(zzz OR ", depth) + rest}:                                          {1},
		})
	})
}

func TestRetentionByAgeKeepsOpenWorkCordonsAndAdmissions(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		ctx, clock := t.Context(), clockwork.NewFakeClockAt(epoch)
		s := db.open(store.Options{Clock: clock, Retention: store.Retention{Age: time.Hour}})
		batch := store.Batch{Namespace: prod, Records: storetest.Completed(3, 700), Cordons: []store.Cordon{{Agent: "db-1", By: &wire.Actor{}}}}
		for i, r := range batch.Records {
			batch.Notes = append(batch.Notes, wire.Note{Seq: uint64(i), At: r.Ended})
		}
		batch.Records = append(batch.Records, record(2, wire.StateRunning))
		testkit.Must(t, s.Commit(ctx, batch))
		for _, n := range []int{1, 2, 3, 700} { // the first has no row
			testkit.Must(t, s.PutChunks(ctx, []store.Chunk{{Namespace: prod, Ref: record(n, "").Ref, First: 1, Last: 1}}))
		}
		clock.Advance(time.Hour + 700*time.Second)
		testkit.Must(t, s.CatchUp(ctx))

		// Rows within a minute of the limit may wait for the next round.
		kept := admissions(all(t, s, prod, wire.HistoryQuery{}))
		storetest.Same(t, []int{kept[0], kept[1], kept[len(kept)-1]}, []int{700, 699, 2})
		if notes := all(t, s, prod, wire.HistoryQuery{View: wire.HistoryNotes}).Notes; len(kept) > 63 || len(notes) > 62 || len(notes) < 2 {
			t.Errorf("%d rows and %d notes are left", len(kept), len(notes))
		}
		for n, want := range map[int]int{1: 0, 2: 1, 3: 0, 700: 1} {
			storetest.Same(t, len(testkit.Value(s.ChunkSpans(ctx, prod, record(n, "").Ref))), want)
		}
		clock.Advance(24 * time.Hour)
		testkit.Must(t, s.CatchUp(ctx))
		storetest.Same(t, testkit.Value(s.Load(ctx)).Namespaces[prod], store.Recovered{Admission: 700, Open: []*work.Record{new(record(2, wire.StateRunning))}, Cordons: batch.Cordons})
	})
}

func TestRetentionBySizeRemovesTheOldestOfAnyNamespace(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		const limit, rows, each = 2 << 20, 200, 40 << 10
		s, namespaces := db.open(store.Options{}), []wire.Namespace{prod, "dev"}
		for n := 1; n <= rows; n++ {
			r := record(n, wire.StateCompleted)
			r.Namespace, r.Whole = namespaces[n%2], &wire.Whole{Request: wire.Request{Prompt: strings.Repeat("x", each/2)}}
			commit(t, s, r)
			testkit.Must(t, s.PutChunks(t.Context(), []store.Chunk{{Namespace: r.Namespace, Ref: r.Ref, Data: make([]byte, each/2)}}))
		}
		s.SetRetention(store.Retention{Bytes: limit})
		testkit.Must(t, s.CatchUp(t.Context()))
		kept := append(admissions(all(t, s, prod, wire.HistoryQuery{})), admissions(all(t, s, "dev", wire.HistoryQuery{}))...)
		if size := len(kept) * each; size > limit || size < limit/2 {
			t.Errorf("%d bytes are kept under a limit of %d", size, limit)
		}
		for _, n := range kept {
			if n <= rows-len(kept) {
				t.Fatalf("row %d is among the %d kept", n, len(kept))
			}
		}
	})
}
