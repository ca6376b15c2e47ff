package model

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"inflight/internal/testkit/fieldguard"
	"inflight/model/wire"
)

func TestAResyncIsExactAndCountsNothingTwice(t *testing.T) {
	s := ourHub(t, worker("w1", 1), worker("w2", 2))
	note := wire.Note{Boot: "b1", Seq: 1, Kind: wire.EventRefused, At: wire.At(epoch)}
	s.change(wire.Changes{Notes: []wire.Note{note}})
	done, going, ending := s.end(s.start("done"), wire.StateCompleted), s.start("going"), s.start("ending")
	s.start("forgotten")
	s.disconnect()
	s.wait(time.Second)
	ending.State, ending.Ended = wire.StateFailed, wire.At(s.now)
	s.sync(wire.Changes{Agents: []wire.Agent{worker("w1", 1)}, Delegations: []wire.Delegation{done, going, ending}, Notes: []wire.Note{note}})
	want := Counts{Live: 1, Ended: 3, Workers: 1, Unreported: 1}
	if s.Counts() != want || s.Stats().Ended != 2 || s.Link().State != LinkLive {
		t.Errorf("counts %+v, stats %+v, link %+v", s.Counts(), s.Stats(), s.Link())
	}
	s.wantList("", Sort{By: "state"}, "going done ending forgotten")
	s.wantList("is:lost", Sort{}, "forgotten")
	if got := s.eventKinds(); got != "refused requested completed requested requested requested gap completed lost" {
		t.Errorf("events: %s", got)
	}
}

func TestARestartedHubNeverAliasesARow(t *testing.T) {
	s := ourHub(t)
	before := s.start("job")
	s.disconnect()
	s.boot, s.admission = "b2", 0
	s.sync(wire.Changes{})
	after := s.start("job")
	old, _ := s.Delegation(before.Ref)
	for _, ref := range []wire.Ref{{ID: "job"}, {ID: "job", Admission: 1}} {
		if found, _ := s.Find(ref); old.State != wire.StateLost || found.Ref != after.Ref {
			t.Errorf("the old row is %s, and %v finds %v", old.State, ref, found.Ref)
		}
	}
}

func TestEachEndingIsCountedAndCancelledIsNotFailed(t *testing.T) {
	s := ourHub(t, worker("w1", 1))
	for i, state := range []wire.State{wire.StateCompleted, wire.StateFailed, wire.StateTimeout, wire.StateCancelled, wire.StateDisconnected} {
		d := s.start(wire.DelegationID(state))
		s.wait(time.Duration(i+1) * time.Second)
		d = s.end(d, state)
		d.Stop = wire.StopConfirmed
		s.put(d)
	}
	want := Stats{Ended: 5, Completed: 1, Failed: 3, PerMinute: 5, P50MS: 3000, P95MS: 5000}
	if agent := s.Replicas("w1")[0]; s.Stats() != want || agent.Recent != want || want.FailureRate() != 0.6 {
		t.Errorf("fleet %+v, agent %+v", s.Stats(), agent.Recent)
	}
	s.wantList("is:failed", Sort{By: "state"}, "failed timeout target_disconnected")
	s.wait(10 * time.Second)
	if line := s.Sparkline(4); !slices.Equal(line, []int{0, 3, 2, 0}) || !slices.Equal(s.AgentSparkline("w1", 4), line) {
		t.Errorf("sparkline %v", line)
	}
	if s.wait(time.Minute); s.Stats().PerMinute != 0 || s.Stats().Ended != 5 {
		t.Errorf("a minute on: %+v", s.Stats())
	}
	if s.wait(StatsWindow); s.Stats() != (Stats{}) {
		t.Errorf("past the window: %+v", s.Stats())
	}
}

func TestLiveRowsAreKeptAndTheRestIsBounded(t *testing.T) {
	s := ourHub(t)
	s.start("live")
	list := s.Delegations(Filter[Delegation]{}, Sort{})
	first := s.end(s.start("first", func(d *wire.Delegation) { d.Fingerprint = "first" }), wire.StateFailed)
	for i := range maxEnded + journalSize/2 {
		s.now = s.now.Add(time.Millisecond)
		d := s.end(s.start(wire.DelegationID(fmt.Sprint(i))), wire.StateCompleted)
		s.apply(Change{Detail: &wire.Detail{Delegation: d}})
	}
	s.put(first) // late news of a row that has gone
	d := &s.delegations
	if top, _ := list.At(0); top.ID != "live" || list.Len() != maxEnded+1 || len(d.latest) != maxEnded+1 || len(d.streaks) != 0 || len(s.details) != maxDetails {
		t.Errorf("%d rows, %d ids, %d streaks, %d details", list.Len(), len(d.latest), len(d.streaks), len(s.details))
	}
	if events := s.EventsAfter(0); len(events) != maxEvents+1 || events[0].Kind != EventGap || s.Stats().Failed != 1 {
		t.Errorf("%d events, the first %+v; %+v", len(events), events[0], s.Stats())
	}
	for range 40 {
		s.wait(time.Millisecond)
		s.end(s.start(wire.DelegationID(strings.Repeat("x", 1<<20))), wire.StateCompleted)
	}
	if s.Counts().Ended >= 16 || s.Counts().Live != 1 || s.events.bytes > maxEventBytes {
		t.Errorf("with huge ids: %+v, %d bytes of events", s.Counts(), s.events.bytes)
	}
}

