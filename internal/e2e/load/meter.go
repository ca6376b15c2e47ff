package load

import (
	"testing"
	"time"

	"inflight/internal/testkit/bintest"
)

// meter is what a scenario measures with and reports to.
type meter struct {
	testing.TB
	hub, against []string
	scale        float64 // of times, and below 1 of counts too
	tiny         bool    // fleets are shrunk too, to test the generator itself
	report       func(figure)
}

func (m meter) span(full time.Duration) time.Duration { return time.Duration(float64(full) * m.scale) }
func (m meter) count(full int) int                    { return max(1, int(float64(full)*min(1, m.scale))) }

// repeats shrinks only below a third of the full scale, since a median needs several rounds.
func (m meter) repeats(full int) int { return min(full, m.count(3*full)) }

func (m meter) size(full int) int {
	if m.tiny {
		return min(full, 100)
	}
	return full
}

func (m meter) run(s scenario) {
	if len(m.hub) == 0 {
		m.hub = bintest.OurHub(m)
	}
	m.Setenv("INFLIGHT_LOG", "warn") // the level at which a stock hub runs here
	s.measure(m)
}

type scenario struct {
	name, title string
	measure     func(meter)
}

var scenarios = []scenario{
	{"hub-single", "One request at a time, with 10 workers", meter.oneAtATime},
	{"hub-full-speed", "1,000 workers at full speed", meter.fullSpeed},
	{"hub-10000", "10,000 agents connected", meter.largeFleet},
	{"dashboard-start", "Starting on 1,000 agents and 4,096 live delegations", meter.dashboardStart},
	{"dashboard-keys", "Keys under 10,000 events a second", meter.dashboardKeys},
	{"dashboard-idle", "Idle on 200 agents", meter.dashboardIdle},
	{"dashboard-memory", "1,000 agents and 4,096 live, over five million events", meter.dashboardMemory},
}
