package ui

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"inflight/model"
	"inflight/model/wire"
	"inflight/ui/internal/page"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

func TestTheCursorStaysOnARowThatWasActedOn(t *testing.T) {
	for name, keys := range map[string][]string{"cancelled": {"x", "y"}, "opened": {"enter", "esc"}, "marked": {"space", "esc"}} {
		t.Run(name, func(t *testing.T) {
			screenTest(t, func(d *driver) {
				a, b, c := abc()
				d.connect(a, b, c)
				d.press(keys...)
				d.put(ended(a, wire.StateCancelled, ""))
				d.wait(time.Minute)
				d.press("R")
				d.see("Retry A#3")
			})
		})
	}
}

func TestAnUntouchedCursorNeverDragsTheListAwayFromTheTop(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.connect(job("old", 1, "build-3", time.Second))
		var newer []wire.Delegation
		for i := range 40 {
			newer = append(newer, job(fmt.Sprint("new-", i), i+2, "build-3", 0))
		}
		d.put(newer...)
		d.see(`▌ ● running +old `)
		d.wait(page.IdleCursorReturns + 2*time.Second)
		d.see("1 of 41")
	})
}

func TestAKeyThatDoesNothingSaysSo(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.connect(abc())
		d.press(":")
		d.see(`: does nothing here; \? lists the keys`)
		d.press("x", "enter")
		d.see("Nothing was done: only y confirms")
		d.acted()
	})
}

func TestAConfirmationThatOverflowsSaysSo(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.story()
		d.resize(minWidth, minHeight)
		d.press("x")
		d.see("psql -f 0042.sql  for")
		d.seeNo("↑↓ more")
		d.press("esc", "j", "a")
		d.see("↑↓ more")
	})
}

func TestACancelThatEndsLostIsNeverCalledAnEnding(t *testing.T) {
	screenTest(t, func(d *driver) {
		a, b, c := abc()
		d.connect(a, b, c)
		d.press("x", "y")
		d.put(ended(a, wire.StateLost, ""))
		d.see("A#3 is lost, and it may not have stopped")
		d.press("enter")
		d.seeNo("took")
	})
}

func TestASeekUnderWayNeverAgesTheOldFleet(t *testing.T) {
	player := &fakePlayer{}
	screenTest(t, func(d *driver) {
		d.connect(abc())
		player.at.Seeking, player.at.Position = true, player.at.Position.Add(30*time.Minute)
		d.wait(idleTick)
		d.see("◌ seeking", "● running +A ")
		d.seeNo("stuck")
		player.at.Seeking = false
		d.wait(busyTick)
		d.see("▲ stuck")
	}, replaying(player))
}

func TestAColumnGivesBackWidthThatItNoLongerNeeds(t *testing.T) {
	screenTest(t, func(d *driver) {
		a, b, c := abc()
		d.connect(a, b, c)
		d.press("x", "y")
		a.Stop = wire.StopConfirmed
		d.put(ended(a, wire.StateCancelled, ""))
		d.see("● running {5}B")
		d.wait(widget.NarrowsAfter + time.Second)
		d.see("● running {2}B")
	})
}

func TestALongLedgerEntryKeepsItsOutcomeInView(t *testing.T) {
	screenTest(t, func(d *driver) {
		row := job("A", 1, "build-3", 0)
		d.connect(row)
		d.feed(model.Change{Detail: &wire.Detail{Delegation: row, Progress: wire.Progress{Ledger: []wire.LedgerEntry{
			{ToolCall: wire.ToolCall{Kind: wire.ToolExecute, Title: strings.Repeat("審查 ", 40)}, Status: wire.StepFailed},
		}}}})
		d.see("…  failed")
		d.press("x")
		d.see("…  failed")
		d.fits()
	})
}

func TestBackFromASpawnTheCursorIsOnItUnlessTheUserChoseARow(t *testing.T) {
	for want, before := range map[string][]string{"mine#900": nil, "B#2": {"j"}} {
		screenTest(t, func(d *driver) {
			d.connect(abc())
			d.press(append(before, "n", "go", "ctrl+s")...)
			d.put(job("mine", 900, "build-3", 0))
			d.press("esc", "x")
			d.see("Cancel " + want)
		})
	}
}

func TestAWriterIsNamedOnlyOnceItCanWrite(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.resize(160, 44)
		d.hub.locked(func() { d.hub.access.Info.Connected = false })
		d.connect()
		d.see("● live")
		d.seeNo("as oncall")

		d.hub.locked(func() { d.hub.access.Info.Connected = true })
		d.wait(session.AccessEvery)
		d.see("prod · as oncall")
		d.press("n")
		d.see("New delegation")
	})
}

func TestAMissingSocketShowsItsFix(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.hub.locked(func() {
			d.hub.access = model.Access{Problem: "cannot connect to /home/someone/fleet/run/primary.sock: no such file or directory\n" +
				"Fix: start a runtime with `inflight run -c FILE`, or name a running one's socket with --socket"}
		})
		d.connect()
		d.wait(session.AccessEvery)
		d.see("Writes are blocked", "--socket")
	})
}
