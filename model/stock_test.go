package model

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"inflight/internal/testkit/fieldguard"
	"inflight/model/wire"
)

func stockHub(t testing.TB) *script {
	s := &script{Fleet: New(), t: t, now: epoch}
	s.connectStock()
	s.roster(0)
	return s
}

func (s *script) connectStock() {
	s.apply(Change{Link: &Link{State: LinkSyncing, Namespace: "ns", Stock: true}})
	s.event(wire.Event{Kind: wire.EventRegistered, Agent: "ns/eye", Type: wire.Observer})
}

func (s *script) event(e wire.Event) {
	s.seq++
	e.Seq, e.At, e.Namespace = s.seq, wire.At(s.now), "ns"
	s.apply(Change{Event: &e})
}

func (s *script) roster(active uint32) {
	s.apply(Change{Roster: &wire.Roster{Namespace: "ns", Agents: []wire.RosterAgent{
		{Name: "boss", Type: wire.Primary, Seat: wire.Seat{InstanceID: "b"}},
		{Name: "w1", Type: wire.Worker, Seat: wire.Seat{InstanceID: "i", Active: active, MaxSessions: 8}},
	}}})
}

func (s *script) requested(id wire.DelegationID, admission wire.Admission) {
	s.event(wire.Event{
		Kind: wire.EventRequested, DelegationID: &id, Admission: admission, From: "ns/boss", To: "ns/w1",
		PromptExcerpt: new("first\nsecond"), Deadline: wire.At(s.now.Add(100 * time.Second)), Chain: []wire.AgentID{"ns/boss"},
	})
}

func (s *script) completed(id wire.DelegationID, admission wire.Admission) {
	s.event(wire.Event{Kind: wire.EventCompleted, DelegationID: &id, Admission: admission, From: "ns/boss", To: "ns/w1", Status: wire.Completed, ResultExcerpt: new("ok")})
}

func (s *script) row(id wire.DelegationID) Delegation {
	s.t.Helper()
	row, ok := s.Find(wire.Ref{ID: id})
	if !ok {
		s.t.Fatalf("no row for %s", id)
	}
	return row
}

func (s *script) wantEarlier(want int) {
	s.t.Helper()
	if s.Counts().Earlier != want || s.Replicas("w1")[0].Earlier != want {
		s.t.Errorf("%d earlier, want %d", s.Counts().Earlier, want)
	}
}

func TestStockEventsMakeRowsAndDetails(t *testing.T) {
	s := stockHub(t)
	s.requested("a", 1)
	s.wait(80 * time.Second)
	want := s.row("a").Delegation
	s.wantAttention(want, "close to its deadline, 20s left")
	s.event(wire.Event{Kind: wire.EventCancelled, DelegationID: &want.ID, Admission: 1, From: "ns/boss", To: "ns/w1", By: "ns/boss", Reason: new("no")})
	s.event(wire.Event{Kind: "from_the_future"})
	want.State, want.Ended, want.Conclusion, want.Stop = wire.StateCancelled, wire.At(s.now), "no", wire.StopUnconfirmed
	want.CancelledBy = wire.Actor{By: "ns/boss", Reason: "no", At: want.Ended}
	detail, _ := s.Detail(want.Ref)
	if prompt, whole := detail.WholePrompt(); !cmp.Equal(detail.Delegation, want) || !whole || prompt != "first\nsecond" || want.Summary != "first" {
		t.Errorf("prompt %q\n%s", prompt, cmp.Diff(want, detail.Delegation))
	}
	if HubRef(want.Ref) != (wire.Ref{ID: "a", Admission: 1}) {
		t.Errorf("the hub knows it as %v", HubRef(want.Ref))
	}
}