func TestPluginRowsSayWhoWaitsAndUnreportedIsNeverReady(t *testing.T) {
	loading := location(wire.LocationActivating, wire.Plugin{Name: "a", State: wire.PluginReady}, wire.Plugin{Name: "catalog", State: wire.PluginActivating})
	w1 := worker("w1", 1, loading, wire.Location{Name: "repo", State: wire.LocationReady})
	s := ourHub(t, w1, worker("w2", 2), worker("w3", 3, location("from the future")), wire.Agent{AgentKey: wire.AgentKey{Name: "off"}, Type: wire.Worker})
	all, waitedOn := s.Plugins(Filter[PluginRow]{}, Sort{}), s.Plugins(filterOf[PluginRow](t, "waiting:>0 plugin:cat"), Sort{})
	summary := func() (lines []string) {
		for _, row := range all.All() {
			lines = append(lines, fmt.Sprint(row.Agent, " ", row.Name, " ", row.State, " ", len(row.Waiting)))
		}
		return lines
	}
	before := waitedOn.Len()
	d := s.start("a", func(d *wire.Delegation) { d.State, d.Phase = wire.StateWaiting, wire.PhasePlugins })
	want := []string{"w1 default activating 1", "w1 repo ready 0", "w2 default unreported 0", "w3 default from the future 0"}
	if !slices.Equal(summary(), want) || before != 0 || waitedOn.Len() != 1 {
		t.Errorf("rows %q", summary())
	}
	if agent, _ := s.Agent(w1.AgentKey); agent.Note != "1/2: catalog" || s.Counts().Ready != 0 || s.Counts().Unreported != 2 {
		t.Errorf("agent %+v, counts %+v", agent, s.Counts())
	}
	s.end(d, wire.StateCancelled)
	s.change(wire.Changes{Agents: []wire.Agent{worker("w1", 1, loading)}, Gone: []wire.AgentKey{{Name: "w3", Registration: 3}}})
	if want := []string{"w1 default activating 0", "w2 default unreported 0"}; !slices.Equal(summary(), want) || waitedOn.Len() != 0 {
		t.Errorf("rows %q", summary())
	}
}

func TestChangesSurviveEncoding(t *testing.T) {
	change := fieldguard.Full[Change]()
	change.Restore = nil
	encoded, err := wire.Marshal(change)
	var back Change
	if err != nil || wire.Unmarshal(encoded, &back) != nil || !cmp.Equal(change, back) {
		t.Errorf("%v\n%s", err, cmp.Diff(change, back))
	}
}

func TestEachStepKeepsTheFieldsThatItDoesNotOwn(t *testing.T) {
	s := ourHub(t)
	detail, agent := fieldguard.Full[wire.Detail](), fieldguard.Full[wire.Agent]()
	detail.State, detail.Hold.Request = wire.StateRunning, detail.Request
	want := detail
	check := func(step string) {
		t.Helper()
		if got, _ := s.Detail(want.Ref); !cmp.Equal(got.Detail, want) {
			t.Errorf("%s: %s", step, cmp.Diff(want, got.Detail))
		}
	}
	s.change(wire.Changes{Agents: []wire.Agent{agent}, Delegations: []wire.Delegation{detail.Delegation}})
	s.apply(Change{Detail: &detail})
	check("a record")
	s.wait(time.Hour)
	check("attention")
	s.disconnect()
	check("doubt")
	if got, _ := s.Agent(agent.AgentKey); !cmp.Equal(got.Agent, agent) {
		t.Error(cmp.Diff(agent, got.Agent))
	}
	if got := s.Plugins(Filter[PluginRow]{}, Sort{}).All()[0]; !slices.Equal(fieldguard.Unset(got), []string{"Waiting"}) {
		t.Errorf("a plugin row lacks %v", fieldguard.Unset(got))
	}
	s.sync(wire.Changes{})
	want.State, want.Ended, want.Conclusion = wire.StateLost, wire.At(s.now), "outcome unknown: the hub no longer knows it"
	want.Request, want.Asks, want.Hold = "", "", nil // there is nothing left to approve
	want.WorkerAwayUntil, want.InitiatorAwayUntil = wire.Time{}, wire.Time{}
	check("loss")
}

