package ui

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/model"
	"inflight/model/wire"
	"inflight/ui/internal/describe"
	"inflight/ui/internal/session"
)

// inOrder checks that the words appear on screen one below another.
func (d *driver) inOrder(words ...string) {
	d.t.Helper()
	d.see(`(?s)` + strings.Join(words, `.*\n.*`))
}

func TestAgesSortByValueAndTiesKeepTheirPlace(t *testing.T) {
	screenTest(t, func(d *driver) {
		var rows []wire.Delegation
		for i, age := range []time.Duration{28 * time.Minute, 9 * time.Second, 5 * 24 * time.Hour, 59 * time.Second, 10 * time.Hour, 191 * time.Second, 191 * time.Second} {
			rows = append(rows, job(fmt.Sprint("job", i), i+1, "build-3", age))
		}
		d.connect(rows...)
		d.press("2", "s", "jjjjj", "enter")
		d.inOrder(" 9s", "59s", "job5 .*3m11s", "job6 .*3m11s", "28m00s", "10h00m", "5d00h")
		d.press("S")
		d.inOrder("AGE↓", "5d00h", "10h00m", "28m00s", "job5", "job6", "59s", " 9s")
	})
}

func TestFilterByColumnWithCompletionAndInlineErrors(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.connect(job("old-w1", 1, "w1", 6*time.Minute), job("old-w2", 2, "w2", 6*time.Minute), job("new-w2", 3, "w2", 0))
		d.press("2", "/sta", "tab", "run", "tab", " -to:w1 age:>5m", "enter")
		d.see("/state:running -to:w1 age:>5m", "old-w2")
		d.seeNo("old-w1", "new-w2")
		d.press("/", "ctrl+u", `"`, "enter")
		d.see(`✗ .*quote`)
		d.seeNo("old-w")
		d.press("esc")
		d.see("old-w2")
		d.press("/", "ctrl+u", "nothing", "enter")
		d.see("No delegation matches nothing")
		d.press("esc")
		d.see("old-w1", "new-w2")
	})
}

func TestKeysThatArriveTogetherAllCount(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.story()
		d.press("jjj")
		d.see(`▌ ● running +tests-c41d`)
		d.press("/ops")
		d.see("Delegations 1  /ops", `▌ ◆ held +deploy-91c0`)
		d.press("alt+3") // esc, then 3
		d.see("Agents 8")
	})
}

func TestDrillDownAndBack(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.story()
		d.press("3", "/lint-1", "enter", "enter")
		d.see("Work of lint-1 1", "lint-08aa")
		d.press("enter")
		d.see("lint-08aa #422", `Parent +tests-c41d#418`)
		d.press("enter")
		d.see("tests-c41d #418")
		d.press("esc", "esc")
		d.see("Work of lint-1")
		d.press("esc")
		d.see("Agents 1  /lint-1")
	})
}

func TestDetailsFollowLiveWrapAndSearch(t *testing.T) {
	screenTest(t, func(d *driver) {
		a, _, _ := abc()
		d.connect(a)
		d.press("enter")
		d.see("Details could not be read")
		prompt := strings.Repeat("filler\n", 50) + strings.Repeat("word ", 13) + "a needle crosses the wrap\n" + strings.Repeat("filler\n", 50) + "NEEDLE CROSSES again"
		d.feed(model.Change{Detail: &wire.Detail{Delegation: a, Prompt: prompt, PromptBytes: 9000, Progress: wire.Progress{LedgerCut: 7}}})
		d.see("an excerpt of 8.8 KiB", "The ledger was cut: 7 more")
		d.press("/needle crosses", "enter")
		d.see("match 1 of 2", `a needle *[│┃]\n│ +crosses the wrap`)
		d.press("n")
		d.see("match 2 of 2", "NEEDLE CROSSES again")
		d.press("esc", "/absent")
		d.see("no match")
	})
}

