package model

import (
	"math"
	"slices"
	"time"

	"inflight/model/wire"
)

// Statistics cover the last StatsWindow, in steps of StatsStep.
const (
	StatsWindow = 10 * time.Minute
	StatsStep   = 10 * time.Second
)

const (
	stepMillis     = millis(StatsStep / time.Millisecond)
	windowSteps    = int64(StatsWindow / StatsStep)
	stepsPerMinute = int64(time.Minute / StatsStep)
	fleetSamples   = 1024 // percentiles are exact over this many of the latest endings
	agentSamples   = 64
)

// Stats sums up recent endings. Lost work is not counted, since its outcome is unknown.
type Stats struct {
	Ended     int   `json:"ended"`
	Completed int   `json:"completed"`
	Failed    int   `json:"failed"`     // never cancelled
	PerMinute int   `json:"per_minute"` // endings in the last minute
	P50MS     int64 `json:"p50_ms"`     // 0 when no duration is known
	P95MS     int64 `json:"p95_ms"`
}

// FailureRate returns the share of endings that failed, from 0 to 1.
func (s Stats) FailureRate() float64 { return float64(s.Failed) / float64(max(s.Ended, 1)) }

// series is the recent endings of a fleet or an agent. A nil series is empty.
type series struct {
	buckets []bucket // in order, and only those with endings
	samples []sample // a ring
	next    int
	lengths []uint32 // those of samples, sorted
}

type bucket struct {
	step                     int64
	ended, completed, failed int32
}

type sample struct {
	step   int32
	length uint32 // in milliseconds
}

func (s *series) clone() *series {
	return &series{slices.Clone(s.buckets), slices.Clone(s.samples), s.next, slices.Clone(s.lengths)}
}

func (s *series) add(d *Delegation, maxSamples int) {
	step := d.Ended.UnixMilli() / stepMillis
	i := len(s.buckets)
	for i > 0 && s.buckets[i-1].step >= step {
		i--
	}
	if i == len(s.buckets) || s.buckets[i].step != step {
		s.buckets = slices.Insert(s.buckets, i, bucket{step: step})
	}
	b := &s.buckets[i]
	if b.ended++; d.State == wire.StateCompleted {
		b.completed++
	} else if Failed(d.State) {
		b.failed++
	}
	if len(s.buckets) > int(windowSteps)+1 {
		s.buckets = slices.Delete(s.buckets, 0, 1)
	}
	if length, known := d.Duration(time.Time{}); known {
		s.addSample(sample{int32(step), uint32(min(length.Milliseconds(), math.MaxUint32))}, maxSamples)
	}
}

func (s *series) addSample(latest sample, maxSamples int) {
	if len(s.samples) < maxSamples {
		s.samples = append(s.samples, latest)
	} else {
		i, _ := slices.BinarySearch(s.lengths, s.samples[s.next].length)
		s.lengths = slices.Delete(s.lengths, i, i+1)
		s.samples[s.next], s.next = latest, (s.next+1)%maxSamples
	}
	i, _ := slices.BinarySearch(s.lengths, latest.length)
	s.lengths = slices.Insert(s.lengths, i, latest.length)
}

func (s *series) stats(now millis) (stats Stats) {
	if s == nil {
		return stats
	}
	step, lastMinute := now/stepMillis, 0.0
	for _, b := range s.buckets {
		age := step - b.step
		if age < windowSteps {
			stats.Ended += int(b.ended)
			stats.Completed += int(b.completed)
			stats.Failed += int(b.failed)
		}
		if age < stepsPerMinute {
			lastMinute += float64(b.ended)
		} else if age == stepsPerMinute {
			lastMinute += float64(b.ended) * (1 - float64(now%stepMillis)/float64(stepMillis))
		}
	}
	stats.PerMinute = int(math.Round(lastMinute))
	if lengths := s.lengthsAfter(step - windowSteps); len(lengths) > 0 {
		rank := func(percent int) int64 { return int64(lengths[(len(lengths)*percent+99)/100-1]) }
		stats.P50MS, stats.P95MS = rank(50), rank(95)
	}
	return stats
}

func (s *series) lengthsAfter(step int64) []uint32 {
	expired := func(one sample) bool { return int64(one.step) <= step }
	if !slices.ContainsFunc(s.samples, expired) {
		return s.lengths
	}
	var lengths []uint32
	for _, one := range s.samples {
		if !expired(one) {
			lengths = append(lengths, one.length)
		}
	}
	slices.Sort(lengths)
	return lengths
}

func (s *series) sparkline(now millis, points int) []int {
	line := make([]int, min(max(points, 0), int(windowSteps)))
	if s != nil {
		for _, b := range s.buckets {
			if i := int64(len(line)-1) - max(now/stepMillis-b.step, 0); i >= 0 {
				line[i] += int(b.ended)
			}
		}
	}
	return line
}

// Stats sums up the fleet's recent endings. While the link is lost, it stays as it was.
func (f *Fleet) Stats() Stats { return f.endings.stats(f.judged) }

// Sparkline returns the endings in each of the last steps, oldest first. The last is still filling.
// There are no more points than the window has steps.
func (f *Fleet) Sparkline(points int) []int { return f.endings.sparkline(f.judged, points) }

// AgentSparkline is [Fleet.Sparkline] for the work that agents with this name served.
func (f *Fleet) AgentSparkline(name wire.AgentName, points int) []int {
	return f.agents.endings[name].sparkline(f.judged, points)
}
