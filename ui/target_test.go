package ui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"inflight/model"
	"inflight/model/wire"
	"inflight/ui/internal/page"
	"inflight/ui/internal/session"
)

// abc lists A, B and C in that order.
func abc() (a, b, c wire.Delegation) {
	return job("A", 3, "build-3", time.Second), job("B", 2, "build-3", 2*time.Second), job("C", 1, "build-3", 3*time.Second)
}

func TestOnlyTheSelectedAttemptIsCancelled(t *testing.T) {
	shuffle := func(d *driver, a, _ wire.Delegation) {
		d.put(ended(a, wire.StateCompleted, ""), job("D", 4, "build-3", 0), job("E", 5, "build-3", 0))
	}
	readmit := func(d *driver, _, b wire.Delegation) {
		d.put(ended(b, wire.StateFailed, ""), job("B", 9, "build-3", 0))
	}
	restart := func(d *driver, _, b wire.Delegation) {
		b.Boot = "b2"
		d.hub.locked(func() { d.hub.access.Info.Boot = "b2" })
		changes := snapshot(nil, b)
		changes[1].Watching.Boot = "b2"
		d.feed(changes...)
	}
	for name, c := range map[string]struct {
		before, after []string
		change        func(d *driver, a, b wire.Delegation)
		want          []wire.Act
	}{
		"rows move":                  {[]string{"j"}, []string{"x", "y"}, shuffle, []wire.Act{cancelOf("B", 2)}},
		"rows move under the dialog": {[]string{"j", "x"}, []string{"y"}, shuffle, []wire.Act{cancelOf("B", 2)}},
		"its id is admitted again":   {[]string{"j"}, []string{"x", "y"}, readmit, nil},
		"again, under the dialog":    {[]string{"j", "x"}, []string{"y"}, readmit, nil},
		"again, while it is marked":  {[]string{"j", "space", "j"}, []string{"x", "y"}, readmit, nil},
		"again, out of the filter":   {[]string{"/is:live", "enter", "j"}, []string{"x", "y"}, readmit, nil},
		"again, in its details":      {[]string{"j", "enter"}, []string{"x", "y"}, readmit, nil},
		"the hub restarts":           {[]string{"j", "x"}, []string{"y"}, restart, nil},
	} {
		for _, view := range []string{"1", "2"} {
			t.Run(name+" in view "+view, func(t *testing.T) {
				screenTest(t, func(d *driver) {
					a, b, third := abc()
					d.connect(a, b, third)
					d.press(append([]string{view}, c.before...)...)
					c.change(d, a, b)
					d.wait(time.Minute)
					d.press(c.after...)
					d.acted(c.want...)
				})
			})
		}
	}
}

func TestAnUntouchedCursorHoldsItsRowThenReturnsToTheTop(t *testing.T) {
	screenTest(t, func(d *driver) {
		a, b, c := abc()
		d.connect(a, b, c)
		d.put(job("D", 4, "build-3", 0))
		d.see(`▌ ● running +A `)
		d.put(ended(a, wire.StateCompleted, ""))
		d.press("x")
		d.see(`▌ ✓ done +A `, "A#3 has already ended")
		d.wait(page.IdleCursorReturns + time.Second)
		d.see(`▌ ● running +D `)
	})
}

func TestMarksAreSpentByACancelAndDisclosedWhenHidden(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.connect(abc())
		d.press("space", "j", "space", "/id:B", "enter")
		d.see("2 marked, 1 hidden by the filter")
		d.press("x")
		d.see(`Cancel 2 delegations\?`, "1 of the marked are hidden by the filter", "A#3", "B#2")
		d.press("y", "esc", "esc", "G", "x")
		d.see(`Cancel C#1\?`)
		d.press("y")
		acts := d.hub.sentActs()
		same(d, len(acts), 3)
		same(d, acts[2], cancelOf("C", 1))
	})
}

func everyKey() (names []string) {
	for r := '!'; r <= '~'; r++ {
		names = append(names, string(r))
	}
	for r := 'a'; r <= 'z'; r++ {
		if name := "ctrl+" + string(r); isKey(name) && r != 'c' && r != 'o' && r != 's' {
			names = append(names, name)
		}
	}
	return append(names, "space", "tab", "delete", "backspace")
}

