package model

import (
	"slices"
	"testing"
	"time"

	"inflight/internal/query"
	"inflight/model/wire"
)

func TestSortsGoByValueAndTiesKeepTheirPlace(t *testing.T) {
	s := ourHub(t)
	for i, age := range []string{"59s", "5d", "9s", "28m", "3m11s", "10h"} {
		length, _ := query.ParseDuration(age)
		s.start(wire.DelegationID(age), func(d *wire.Delegation) {
			d.Started, d.To = d.Started.Shifted(-length), []wire.AgentID{"ns/w10", "ns/W9"}[i%2]
		})
	}
	s.start("unknown", func(d *wire.Delegation) { d.Started, d.To = wire.Time{}, "" })
	s.wantList("", Sort{By: "age"}, "9s 59s 3m11s 28m 10h 5d unknown")
	s.wantList("", Sort{By: "age", Descending: true}, "5d 10h 28m 3m11s 59s 9s unknown")
	s.wantList("", Sort{By: "to"}, "5d 28m 10h 59s 9s 3m11s unknown")
	s.wantList("", Sort{By: "to", Descending: true}, "59s 9s 3m11s 5d 28m 10h unknown")
	s.wantList("state:running -to:w10 age:>5m", Sort{By: "age"}, "28m 10h 5d")
	s.wantList("to:w1", Sort{}, "")
	s.wantList("-age:>10s", Sort{By: "age"}, "9s unknown")
}

func TestAListFollowsTheClockToTheMillisecond(t *testing.T) {
	s := ourHub(t)
	s.start("a")
	list := s.Delegations(filterOf[Delegation](t, "age:>1s age:<=2s"), Sort{})
	var got []int
	for _, step := range []time.Duration{0, 1000, 1, 999, 1, -500} {
		s.wait(step * time.Millisecond)
		got = append(got, list.Len())
	}
	if !slices.Equal(got, []int{0, 0, 1, 1, 0, 1}) {
		t.Errorf("lengths %v", got)
	}
}

func TestATreeNestsAndLiftsAFamilyWithAStuckMember(t *testing.T) {
	s := ourHub(t)
	under := func(parent wire.Delegation) func(*wire.Delegation) {
		return func(d *wire.Delegation) { d.Parent = parent.Ref }
	}
	root := s.start("root")
	child := s.start("child", under(root))
	leaf := s.start("leaf", under(child))
	s.end(s.start("sibling", under(root)), wire.StateCompleted)
	s.start("cycle", func(d *wire.Delegation) { d.Parent = d.Ref })
	tree := s.DelegationTree(Filter[Delegation]{}, Sort{})
	if got := ids(tree.All()); got != "cycle root >child >>leaf >sibling" {
		t.Errorf("tree: %s", got)
	}
	leaf.State = wire.StateHeld
	s.put(leaf)
	if rows := tree.All(); ids(rows) != "root >child >>leaf >sibling cycle" || rows[1].Last || !rows[3].Last {
		t.Errorf("with a held leaf: %s", ids(rows))
	}
	if got := ids(s.DelegationTree(filterOf[Delegation](t, "-id:child"), Sort{By: "id"}).All()); got != "cycle leaf root >sibling" {
		t.Errorf("filtered: %s", got)
	}
	if got := ids(s.Descendants(root.Ref)); got != "child leaf" {
		t.Errorf("descendants: %s", got)
	}
}

func TestABrokenFilterMatchesNothing(t *testing.T) {
	s := ourHub(t)
	s.start("a")
	s.disconnect()
	for _, source := range []string{`"`, "state:", "-", "nope:x", "a OR", "-is:nope"} {
		rows, err := ParseFilter[Delegation](source)
		events, _ := ParseFilter[Event](source)
		if err == nil || s.Delegations(rows, Sort{}).Len() != 0 || s.Events(events, Sort{}).Len() != 0 {
			t.Errorf("%s: %v", source, err)
		}
	}
	if events := s.Events(filterOf[Event](t, "id:other"), Sort{}).All(); len(events) != 1 || events[0].Kind != EventGap {
		t.Errorf("a filter hid a gap: %+v", events)
	}
}

func checkFieldsAreBound[R Row](t *testing.T) {
	k := kindOf[R]()
	for _, field := range k.schema {
		bound := k.reader.Text[field.Name] != nil
		switch field.Kind {
		case query.Number, query.Duration:
			bound = k.reader.Quantity[field.Name] != nil
		case query.Labels:
			bound = k.reader.Labels != nil && k.reader.Text[query.LabelText] != nil
		}
		if bound != field.Stored() {
			t.Errorf("%T: field %s: bound is %v", *new(R), field.Name, bound)
		}
	}
}

func TestEveryFieldOfEverySchemaCanBeRead(t *testing.T) {
	checkFieldsAreBound[Delegation](t)
	checkFieldsAreBound[Agent](t)
	checkFieldsAreBound[PluginRow](t)
	checkFieldsAreBound[Event](t)
}

func TestCompletionOffersWhatTheFleetHas(t *testing.T) {
	w := worker("w1", 1)
	w.Labels = wire.Labels{"lang": "go"}
	s := ourHub(t, w)
	s.start("a")
	if got := Complete[Delegation](s.Fleet, "x agent:"); len(got) != 2 || got[0].Text != "boss" || got[1].Text != "w1" {
		t.Errorf("agents: %+v", got)
	}
	got := Complete[Agent](s.Fleet, "label:l")
	if len(got) != 1 || s.Agents(filterOf[Agent](t, "label:"+got[0].Text), Sort{}).Len() != 1 {
		t.Errorf("labels: %+v", got)
	}
}

func TestAnIdleFleetAllocatesNothing(t *testing.T) {
	s := ourHub(t, worker("w1", 1))
	s.end(s.start("a"), wire.StateCompleted)
	s.start("b")
	list := s.Delegations(filterOf[Delegation](t, "age:<1h"), Sort{})
	list.Len()
	if allocations := testing.AllocsPerRun(100, func() { s.wait(time.Second); list.Len(); s.Stats() }); allocations != 0 {
		t.Errorf("%v allocations a tick", allocations)
	}
}

func TestTextSortsAsPeopleReadIt(t *testing.T) {
	texts := []string{"0", "9", "10", "999999999", "1000000000", "a", "a-1", "A2", "a10", "a10b", "ab", "B", "the same long head 2", "the same long head 11"}
	for i := range texts[1:] {
		a, b := sortKey{text: collated(texts[i])}, sortKey{text: collated(texts[i+1])}
		if a.compare(&b, false) >= 0 || b.compare(&a, true) >= 0 {
			t.Errorf("%q is not before %q", texts[i], texts[i+1])
		}
	}
}
