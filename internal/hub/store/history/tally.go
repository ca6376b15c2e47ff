package history

import (
	"maps"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"inflight/internal/query"
	"inflight/internal/rules/stats"
	"inflight/model/wire"
)

const (
	// mixedCurrency takes the place of a currency when an agent's costs cannot be added up.
	mixedCurrency = "mixed"
	// costDigits leaves out the noise of adding binary fractions, by which 0.1 and 0.2 are not 0.3.
	costDigits = 12
	// significantBits keeps a percentile within 1% of the exact one.
	significantBits = 8
)

// Ending is what the statistics take from one row.
type Ending struct {
	Worker wire.AgentID // empty for work that never left the queue
	State  wire.State
	TookMS *float64 // nil when it is not known
	Usage  wire.Usage
}

// EndingOf returns a row's part in the statistics.
func EndingOf(d *wire.Delegation) Ending {
	ending := Ending{Worker: d.To, State: d.State, Usage: d.Usage}
	if took := query.Row.Quantity[query.Took](d); took.Set && !d.State.Live() {
		ending.TookMS = &took.Base
	}
	return ending
}

// Tally sums up endings by agent, in memory that does not grow with their number.
type Tally map[wire.AgentID]*agentTally

type agentTally struct {
	wire.AgentStats
	durations map[int64]bucket // by duration, cut to its leading bits
	timed     int
}

type bucket struct {
	count   int
	longest int64
}

// Add counts an ending, if it is one that statistics count.
func (t Tally) Add(e Ending) {
	if !stats.Counted(e.State) || e.Worker == "" {
		return
	}
	a := t[e.Worker]
	if a == nil {
		a = &agentTally{AgentStats: wire.AgentStats{Agent: e.Worker}, durations: map[int64]bucket{}}
		t[e.Worker] = a
	}
	a.Ended++
	if e.State == wire.StateCompleted {
		a.Completed++
	} else if stats.Failed(e.State) {
		a.Failed++
	}
	a.spend(e.Usage)
	if e.TookMS != nil {
		ms := max(int64(*e.TookMS), 0)
		shift := max(bits.Len64(uint64(ms))-significantBits, 0)
		b := a.durations[ms>>shift<<shift]
		a.durations[ms>>shift<<shift] = bucket{b.count + 1, max(b.longest, ms)}
		a.timed++
	}
}

func (a *agentTally) spend(usage wire.Usage) {
	a.Tokens += usage.Tokens
	if usage.Tokens == 0 {
		a.NoTokens++
	}
	switch {
	case usage.Cost == 0 && usage.Currency == "":
		a.NoCost++
	case usage.Cost == 0:
	case a.Cost == 0 && a.Currency == "", a.Currency == usage.Currency:
		a.Cost, a.Currency = min(max(a.Cost+usage.Cost, -math.MaxFloat64), math.MaxFloat64), usage.Currency // JSON has no infinity
	default:
		a.Cost, a.Currency = 0, mixedCurrency
	}
}

func (a *agentTally) percentile(percent int) int64 {
	seen := 0
	for _, floor := range slices.Sorted(maps.Keys(a.durations)) {
		if seen += a.durations[floor].count; seen >= stats.Rank(percent, a.timed) {
			return a.durations[floor].longest
		}
	}
	return 0
}

func (t Tally) sorted() []wire.AgentStats {
	all := make([]wire.AgentStats, 0, len(t))
	for _, agent := range slices.Sorted(maps.Keys(t)) {
		a := t[agent]
		a.P50MS, a.P95MS = a.percentile(50), a.percentile(95)
		if short, err := strconv.ParseFloat(strconv.FormatFloat(a.Cost, 'g', costDigits, 64), 64); err == nil {
			a.Cost = short
		}
		all = append(all, a.AgentStats)
	}
	return all
}
