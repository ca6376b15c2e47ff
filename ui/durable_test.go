package ui

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"inflight/model"
	"inflight/model/wire"
)

// durableHub is a hub and a socket that can queue and detach.
type durableHub struct {
	*fakeHub
	status    wire.HubStatus
	scheduled []scheduledSpawn
}

type scheduledSpawn struct {
	ID      wire.DelegationID
	Request wire.Request
	How     wire.Scheduling
}

func (h *durableHub) SpawnWith(_ context.Context, id wire.DelegationID, request wire.Request, _ wire.Ref, how wire.Scheduling) (model.Spawned, error) {
	h.scheduled = append(h.scheduled, scheduledSpawn{id, request, how})
	return model.Spawned{Ref: ref(string(cmp.Or(id, "mine")), 900)}, nil
}

func durableTest(t *testing.T, test func(*driver, *durableHub)) {
	t.Helper()
	h := &durableHub{status: wire.HubStatus{
		StuckAfterSecs: 120, MaxDeadlineSecs: 86400, DefaultDeadlineSecs: 3600, MaxQueued: 100, ReattachSecs: 120, History: wire.HistoryHealth{Persistent: true},
	}}
	screenTest(t, func(d *driver) { test(d, h) }, func(_ *Options, s *Session) {
		h.fakeHub = s.Commands.(*fakeHub)
		h.access.Info.MaxDeadlineSecs, s.Commands, s.OwnsSpawned = 86400, h, true
	})
}

func (d *driver) connectDurable(h *durableHub, hubBoot wire.BootID, rows ...wire.Delegation) {
	h.locked(func() { h.access.Info.Boot = hubBoot })
	changes := snapshot([]wire.Agent{worker("build-3", 1, 1, location(wire.LocationReady, 1, 1))}, rows...)
	changes[1].Watching.Boot, changes[2].Changes.Status = hubBoot, new(h.status)
	d.feed(changes...)
}

func detached(id string, admission int, summary string) wire.Delegation {
	row := job(id, admission, "build-3", 20*time.Minute)
	row.Summary, row.Detached, row.DeadlineSecs, row.Deadline = summary, true, 3600, ago(-40*time.Minute)
	row.Activity = wire.Activity{Phase: wire.PhaseWorking, LastActivity: ago(time.Second), Tool: "go test ./..."}
	return row
}

func queued(id string, admission int, summary string, priority wire.Priority) wire.Delegation {
	row := detached(id, admission, summary)
	row.State, row.To, row.ToInstance, row.ServedBy, row.Activity = wire.StateWaiting, "", "", 0, wire.Activity{}
	row.Started, row.Deadline, row.Queued, row.QueuedUntil, row.Priority = ago(time.Minute), wire.Time{}, true, ago(-time.Hour), priority
	return row
}

func TestGoldenDurableScreens(t *testing.T) {
	for name, keys := range map[string][]string{"durable": {}, "durable-queued": {"j", "j", "enter"}, "durable-cancel": {"x"}, "durable-spawn": {"n", "Tidy up."}} {
		durableTest(t, func(d *driver, h *durableHub) {
			away, stored := detached("d-9282fb0239c3", 1, "Fix the flaky login test."), ended(detached("d-41c07be2a9d0", 3, "Drop the old tables."), wire.StateCancelled, "")
			away.WorkerAwayUntil, stored.WorkerAwayUntil, stored.Stop = ago(-95*time.Second), ago(-95*time.Second), wire.StopRequested
			d.connectDurable(h, boot, away, detached("d-e5a1c3d07b42", 2, "Port the parser to Go."), stored,
				queued("d-07d3aa61f5be", 4, "Write the release notes.", 0), queued("hotfix", 5, "Revert the cache change.", 9))
			d.press(keys...)
			d.goldenScreens(name)
		})
	}
}

func TestTheFormDetachesByDefaultAndQuittingDoesNotAsk(t *testing.T) {
	durableTest(t, func(d *driver, h *durableHub) {
		d.connectDurable(h, boot)
		d.press("n", "Tidy up.", "tab", "tab", "tab", "tab", "tidy the #docs", "tab", "high", "ctrl+s")
		d.see(`"high" is not a priority`, "runs on after you quit", "now, so it will queue")
		d.press("ctrl+u", "5", "ctrl+s")
		d.see("Queued tidy-the-docs")
		same(d, h.scheduled, []scheduledSpawn{{
			"tidy-the-docs", wire.Request{Target: wire.ByName("build-3"), Prompt: "Tidy up.", DeadlineSecs: 3600, Priority: 5}, wire.Scheduling{Detached: true},
		}})
		d.press("q")
		same(d, d.quit, true)
	})
}

func TestAHubThatIsNotDurableSaysSoAndTakesOnlyAttachedWork(t *testing.T) {
	durableTest(t, func(d *driver, h *durableHub) {
		h.status.History.Error = "disk full"
		d.connectDurable(h, boot)
		d.see("Not durable")
		d.press("n", "Go.", "tab", "25h", "ctrl+s")
		d.see("Not detached: the hub is not durable", "at most 86400")
		d.press("ctrl+u", "8h", "tab", "tab", "tab", "tab", "tab", "yes", "ctrl+s")
		d.see("✗ The hub is not durable")
		d.press("ctrl+u", "ctrl+s", "q")
		same(d, h.scheduled, []scheduledSpawn{{Request: wire.Request{Target: wire.ByName("build-3"), Prompt: "Go.", DeadlineSecs: 8 * 3600}}})
		d.see(`Quit\?`)
	})
}

