package sqlite

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

var (
	benchRows = flag.Int("history.rows", 1_000_000, "rows in the file that BenchmarkQuery searches")
	benchFile = flag.String("history.file", "", "keep that file here, and use it again if it exists")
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

func (f *fleet) record(n int) Record {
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
	r.Whole = &wire.Whole{Request: wire.Request{Target: r.Target, Prompt: r.Prompt}, Outcome: &wire.Outcome{Status: wire.Completed, Result: new(r.Result)}}
	return r
}

// BenchmarkPut is what routing pays.
func BenchmarkPut(b *testing.B) {
	q, r := newQueue(), newFleet().record(1)
	b.ReportAllocs()
	for b.Loop() {
		r.Admission = r.Admission%1024 + 1
		q.put(r)
	}
}

// BenchmarkWrite is what the writing goroutine pays for a row, in commits of 512.
func BenchmarkWrite(b *testing.B) {
	s, f := open(b, tempPath(b), Options{}), newFleet()
	records := make([]Record, 512)
	for i := range records {
		records[i] = f.record(i)
	}
	b.ReportAllocs()
	for n := 1; b.Loop(); n++ {
		r := records[n%len(records)]
		r.Admission = wire.Admission(n)
		if s.Put(r); n%len(records) == 0 {
			testkit.Must(b, s.Flush(b.Context()))
		}
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	testkit.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkQuery times a first page. heap-MB is what stays allocated after it; compare it across -history.rows.
func BenchmarkQuery(b *testing.B) {
	path, rows := *benchFile, *benchRows
	if path == "" {
		path = tempPath(b)
	}
	_, missing := os.Stat(path)
	s := open(b, path, Options{Clock: clockwork.NewFakeClockAt(epoch.Add(time.Duration(rows) * time.Second))})
	for n, f := 1, newFleet(); missing != nil && n <= rows; n++ {
		if s.Put(f.record(n)); n%8192 == 0 || n == rows {
			testkit.Must(b, s.Flush(b.Context()))
		}
	}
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
		{"never-together", wire.HistoryQuery{Filter: "to:worker-7 state:failed"}, 0},
		{"stats-last-day", wire.HistoryQuery{View: wire.HistoryStats, Filter: "age:<1d"}, some},
	} {
		b.Run(c.name, func(b *testing.B) {
			before := cpuTime(b)
			for b.Loop() {
				page, err := s.Query(b.Context(), prod, c.q)
				testkit.Must(b, err)
				if got := len(page.Delegations) + len(page.Stats); got != c.want && (c.want != some || got == 0) {
					b.Fatalf("got %d rows, want %d", got, c.want)
				}
			}
			b.ReportMetric((cpuTime(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
			runtime.GC()
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapAlloc)/1e6, "heap-MB")
		})
	}
}
