package text

import (
	"testing"

	"inflight/model/wire"
)

func TestATotalSaysWhatItLeavesOut(t *testing.T) {
	for want, stats := range map[string]wire.AgentStats{
		"1.50 USD":     {Usage: wire.Usage{Cost: 1.5, Currency: "USD"}},
		">1.50 USD":    {Usage: wire.Usage{Cost: 1.5, Currency: "USD"}, NoCost: 2},
		"not reported": {NoCost: 2},
		"mixed":        {Usage: wire.Usage{Currency: "mixed"}},
	} {
		if got := TotalCost(&stats); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
