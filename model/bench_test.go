package model

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"inflight/model/wire"
)

const (
	benchAgents = 1000
	benchLive   = 4096
)

// traffic keeps a number of delegations live: each starts, reports once and ends, at 10,000 events a second.
type traffic struct {
	*script
	random *rand.Rand
	live   []wire.Delegation
}

func newTraffic(b *testing.B) *traffic {
	t := &traffic{script: ourHub(b), random: rand.New(rand.NewPCG(1, 2)), live: make([]wire.Delegation, benchLive)}
	for i := range benchAgents {
		t.putAgents(worker(wire.AgentName(fmt.Sprint("worker-", i)), wire.Registration(i+1), location(wire.LocationReady)))
	}
	for range 4 * (maxEnded + benchLive) {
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
		w := t.random.IntN(benchAgents)
		*d = wire.Delegation{
			Ref: wire.Ref{Boot: t.boot, ID: wire.DelegationID(fmt.Sprint("job-", t.admission)), Admission: t.admission}, Namespace: "ns",
			From: "ns/planner", To: wire.AgentID(fmt.Sprint("ns/worker-", w)), ServedBy: wire.Registration(w + 1), State: wire.StateRunning,
			Started: now, Deadline: now.Shifted(5 * time.Minute), Chain: []wire.AgentID{"ns/planner"},
			Fingerprint: wire.Fingerprint(fmt.Sprintf("%024x", t.admission)), Summary: strings.Clone("Run the tests of the parser and fix what fails."),
		}
	case d.Phase == "":
		d.Phase, d.LastActivity, d.Tool = wire.PhaseWorking, now, strings.Clone("go test ./...")
	default:
		d.State, d.Ended, d.Conclusion = wire.StateCompleted, now, strings.Clone("All tests pass.")
		if t.random.IntN(20) == 0 {
			d.State = wire.StateFailed
		}
	}
	return Change{At: now, Changes: &wire.Changes{Now: now, Delegations: []wire.Delegation{*d}}}
}

// BenchmarkRead has what a frame, a key in the filter and a replay checkpoint ask of a full fleet.
func BenchmarkRead(b *testing.B) {
	t := newTraffic(b)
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
