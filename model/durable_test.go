package model

import (
	"fmt"
	"testing"
	"time"

	"inflight/model/wire"
)

func queuedFor(target wire.Target, priority wire.Priority) func(*wire.Delegation) {
	return func(d *wire.Delegation) {
		d.State, d.To, d.ServedBy, d.Deadline, d.DeadlineSecs, d.Target = wire.StateWaiting, "", 0, wire.Time{}, 3600, target
		d.Durability = wire.Durability{Detached: true, Queued: true, Priority: priority}
	}
}

func (s *script) assign(d wire.Delegation) wire.Delegation {
	d.State, d.To, d.ServedBy, d.Queued = wire.StateRunning, "ns/w1", 1, false
	d.Assigned, d.Deadline = wire.At(s.now), wire.At(s.now.Add(time.Hour))
	s.put(d)
	return d
}

func wantQueue(t *testing.T, f *Fleet, want string) {
	t.Helper()
	got := ""
	for _, row := range f.Delegations(Filter[Delegation]{}, Sort{}).All() {
		if row.Position > 0 {
			got += fmt.Sprintf("%d %s: %s\n", row.Position, row.ID, row.WaitsFor)
		}
	}
	if got != want {
		t.Errorf("the queue is\n%swant\n%s", got, want)
	}
}

func TestAQueuedRowHasItsPlaceAndWhatItWaitsFor(t *testing.T) {
	full, offline, cordoned := worker("w1", 1), worker("w2", 0), worker("w3", 3)
	full.Active, offline.Online, cordoned.Cordon, cordoned.Labels = 2, false, &wire.Actor{}, wire.Labels{"role": "db"}
	s := ourHub(t, full, offline, cordoned)
	first := s.start("first", queuedFor(wire.ByName("w1"), 0))
	s.start("low", queuedFor(wire.ByName("w2"), -1))
	s.start("running")
	urgent := s.start("urgent", queuedFor(wire.Target{Labels: wire.Labels{"role": "db"}}, 5))
	whole := "1 urgent: a worker with role=db to take work again\n2 first: a slot on w1\n3 low: w2 to connect\n"
	wantQueue(t, s.Fleet, whole)
	s.wantList("", Sort{}, "running urgent first low")
	s.wantList("is:queued is:detached priority:>=0", Sort{}, "urgent first")

	before := s.Clone()
	s.end(urgent, wire.StateCancelled)
	s.assign(first)
	wantQueue(t, s.Fleet, "1 low: w2 to connect\n")
	wantQueue(t, before, whole)
	s.putAgents(worker("w2", 2, location(wire.LocationFailed)))
	wantQueue(t, s.Fleet, "1 low: w2 to become ready\n")
	s.putAgents(worker("w2", 2))
	wantQueue(t, s.Fleet, "1 low: room under the hub's limit on work in flight\n")
	s.change(wire.Changes{Status: &wire.HubStatus{History: wire.HistoryHealth{Error: "disk full"}}})
	wantQueue(t, s.Fleet, "1 low: the hub's store to be writable\n")
	if counts := s.Counts(); counts.Queued != 1 || counts.Live != 3 {
		t.Errorf("counts: %+v", counts)
	}
}

func TestQueueingAndHoldsUseNoneOfDetachedWorksTime(t *testing.T) {
	s := ourHub(t)
	d := s.start("job", queuedFor(wire.ByName("w1"), 0))
	s.wait(10 * time.Hour)
	s.wantAttention(d, "")
	d = s.assign(d)
	s.wait(47 * time.Minute)
	s.wantAttention(d, "")
	d.State, d.Request, d.LastActivity = wire.StateHeld, "r1", wire.At(s.now)
	s.put(d)
	s.wait(time.Hour)
	s.wantAttention(d, "held for a decision")
	row, _ := s.Delegation(d.Ref)
	if left, whole, _ := row.TimeLeft(s.now); left != 13*time.Minute || whole != time.Hour {
		t.Errorf("%v left of %v", left, whole)
	}
	s.end(d, wire.StateCompleted)
	if got, events := s.Stats().P50MS, s.eventKinds(); got != (107*time.Minute).Milliseconds() || events != "requested assigned held completed" {
		t.Errorf("took %d ms, with events %s", got, events)
	}
}