func TestEventsFollowPauseAndShowGaps(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.connect()
		d.press("5")
		for i := range 40 {
			d.put(job(fmt.Sprint("job-", i), i+1, "build-3", 0))
		}
		d.see(`▌.*job-39`, "following")
		d.press("f")
		d.put(job("unseen", 99, "build-3", 0))
		d.see(`▌.*job-39`, "paused, 1 new")
		d.feed(linkDown("it closed the connection", ""))
		d.press("G", "/job-39", "enter")
		d.see("▲ gap .*lost the hub", "following")
	})
}

func TestStaleNeverLooksLive(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.story()
		live := d.app.View()
		d.feed(linkDown("the hub stopped answering", "check the network"))
		d.wait(90 * time.Second)
		for _, view := range []string{"1", "2", "3", "4", "5"} {
			d.press(view)
			d.see(`▲ stale 1m\d\ds`, "The hub stopped answering")
			d.seeNo("● live", "● running", `│. ✓ ready`)
			if green := d.app.look.Sequence(describe.ReadinessBadge("ready").Style); !strings.Contains(live, green) || strings.Contains(d.app.View(), green) {
				t.Fatalf("view %s is still green:\n%s", view, d.screen())
			}
		}
		d.press("2", "/", "nosuchrow", "enter")
		d.see("Nothing to show until the hub is back")
		d.press("esc", "1", "r")
		d.see(`unverified +migrate-7f3a .* db-1 +6m12s`)
		same(d, d.hub.redials, 1)
		d.feed(snapshot(storyAgents(), storyRows()...)...)
		d.see("● live", `stuck +migrate-7f3a`)
		d.seeNo("stale", "unverified")
	})
}

func TestWorkOnASilentWorkerIsFlagged(t *testing.T) {
	screenTest(t, func(d *driver) {
		changes := snapshot([]wire.Agent{worker("build-3", 1, 4)}, job("A", 1, "build-3", 0))
		changes[2].Changes.Status.HeartbeatSecs, changes[2].Changes.Status.LeaseSecs = 15, 45
		d.feed(changes...)
		d.seeNo("stuck")
		same(d, d.terminalOutput(), backgroundQuery)
		d.wait(40 * time.Second)
		d.see(`▲ stuck +A `, "no heartbeat for", `build-3 .*▲ silent`)
		same(d, d.terminalOutput(), backgroundQuery+"\a")
	}, func(o *Options, _ *Session) { o.Bell = true })
}

func TestADeadLinkLeavesEveryKeyAnswered(t *testing.T) {
	var closed []string
	screenTest(t, func(d *driver) {
		d.see("Connecting to the hub")
		d.press("?")
		d.see("Help")
		d.press("esc", "c", "G", "enter")
		d.see("Context broken was not opened: no key", "inflight  prod")
		d.press("c", "j", "enter")
		d.connect(abc()) // too late: it is another context's
		d.see("inflight  staging", "connecting")
		d.press("q")
		same(d, d.quit, true)
		same(d, closed, []string{"prod"})
	}, func(o *Options, s *Session) {
		o.Contexts = []string{"prod", "staging", "broken"}
		o.Open = func(name string) (Session, error) {
			opened := *s
			switch name {
			case "broken":
				return opened, errors.New("no key")
			case "staging":
				opened.Source = newFakeHub()
			}
			opened.Close = func() error {
				closed = append(closed, name)
				return nil
			}
			return opened, nil
		}
	})
}

func TestQuitAsksOnlyWhenItEndsRealWork(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.connect(abc())
		d.press("q")
		same(d, d.quit, true)
		d.quit = false
		d.press("n", "go", "ctrl+s", "q")
		d.see("This ends 1 running delegation")
		d.press("enter", "ctrl+c")
		same(d, d.quit, false)
		d.press("ctrl+c")
		same(d, d.quit, true)
	}, func(_ *Options, s *Session) { s.OwnsSpawned = true })
}

