package sqlite

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

const prod wire.Namespace = "prod"

var epoch = time.Date(2026, 3, 4, 3, 0, 0, 0, time.UTC)

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "history.db") }

func open(t testing.TB, path string, options Options) *Store {
	t.Helper()
	s, err := Open(path, options)
	testkit.Must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func same[T any](t testing.TB, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

// record returns attempt n, which began n seconds after the epoch and, unless it is live, took one.
func record(n int, state wire.State) Record {
	var r Record
	r.Ref = wire.Ref{Boot: "boot", ID: wire.DelegationID(fmt.Sprintf("job-%d", n)), Admission: wire.Admission(n)}
	r.Namespace, r.From, r.To, r.State = prod, "prod/planner", "prod/db-1", state
	r.Started = wire.At(epoch.Add(time.Duration(n) * time.Second))
	if !state.Live() {
		r.Ended = r.Started.Shifted(time.Second)
	}
	r.Ledger = []wire.LedgerEntry{{ToolCall: wire.ToolCall{Kind: wire.ToolEdit, Paths: []string{fmt.Sprintf("%d.sql", n)}}, Status: wire.StepInProgress}}
	return r
}

// everyPage follows a query's cursors to the end, and joins the pages.
func everyPage(t testing.TB, q wire.HistoryQuery, ask func(wire.HistoryQuery) (wire.HistoryPage, error)) (all wire.HistoryPage) {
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

func all(t testing.TB, s *Store, namespace wire.Namespace, q wire.HistoryQuery) wire.HistoryPage {
	t.Helper()
	return everyPage(t, q, func(q wire.HistoryQuery) (wire.HistoryPage, error) { return s.Query(t.Context(), namespace, q) })
}

func admissions(page wire.HistoryPage) (numbers []int) {
	for _, row := range page.Delegations {
		numbers = append(numbers, int(row.Admission))
	}
	return numbers
}
