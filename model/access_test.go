package model

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"inflight/model/wire"
)

func wantRefusal(t *testing.T, name string, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("%s: %v, want %q", name, err, words)
	}
}

func socketOf(name wire.AgentName, edit func(*wire.InfoReply)) Access {
	a := Access{Socket: SocketOurs, Info: wire.InfoReply{
		Identity: wire.Identity{Boot: "b1", Namespace: "ns", Name: name, Type: wire.Primary}, Connected: true, InstanceID: "b",
	}}
	if edit != nil {
		edit(&a.Info)
	}
	return a
}

func TestWhoMayActOnOurHub(t *testing.T) {
	s := ourHub(t, worker("w1", 1))
	cancel := wire.Act{Kind: wire.ActCancel, Ref: s.start("job").Ref}
	held := s.start("held", func(d *wire.Delegation) { d.State, d.Request = wire.StateHeld, "r2" }).Ref
	taken := s.end(s.start("taken", func(d *wire.Delegation) { d.CancelledBy = wire.Actor{By: "ns/op", User: "root"} }), wire.StateCancelled).Ref
	operator := socketOf("op", func(i *wire.InfoReply) { i.Operator = true })
	for name, c := range map[string]struct {
		access Access
		act    wire.Act
		words  string
	}{
		"no socket":        {Access{}, cancel, "--socket"},
		"a problem":        {Access{Problem: "no such file"}, cancel, "no such file"},
		"its initiator":    {socketOf("boss", nil), cancel, ""},
		"no grant":         {socketOf("op", nil), cancel, "operator = true"},
		"cordon, no grant": {socketOf("boss", nil), wire.Act{Kind: wire.ActCordon}, "operator = true"},
		"an operator":      {operator, cancel, ""},
		"other namespace":  {socketOf("boss", func(i *wire.InfoReply) { i.Namespace = "prod" }), cancel, "namespace prod"},
		"other hub":        {socketOf("boss", func(i *wire.InfoReply) { i.Boot = "b2" }), cancel, "another hub"},
		"offline":          {socketOf("boss", func(i *wire.InfoReply) { i.Connected = false }), cancel, "not connected"},
		"a worker":         {socketOf("boss", func(i *wire.InfoReply) { i.Type = wire.Worker }), cancel, "primary's socket"},
		"too late":         {operator, wire.Act{Kind: wire.ActCancel, Ref: taken}, "cancelled by op (root)"},
		"not held":         {operator, wire.Act{Kind: wire.ActDeny, Ref: cancel.Ref}, "not held"},
		"an old request":   {operator, wire.Act{Kind: wire.ActApprove, Ref: held, Request: "r1"}, "now asks r2"},
		"the request":      {operator, wire.Act{Kind: wire.ActApprove, Ref: held, Request: "r2"}, ""},
		"stock, no handle": {Access{Socket: SocketStock}, cancel, "only what"},
		"stock, a handle":  {Access{Socket: SocketStock, Saved: []wire.DelegationID{"job"}}, cancel, ""},
		"stock, a hold":    {Access{Socket: SocketStock}, wire.Act{Kind: wire.ActDeny, Ref: held}, "stock runtime"},
		"stock, elsewhere": {Access{Socket: SocketStock, Roster: []wire.ListedAgent{{Name: "w1"}}}, cancel, "another hub"},
	} {
		wantRefusal(t, name, s.CanAct(c.access, c.act), c.words)
	}
	wantRefusal(t, "before any sync", New().CanWrite(operator), "not connected")
	wantRefusal(t, "a long prompt", s.CanSpawn(operator, wire.Request{Prompt: strings.Repeat("x", wire.MaxPromptBytes+1)}), "shorten")
	wantRefusal(t, "the longest", s.CanSpawn(operator, wire.Request{Prompt: strings.Repeat("x", wire.MaxPromptBytes)}), "")
}

func TestWhoMayActOnAStockHub(t *testing.T) {
	s := stockHub(t)
	s.requested("job", 1)
	boss := socketOf("boss", func(i *wire.InfoReply) { i.Boot = "" })
	cancel := wire.Act{Kind: wire.ActCancel, Ref: s.row("job").Ref}
	wantRefusal(t, "its own", s.CanAct(boss, cancel), "")
	wantRefusal(t, "cordon", s.CanAct(boss, wire.Act{Kind: wire.ActCordon}), "stock hub")
	wantRefusal(t, "a profile", s.CanSpawn(boss, wire.Request{Placement: wire.Placement{Profile: "p"}}), "stock hub")
	boss.Info.Name = "op"
	wantRefusal(t, "not in the roster", s.CanAct(boss, cancel), "another hub")
	s.event(wire.Event{Kind: wire.EventRegistered, Agent: "ns/op", Type: wire.Primary, InstanceID: "b"})
	wantRefusal(t, "another's", s.CanAct(boss, cancel), "only its initiator, boss")
}

func TestCandidatesComeInTheHubsOrderWithReasons(t *testing.T) {
	broken := location(wire.LocationFailed, wire.Plugin{Name: "index", State: wire.PluginFailed})
	agents := []wire.Agent{
		worker("failed", 1, broken), worker("loading", 2, location(wire.LocationActivating)), worker("stock", 3),
		worker("evicted", 4, location(wire.LocationEvicted)), worker("busy", 5, location(wire.LocationReady)),
		worker("full", 6, broken), worker("cordoned", 7), worker("rust", 8),
	}
	for i := range agents {
		agents[i].Labels = wire.Labels{"lang": "go"}
	}
	agents[4].Active, agents[5].Active, agents[6].Cordon, agents[7].Labels = 1, 2, &wire.Actor{Reason: "disk"}, wire.Labels{"lang": "rust"}
	var got []string
	for _, c := range ourHub(t, agents...).Candidates(wire.Request{Target: wire.Target{Labels: wire.Labels{"lang": "go"}}}) {
		got = append(got, fmt.Sprint(c.Name, " ", c.Fit.CanTake(), " ", c.Why))
	}
	want := []string{
		"evicted true evicted; its plugins load first", "stock true readiness not reported", "busy true ready",
		"loading true plugins activating", "failed true plugins failed: index", "full false full (2/2), plugins failed: index",
		"cordoned false cordoned: disk", "rust false labels differ: lang=rust",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	busy, placed := &agents[4], &wire.Request{Placement: wire.Placement{Location: "repo"}}
	before := FitOf(busy, placed)
	if busy.Features = []wire.Feature{wire.FeatureLocation}; before != FitUnsupported || ExplainFit(busy, placed) != "has no location repo" {
		t.Errorf("%v, then %s", before, ExplainFit(busy, placed))
	}
}
