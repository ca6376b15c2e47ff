package sqlite

import (
	"database/sql"
	"maps"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"inflight/model"
	"inflight/model/wire"
)

// mixedCurrency takes the place of a currency when an agent's costs cannot be added up.
const mixedCurrency = "mixed"

// tally sums up ended rows by agent, in memory that does not follow their number.
type tally map[wire.AgentID]*agentTally

type agentTally struct {
	wire.AgentStats
	durations map[int64]bucket // by duration, cut to its leading bits
	timed     uint64
}

type bucket struct {
	count   uint64
	longest int64
}

// costDigits leaves out the noise of adding binary fractions, by which 0.1 and 0.2 are not 0.3.
const costDigits = 12

// significantBits keeps a percentile within 1% of the exact one.
const significantBits = 8

func (t tally) add(agent wire.AgentID, state wire.State, took sql.NullInt64, usage wire.Usage) {
	if state.Live() {
		return
	}
	a := t[agent]
	if a == nil {
		a = &agentTally{AgentStats: wire.AgentStats{Agent: agent}, durations: map[int64]bucket{}}
		t[agent] = a
	}
	a.Ended++
	if state == wire.StateCompleted {
		a.Completed++
	} else if model.Failed(state) {
		a.Failed++
	}
	a.spend(usage)
	if took.Valid && state != wire.StateLost { // when a lost row ended is not known
		ms := max(took.Int64, 0)
		shift := max(bits.Len64(uint64(ms))-significantBits, 0)
		b := a.durations[ms>>shift<<shift]
		a.durations[ms>>shift<<shift] = bucket{b.count + 1, max(b.longest, ms)}
		a.timed++
	}
}

func (a *agentTally) spend(usage wire.Usage) {
	a.Tokens += usage.Tokens
	switch {
	case usage.Cost == 0:
	case a.Cost == 0 && a.Currency == "", a.Currency == usage.Currency:
		a.Cost, a.Currency = min(max(a.Cost+usage.Cost, -math.MaxFloat64), math.MaxFloat64), usage.Currency // JSON has no infinity
	default:
		a.Cost, a.Currency = 0, mixedCurrency
	}
}

// percentile is by nearest rank.
func (a *agentTally) percentile(percent uint64) int64 {
	var seen uint64
	for _, floor := range slices.Sorted(maps.Keys(a.durations)) {
		if seen += a.durations[floor].count; seen*100 >= a.timed*percent {
			return a.durations[floor].longest
		}
	}
	return 0
}

func (t tally) sorted() []wire.AgentStats {
	stats := make([]wire.AgentStats, 0, len(t))
	for _, agent := range slices.Sorted(maps.Keys(t)) {
		a := t[agent]
		a.P50MS, a.P95MS = a.percentile(50), a.percentile(95)
		if short, err := strconv.ParseFloat(strconv.FormatFloat(a.Cost, 'g', costDigits, 64), 64); err == nil {
			a.Cost = short
		}
		stats = append(stats, a.AgentStats)
	}
	return stats
}