func TestANoteBecomesAnEventWithNothingLeftOut(t *testing.T) {
	// The fleet numbers and dates events itself, and a note is about no row's initiator or state.
	wantUnset(t, EventOf(fieldguard.Full[wire.Note]()), "Seq", "From", "State", "Type", "Cause", "Earlier")
}

func TestARowBecomesAnEventWithNothingLeftOut(t *testing.T) {
	s := ourHub(t)
	row := fieldguard.Full[wire.Delegation]()
	row.State, row.Stop = wire.StateCancelled, wire.StopRequested
	s.put(row)
	wantUnset(t, s.EventsAfter(s.LastEvent() - 1)[0], "Type", "Cause", "Refusal", "Act", "Earlier") // those of notes and snapshots
}

func TestAStopThatNoHubFollowsAnyMoreIsUnconfirmed(t *testing.T) {
	s := ourHub(t)
	stopping := func(d *wire.Delegation) { d.Stop = wire.StopRequested }
	s.end(s.start("forgotten", stopping), wire.StateCancelled)
	known := s.end(s.start("known", stopping), wire.StateCancelled)
	s.disconnect()
	s.sync(wire.Changes{Delegations: []wire.Delegation{known}})
	s.wantList("stop:requested", Sort{}, "known")
	s.wantList("stop:unconfirmed state:cancelled", Sort{}, "forgotten")
}

func TestADetailShowsOnlyTheHoldThatItsRowHas(t *testing.T) {
	s := ourHub(t)
	row := s.start("job", func(d *wire.Delegation) { d.State, d.Request = wire.StateHeld, "r1" })
	s.apply(Change{Detail: &wire.Detail{Delegation: row, Progress: wire.Progress{Hold: &wire.Hold{Request: "r1"}}}})
	for _, request := range []wire.RequestID{"r1", "r2", ""} {
		row.Request = request
		s.put(row)
		if detail, _ := s.Detail(row.Ref); (detail.Hold != nil) != (request == "r1") {
			t.Errorf("the row asks %q and the detail shows %+v", request, detail.Hold)
		}
	}
}

func TestAnExcerptIsNeverTakenForAWholePrompt(t *testing.T) {
	long := strings.Repeat("é", 5000)
	for _, limit := range []int{1, 2, 10, 40, 48, 80, 4096, 9999, 10000} {
		s := stockHub(t)
		s.event(wire.Event{Kind: wire.EventRequested, DelegationID: new(wire.DelegationID("a")), PromptExcerpt: new(wire.Truncate(long, limit))})
		detail, _ := s.Detail(s.row("a").Ref)
		if _, whole := detail.WholePrompt(); whole || limit >= 80 && detail.PromptBytes != len(long) {
			t.Errorf("cap %d: whole %v, %d bytes", limit, whole, detail.PromptBytes)
		}
	}
	if prompt, whole := (&Detail{Detail: wire.Detail{Prompt: "hi", PromptBytes: 2}}).WholePrompt(); !whole || prompt != "hi" {
		t.Error("a short prompt is whole")
	}
}

func TestAReusedIDKeepsEachAttemptUntilItIsDropped(t *testing.T) {
	s := ourHub(t, worker("w1", 1))
	first := s.end(s.start("job"), wire.StateFailed)
	s.wait(time.Second)
	retry := s.start("job", func(d *wire.Delegation) { d.RetryOf = first.Ref })
	if found, _ := s.Find(wire.Ref{ID: "job", Admission: 1}); found.Ref != first.Ref || len(s.Retries(first.Ref)) != 1 || len(s.Work(worker("w1", 1).AgentKey)) != 1 {
		t.Errorf("job#1 is %v, with retries %v", found.Ref, s.Retries(first.Ref))
	}
	for range maxEnded {
		s.end(s.start("other"), wire.StateCompleted)
	}
	_, kept := s.Delegation(first.Ref)
	if found, _ := s.Find(wire.Ref{ID: "job"}); kept || found.Ref != retry.Ref || len(s.delegations.superseded) != maxEnded-1 {
		t.Errorf("kept %v, job is %v, %d superseded", kept, found.Ref, len(s.delegations.superseded))
	}
}
