package store_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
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
	"inflight/model"
	"inflight/model/wire"
)

// awkward holds what SQL, LIKE, JSON and case folding each treat specially.
var awkward = []string{
	"", "", "db-1", "DB-1", "db-12", "db_1", "100%", `back\slash`, "it's", `say "hi"`, "a\x00b", "a\x01b", "a/b", "prod/db-1",
	"Élan", "élan", "審查員", "Überprüfe", "STRASSE straße", "ΟΔΟΣ", "a\nS=failed", "job#3", "7", "07", "null", "a*b", "run the Migration now", "x", "$.a", "'); DROP TABLE delegations; --",
}

type dice struct{ *rand.Rand }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

// run is how many admissions in a row draw from the same few values, so that most values are rare.
const run = 256

func (d dice) row(n int) wire.Delegation {
	text := func() string { return awkward[(n/run*5+d.IntN(3))%len(awkward)] }
	sparse := func() string { return pick(d, "", "", text()) }
	at := func(offset int) wire.Time {
		return pick(d, wire.Time{}, wire.At(epoch.Add(time.Duration(n+offset)*time.Second+time.Duration(d.IntN(2))*1500*time.Microsecond)))
	}
	row := record(n, pick(d, wire.StateCompleted, wire.StateCompleted, wire.StateFailed, wire.StateTimeout,
		wire.StateCancelled, wire.StateDisconnected, wire.StateLost)).Delegation
	row.Stop = pick(d, "", wire.StopConfirmed, wire.StopUnconfirmed)
	if n/run%8 == 3 {
		row.State = pick(d, row.State, wire.StateWaiting, wire.StateRunning, wire.StateHeld)
		row.Stop = pick(d, row.Stop, wire.StopRequested)
	}
	row.ID, row.Parent.ID, row.RetryOf.ID = wire.DelegationID(text()), wire.DelegationID(sparse()), wire.DelegationID(sparse())
	row.From, row.To = prod.Agent(wire.AgentName(text())), prod.Agent(wire.AgentName(strings.ReplaceAll(text(), "\x00", "")))
	row.CancelledBy.By = pick(d, "", wire.ControlPlane, prod.Agent(wire.AgentName(text())))
	row.ToInstance, row.ErrorKind, row.Fingerprint = wire.InstanceID(sparse()), wire.ErrorKind(sparse()), wire.Fingerprint(sparse())
	row.Profile, row.Location = wire.ProfileName(sparse()), wire.LocationName(sparse())
	row.Summary, row.Conclusion, row.Asks, row.WaitingOn, row.Tool, row.Said = text(), sparse(), sparse(), sparse(), sparse(), sparse()
	row.Target.Labels = pick(d, nil, wire.Labels{text(): text()}, wire.Labels{"team": text(), text(): text()})
	row.Started, row.Ended = pick(d, row.Started, at(0)), at(d.IntN(1+n/100))
	row.Deadline, row.LastActivity = at(9000), at(5)
	row.Detached, row.Queued, row.Priority = n%3 == 0, n%2 == 0 && row.State == wire.StateWaiting, wire.Priority(n%5-1)
	row.Changes, row.Usage = d.IntN(1+n/1000), wire.Usage{Tokens: uint64(d.IntN(1 + n/500)), Cost: float64(d.IntN(1+n/500)) / 4}
	return row
}

func (d dice) value() string {
	whole := pick(d, awkward...)
	letters := []rune(whole)
	from := d.IntN(len(letters) + 1)
	head, tail := query.Quote(string(letters[:from])), query.Quote(string(letters[from:]))
	return pick(d, query.Quote(whole), query.Quote(strings.ToUpper(whole)), head+"*", "*"+tail, head+"*"+tail, tail, "*", "**")
}

// term covers every field of the schema, so a field added there fails here until history has it.
func (d dice) term() string {
	field := pick(d, query.Delegations...)
	op := pick(d, "<", "<=", ">", ">=")
	switch name := string(field.Name) + ":"; {
	case d.IntN(8) == 0:
		return d.value()
	case field.Kind == query.Enum && len(field.Macros) > 0 && (field.Values == nil || d.IntN(3) == 0):
		return name + pick(d, field.Macros...).Value
	case field.Kind == query.Enum:
		return name + pick(d, pick(d, field.Values...), pick(d, field.Values...)[:2]+"*", "*")
	case field.Kind == query.Number:
		return name + pick(d, op, "") + pick(d, "0", "1", "3", "0.25", "1.5", "255", "256", "2049")
	case field.Kind == query.Duration:
		return name + op + pick(d, "0s", "1ms", "1s", "5s", "20s", "1001ms", "2000s", "4745s", "4744s", "4999s")
	case field.Kind == query.Labels:
		return name + query.Quote(pick(d, "team", "Team", pick(d, awkward...))) + pick(d, "", "="+d.value())
	default:
		return name + d.value()
	}
}

