package hub_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"inflight/internal/config"
	"inflight/internal/hub"
	"inflight/internal/hub/store"
	"inflight/internal/testkit"
	"inflight/internal/testkit/hubtest"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

// These benchmarks use the runtimes' own client on loopback, in the hub's process, and a real file.

var (
	benchPrompt = strings.Repeat("Fix the flaky billing test. ", 18)[:500]
	benchResult = strings.Repeat("Changed the retry in billing.py. ", 16)[:500]
	benchPool   = wire.Labels{"pool": "all"}
)

func benchHub(b *testing.B, options ...hubtest.Option) *hubtest.Hub {
	return hubtest.Start(b, append([]hubtest.Option{
		hubtest.Primary("planner"), hubtest.Worker("builder"),
		hubtest.Configure(func(c *config.Hub) {
			c.MaxConnectionsPerIdentity, c.DefaultMaxDelegatedSessionsCap, c.MaxQueuedDelegations = 300, 64, 200_000
		}),
	}, options...)...)
}

// benchDial connects a runtime that reattaches, and serves its calls until the benchmark ends.
func benchDial(b *testing.B, h *hubtest.Hub, name wire.AgentName, slots uint32, handle func(*hubclient.Session, wire.Frame)) *hubclient.Session {
	options := h.Client(name)
	reattaches(&options.Register)
	options.Register.MaxSessions, options.Register.Labels = &slots, benchPool
	options.Owner = hubclient.NewOwner(func() (_, _ []wire.Ref) { return nil, nil })
	session, err := hubclient.Dial(b.Context(), options)
	testkit.Must(b, err)
	served := make(chan struct{})
	go func() {
		defer close(served)
		_ = session.Serve(b.Context(), func(frame wire.Frame) {
			session.Reply(frame, nil)
			handle(session, frame)
		})
	}()
	b.Cleanup(func() { <-served })
	return session
}

// serveAssignment does what a worker does for a short job: three reports, the result and the final report.
func serveAssignment(ctx context.Context, worker *hubclient.Session, frame wire.Frame) {
	var assignment wire.Assignment
	if *frame.Method != wire.MethodDelegate || wire.Unmarshal(frame.Params, &assignment) != nil {
		return
	}
	report := wire.Report{Attempt: assignment.Attempt}
	send := func(phase wire.Phase) { // an error means that the benchmark is over
		report.Phase, report.Sent, report.LastActivity = phase, wire.At(time.Now()), wire.At(time.Now())
		_, _ = hubclient.Call[wire.OK](ctx, worker, wire.MethodProgress, report)
	}
	send(wire.PhaseStarting)
	for _, path := range []string{"billing.py", "billing_test.py"} {
		report.Output, report.Tool = benchResult, "Edit "+path
		report.Ledger = append(report.Ledger, wire.LedgerEntry{ToolCall: wire.ToolCall{Kind: wire.ToolEdit, Title: report.Tool, Paths: []string{path}}, Status: wire.StepCompleted})
		send(wire.PhaseWorking)
	}
	_, _ = hubclient.Call[wire.OK](ctx, worker, wire.MethodResult, wire.Result{Attempt: assignment.Attempt, Outcome: wire.Outcome{Status: wire.Completed, Result: &benchResult}})
	report.Final, report.Stopped = true, true
	send(wire.PhaseStopping)
}

func benchWork(n int64) wire.Delegate {
	return wire.Delegate{
		DelegationID: wire.DelegationID(fmt.Sprint("job-", n)), Key: wire.SpawnKey(fmt.Sprintf("%026x", uint64(n)*0x9e3779b97f4a7c15)),
		Request: wire.Request{Target: wire.Target{Labels: benchPool}, Prompt: benchPrompt}, Deadline: wire.At(time.Now().Add(20 * time.Minute)),
	}
}

// BenchmarkRoundTrips has 64 senders, each of which waits for one result before it sends again.
func BenchmarkRoundTrips(b *testing.B) {
	for _, kind := range []string{"no store", "sqlite"} {
		b.Run(kind, func(b *testing.B) {
			var options []hubtest.Option
			if kind == "sqlite" {
				options = append(options, withHistory(b))
			}
			h := benchHub(b, options...)
			for range 16 {
				benchDial(b, h, "builder", 16, func(s *hubclient.Session, frame wire.Frame) { go serveAssignment(b.Context(), s, frame) })
			}
			var sent atomic.Int64
			var senders sync.WaitGroup
			begin := make(chan struct{})
			for range 64 {
				results := make(chan struct{}, 1)
				planner := benchDial(b, h, "planner", 0, func(*hubclient.Session, wire.Frame) { results <- struct{}{} })
				senders.Go(func() {
					<-begin
					for n := sent.Add(1); n <= int64(b.N); n = sent.Add(1) {
						if _, err := hubclient.Call[wire.Admitted](b.Context(), planner, wire.MethodDelegate, benchWork(n)); err != nil {
							b.Error(err)
							return
						}
						<-results
					}
				})
			}
			b.ResetTimer()
			close(begin)
			senders.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "trips/s")
		})
	}
}

// timedStore says how long the latest commit of an admission took.
type timedStore struct {
	store.Store
	took atomic.Int64
}

func (s *timedStore) Commit(ctx context.Context, batch store.Batch) error {
	began := time.Now()
	err := s.Store.Commit(ctx, batch)
	if len(batch.Records) > 0 && batch.Records[0].State.Live() {
		s.took.Store(int64(time.Since(began)))
	}
	return err
}

func reportQuantiles(b *testing.B, name string, samples []time.Duration) {
	slices.Sort(samples)
	b.ReportMetric(float64(samples[len(samples)/2].Microseconds()), name+"-p50-µs")
	b.ReportMetric(float64(samples[len(samples)*99/100].Microseconds()), name+"-p99-µs")
}

