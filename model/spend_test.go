package model

import (
	"reflect"
	"testing"

	"inflight/model/wire"
)

func TestALoopNeedsAttentionWhileItLasts(t *testing.T) {
	s := ourHub(t, worker("w1", 1))
	d := s.start("a", func(d *wire.Delegation) { d.ToolCalls, d.Loop = 14, wire.Loop{Calls: "make test", Repeats: 12} })
	s.start("b")
	s.wantAttention(d, "looping, 12 times: make test")
	s.wantList("is:looping calls:>10", Sort{}, "a")
	s.wantList("is:over_budget", Sort{}, "")

	d.State, d.OverBudget = wire.StateHeld, true
	s.put(d)
	s.wantAttention(d, "held for a decision: more budget; looping, 12 times: make test")
	s.wantList("is:over_budget", Sort{}, "a")

	d.State, d.OverBudget, d.Loop = wire.StateRunning, false, wire.Loop{}
	s.put(d)
	s.wantAttention(d, "")
	d.Loop.Repeats = 5
	s.wantAttention(s.end(d, wire.StateCancelled), "")
}

func TestSpendKeepsCurrenciesAndUnknownsApart(t *testing.T) {
	s := ourHub(t, worker("w1", 1), worker("w2", 2))
	costing := func(to wire.AgentID, amount float64, currency string) func(*wire.Delegation) {
		return func(d *wire.Delegation) { d.To, d.Usage = to, wire.Usage{Cost: amount, Currency: currency} }
	}
	s.start("a", costing("ns/w1", 0.1, "USD"))
	s.start("b", costing("ns/w2", 3, "EUR"))
	s.start("silent", costing("ns/w2", 0, ""))
	s.start("queued", queuedFor(wire.ByName("w1"), 0))
	late := s.end(s.start("late"), wire.StateCompleted)
	earlier := s.Clone()
	costing("ns/w1", 0.2, "USD")(&late)
	s.put(late)

	usd, eur := wire.Money{Amount: 0.3, Currency: "USD"}, wire.Money{Amount: 3, Currency: "EUR"}
	got := []Spend{s.Spend(), s.Replicas("w1")[0].Spend, s.Replicas("w2")[0].Spend, earlier.Spend()}
	want := []Spend{{[]wire.Money{eur, usd}, 1}, {[]wire.Money{usd}, 0}, {[]wire.Money{eur}, 1}, {[]wire.Money{eur, {Amount: 0.1, Currency: "USD"}}, 2}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	if rows := s.Agents(filterOf[Agent](t, "cost:>1"), Sort{}).All(); len(rows) != 1 || rows[0].Name != "w2" {
		t.Errorf("cost:>1 lists %+v", rows)
	}
}