func TestACancelOpenedBeforeARestartIsStoredForTheSameAttempt(t *testing.T) {
	durableTest(t, func(d *driver, h *durableHub) {
		row := detached("job", 1, "Migrate.")
		d.connectDurable(h, boot, row)
		d.press("x")
		d.feed(linkDown("the hub closed the connection", ""))
		row.WorkerAwayUntil = ago(-100 * time.Second)
		d.connectDurable(h, "b2", row)
		d.see("worker away, 100s left", "The cancel will be stored")
		d.press("y")
		d.acted(cancelOf("job", 1))
		row = ended(row, wire.StateCancelled, "")
		row.Stop = wire.StopRequested
		d.put(row)
		d.see("The cancel of job#1 is stored", `03:01:40`)
		d.seeNo("stopped")
	})
}

func TestQueuedWorkIsCancelledFirstAndIsNotCalledUnconfirmed(t *testing.T) {
	durableTest(t, func(d *driver, h *durableHub) {
		first, second := queued("first", 1, "", 0), queued("second", 2, "", 0)
		d.connectDurable(h, boot, first, second, detached("running", 3, ""))
		d.see("running 1|1 running", "queued 2|2 queued")
		d.press("G", "x", "y")
		d.put(ended(second, wire.StateCancelled, ""))
		d.see("second#2 has left the queue")
		d.press("A", "x", "y")
		d.acted(cancelOf("second", 2), cancelOf("first", 1), cancelOf("running", 3))
	})
}

func TestAnUnknownOutcomeIsKnownByItsCode(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.hub.onAct = func(context.Context, wire.Act) error { return wire.Errorf(wire.CodeOutcomeUnknown, "the link dropped") }
		d.story()
		d.press("j", "a", "y")
		d.see("may or may not have been approved")
		d.press("A", "x", "y")
		d.see("0 accepted, 0 refused, 5 unknown", "may not have been cancelled")
	})
}

func TestEventsLeaveObserversOutUntilAFilterAsks(t *testing.T) {
	screenTest(t, func(d *driver) {
		laptop := worker("laptop", 0, 0)
		laptop.Type = wire.Observer
		d.feed(snapshot([]wire.Agent{laptop, worker("build-3", 0, 1)})...)
		note := func(seq uint64, kind wire.EventKind, who wire.AgentName) wire.Note {
			return wire.Note{Boot: boot, Seq: seq, At: ago(0), Namespace: namespace, Kind: kind, Agent: namespace.Agent(who)}
		}
		d.feed(model.Change{Changes: &wire.Changes{Notes: []wire.Note{
			note(1, wire.EventRegistered, "laptop"), note(2, wire.EventDeregistered, "laptop"), note(3, wire.EventRegistered, "build-3"),
		}}})
		d.press("5")
		d.see("joined +build-3")
		d.seeNo("laptop")
		d.press("/laptop", "enter")
		d.see("joined +laptop", "left +laptop")
	})
}

func TestAnApprovalThatCameTooLateIsTakenBack(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.story()
		d.press("j", "a", "y")
		d.see("is approved")
		act := d.hub.sentActs()[0]
		d.feed(model.Change{Changes: &wire.Changes{Notes: []wire.Note{{Boot: boot, Seq: 1, Kind: wire.EventAct, Agent: "prod/oncall", Act: &act, TooLate: true}}}})
		d.see("deploy-91c0#420 came too late")
		d.seeNo("is approved")
	})
}

func TestLiveOutputIsAboveTheFold(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.story()
		detail, _ := d.app.session.Fleet.Detail(ref("migrate-7f3a", 412))
		detail.Output = strings.Repeat("An earlier line.\n", 100) + "The migration is written. Applying it to staging now."
		d.feed(model.Change{Detail: &detail.Detail})
		d.see(`› ….*Applying it to staging now\.`)
		d.press("enter")
		d.see("Applying it to staging now", "Changed so far")
	})
}

func TestAWorkerThatIsAwayWithWorkComesFirstAndSaysSo(t *testing.T) {
	screenTest(t, func(d *driver) {
		gone, row := worker("edge-1", 0, 0), job("export", 1, "edge-1", 0)
		gone.Online, gone.Registration = false, 0
		d.feed(snapshot([]wire.Agent{worker("build-3", 0, 1), gone}, row)...)
		d.see(`(?s)│ build-3.*│ edge-1 +○ offline`)
		row.WorkerAwayUntil = ago(-time.Minute)
		d.put(row)
		d.see(`(?s)│ edge-1 +▲ away.*│ build-3`)
		d.put(ended(row, wire.StateDisconnected, ""))
		d.see(`(?s)│ build-3.*│ edge-1 +○ offline`)
	})
}

func TestAGapInHistoryIsMarkedInEvents(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.connect()
		d.feed(model.Change{Changes: &wire.Changes{Notes: []wire.Note{{Boot: boot, Seq: 1, At: ago(0), Kind: wire.EventGap, Text: "12 records were dropped"}}}})
		d.press("5")
		d.see("▲ gap .*12 records were dropped")
	})
}

func TestTheViewStaysWhenTheSelectedRowEndsUnderALongQueue(t *testing.T) {
	durableTest(t, func(d *driver, h *durableHub) {
		rows := []wire.Delegation{detached("first", 31, ""), detached("second", 30, "")}
		for n := range 20 {
			rows = append(rows, queued(fmt.Sprint("later-", n), n+1, "", 0))
		}
		d.connectDurable(h, boot, rows...)
		d.press("x", "y")
		d.put(ended(rows[0], wire.StateCancelled, ""))
		d.wait(time.Minute)
		d.see("running +second", "has ended, and is now 22 of 22", "─ first #31")
		d.press("R")
		d.see("Retry first#31")
		d.press("esc", "j")
		d.see("▌ ● running +second")
		d.press("G")
		d.see("▌ .*first")
	})
}
