package load

import (
	"fmt"
	"time"
)

const (
	rounds        = 5
	maxRoundTrips = 200_000
	pacedRate     = 100 // a second: slow enough for the hub to go to sleep between requests, as in a real fleet
)

// alternate gives each crowd the same burst in turn, several times over, so that whatever else the
// machine does falls on all alike. The first round warms up and is left out.
func (m meter) alternate(p plan, crowds ...*crowd) [][]cost {
	p.count, p.limit = maxRoundTrips, m.span(700*time.Millisecond)
	costs := make([][]cost, len(crowds))
	for round := range 1 + m.repeats(rounds) {
		for i, c := range crowds {
			if spent := c.drive(p); round > 0 {
				costs[i] = append(costs[i], spent)
			}
		}
	}
	return costs
}

// pattern is a way of sending requests, and the most that it may cost over the other hub.
type pattern struct {
	name   string
	plan   plan
	atMost float64
}

func (m meter) oneAtATime() {
	m.compare(10,
		pattern{"back to back", plan{single: true}, 2},
		pattern{fmt.Sprintf("%d a second", pacedRate), plan{single: true, rate: pacedRate}, 2},
	)
}

var targetings = []pattern{{"by name", plan{}, 1}, {"by label", plan{byLabel: true}, 1}}

func (m meter) fullSpeed() { m.compare(1000, targetings...) }

func (m meter) compare(workers int, patterns ...pattern) {
	crowds := []*crowd{gather(m, setup{command: m.hub, workers: m.size(workers), quickAcks: true})}
	if len(m.against) > 0 {
		crowds = append(crowds, gather(m, setup{command: m.against, workers: m.size(workers), quickAcks: true}))
	}
	for _, p := range patterns {
		costs := m.alternate(p.plan, crowds...)
		for i, hub := range []string{"hub", "other hub"}[:len(crowds)] {
			m.report(figure{what: fmt.Sprintf("%s: %s CPU", p.name, hub), value: median(costs[i], cost.microsPerTrip), unit: "µs/trip"})
			m.report(figure{what: fmt.Sprintf("%s: %s throughput", p.name, hub), value: median(costs[i], cost.perSecond), unit: "trips/s"})
		}
		own := func(c cost) float64 { return c.generator.Seconds() * 1e6 / float64(c.trips) }
		m.report(figure{what: p.name + ": generator CPU", value: median(costs[0], own), unit: "µs/trip"})
		if len(m.against) > 0 {
			ratio := median(costs[0], cost.microsPerTrip) / median(costs[1], cost.microsPerTrip)
			m.report(figure{what: p.name + ": hub CPU over the other's", value: ratio, unit: "times", atMost: p.atMost})
		}
	}
}

func (m meter) largeFleet() {
	large := gather(m, setup{command: m.hub, workers: m.size(10_000)})
	memory := func(when string) {
		each := float64(usageOf(m, large.hub.PID()).RSS) / 1e3 / float64(large.workers)
		m.report(figure{what: "the hub's whole RSS for each agent, " + when, value: each, unit: "KB"})
	}
	memory("connected")
	small := gather(m, setup{command: m.hub, workers: m.size(1000)})
	for _, targeting := range targetings {
		costs := m.alternate(targeting.plan, small, large)
		few, many := median(costs[0], cost.microsPerTrip), median(costs[1], cost.microsPerTrip)
		m.report(figure{what: targeting.name + ": hub CPU with 1,000", value: few, unit: "µs/trip"})
		m.report(figure{what: targeting.name + ": hub CPU with 10,000", value: many, unit: "µs/trip"})
		m.report(figure{what: targeting.name + ": 10,000 over 1,000", value: many / few, unit: "times"})
	}
	memory("after routing")
}
