package e2e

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

	"github.com/jonboulle/clockwork"

	"inflight/internal/config"
	"inflight/internal/node/scribe"
	"inflight/internal/testkit"
	"inflight/internal/testkit/hubtest"
	"inflight/internal/testkit/ptytest"
	"inflight/internal/transport/hubclient"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

func reportLatencies(b *testing.B, took []time.Duration) {
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
}

func (r *readers) dashboard(showing string) *ptytest.Terminal {
	terminal := ptytest.Start(r.t, r.Command(r.flags(r.oncall)...), ptytest.Options{Width: 200, Height: 50})
	terminal.Type("2")
	terminal.See(showing)
	return terminal
}

// BenchmarkOutputToScreen times a line from a real agent process to a terminal, through a worker, a
// hub with a store, a primary and the dashboard. It includes up to 5 ms for the agent to see its cue.
// Each line follows the last at once, so it meets every batching delay on the way.
func BenchmarkOutputToScreen(b *testing.B) {
	r := startReaders(b, "HISTORY", "")
	var script strings.Builder
	for n := range b.N + 1 {
		fmt.Fprintf(&script, "@wait %s\n@reply \"mark-%d.\\n\\n\"\n", r.Path(fmt.Sprint(n)), n)
	}
	r.start(r.oncall, "talker", script.String()+"@hang")
	terminal := r.dashboard("talker")
	terminal.Type("L")
	var took []time.Duration
	for n := range b.N + 1 {
		began := time.Now()
		r.Write(fmt.Sprint(n), "")
		terminal.See(fmt.Sprintf(`mark-%d\. `, n))
		took = append(took, time.Since(began))
	}
	reportLatencies(b, took[1:]) // the first waits for the agent to start
}

// BenchmarkOpenLongTranscript times the key to the last line on screen, and to the whole having
// been read, for a stored transcript at its size limit that is made of an agent's smallest updates.
func BenchmarkOpenLongTranscript(b *testing.B) {
	r := startReaders(b, "HISTORY", "")
	ref, ended := r.start(r.oncall, "long", strings.Repeat("@burst 100\n@tool read a file\n", 1200)+"@reply the-last-words")
	ended()
	r.whole(ref)
	terminal := r.dashboard("long")
	var took []time.Duration
	var whole time.Duration
	for range b.N {
		began := time.Now()
		terminal.Type("L")
		terminal.See(`─ Transcript`, `the-last-words`)
		took = append(took, time.Since(began))
		terminal.Until("the whole", func(screen string) bool { return !strings.Contains(screen, "loading the earlier") })
		whole += time.Since(began)
		terminal.Type("2")
		terminal.See(`─ Delegations`)
	}
	reportLatencies(b, took)
	b.ReportMetric(whole.Seconds()*1000/float64(b.N), "whole-ms")
}

// BenchmarkCancelAmongStreams times a cancel from an operator's call to its worker, on a hub with a
// store, while 200 agents on 20 workers each stream 20 updates a second. In the second case one
// more on each worker writes 2 MB a second. The hub and the load share this process.
func BenchmarkCancelAmongStreams(b *testing.B) {
	b.Run("steady", func(b *testing.B) { cancelAmongStreams(b, 0) })
	b.Run("flooded", func(b *testing.B) { cancelAmongStreams(b, 1) })
}

func cancelAmongStreams(b *testing.B, floodsEach int) {
	const workers, agentsEach = 20, 10
	name := func(n int) wire.AgentName { return wire.AgentName(fmt.Sprint("w", n%workers)) }
	options := []hubtest.Option{hubtest.Operator("oncall"), hubtest.Configure(func(c *config.Hub) { c.History.Path = filepath.Join(b.TempDir(), "history.db") })}
	for n := range workers {
		options = append(options, hubtest.Worker(name(n)))
	}
	h := hubtest.Start(b, options...)
	ctx, stop := context.WithCancel(b.Context())
	load := streamingLoad{ctx: ctx, cancelled: make(chan time.Time, 1)}
	defer load.running.Wait()
	defer stop()
	for n := range workers {
		load.join(h.Client(name(n)))
	}
	oncall := load.join(h.Client("oncall"))
	spawn := func(n int, prompt string) wire.Ref {
		return testkit.Value(hubclient.Call[wire.Admitted](ctx, oncall, wire.MethodDelegate, wire.Delegate{
			DelegationID: wire.DelegationID(fmt.Sprint(prompt, n)), Request: wire.Request{Target: wire.ByName(name(n)), Prompt: prompt},
			Deadline: wire.At(time.Now().Add(20 * time.Minute)),
		})).Ref(h.Boot())
	}
	for n := range workers * agentsEach {
		spawn(n, "stream")
	}
	for n := range workers * floodsEach {
		spawn(n, "flood")
	}
	var took []time.Duration
	began, before := time.Now(), load.received.Load()
	for n := range b.N {
		ref := spawn(n, "victim")
		time.Sleep(20 * time.Millisecond) // spreads the samples over the store's writes
		asked := time.Now()
		testkit.Value(hubclient.Call[wire.Acted](ctx, oncall, wire.MethodAct, wire.Act{Kind: wire.ActCancel, Ref: ref}))
		took = append(took, (<-load.cancelled).Sub(asked))
	}
	reportLatencies(b, took)
	b.ReportMetric(float64(load.received.Load()-before)/time.Since(began).Seconds(), "entries/s")
}

// streamingLoad plays workers that send transcripts through the real scribe.
type streamingLoad struct {
	ctx       context.Context
	running   sync.WaitGroup
	received  atomic.Int64
	cancelled chan time.Time
}

func (l *streamingLoad) join(o hubclient.Options) *hubclient.Session {
	o.Register.MaxSessions = new(uint32(16))
	s, window := testkit.Value(hubclient.Dial(l.ctx, o)), scribe.NewWindow()
	l.running.Go(func() {
		_ = s.Serve(l.ctx, func(frame wire.Frame) {
			var a wire.Assignment
			if *frame.Method == wire.MethodCancel {
				select {
				case l.cancelled <- time.Now():
				default:
				}
			} else if *frame.Method == wire.MethodDelegate && wire.Unmarshal(frame.Params, &a) == nil && a.Prompt != "victim" {
				l.stream(s, window, a)
			}
			s.Reply(frame, nil)
		})
	})
	return s
}

func (l *streamingLoad) stream(s *hubclient.Session, window scribe.Window, a wire.Assignment) {
	words, every := "a few words of an answer ", 50*time.Millisecond
	if a.Prompt == "flood" {
		words, every = strings.Repeat(words, 400), 5*time.Millisecond
	}
	transcript := scribe.New(clockwork.NewRealClock(), a.From, a.Prompt)
	l.running.Go(func() {
		_ = transcript.Send(l.ctx, a.Ref(""), func(ctx context.Context, batch scribe.Batch) (peerwire.EntryReceipt, error) {
			defer l.received.Add(int64(len(batch.Entries)))
			return hubclient.Call[peerwire.EntryReceipt](ctx, s, peerwire.MethodTranscribe, batch)
		}, window)
	})
	l.running.Go(func() {
		update := wire.Raw(`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"` + words + `"}}`)
		for ticks := time.Tick(every); l.ctx.Err() == nil; <-ticks {
			transcript.Add(wire.Entry{Kind: wire.EntryUpdate, Update: update})
		}
	})
}
