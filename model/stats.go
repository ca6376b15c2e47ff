package model

import (
	"cmp"
	"math"
	"slices"
	"time"

	"inflight/internal/rules/stats"
	"inflight/model/wire"
)

// StatsWindow is how far back statistics reach.
const StatsWindow = 10 * time.Minute

const (
	statsStep      = 10 * time.Second
	stepMillis     = millis(statsStep / time.Millisecond)
	windowSteps    = int64(StatsWindow / statsStep)
	stepsPerMinute = int64(time.Minute / statsStep)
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
	samples []sample // the latest, oldest first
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
	return &series{slices.Clone(s.buckets), slices.Clone(s.samples)}
}

func (s *series) add(d *Delegation, maxSamples int) {
	step := d.Ended.UnixMilli() / stepMillis
	i, found := slices.BinarySearchFunc(s.buckets, step, func(b bucket, step int64) int { return cmp.Compare(b.step, step) })
	if !found {
		s.buckets = slices.Insert(s.buckets, i, bucket{step: step})
	}
	b := &s.buckets[i]
	b.ended++
	if d.State == wire.StateCompleted {
		b.completed++
	} else if Failed(d.State) {
		b.failed++
	}
	if len(s.buckets) > int(windowSteps)+1 {
		s.buckets = slices.Delete(s.buckets, 0, 1)
	}
	if length, known := d.Duration(time.Time{}); known && d.To != "" { // with no worker it never ran
		if len(s.samples) == maxSamples {
			s.samples = slices.Delete(s.samples, 0, 1)
		}
		s.samples = append(s.samples, sample{int32(step), uint32(min(length.Milliseconds(), math.MaxUint32))})
	}
}

func (s *series) stats(now millis) (sum Stats) {
	if s == nil {
		return sum
	}
	step, lastMinute := now/stepMillis, 0.0
	for _, b := range s.buckets {
		age := step - b.step
		if age < windowSteps {
			sum.Ended += int(b.ended)
			sum.Completed += int(b.completed)
			sum.Failed += int(b.failed)
		}
		if age < stepsPerMinute {
			lastMinute += float64(b.ended)
		} else if age == stepsPerMinute {
			lastMinute += float64(b.ended) * (1 - float64(now%stepMillis)/float64(stepMillis))
		}
	}
	sum.PerMinute = int(math.Round(lastMinute))
	sum.P50MS, sum.P95MS = s.percentiles(step)
	return sum
}

func (s *series) percentiles(step int64) (p50, p95 int64) {
	lengths := make([]uint32, 0, fleetSamples)
	for _, one := range s.samples {
		if step-int64(one.step) < windowSteps {
			lengths = append(lengths, one.length)
		}
	}
	if len(lengths) == 0 {
		return 0, 0
	}
	slices.Sort(lengths)
	return int64(lengths[stats.Rank(50, len(lengths))-1]), int64(lengths[stats.Rank(95, len(lengths))-1])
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

// Sparkline returns the endings in each of the last steps of ten seconds, oldest first. The last is still filling.
// There are no more points than the window has steps.
func (f *Fleet) Sparkline(points int) []int { return f.endings.sparkline(f.judged, points) }

// AgentSparkline is [Fleet.Sparkline] for the work that agents with this name served.
func (f *Fleet) AgentSparkline(name wire.AgentName, points int) []int {
	return f.agents.endings[name].sparkline(f.judged, points)
}
