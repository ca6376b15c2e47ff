package store_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/hub/store"
	"inflight/internal/hub/work"
	"inflight/internal/testkit"
	"inflight/internal/testkit/storetest"
	"inflight/model/wire"
)

var (
	benchRows = flag.Int("history.rows", 1_000_000, "rows that BenchmarkQuery searches")
	benchFile = flag.String("history.file", "", "keep the SQLite file here, and use it again if it exists")
)

// fleet makes rows like a busy fleet's: random ids, prose from a large vocabulary, a few failures.
type fleet struct {
	*rand.Rand
	words []string
	zipf  *rand.Zipf
}

func newFleet() *fleet {
	f := &fleet{Rand: rand.New(rand.NewPCG(1, 2))}
	for range 20_000 {
		var word []byte
		for range 1 + f.IntN(4) {
			word = append(word, "bcdfghlmnprstvw"[f.IntN(15)], "aeiou"[f.IntN(5)])
		}
		f.words = append(f.words, string(word))
	}
	f.zipf = rand.NewZipf(f.Rand, 1.1, 2, uint64(len(f.words)-1))
	return f
}

func (f *fleet) prose(words int) string {
	text := make([]string, words)
	for i := range text {
		text[i] = f.words[f.zipf.Uint64()]
	}
	return strings.Join(text, " ")
}

func (f *fleet) record(n int) work.Record {
	r := record(n, wire.StateCompleted)
	r.ID = wire.DelegationID(fmt.Sprintf("%016x%016x", f.Uint64(), f.Uint64()))
	r.To = prod.Agent(wire.AgentName(fmt.Sprintf("worker-%d", f.IntN(200))))
	r.ToInstance, r.Fingerprint = wire.InstanceID(r.To+"-a"), wire.Fingerprint(fmt.Sprintf("%024x", f.Uint64()))
	r.Target.Labels = wire.Labels{"team": f.words[f.IntN(8)]}
	r.Ended = r.Started.Shifted(time.Duration(f.ExpFloat64() * float64(30*time.Second)))
	r.Summary, r.Conclusion = f.prose(16), f.prose(8)
	r.Prompt, r.Result, r.Usage = r.Summary, r.Conclusion, wire.Usage{Tokens: f.Uint64N(9000), Cost: f.Float64(), Currency: "USD"}
	if f.IntN(20) == 0 && r.To != "prod/worker-7" {
		r.State = wire.StateFailed
	}
	if n == 1000 { // the needle, at the far end
		r.ID, r.To, r.State, r.Summary = "5e1f09ab77c3d2e48a6b", "prod/retired", wire.StateTimeout, "Apply migration 0042 with psql"
		r.Ended, r.Target.Labels = r.Started.Shifted(29*time.Minute), wire.Labels{"team": "storage"}
	}
	r.Ledger[0].Paths = []string{"src/" + f.prose(1) + ".py"}
	if n == 1000 {
		r.Ledger[0].Paths = []string{"src/billing.py"}
	}
	r.Whole = &wire.Whole{Request: wire.Request{Target: r.Target, Prompt: r.Prompt}, Outcome: &wire.Outcome{Status: wire.Completed, Result: new(r.Result)}}
	return r
}

func benchEach(b *testing.B, body func(*testing.B, database)) {
	for name, create := range backends {
		b.Run(name, func(b *testing.B) { body(b, create(b)) })
	}
}

// BenchmarkCommit stores delegations as a hub does, once at the start and once at the end.
func BenchmarkCommit(b *testing.B) {
	for _, size := range []int{1, 64} {
		b.Run(fmt.Sprint(size, "-at-once"), func(b *testing.B) {
			benchEach(b, func(b *testing.B, db database) {
				s, f, n := db.open(store.Options{}), newFleet(), 0
				ended, live := make([]work.Record, size), make([]work.Record, size)
				for i := range ended {
					ended[i] = f.record(i)
					live[i] = ended[i]
					live[i].State, live[i].Whole = wire.StateRunning, &wire.Whole{Request: ended[i].Whole.Request}
				}
				for b.Loop() {
					for i := range ended {
						n++
						ended[i].Admission, live[i].Admission = wire.Admission(n), wire.Admission(n)
					}
					commit(b, s, live...)
					commit(b, s, ended...)
				}
				b.ReportMetric(float64(n)/b.Elapsed().Seconds(), "delegations/s")
			})
		})
	}
}

