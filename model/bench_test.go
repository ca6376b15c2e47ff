package model

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"inflight/model/wire"
)

const (
	benchAgents = 1000
	benchLive   = 4096
	frameEvents = 160 // between two frames, at 10,000 events and 60 frames a second
)

// traffic keeps a number of delegations live: each starts, reports once and ends, at 10,000 events a second.
type traffic struct {
	*script
	random *rand.Rand
	agents int
	live   []wire.Delegation
	stock  bool
}

func newTraffic(b *testing.B, agents, live int, stock bool) *traffic {
	t := &traffic{script: ourHub(b), random: rand.New(rand.NewPCG(1, 2)), agents: agents, live: make([]wire.Delegation, live), stock: stock}
	roster := &wire.Roster{Namespace: "ns"}
	for i := range agents {
		w := worker(wire.AgentName(fmt.Sprint("worker-", i)), wire.Registration(i+1), location(wire.LocationReady))
		t.putAgents(w)
		roster.Agents = append(roster.Agents, wire.RosterAgent{Name: w.Name, Type: w.Type, Seat: w.Seat})
	}
	if stock {
		t.apply(Change{Roster: roster})
	}
	for range 4 * (maxEnded + live) {
		t.Apply(t.next())
	}
	return t
}

func (t *traffic) next() Change {
	t.now = t.now.Add(100 * time.Microsecond)
	now, d := wire.At(t.now), &t.live[t.random.IntN(len(t.live))]
	switch {
	case !d.State.Live():
		t.admission++
		w := t.random.IntN(t.agents)
		*d = wire.Delegation{
			Ref: wire.Ref{Boot: t.boot, ID: wire.DelegationID(fmt.Sprint("job-", t.admission)), Admission: t.admission}, Namespace: "ns",
			From: "ns/planner", To: wire.AgentID(fmt.Sprint("ns/worker-", w)), ServedBy: wire.Registration(w + 1), State: wire.StateRunning,
			Started: now, Deadline: now.Shifted(5 * time.Minute), Chain: []wire.AgentID{"ns/planner"},
			Fingerprint: wire.Fingerprint(fmt.Sprintf("%024x", t.admission)), Summary: strings.Clone("Run the tests of the parser and fix what fails."),
		}
	case d.Phase == "" && !t.stock:
		d.Phase, d.LastActivity, d.Tool = wire.PhaseWorking, now, strings.Clone("go test ./...")
	default:
		d.State, d.Ended, d.Conclusion = wire.StateCompleted, now, strings.Clone("All tests pass.")
		if t.random.IntN(20) == 0 {
			d.State = wire.StateFailed
		}
	}
	if !t.stock {
		return Change{At: now, Changes: &wire.Changes{Now: now, Delegations: []wire.Delegation{*d}}}
	}
	t.seq++
	e := &wire.Event{Seq: t.seq, At: now, Namespace: "ns", DelegationID: new(d.ID), Admission: d.Admission, From: d.From, To: d.To}
	if d.State.Live() {
		e.Kind, e.PromptExcerpt, e.Deadline, e.Chain = wire.EventRequested, new(d.Summary), d.Deadline, d.Chain
	} else {
		e.Kind, e.Status, e.ResultExcerpt = wire.EventCompleted, wire.Status(d.State), new(d.Conclusion)
	}
	return Change{At: now, Event: e}
}

// BenchmarkFold compares folding one event, with a filtered and sorted list kept up to date, with decoding it.
func BenchmarkFold(b *testing.B) {
	for _, hub := range []string{"ours", "stock"} {
		for _, divisor := range []int{10, 1} {
			b.Run(fmt.Sprintf("%s/agents=%d", hub, benchAgents/divisor), func(b *testing.B) {
				benchmarkFold(b, newTraffic(b, benchAgents/divisor, benchLive/divisor, hub == "stock"))
			})
		}
	}
}

func benchmarkFold(b *testing.B, t *traffic) {
	list := t.Delegations(filterOf[Delegation](b, "tests -to:worker-1 age:<1h"), Sort{By: "to"})
	list.Len()
	var decoding, folding []time.Duration
	frames, changes := make([][]byte, frameEvents), make([]Change, frameEvents)
	for b.Loop() {
		for i := range frames {
			if c := t.next(); t.stock {
				frames[i], _ = wire.Marshal(c.Event)
				changes[i] = Change{At: c.At, Event: new(wire.Event)}
			} else {
				frames[i], _ = wire.Marshal(c.Changes)
				changes[i] = Change{At: c.At, Changes: new(wire.Changes)}
			}
		}
		start := time.Now()
		for i, frame := range frames {
			if t.stock && wire.Unmarshal(frame, changes[i].Event) != nil || !t.stock && wire.Unmarshal(frame, changes[i].Changes) != nil {
				b.Fatalf("cannot decode %s", frame)
			}
		}
		decoded := time.Now()
		for _, change := range changes {
			t.Apply(change)
		}
		list.At(0)
		decoding, folding = append(decoding, decoded.Sub(start)), append(folding, time.Since(decoded))
	}
	// The median frame is not one that another process interrupted.
	perEvent := func(frames []time.Duration) float64 {
		slices.Sort(frames)
		return float64(frames[len(frames)/2]) / frameEvents
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(perEvent(decoding), "decode-ns/event")
	b.ReportMetric(perEvent(folding), "fold-ns/event")
	b.ReportMetric(perEvent(folding)/perEvent(decoding), "fold/decode")
}

// BenchmarkRead has what a frame, a key in the filter and a replay checkpoint ask of a full fleet.
func BenchmarkRead(b *testing.B) {
	t := newTraffic(b, benchAgents, benchLive, false)
	all, typed := t.Delegations(Filter[Delegation]{}, Sort{}), filterOf[Delegation](b, "job")
	middle, _ := all.At(all.Len() / 2)
	agents := t.Agents(Filter[Agent]{}, Sort{By: "p95"})
	for _, c := range []struct {
		name string
		read func()
	}{
		{"window", func() { all.Window(all.Len()/2, 50) }},
		{"index", func() { all.Index(middle.Ref) }},
		{"agents", func() { agents.Window(benchAgents/2, 50) }},
		{"header", func() { t.Stats(); t.Sparkline(30) }},
		{"new-list", func() { t.Delegations(typed, Sort{}).Len() }},
		{"new-tree", func() { t.DelegationTree(typed, Sort{}).Len() }},
		{"clone", func() { t.Clone() }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c.read()
			}
		})
	}
}

// BenchmarkMemory reports the heap after a fifth of five million events, and after them all.
func BenchmarkMemory(b *testing.B) {
	for b.Loop() {
		t := newTraffic(b, benchAgents, benchLive*3/2, false) // a third of the places are between two delegations
		list := t.Delegations(filterOf[Delegation](b, "age:<1h"), Sort{})
		for i := 1; i <= 5_000_000; i++ {
			if t.Apply(t.next()); i%frameEvents == 0 {
				list.Len()
			}
			if i == 1_000_000 || i == 5_000_000 {
				var memory runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&memory)
				b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), fmt.Sprintf("MiB@%dM", i/1_000_000))
			}
		}
		runtime.KeepAlive(list)
	}
}
