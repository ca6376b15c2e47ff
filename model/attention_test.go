package model

import (
	"testing"
	"time"

	"inflight/model/wire"
)

func working(tool string) func(*wire.Delegation) {
	return func(d *wire.Delegation) { d.Phase, d.Tool, d.LastActivity = wire.PhaseWorking, tool, d.Started }
}

func TestSilenceCountsOnlyForWorkersThatReport(t *testing.T) {
	s := ourHub(t)
	reporting, stock := s.start("a", working("psql -f 0042.sql")), s.start("b")
	starting := s.start("c", func(d *wire.Delegation) { d.Phase = wire.PhaseStarting })
	s.wait(119 * time.Second)
	s.wantAttention(reporting, "")
	s.wait(121 * time.Second)
	s.wantAttention(reporting, "silent 4m in: psql -f 0042.sql")
	s.wantAttention(starting, "silent 4m while starting")
	s.wantAttention(stock, "")
	s.wantList("is:stuck", Sort{}, "a c")
	reporting.LastActivity = wire.At(s.now)
	s.put(reporting)
	s.wantAttention(reporting, "")
	s.change(wire.Changes{Status: &wire.HubStatus{StuckAfterSecs: 600}})
	s.wantAttention(starting, "")
	if s.Raised() != 2 || s.Counts().Attention != 0 {
		t.Errorf("raised %d, counts %+v", s.Raised(), s.Counts())
	}
}

func TestHeldWaitingAndDeadlinesSortFirst(t *testing.T) {
	s := ourHub(t)
	s.end(s.start("done"), wire.StateCompleted)
	waiting := s.start("waiting", func(d *wire.Delegation) {
		d.State, d.Phase, d.WaitingOn = wire.StateWaiting, wire.PhasePlugins, "2/3: catalog"
	})
	held := s.start("held", func(d *wire.Delegation) { d.State, d.Phase, d.Asks = wire.StateHeld, wire.PhaseHeld, "kubectl" })
	late := s.start("late", func(d *wire.Delegation) { d.Deadline = d.Started.Shifted(500 * time.Second) })
	s.start("old")
	s.wait(399 * time.Second)
	s.start("new")
	s.wantAttention(late, "")
	s.wait(time.Second)
	s.wantAttention(late, "close to its deadline, 100s left")
	s.wantAttention(waiting, "waiting on plugins 2/3: catalog")
	s.wantAttention(held, "held for a decision: kubectl")
	s.wantList("", Sort{}, "late held waiting new old done")
	s.wait(22 * time.Minute)
	s.wantAttention(late, "20m past its deadline")
	s.wantAttention(held, "held for a decision: kubectl; close to its deadline, 80s left")
}

func TestAWorkerMissingHeartbeatsFlagsOnlyItsOwnWork(t *testing.T) {
	quiet, replica := worker("w1", 1), worker("w1", 2)
	quiet.LastHeartbeat = wire.At(epoch)
	s := ourHub(t, quiet, replica)
	its, other := s.start("a"), s.start("b", func(d *wire.Delegation) { d.ServedBy = 2 })
	s.wait(29 * time.Second)
	s.wantAttention(its, "")
	s.wait(2 * time.Second)
	s.wantAgentAttention(quiet, "no heartbeat for 31s")
	s.wantAttention(its, "worker w1: no heartbeat for 31s")
	s.wantAttention(other, "")
	quiet.LastHeartbeat = wire.At(s.now)
	s.putAgents(quiet)
	s.wantAgentAttention(quiet, "")
	s.wantAttention(its, "")
}

func TestLoopingNeedsThreeRecentFailuresOfOneRequest(t *testing.T) {
	s := ourHub(t)
	same := func(d *wire.Delegation) { d.Fingerprint = "f" }
	s.end(s.start("1", same), wire.StateFailed)
	s.end(s.start("x", same), wire.StateCancelled)
	s.end(s.start("y", func(d *wire.Delegation) { d.Fingerprint = "g" }), wire.StateFailed)
	s.end(s.start("2", same), wire.StateTimeout)
	s.wantList("is:looping", Sort{}, "")
	third := s.end(s.start("3", same), wire.StateFailed)
	s.wantAttention(third, "looping: the same request has failed 3 times in a row")
	fourth := s.start("4", same)
	s.wantList("is:looping", Sort{}, "4")
	s.end(fourth, wire.StateFailed)
	s.wantAttention(fourth, "looping: the same request has failed 4 times in a row")
	later := s.Clone()
	if later.Tick(s.now.Add(streakWindow)); later.Counts().Attention != 0 {
		t.Error("a loop outlived its window")
	}
	s.end(s.start("5", same), wire.StateCompleted)
	s.wantList("is:attention", Sort{}, "")
}

func TestAWorkerThatFailsEverythingOrItsPlugins(t *testing.T) {
	index := wire.Plugin{Name: "index", State: wire.PluginFailed, Error: "exit 1\nmore"}
	bad, good, broken := worker("w1", 1), worker("w1", 2), worker("w2", 3, location(wire.LocationFailed, index))
	s := ourHub(t, bad, good, broken)
	for range 3 {
		s.wantAgentAttention(bad, "")
		s.end(s.start("a"), wire.StateFailed)
		s.end(s.start("b", func(d *wire.Delegation) { d.ServedBy = 2 }), wire.StateCompleted)
	}
	s.wantAgentAttention(bad, "failing everything: its last 3 delegations failed")
	s.wantAgentAttention(good, "")
	s.wantAgentAttention(broken, "plugins failed: index: exit 1")
	s.end(s.start("a"), wire.StateCompleted)
	s.wantAgentAttention(bad, "")
}

func TestAgesFollowTheHubsClock(t *testing.T) {
	for _, skew := range []time.Duration{-3 * time.Hour, 3 * time.Hour} {
		s := &script{Fleet: New(), t: t, now: epoch, skew: skew, boot: "b1"}
		s.sync(wire.Changes{})
		d := s.start("a", working(""))
		s.wait(100 * time.Second)
		s.apply(Change{Changes: &wire.Changes{Now: wire.At(s.now.Add(-20 * time.Second))}}) // held up on the way
		if s.wantAttention(d, ""); !s.Now().Equal(s.now) {
			t.Errorf("skew %s: now is %s, want %s", skew, s.Now(), s.now)
		}
		s.skew -= time.Hour // someone sets a clock
		for range 3 {
			s.wait(skewWindow)
			s.put()
		}
		s.wantAttention(d, "silent 3m")
	}
}

func TestALostLinkRaisesNoFalseAlarms(t *testing.T) {
	w := worker("w1", 1)
	w.LastHeartbeat = wire.At(epoch)
	s := ourHub(t, w)
	d := s.start("a", working(""))
	s.wait(40 * time.Second)
	s.apply(Change{Link: &Link{State: LinkDown, Cause: "silent", Heard: wire.At(epoch)}})
	s.wait(time.Hour)
	s.disconnect() // a later dial fails too
	s.wantAttention(d, "")
	s.wantAgentAttention(w, "")
	s.wantList("is:unverified", Sort{}, "a")
	if agent, _ := s.Agent(w.AgentKey); s.Link().State != LinkStale || s.StaleFor() != time.Hour+40*time.Second || !agent.Unverified {
		t.Errorf("link %+v, stale for %s", s.Link(), s.StaleFor())
	}
}
