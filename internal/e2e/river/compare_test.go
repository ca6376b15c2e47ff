// Package river compares a hub on PostgreSQL with the job queue River, on one server in one run.
// It is a module of its own, so that inflight does not depend on River.
//
//	cd internal/e2e/river && go test -run '^$' -bench . -benchtime 1x
//
// Both take jobs one at a time, acknowledge each once it is committed, and commit each ending. The
// workers do nothing. River's senders and workers are in this process; the hub is a process of its
// own, and its senders and workers reach it over WebSockets. Each round has a new database.
package river

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
	"inflight/internal/testkit/pgtest"
)

const (
	senders  = 64
	slots    = 256
	jobs     = 20_000
	loneJobs = 100
	rounds   = 3
)

var prompt = strings.Repeat("Review the change and run the tests. ", 14)[:500]

func TestMain(m *testing.M) {
	dir := testkit.Value(os.MkdirTemp("", "river"))
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "inflight")
	if output, err := exec.Command("go", "build", "-C", "../../..", "-o", binary, ".").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, output))
	}
	os.Setenv(bintest.BinaryVariable, binary)
	os.Setenv("INFLIGHT_LOG", "warn")
	m.Run()
}

// events are what a queue reports of its jobs.
type events struct {
	started  func() // a worker has the job
	finished func() // its ending is committed
}

// queue is a running contender.
type queue struct {
	send func(sender, job int) error // returns once the job is committed
	stop func()
}

type contender func(b *testing.B, url string, on events) queue

// compare alternates the two, so that whatever else the machine does falls on both.
func compare(b *testing.B, unit string, measure func(start func(events) queue) float64) {
	server, figures := pgtest.New(b), map[string][]float64{}
	for range rounds {
		for name, start := range map[string]contender{"inflight": startHub, "river": startRiver} {
			database := server.Create(b)
			testkit.Must(b, server.Exec(database, "CHECKPOINT"))
			figures[name] = append(figures[name], measure(func(on events) queue {
				return start(b, string(pgtest.URL(server.Address, database, database)), on)
			}))
			testkit.Must(b, server.Exec("postgres", "DROP DATABASE "+database+" WITH (FORCE)"))
		}
	}
	b.Logf("%s in each round: inflight %.2f, River %.2f", unit, figures["inflight"], figures["river"])
	b.ReportMetric(median(figures["inflight"]), "inflight-"+unit)
	b.ReportMetric(median(figures["river"]), "river-"+unit)
	b.ReportMetric(median(figures["inflight"])/median(figures["river"]), "ratio")
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func await(b *testing.B, event <-chan struct{}) {
	select {
	case <-event:
	case <-time.After(5 * time.Minute):
		b.Fatal("the jobs did not finish")
	}
}

// BenchmarkThroughput counts finished jobs a second, from the first send to the last ending.
func BenchmarkThroughput(b *testing.B) {
	compare(b, "jobs/s", func(start func(events) queue) float64 {
		var sent, finished atomic.Int64
		done := make(chan struct{})
		q := start(events{started: func() {}, finished: func() {
			if finished.Add(1) == jobs {
				close(done)
			}
		}})
		defer q.stop()
		began := time.Now()
		var sending sync.WaitGroup
		for sender := range senders {
			sending.Go(func() {
				for job := sent.Add(1); job <= jobs; job = sent.Add(1) {
					if err := q.send(sender, int(job)); err != nil {
						b.Error(err)
						return
					}
				}
			})
		}
		if sending.Wait(); b.Failed() {
			b.FailNow()
		}
		await(b, done)
		return jobs / time.Since(began).Seconds()
	})
}

// BenchmarkAlone takes the median time from sending a job to its start, with nothing else going on.
func BenchmarkAlone(b *testing.B) {
	compare(b, "ms", func(start func(events) queue) float64 {
		started, finished := make(chan time.Time, 1), make(chan struct{}, 1)
		q := start(events{started: func() { started <- time.Now() }, finished: func() { finished <- struct{}{} }})
		defer q.stop()
		var waits []float64
		for job := range loneJobs {
			began := time.Now()
			testkit.Must(b, q.send(0, job))
			await(b, finished)
			waits = append(waits, (<-started).Sub(began).Seconds()*1000)
			time.Sleep(10 * time.Millisecond) // past River's cooldown between fetches
		}
		return median(waits)
	})
}