func (d dice) filter(depth int) string {
	if depth == 0 {
		return pick(d, "", "", "-") + d.term()
	}
	return fmt.Sprintf(pick(d, "(%s %s)", "(%s OR %s)", "-(%s %s)", "-(%s OR %s)"), d.filter(depth-1), d.filter(d.IntN(depth)))
}

// fill stores rows of every stage: the older half is indexed, and the rest may not be yet.
func (d dice) fill(t *testing.T, s opened) (newestFirst []work.Record) {
	for n := 35 * run; n > 0; n-- {
		if d.IntN(50) == 0 {
			newestFirst = append(newestFirst, work.Record{Delegation: d.row(n)})
		}
	}
	commit(t, s, newestFirst[len(newestFirst)/2:]...)
	testkit.Must(t, s.CatchUp(t.Context()))
	commit(t, s, newestFirst[:len(newestFirst)/2]...)
	return newestFirst
}

func TestHistorySelectsTheSameRowsAsTheScreen(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		d, now := dice{rand.New(rand.NewPCG(7, 7))}, epoch.Add(5000*time.Second)
		s := db.open(store.Options{Clock: clockwork.NewFakeClockAt(now)})
		rows := d.fill(t, s)
		const filters = 500
		selective := 0
		for range filters {
			source := d.filter(pick(d, 0, 0, 0, 1, 2))
			onScreen, err := model.ParseFilter[model.Delegation](source)
			if err != nil {
				continue // such as a label with no key
			}
			var want []int
			for _, row := range rows {
				if onScreen.Match(&model.Delegation{Delegation: row.Delegation}, now) {
					want = append(want, int(row.Admission))
				}
			}
			if got := admissions(all(t, s, prod, wire.HistoryQuery{Filter: source, Limit: 1000})); !slices.Equal(want, got) {
				t.Fatalf("%s\nscreen:  %v\nhistory: %v", source, want, got)
			}
			// Statistics take the database's word for a filter that it can test in full.
			stats := wire.HistoryQuery{Filter: source, View: wire.HistoryStats}
			storetest.Same(t, all(t, s, prod, stats), testkit.Value(history.Answer(stats, rows, nil, now)))
			if len(want) > 0 && len(want) < len(rows) {
				selective++
			}
		}
		if selective < filters/2 {
			t.Errorf("only %d of %d filters told rows apart", selective, filters)
		}
	})
}

func TestADatabaseAndMemoryGiveTheSamePages(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		d, now := dice{rand.New(rand.NewPCG(8, 8))}, epoch.Add(5000*time.Second)
		s := db.open(store.Options{Clock: clockwork.NewFakeClockAt(now)})
		rows := d.fill(t, s)
		var notes []wire.Note
		for n := range 100 {
			notes = append(notes, wire.Note{Seq: uint64(n + 1), Namespace: prod, At: wire.At(epoch.Add(time.Duration(n) * time.Minute)),
				Kind: pick(d, wire.EventRegistered, wire.EventAct, wire.EventRefused), Agent: prod.Agent(wire.AgentName(pick(d, awkward...)))})
		}
		testkit.Must(t, s.Commit(t.Context(), store.Batch{Namespace: prod, Notes: notes}))
		for range 50 {
			since := pick(d, rows...).Started
			q := wire.HistoryQuery{
				View: pick(d, "", wire.HistoryStats, wire.HistoryNotes), Filter: pick(d, "", "db", "is:failed", "-agent:db-1"),
				Since: pick(d, wire.Time{}, since), Until: pick(d, wire.Time{}, since.Shifted(time.Hour)), Limit: pick(d, 0, 7, 20),
			}
			for more := true; more; more = q.Cursor != "" {
				got, err := s.Query(t.Context(), prod, q)
				testkit.Must(t, err)
				storetest.Same(t, got, testkit.Value(history.Answer(q, rows, notes, now)))
				q.Cursor = got.Next
			}
		}
	})
}
