package load

import (
	"flag"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"

	"inflight/internal/testkit/bintest"
)

const maxScale = 5

var (
	hub     = flag.String("hub", "", "the hub to measure, as a `command` that takes -c FILE (default: this checkout's)")
	against = flag.String("against", "", "a second hub's `command`, to compare CPU with")
	scale   = flag.Float64("scale", 1, fmt.Sprintf("below 1, a shorter run; up to %d, more time for a slow machine", maxScale))
)

func needLinux(t testing.TB) {
	if runtime.GOOS != "linux" {
		t.Skip("measuring a process needs Linux")
	}
}

// Figures at this size mean nothing, so none is held to its target.
func TestEveryScenarioYieldsFigures(t *testing.T) {
	needLinux(t)
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			figures := 0
			meter{TB: t, against: bintest.GivenHub(t), scale: 0.005, tiny: true, report: func(f figure) {
				figures++
				if !(f.value >= 0) || math.IsInf(f.value, 0) {
					t.Errorf("not a measurement: %v", f)
				}
			}}.run(s)
			if figures == 0 {
				t.Error("it reported nothing")
			}
		})
	}
}

func TestALostHubIsAnErrorNotAFigure(t *testing.T) {
	needLinux(t)
	c := gather(t, setup{command: bintest.GivenHub(t), workers: 2, live: 3})
	if spent := c.drive(plan{count: 100}); spent.trips != 100 || spent.hubCPU <= 0 {
		t.Fatalf("100 round trips cost %+v", spent)
	}
	c.hub.Kill()
	if _, err := c.send(t.Context(), plan{count: 1}); err == nil || !strings.Contains(err.Error(), "lost its connection") {
		t.Fatalf("got %v", err)
	}
}

func TestAMissIsReportedAsAMiss(t *testing.T) {
	for f, want := range map[figure]string{
		{value: 51, atMost: 50}: "MISS", {value: 0.4, atLeast: 0.5}: "MISS",
		{value: 49, atMost: 50}: "holds", {value: 0.6, atLeast: 0.5}: "holds",
	} {
		if !strings.HasSuffix(f.String(), want) {
			t.Errorf("want %s: %v", want, f)
		}
	}
}

// A scenario sets its own length, and ignores b.N. Go repeats one that takes under a second.
func BenchmarkScenario(b *testing.B) {
	needLinux(b)
	if !(*scale > 0 && *scale <= maxScale) {
		b.Fatalf("-scale must be above 0, and at most %d", maxScale)
	}
	for _, s := range scenarios {
		b.Run(s.name, func(b *testing.B) {
			fmt.Println(s.title) // b.Log would keep only the first ten lines
			meter{TB: b, hub: strings.Fields(*hub), against: strings.Fields(*against), scale: *scale, report: func(f figure) { fmt.Println(" ", f) }}.run(s)
			b.ReportMetric(0, "ns/op")
		})
	}
}
