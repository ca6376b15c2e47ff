package history

import (
	"testing"

	"inflight/model/wire"
)

func TestPercentilesAreWithinOnePercentInLittleMemory(t *testing.T) {
	totals := Tally{}
	for ms := range 300_000 {
		totals.Add(Ending{Worker: "a", State: wire.StateCompleted, TookMS: new(float64(ms))})
	}
	if got := totals.sorted()[0]; got.P50MS/1500 != 100 || got.P95MS/2850 != 100 || len(totals["a"].durations) > 2000 {
		t.Errorf("%+v from %d buckets", got, len(totals["a"].durations))
	}
}