func TestEarlierWorkIsCountedButAnOvertakingRosterAddsNone(t *testing.T) {
	s := &script{Fleet: New(), t: t, now: epoch}
	s.connectStock()
	s.roster(3)
	s.wantEarlier(3)
	s.completed("old", 7)
	s.wantEarlier(2)
	if row := s.row("old"); row.State != wire.StateCompleted || !row.Started.IsZero() || s.Stats().P95MS != 0 {
		t.Errorf("an ending with no start: %+v, %+v", row, s.Stats())
	}
	s.roster(0)
	s.roster(1) // its event is still in the queue
	s.wantEarlier(0)
	s.requested("new", 8)
	s.roster(0) // and so is its ending
	s.wantList("is:live", Sort{}, "new")
}

func TestAGapDoubtsOpenRowsUntilTheRosterOrTheDeadlineEndsThem(t *testing.T) {
	s := stockHub(t)
	s.requested("before", 1)
	s.seq += 2
	s.requested("after", 3)
	s.wantList("is:unverified", Sort{}, "before")
	s.roster(3)
	s.wantEarlier(1)
	s.roster(1) // either row could be the one that is left
	s.wantList("is:lost", Sort{}, "")
	s.roster(1) // no ending has come for the verified one, so it was that
	s.wantList("is:lost", Sort{}, "before")
	s.completed("before", 1)
	s.wantList("state:completed", Sort{}, "before")
	s.disconnect()
	s.wait(100*time.Second + sweepGrace)
	s.disconnect()
	s.wantList("is:lost", Sort{}, "after")
	if got := s.eventKinds(); got != "agent_registered requested gap requested lost completed gap lost" {
		t.Errorf("events: %s", got)
	}
}

func TestAStockRestartThatReusesAnAdmissionMakesANewRow(t *testing.T) {
	for name, seq := range map[string]uint64{"seen in the sequence": 0, "hidden by other observers": 50} {
		s := stockHub(t)
		s.requested("job", 1)
		s.requested("other", 2)
		old := s.row("job")
		s.disconnect()
		s.seq = seq
		s.connectStock()
		s.requested("job", 1)
		s.wantList("is:lost", Sort{By: "id"}, "job other")
		s.completed("job", 1)
		if was, _ := s.Delegation(old.Ref); was.State != wire.StateLost || s.row("job").State != wire.StateCompleted {
			t.Errorf("%s: the old row is %s and the new %s", name, was.State, s.row("job").State)
		}
	}
}

func TestARowKeepsItsIdentityOverAStockReconnect(t *testing.T) {
	s := stockHub(t)
	s.requested("job", 1)
	ref, key := s.row("job").Ref, s.Replicas("w1")[0].AgentKey
	s.disconnect()
	s.connectStock()
	s.roster(1)
	s.wantList("is:unverified", Sort{}, "job")
	s.wantEarlier(0)
	s.completed("job", 1)
	if row, _ := s.Delegation(ref); row.State != wire.StateCompleted || row.Unverified || s.Replicas("w1")[0].AgentKey != key {
		t.Errorf("row %+v", row)
	}
}

func TestStockPresenceIsIdempotent(t *testing.T) {
	s := stockHub(t)
	joined := wire.Event{Kind: wire.EventRegistered, Agent: "ns/w1", Type: wire.Worker, InstanceID: "i"}
	s.event(joined)
	joined.InstanceID = "j"
	s.event(joined)
	s.event(wire.Event{Kind: wire.EventDeregistered, Agent: "ns/never", InstanceID: "x"})
	if w := s.Replicas("w1"); len(w) != 2 || w[0].Unsized || !w[1].Unsized || w[0].State != AgentUnreported || s.Counts().Ready != 0 {
		t.Errorf("replicas %+v", w)
	}
	s.event(wire.Event{Kind: wire.EventDeregistered, Agent: "ns/w1", InstanceID: "i"})
	if w := s.Replicas("w1"); len(w) != 1 || w[0].InstanceID != "j" {
		t.Errorf("replicas %+v", w)
	}
}