func TestNoKeyFollowedByEnterWrites(t *testing.T) {
	dir := t.TempDir()
	for _, start := range [][]string{{"1"}, {"2", "j"}, {"2", "A"}, {"3"}, {"4"}, {"5"}, {"6"}, {"enter"}} {
		screenTest(t, func(d *driver) {
			d.story()
			for _, afresh := range []bool{true, false} {
				for _, key := range append(everyKey(), "ctrl+s") {
					if afresh {
						d.press("esc", "esc", "esc", "1", "g")
						d.press(start...)
					}
					if afresh || key != "ctrl+s" && key != "n" && key != "R" {
						d.press(key, "enter")
					}
				}
			}
			d.acted()
			same(d, len(d.hub.spawns), 0)
		}, func(o *Options, _ *Session) { o.saveDir = dir })
	}
}

func TestAConfirmationIgnoresKeysFromTheReadThatOpenedIt(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.connect(abc())
		d.pressTogether("xyyy")
		d.see(`Cancel A#3\?`)
		d.paste("y")
		d.press("enter")
		d.seeNo(`Cancel A#3\?`)
		d.press("x", "actly")
		d.paste("xy")
		d.see("Paste ignored")
		d.acted()
		d.press("x", "tab", "why yes", "enter", "y")
		d.acted(wire.Act{Kind: wire.ActCancel, Ref: ref("A", 3), Reason: "why yes"})
	})
}

func TestNothingIsConfirmedUnseen(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.connect(abc())
		d.press("x")
		d.resize(20, 5)
		d.press("y")
		d.see("too small")
		d.acted()
	})
}

func TestReadOnlySaysWhyAndNeverWrites(t *testing.T) {
	for want, readOnly := range map[string]setup{
		"--read-only":         func(_ *Options, s *Session) { s.ReadOnly = true },
		"there is no socket":  func(_ *Options, s *Session) { s.Commands = nil },
		"replay is read-only": replaying(&fakePlayer{}),
	} {
		screenTest(t, func(d *driver) {
			d.story()
			d.seeNo("x cancel", "n new")
			for _, keys := range [][]string{{"x"}, {"n"}, {"R"}, {"j", "a"}, {"d"}, {"A", "x"}, {"3", "C"}, {"U"}} {
				d.press(keys...)
				d.see("› .*" + want)
				d.press("y", "ctrl+s")
			}
			d.acted()
		}, readOnly)
	}
}

func TestBulkCancelCoversTheWholeFilter(t *testing.T) {
	screenTest(t, func(d *driver) {
		rows := []wire.Delegation{job("spared", 5000, "db-1", 0)}
		for i := 1; i <= 1000; i++ {
			rows = append(rows, job(fmt.Sprint("job-", i), i, "build-3", time.Second))
		}
		release := make(chan struct{})
		d.hub.onAct = func(_ context.Context, act wire.Act) error {
			if <-release; act.Ref.Admission%300 == 0 {
				return errors.New("ann got there first")
			}
			return nil
		}
		d.connect(rows...)
		d.press("/to:build-3", "enter", "A", "x")
		d.see(`Cancel 1,000 delegations\?`)
		d.press("y")
		d.see("0 accepted, 0 refused, 1,000 to go")
		d.press("G")
		d.see(`○ to go +job-1#1`)
		d.press("g")
		close(release)
		d.settle()
		d.see("997 accepted, 3 refused", "job-900#900: ann got there first", "job-300#300: ann", `cancelling +job-1000#1000`)
		d.press("esc")
		d.see("3 of 1,000 were not cancelled")
		d.press("I")
		d.see("job-600#600: ann")
		same(d, len(d.hub.sentActs()), 1000)
	})
}

func TestACancelIsReportedOnlyAsItHappens(t *testing.T) {
	for stop, want := range map[wire.Stop][]string{
		wire.StopConfirmed:   {`▌ ■ stopped +A `, "A#3 has stopped"},
		wire.StopUnconfirmed: {`▌ □ cancelled +A .*stop unconfirmed`, "its stop is unconfirmed: check build-3"},
	} {
		screenTest(t, func(d *driver) {
			a, _, _ := abc()
			d.connect(a)
			d.press("x", "y")
			d.wait(10 * time.Second)
			d.see(`▌ ◐ cancelling +A `)
			d.seeNo("cancelled", "stopped")
			a = ended(a, wire.StateCancelled, "")
			a.Stop = wire.StopRequested
			d.put(a)
			d.see(`▌ □ cancelled +A .*stopping`)
			d.seeNo("stopped")
			a.Stop = stop
			d.put(a)
			d.see(want...)
		})
	}
}