// BenchmarkLoad opens a store with 4,096 live and 100,000 queued delegations, and loads them.
func BenchmarkLoad(b *testing.B) {
	benchEach(b, func(b *testing.B, db database) {
		const live, queued = 4096, 100_000
		s, f := db.open(store.Options{}), newFleet()
		var batch []work.Record
		for n := 1; n <= live+queued; n++ {
			r := f.record(n)
			r.State, r.Ended, r.Conclusion, r.Result, r.Whole.Outcome = wire.StateRunning, wire.Time{}, "", "", nil
			if n > live {
				r.State, r.Queued, r.Detached, r.To, r.ToInstance, r.Ledger, r.Usage = wire.StateWaiting, true, true, "", "", nil, wire.Usage{}
			}
			if batch = append(batch, r); len(batch) == 4096 || n == live+queued {
				commit(b, s, batch...)
				batch = nil
			}
		}
		testkit.Must(b, s.Close())
		for b.Loop() {
			s := db.open(store.Options{})
			storetest.Same(b, len(testkit.Value(s.Load(b.Context())).Namespaces[prod].Open), live+queued)
			testkit.Must(b, s.Close())
		}
	})
}

// BenchmarkQuery times a first page.
func BenchmarkQuery(b *testing.B) { benchEach(b, benchQuery) }

func benchQuery(b *testing.B, db database) {
	rows := *benchRows
	s := db.open(store.Options{Clock: clockwork.NewFakeClockAt(epoch.Add(time.Duration(rows) * time.Second))})
	var batch []work.Record
	for n, f := int(testkit.Value(s.Load(b.Context())).Namespaces[prod].Admission)+1, newFleet(); n <= rows; n++ {
		if batch = append(batch, f.record(n)); len(batch) == 4096 || n == rows {
			commit(b, s, batch...)
			batch = nil
		}
	}
	testkit.Must(b, s.CatchUp(b.Context()))
	db.analyze()
	const some = -1
	for _, c := range []struct {
		name string
		q    wire.HistoryQuery
		want int
	}{
		{"all", wire.HistoryQuery{}, some},
		{"failed", wire.HistoryQuery{Filter: "is:failed"}, some},
		{"agent", wire.HistoryQuery{Filter: "to:worker-12"}, some},
		{"agent-failed", wire.HistoryQuery{Filter: "to:worker-12 is:failed"}, some},
		{"old-hour", wire.HistoryQuery{Since: wire.At(epoch), Until: wire.At(epoch.Add(time.Hour))}, some},
		{"rare-id", wire.HistoryQuery{Filter: "id:5e1f09ab77c3d2e48a6b"}, 1},
		{"rare-id-fragment", wire.HistoryQuery{Filter: "5e1f09ab"}, 1},
		{"rare-agent", wire.HistoryQuery{Filter: "agent:retired"}, 1},
		{"rare-state", wire.HistoryQuery{Filter: "state:timeout"}, 1},
		{"rare-label", wire.HistoryQuery{Filter: "label:team=storage"}, 1},
		{"rare-duration", wire.HistoryQuery{Filter: "duration:>25m"}, 1},
		{"rare-word", wire.HistoryQuery{Filter: "migration"}, 1},
		{"rare-short-word", wire.HistoryQuery{Filter: "psql"}, 1},
		{"rare-path", wire.HistoryQuery{Filter: "billing.py"}, 1},
		{"common-word", wire.HistoryQuery{Filter: newFleet().words[20]}, some},
		{"costly", wire.HistoryQuery{Filter: "cost:>0.9"}, some},
		{"long-ago", wire.HistoryQuery{Until: wire.At(epoch.Add(time.Duration(rows/2) * time.Second))}, some},
		{"never-together", wire.HistoryQuery{Filter: "to:worker-7 state:failed"}, 0},
		{"failed-long-ago", wire.HistoryQuery{Filter: "is:failed", Until: wire.At(epoch.Add(time.Duration(rows/2) * time.Second))}, some},
		{"two-letters", wire.HistoryQuery{Filter: "qq"}, 0},
		{"two-rare-letters", wire.HistoryQuery{Filter: "gr"}, 1},
		{"two-common-letters", wire.HistoryQuery{Filter: "ba"}, some},
		{"one-common-letter", wire.HistoryQuery{Filter: "e"}, some},
		{"stats-last-day", wire.HistoryQuery{View: wire.HistoryStats, Filter: "age:<1d"}, some},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				page := testkit.Value(s.Query(b.Context(), prod, c.q))
				for q := c.q; page.Next != "" && page.Delegations == nil; { // a search that paused has not answered yet
					q.Cursor = page.Next
					page = testkit.Value(s.Query(b.Context(), prod, q))
				}
				if got := len(page.Delegations) + len(page.Stats); got != c.want && (c.want != some || got == 0) {
					b.Fatalf("got %d rows, want %d", got, c.want)
				}
			}
		})
	}
}
