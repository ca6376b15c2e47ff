package route

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "inflight/internal/testkit/seedtest"
	"inflight/model/wire"
)

type worker struct {
	key    wire.AgentKey
	labels wire.Labels
	load   Load
	seat   *Seat[*worker]
}

// scan is v1's rule, written plainly.
func scan(workers []*worker, target wire.Target, accept func(*worker) bool) (matching []*worker, best *worker) {
	matching = slices.DeleteFunc(slices.Clone(workers), func(w *worker) bool {
		return target.Name != nil && *target.Name != w.key.Name || !w.labels.Satisfy(target.Labels)
	})
	open := slices.DeleteFunc(slices.Clone(matching), func(w *worker) bool { return !w.load.Open || !accept(w) })
	if len(open) == 0 {
		return matching, nil
	}
	return matching, slices.MinFunc(open, func(a, b *worker) int {
		newest := cmp.Compare(b.key.Registration, a.key.Registration)
		if target.Name != nil {
			return newest
		}
		return cmp.Or(cmp.Compare(a.load.Active, b.load.Active), newest)
	})
}

func TestAPickIsWhatAScanWouldChoose(t *testing.T) {
	names := rapid.SampledFrom([]wire.AgentName{"a", "b", ""})
	labels := rapid.MapOf(rapid.SampledFrom([]string{"a", "os", ""}), rapid.SampledFrom([]string{"", "1"}))
	rapid.Check(t, func(t *rapid.T) {
		var index Index[*worker]
		var workers []*worker
		for step := range rapid.IntRange(1, 200).Draw(t, "steps") {
			switch roll := rapid.IntRange(0, 9).Draw(t, "roll"); {
			case roll < 3 || len(workers) == 0:
				w := &worker{key: wire.AgentKey{Name: names.Draw(t, "name"), Registration: wire.Registration(step + 1)}, labels: labels.Draw(t, "labels")}
				w.seat, workers = index.Add(w, w.key, w.labels), append(workers, w)
			case roll < 4:
				i := rapid.IntRange(0, len(workers)-1).Draw(t, "leaver")
				index.Remove(workers[i].seat)
				workers = slices.Delete(workers, i, i+1)
			default:
				w := workers[rapid.IntRange(0, len(workers)-1).Draw(t, "worker")]
				w.load = Load{Active: rapid.Uint32Range(0, 3).Draw(t, "active"), Open: roll > 4}
				w.seat.Set(w.load)
			}
			passOver := wire.Registration(rapid.IntRange(2, 9).Draw(t, "pass over"))
			accept := func(w *worker) bool { return w.key.Registration%passOver != 0 }
			for _, target := range []wire.Target{wire.ByName(names.Draw(t, "target")), {Labels: labels.Draw(t, "selector")}} {
				matching, want := scan(workers, target, accept)
				if got, _ := index.Pick(target, accept); got != want {
					t.Fatalf("%q: picked %+v, want %+v", target, got, want)
				}
				got := slices.SortedFunc(index.Matching(target), func(a, b *worker) int { return cmp.Compare(a.key.Registration, b.key.Registration) })
				if !slices.Equal(got, matching) {
					t.Fatalf("%q: %d match, want %d", target, len(got), len(matching))
				}
			}
		}
		for _, w := range workers {
			index.Remove(w.seat)
		}
		if len(index.pools) > 0 {
			t.Fatalf("%d pools outlive their workers", len(index.pools))
		}
	})
}

func BenchmarkPickAndRelease(b *testing.B) {
	for _, size := range []int{10, 1000, 10_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var index Index[*worker]
			for i := range size {
				w := &worker{key: wire.AgentKey{Name: wire.AgentName(fmt.Sprint(i)), Registration: wire.Registration(i)}}
				w.seat = index.Add(w, w.key, wire.Labels{"pool": "a", "zone": fmt.Sprint(i % 3), "host": fmt.Sprint(i)})
				w.seat.Set(Load{Open: true})
			}
			target := wire.Target{Labels: wire.Labels{"pool": "a", "zone": "1"}}
			for b.Loop() {
				w, _ := index.Pick(target, func(*worker) bool { return true })
				w.seat.Set(Load{Active: 1, Open: true})
				w.seat.Set(Load{Open: true})
			}
		})
	}
}