func TestWorkSurvivesAHubRestartUnderItsOldName(t *testing.T) {
	s := ourHub(t, worker("w1", 1))
	parent := s.start("parent")
	s.disconnect()
	s.wait(5 * time.Second)
	s.boot, parent.WorkerAwayUntil = "b2", wire.At(s.now.Add(100*time.Second))
	s.sync(wire.Changes{Delegations: []wire.Delegation{parent}})
	s.wait(10 * time.Second)
	s.wantAttention(parent, "worker away, 90s left for it to return")

	parent.WorkerAwayUntil = wire.Time{}
	s.put(parent)
	s.wantAttention(parent, "")
	s.start("child", func(d *wire.Delegation) { d.Parent = parent.Ref })
	access := Access{Socket: SocketOurs, Info: wire.InfoReply{Connected: true, Identity: wire.Identity{Boot: "b2", Namespace: "ns", Type: wire.Primary, Operator: true}}}
	if err := s.CanAct(access, wire.Act{Kind: wire.ActCancel, Ref: parent.Ref}); err != nil || ids(s.Descendants(parent.Ref)) != "child" || s.Counts().Unverified != 0 {
		t.Errorf("cancel: %v; it would end %q; %+v", err, ids(s.Descendants(parent.Ref)), s.Counts())
	}
	act := EventOf(wire.Note{Boot: "b2", Kind: wire.EventAct, TooLate: true, Act: &wire.Act{Kind: wire.ActApprove, Ref: parent.Ref}})
	if act.Ref() != parent.Ref || act.Text != "too late, the agent had withdrawn its request: approve" {
		t.Errorf("the act's event is %+v", act)
	}
}

func TestAnUnconfirmedStopNeedsAttentionAfterAnyEnding(t *testing.T) {
	s := ourHub(t)
	reported := s.start("reported", func(d *wire.Delegation) { d.Phase = wire.PhaseWorking })
	stock := s.start("stock")
	reported.Stop, stock.Stop = wire.StopUnconfirmed, wire.StopUnconfirmed
	s.end(reported, wire.StateFailed)
	s.end(stock, wire.StateCancelled)
	s.wantAttention(reported, "stop unconfirmed: it may still be running on w1")
	s.wantAttention(stock, "")
	s.wait(unstoppedFor)
	s.wantAttention(reported, "")
}

func TestLongAndDetachedWorkNeedANewHubAndRuntime(t *testing.T) {
	s := ourHub(t)
	status := wire.HubStatus{MaxDeadlineSecs: 86400, DefaultDeadlineSecs: 3600, MaxQueued: 10}
	s.change(wire.Changes{Status: &status})
	released := Access{Socket: SocketOurs, Info: wire.InfoReply{Connected: true, Identity: wire.Identity{Boot: "b1", Namespace: "ns", Type: wire.Primary}}}
	current, long := released, wire.Request{DeadlineSecs: 7200}
	current.Info.MaxDeadlineSecs = 86400
	if usual, limit := s.Deadlines(current); usual != 3600 || limit != 86400 || s.CanDetach(current) != nil || s.CanSpawn(current, long) != nil {
		t.Errorf("a current runtime: %d of %d, %v, %v", usual, limit, s.CanDetach(current), s.CanSpawn(current, long))
	}
	if usual, _ := s.Deadlines(released); usual != 1800 || s.CanDetach(released) == nil || s.CanSpawn(released, long) == nil || s.CanSpawn(released, wire.Request{Priority: 1}) == nil {
		t.Errorf("a released runtime is offered too much, from %d s", usual)
	}
	status.History.Error = "disk full"
	if s.change(wire.Changes{Status: &status}); s.CanDetach(current) == nil {
		t.Error("a hub that is not durable may detach")
	}
}

func TestADecisionThatCameTooLateIsToldOnce(t *testing.T) {
	s := ourHub(t)
	note := wire.Note{Boot: "b1", Seq: 1, At: wire.At(s.now), Kind: wire.EventAct, Act: &wire.Act{Kind: wire.ActApprove}}
	s.change(wire.Changes{Notes: []wire.Note{note}})
	note.TooLate = true
	s.change(wire.Changes{Notes: []wire.Note{note}})
	s.disconnect()
	s.sync(wire.Changes{Notes: []wire.Note{note}})
	if got := s.eventKinds(); got != "operator_act operator_act gap" {
		t.Errorf("events: %s", got)
	}
}
