package main

import (
	"math"
	"os"
	"runtime"
	"strings"
	"testing"

	"inflight/internal/testkit/bintest"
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

// A scenario sets its own length, and runs once whatever b.N is. INFLIGHT_TEST_HUB names the hub to compare with.
func BenchmarkScenario(b *testing.B) {
	needLinux(b)
	for _, s := range scenarios {
		b.Run(s.name, func(b *testing.B) {
			meter{TB: b, against: strings.Fields(os.Getenv(bintest.HubVariable)), scale: 1, report: func(f figure) {
				b.ReportMetric(f.value, f.unit+":"+strings.ReplaceAll(f.what, " ", "_"))
			}}.run(s)
			b.ReportMetric(0, "ns/op")
		})
	}
}
