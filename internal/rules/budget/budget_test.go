package budget

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "inflight/internal/testkit/seedtest"
	"inflight/model/wire"
)

func TestTheLowestLimitThatIsSetWins(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limits := rapid.SliceOf(rapid.Uint64Range(0, 4)).Draw(t, "limits")
		var budgets []wire.Budget
		for _, limit := range limits {
			budgets = append(budgets, wire.Budget{MaxToolCalls: limit}, wire.Budget{MaxCost: float64(limit)})
		}
		var want wire.Budget
		if set := slices.DeleteFunc(limits, func(limit uint64) bool { return limit == 0 }); len(set) > 0 {
			want = wire.Budget{MaxToolCalls: slices.Min(set), MaxCost: float64(slices.Min(set))}
		}
		if got := Lowest(budgets...); got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func TestCurrenciesAreKeptApart(t *testing.T) {
	children := Add(Add(nil, wire.Money{Amount: 0.7, Currency: "USD"}), wire.Money{Amount: 0.75, Currency: "EUR"})
	for own, want := range map[wire.Usage]wire.Money{
		{}:                           {Amount: 0.75, Currency: "EUR"},
		{Cost: 0.1, Currency: "USD"}: {Amount: 0.8, Currency: "USD"},
		{Cost: 0.5, Currency: "GBP"}: {Amount: 0.75, Currency: "EUR"},
	} {
		if got := Counted(own, children); got != want {
			t.Errorf("with its own %+v: got %+v, want %+v", own, got, want)
		}
	}
	if left := Add(children, wire.Money{Amount: -0.7, Currency: "USD"}); len(left) != 1 || len(children) != 2 {
		t.Errorf("taking a cost back left %v of %v", left, children)
	}
}

func TestALimitMustBeANumberInRange(t *testing.T) {
	for _, b := range []wire.Budget{{MaxCost: -1}, {MaxCost: math.NaN()}, {MaxCost: math.Inf(1)}, {MaxToolCalls: math.MaxUint64}} {
		if Check(b) == nil {
			t.Errorf("%+v was taken", b)
		}
	}
	if err := Check(wire.Budget{MaxToolCalls: Largest, MaxCost: 0.001}); err != nil {
		t.Error(err)
	}
}