func TestARefusedCancelStaysOnScreen(t *testing.T) {
	for want, answer := range map[string]func(context.Context, wire.Act) error{
		"may or may not have been cancelled: no answer;": func(context.Context, wire.Act) error { return io.ErrUnexpectedEOF },
		"was not cancelled: already cancelled by ann":    func(context.Context, wire.Act) error { return errors.New("already cancelled by ann") },
		"may or may not have been cancelled: no answer in time": func(ctx context.Context, _ wire.Act) error {
			<-ctx.Done()
			return ctx.Err()
		},
	} {
		screenTest(t, func(d *driver) {
			d.hub.onAct = answer
			d.connect(abc())
			d.press("x", "y", "j", "2")
			d.wait(time.Minute)
			d.see("A#3 "+want, `● running +A `)
			d.press("esc")
			d.seeNo("cancelled:")
		})
	}
}

func TestADecisionNamesTheExactRequest(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.story()
		d.press("j", "a")
		d.see("kubectl rollout restart deploy/api", "r1")
		next := storyRows()[1]
		next.Request, next.Asks = "r2", "rm -rf data"
		d.put(next)
		d.see("Request r1 has been decided")
		d.press("y")
		d.acted()
		d.press("d")
		d.see(`Deny this request`, "rm -rf data")
		d.seeNo("deploy/api")
		d.press("y")
		d.acted(wire.Act{Kind: wire.ActDeny, Ref: next.Ref, Request: "r2"})
	})
}

func TestCordonByNameOrInstance(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.connect()
		d.press("3", "U")
		d.see("build-3 is not cordoned")
		d.press("C", "y", "C", "i")
		d.see("only instance build-3-a")
		d.press("y")
		agent := worker("build-3", 0, 4)
		agent.Cordon = &wire.Actor{By: "prod/oncall", User: "ann"}
		d.feed(model.Change{Changes: &wire.Changes{Agents: []wire.Agent{agent}}})
		d.see(`■ cordoned +build-3.*by oncall \(ann\)`, "U uncordon")
		d.press("U", "y")
		d.acted(wire.Act{Kind: wire.ActCordon, Agent: "build-3"}, wire.Act{Kind: wire.ActCordon, Agent: "build-3", InstanceID: "build-3-a"},
			wire.Act{Kind: wire.ActUncordon, Agent: "build-3"})
	})
}

func TestAnUnfitSocketBlocksWritesAndSaysWhy(t *testing.T) {
	for want, spoil := range map[string]func(*model.Access){
		"is in namespace staging":  func(a *model.Access) { a.Info.Namespace = "staging" },
		"is on another hub":        func(a *model.Access) { a.Info.Boot = "other" },
		"lacks the operator grant": func(a *model.Access) { a.Info.Operator = false },
		"listens on agent.sock":    func(a *model.Access) { a.Problem = "nothing listens on agent.sock; start inflight run" },
	} {
		screenTest(t, func(d *driver) {
			fit := d.hub.access
			d.hub.locked(func() { spoil(&d.hub.access) })
			d.connect(abc())
			d.press("x")
			d.see(want)
			d.press("y")
			d.acted()
			d.hub.locked(func() { d.hub.access = fit })
			d.wait(session.AccessEvery)
			d.press("x", "y")
			d.acted(cancelOf("A", 3))
		})
	}
}

func TestAStockHubSaysWhatItCannotDo(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.connectStock()
		d.see("3 earlier, details unavailable", "Stock hub", "not reported")
		d.seeNo("✓ ready")
		d.press("x")
		d.see("can cancel only what this user's dashboard spawned")
		d.press("R")
		d.see("Only an excerpt")
		d.seeNo("Summarise the")
		d.press("esc", "6")
		d.see("A stock hub keeps no history")
		d.press("1", "j", "x", "y")
		mine, _ := d.app.session.Fleet.Find(wire.Ref{ID: "mine"})
		d.acted(wire.Act{Kind: wire.ActCancel, Ref: mine.Ref})
	})
}