// BenchmarkOneSender times a request from its sender to its worker, and what that takes beyond its commit.
func BenchmarkOneSender(b *testing.B) {
	timed := &timedStore{Store: newDisk(b)}
	h := benchHub(b, func(o *hub.Options) { o.Store = timed })
	arrived, finished := make(chan [2]time.Duration, 1), make(chan struct{})
	origin := time.Now()
	benchDial(b, h, "builder", 1, func(s *hubclient.Session, frame wire.Frame) {
		if *frame.Method == wire.MethodDelegate {
			arrived <- [2]time.Duration{time.Since(origin), time.Duration(timed.took.Load())}
			go func() { serveAssignment(b.Context(), s, frame); finished <- struct{}{} }()
		}
	})
	planner := benchDial(b, h, "planner", 0, func(*hubclient.Session, wire.Frame) {})
	var waits, beyond []time.Duration
	for n := int64(0); b.Loop(); n++ {
		sent := time.Since(origin)
		_, err := hubclient.Call[wire.Admitted](b.Context(), planner, wire.MethodDelegate, benchWork(n))
		testkit.Must(b, err)
		arrival := <-arrived
		waits, beyond = append(waits, arrival[0]-sent), append(beyond, arrival[0]-sent-arrival[1])
		<-finished
	}
	reportQuantiles(b, "wait", waits)
	reportQuantiles(b, "beyond-commit", beyond)
}

// spawnDetached sends count requests, so many at once.
func spawnDetached(b *testing.B, planner *hubclient.Session, count int, prompt string, atOnce int) {
	var sent atomic.Int64
	var senders sync.WaitGroup
	for range atOnce {
		senders.Go(func() {
			for n := sent.Add(1); n <= int64(count); n = sent.Add(1) {
				work := benchWork(n)
				work.Prompt, work.Detached, work.Priority = prompt, true, wire.Priority(n%3)
				if _, err := hubclient.Call[wire.Admitted](b.Context(), planner, wire.MethodDelegate, work); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	senders.Wait()
}

// BenchmarkRestart times a hub from its start, after a kill, until it has answered a runtime.
func BenchmarkRestart(b *testing.B) {
	const live, queued = 4096, 100_000
	path := filepath.Join(b.TempDir(), "history.db")
	h := benchHub(b, hubtest.Configure(func(c *config.Hub) { c.History.Path = path }))
	ignore := func(*hubclient.Session, wire.Frame) {}
	for range live / 64 {
		benchDial(b, h, "builder", 64, ignore)
	}
	spawnDetached(b, benchDial(b, h, "planner", 0, ignore), live+queued, benchPrompt, 200)
	for b.Loop() {
		b.StopTimer()
		testkit.Must(b, h.Halt())
		b.StartTimer()
		h.Restart()
		benchDial(b, h, "planner", 0, ignore)
	}
	same(b, "the work that it has", len(h.State(hubtest.Namespace).Delegations), live+queued)
}

// BenchmarkDispatch times a job from its leaving the queue to its final report, with the queue kept at one depth.
func BenchmarkDispatch(b *testing.B) {
	for _, depth := range []int{100, 100_000} {
		b.Run(fmt.Sprint(depth, " queued"), func(b *testing.B) {
			h := benchHub(b, withHistory(b))
			planner := benchDial(b, h, "planner", 0, func(*hubclient.Session, wire.Frame) {})
			spawnDetached(b, planner, depth+1, benchPrompt, 200)
			assignments := make(chan wire.Frame, 2)
			worker := benchDial(b, h, "builder", 1, func(_ *hubclient.Session, frame wire.Frame) { assignments <- frame })
			for n := int64(depth + 2); b.Loop(); n++ {
				serveAssignment(b.Context(), worker, <-assignments)
				b.StopTimer()
				work := benchWork(n)
				work.Detached = true
				_, err := hubclient.Call[wire.Admitted](b.Context(), planner, wire.MethodDelegate, work)
				testkit.Must(b, err)
				b.StartTimer()
			}
		})
	}
}

// BenchmarkLargeJobs sends prompts and results of 250 KB as fast as the hub takes them, kills it, and wants every text back.
func BenchmarkLargeJobs(b *testing.B) {
	text := strings.Repeat("0123456789", 25_000)
	h := benchHub(b, withHistory(b))
	var finished sync.WaitGroup
	benchDial(b, h, "builder", 64, func(s *hubclient.Session, frame wire.Frame) {
		result := wire.Result{Outcome: wire.Outcome{Status: wire.Completed, Result: &text}}
		if wire.Unmarshal(frame.Params, &result.Attempt) != nil {
			return
		}
		go func() {
			defer finished.Done()
			if _, err := hubclient.Call[wire.OK](b.Context(), s, wire.MethodResult, result); err != nil {
				b.Error(err)
			}
		}()
	})
	ignore := func(*hubclient.Session, wire.Frame) {}
	finished.Add(b.N)
	b.ResetTimer()
	spawnDetached(b, benchDial(b, h, "planner", 0, ignore), b.N, text, 32)
	finished.Wait()
	b.StopTimer()
	testkit.Must(b, h.Halt())
	h.Restart()
	planner := benchDial(b, h, "planner", 0, ignore)
	for n := range int64(b.N) {
		whole, err := hubclient.Call[wire.Whole](b.Context(), planner, wire.MethodRecall, wire.Ref{ID: benchWork(n + 1).DelegationID})
		testkit.Must(b, err)
		same(b, "the texts are whole", whole.Request.Prompt == text && whole.Outcome != nil && wire.Text(whole.Outcome.Result) == text, true)
	}
}