func TestPendingNeverLooksHealthy(t *testing.T) {
	screenTest(t, func(d *driver) {
		states := []wire.LocationState{"activating", "degraded", "failed", "evicted", "unreported", "hibernating"}
		var agents []wire.Agent
		for i, state := range states {
			agents = append(agents, worker(fmt.Sprint("w-", i), 0, 1, location(state, 0, 1)))
		}
		d.feed(snapshot(agents)...)
		for _, view := range []string{"1", "3", "4"} {
			d.press(view)
			d.see("◌ activating", "▲ degraded", "✗ failed", "○ evicted", `\? not reported`)
			if _, body, _ := strings.Cut(d.app.View(), "\n"); strings.Contains(body, d.app.look.Sequence(describe.Done.Style)) {
				t.Fatalf("view %s has green:\n%s", view, d.screen())
			}
		}
		d.see(`\? hibernating`)
	})
}

func TestHubHealthIsShown(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.connect()
		d.feed(model.Change{Changes: &wire.Changes{Status: &wire.HubStatus{
			ConfigError: "line 4: bad key", History: wire.HistoryHealth{Persistent: true, Error: "disk full", Dropped: 1200},
		}}})
		d.see("line 4: bad key", `1,200 dropped\): disk full`, "The recording stopped")
	}, func(_ *Options, s *Session) { s.Problem = func() error { return errors.New("the recording stopped") } })
}

func TestAnIdleDashboardHardlyWakes(t *testing.T) {
	screenTest(t, func(d *driver) {
		var agents []wire.Agent
		for i := range 200 {
			agents = append(agents, worker(fmt.Sprint("w-", i), 0, 1))
		}
		for _, reconnects := range []int{1, 50} {
			for range reconnects {
				d.feed(linkDown("restarting", ""))
				d.feed(snapshot(agents)...)
			}
			d.wait(time.Minute)
			before := d.updates
			d.wait(time.Minute)
			same(d, d.updates-before, int(time.Minute/idleTick+time.Minute/session.AccessEvery))
		}
	})
}

func TestABacklogIsDrainedWithoutPauses(t *testing.T) {
	screenTest(t, func(d *driver) {
		d.connect()
		for batch := range 10 {
			rows := make([]wire.Delegation, session.LargeBatch)
			for i := range rows {
				rows[i] = busyJob(batch*session.LargeBatch+i+1, 1)
			}
			d.hub.batches <- stamped([]model.Change{{Changes: &wire.Changes{Delegations: rows}}})
		}
		d.settle()
		same(d, d.app.session.Fleet.Counts().Live, 10*session.LargeBatch)
	})
}

func TestTheMouseSelectsAndSortsOnlyWhenAskedFor(t *testing.T) {
	for _, mouse := range []bool{true, false} {
		screenTest(t, func(d *driver) {
			click := func(word string) {
				for y, line := range strings.Split(d.screen(), "\n") {
					if before, _, found := strings.Cut(line, word); found {
						d.deliver(tea.MouseMsg{X: len([]rune(before)), Y: y, Button: tea.MouseButtonLeft})
						break
					}
				}
				d.settle()
			}
			d.story()
			for _, word := range []string{"2 Delegations", "AGE", "review-22be"} {
				click(word)
			}
			same(d, regexp.MustCompile(`(?s)AGE↑.*▌ ◌ waiting`).MatchString(d.screen()), mouse)
		}, func(o *Options, _ *Session) { o.Mouse = mouse })
	}
}

func TestReplayIsSteeredAndPlainlyMarked(t *testing.T) {
	player := &fakePlayer{}
	screenTest(t, func(d *driver) {
		d.see("the recording had not seen the fleet")
		d.story()
		start := player.at.Position
		d.wait(time.Minute)
		d.see("REPLAY", "‖ paused 1×", "━▲━+●─+▲", "6m12s")
		d.seeNo("● live")
		d.press("space", "++-", ".", "!", "right", "right", "left", "<")
		d.see("▶ playing 2×")
		same(d, []int{player.steps, player.jumps}, []int{1, 1})
		same(d, player.at.Position.Sub(start), 10*time.Second-3*time.Minute)
		player.at.Cut = true
		d.press("0", "6")
		d.see("cut off", "0s of 1h00m", "A recording has no history")
	}, replaying(player))
}