func TestRowsSeenBeforeTheFirstRosterAreDoubtedWhenTheLinkDrops(t *testing.T) {
	s := stockHub(t)
	s.disconnect()
	s.connectStock()
	s.requested("job", 1)
	s.disconnect()
	s.connectStock()
	s.roster(1)
	s.wantList("is:unverified", Sort{}, "job")
	s.roster(0)
	s.wantList("is:lost", Sort{}, "job")
}

func TestDroppingTheLastEventsOfABurstShowsAsAGap(t *testing.T) {
	quietly := func(s *script, active uint32) {
		s.roster(active)
		s.wait(lateEventGrace)
		s.roster(active)
	}
	s := stockHub(t)
	s.requested("job", 1)
	quietly(s, 1)
	s.roster(0) // it has overtaken the ending
	s.wait(lateEventGrace)
	s.completed("job", 1)
	s.requested("next", 2)
	quietly(s, 1)
	s.wantList("is:live -is:unverified", Sort{}, "next")

	quietly(s, 0) // its ending was dropped
	s.wantList("is:lost", Sort{}, "next")
	quietly(s, 2) // and so were two starts
	s.wantEarlier(2)
	quietly(s, 2)
	if got := s.eventKinds(); got != "agent_registered requested completed requested gap lost gap" {
		t.Errorf("events: %s", got)
	}
}

func TestAStockRowIsNotCancelledWhileItsNameMayMeanOtherWork(t *testing.T) {
	s := stockHub(t)
	s.requested("job", 1)
	boss := socketOf("boss", func(i *wire.InfoReply) { i.Boot = "" })
	cancel := wire.Act{Kind: wire.ActCancel, Ref: s.row("job").Ref}
	s.disconnect()
	wantRefusal(t, "stale", s.CanAct(boss, cancel), "may have restarted")
	wantRefusal(t, "by handle", s.CanAct(Access{Socket: SocketStock, Saved: []wire.DelegationID{"job"}}, cancel), "")
	s.connectStock()
	wantRefusal(t, "syncing", s.CanAct(boss, cancel), "may have restarted")
	s.roster(1)
	wantRefusal(t, "live again", s.CanAct(boss, cancel), "")
	cancel.Ref.ID = "dropped"
	wantRefusal(t, "no row", s.CanAct(boss, cancel), "already ended")
}

func TestStockEventsKeepTheirFields(t *testing.T) {
	s := stockHub(t)
	e := fieldguard.Full[wire.Event]()
	e.Seq = s.seq
	play := func(kind wire.EventKind) Event {
		e.Kind = kind
		e.Seq++
		s.apply(Change{Event: new(e)})
		return s.EventsAfter(s.LastEvent() - 1)[0]
	}
	// An agent's coming is about no delegation.
	wantUnset(t, play(wire.EventRegistered), "Boot", "ID", "Admission", "From", "To", "State", "Cause", "Refusal", "Act", "Earlier")
	play(wire.EventRequested)
	play(wire.EventCancelled)
	detail, _ := s.Detail(s.row(*e.DelegationID).Ref)
	// v1's events do not say these, and a stock worker reports no progress.
	detail.Activity, detail.Durability = fieldguard.Full[wire.Activity](), fieldguard.Full[wire.Durability]()
	detail.Overlap, detail.Talk = fieldguard.Full[wire.Overlap](), fieldguard.Full[wire.Talk]()
	wantUnset(t, detail.Delegation, "FromInstance", "ToInstance", "ServedBy", "Parent.Boot", "Parent.ID", "Parent.Admission",
		"RetryOf.Boot", "RetryOf.ID", "RetryOf.Admission", "Target.Name", "Target.Labels", "DeadlineSecs", "Placement.Profile",
		"Placement.Location", "Budget.MaxToolCalls", "Budget.MaxCost", "Fingerprint", "Changes", "Request", "Asks", "ChildCosts",
		"ErrorKind", "CancelledBy.User")
	if detail.Prompt != *e.PromptExcerpt || detail.Result != *e.ResultExcerpt || detail.Error != *e.Error {
		t.Errorf("the excerpts became %q, %q and %q", detail.Prompt, detail.Result, detail.Error)
	}
}
