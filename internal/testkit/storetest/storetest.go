// Package storetest gives tests of the store records to write, and ways to read them back.
package storetest

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"inflight/internal/hub/store"
	"inflight/internal/hub/work"
	"inflight/internal/testkit"
	"inflight/model/wire"
)

// Prod is the namespace of every [Record].
const Prod wire.Namespace = "prod"

// Epoch is the time from which records are dated.
var Epoch = time.Date(2026, 3, 4, 3, 0, 0, 0, time.UTC)

// Record returns attempt n, which began n seconds after the epoch and, unless it is live, took one.
func Record(n int, state wire.State) work.Record {
	var r work.Record
	r.Ref = wire.Ref{Boot: "boot", ID: wire.DelegationID(fmt.Sprintf("job-%d", n)), Admission: wire.Admission(n)}
	r.Namespace, r.From, r.To, r.State = Prod, "prod/planner", "prod/db-1", state
	r.Started = wire.At(Epoch.Add(time.Duration(n) * time.Second))
	if !state.Live() {
		r.Ended = r.Started.Shifted(time.Second)
	}
	r.Ledger = []wire.LedgerEntry{{ToolCall: wire.ToolCall{Kind: wire.ToolEdit, Paths: []string{fmt.Sprintf("%d.sql", n)}}, Status: wire.StepInProgress}}
	return r
}

// Commit stores records of one namespace.
func Commit(t testing.TB, s store.Work, records ...work.Record) {
	t.Helper()
	testkit.Must(t, s.Commit(t.Context(), store.Batch{Namespace: records[0].Namespace, Records: records}))
}

// Completed returns the completed attempts from first to last.
func Completed(first, last int) (records []work.Record) {
	for n := first; n <= last; n++ {
		records = append(records, Record(n, wire.StateCompleted))
	}
	return records
}

// EveryPage follows a query's cursors to the end, and joins the pages.
func EveryPage(t testing.TB, q wire.HistoryQuery, ask func(wire.HistoryQuery) (wire.HistoryPage, error)) (all wire.HistoryPage) {
	t.Helper()
	for {
		page, err := ask(q)
		testkit.Must(t, err)
		all.Delegations = append(all.Delegations, page.Delegations...)
		all.Stats = append(all.Stats, page.Stats...)
		all.Notes = append(all.Notes, page.Notes...)
		if q.Cursor = page.Next; page.Next == "" {
			return all
		}
	}
}

// All returns every page of a query as one.
func All(t testing.TB, s store.History, namespace wire.Namespace, q wire.HistoryQuery) wire.HistoryPage {
	t.Helper()
	return EveryPage(t, q, func(q wire.HistoryQuery) (wire.HistoryPage, error) { return s.Query(t.Context(), namespace, q) })
}

// Admissions returns those of a page's rows.
func Admissions(page wire.HistoryPage) (numbers []int) {
	for _, row := range page.Delegations {
		numbers = append(numbers, int(row.Admission))
	}
	return numbers
}

// Same ends the test unless two values are equal. JSON does not tell an empty list from none.
func Same[T any](t testing.TB, got, want T) {
	t.Helper()
	testkit.Same(t, got, want, cmpopts.EquateEmpty())
}
