package worker

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jonboulle/clockwork"
	"pgregory.net/rapid"

	"inflight/internal/rules/transcript/acpupdate"
	"inflight/model/wire"
)

// toolPlayer gives calls to a progress as an agent would, over several updates.
type toolPlayer struct {
	t        *rapid.T
	progress *progress
	calls    int
}

func newToolPlayer(t *rapid.T) *toolPlayer {
	return &toolPlayer{t: t, progress: newProgress(clockwork.NewFakeClock())}
}

func (p *toolPlayer) play(updates ...acpupdate.Tool) wire.Loop {
	p.calls++
	kind := acpupdate.ToolCalled
	for _, tool := range append(updates, acpupdate.Tool{Status: wire.StepCompleted}, acpupdate.Tool{Status: wire.StepCompleted}) {
		tool.ID = acpupdate.ToolID(fmt.Sprint(p.calls))
		p.progress.Update(acpupdate.Update{Kind: kind, Tool: tool})
		kind = acpupdate.ToolChanged
	}
	return p.progress.report(wire.Attempt{}).Loop
}

// command describes itself in other words each time, and prints in two pieces of any size.
func (p *toolPlayer) command(command, output string) wire.Loop {
	cut := rapid.IntRange(0, len(output)).Draw(p.t, "cut")
	return p.play(
		acpupdate.Tool{ToolCall: wire.ToolCall{Kind: wire.ToolExecute}, Command: command, Input: fmt.Sprintf(`{"description":"try %d"}`, p.calls)},
		acpupdate.Tool{Printed: output[:cut]}, acpupdate.Tool{Printed: output[cut:]})
}

func TestACycleOfCallsIsALoopUntilItIsLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := newToolPlayer(t)
		for i := range rapid.IntRange(0, 8).Draw(t, "calls before") {
			p.command(fmt.Sprint("setup ", i), "done")
		}
		cycle := rapid.SliceOfNDistinct(rapid.StringMatching("[a-z]{1,6}"), 1, longestCycle, rapid.ID).Draw(t, "cycle")
		for made := range rapid.IntRange(1, 60).Draw(t, "calls") {
			var want wire.Loop
			if rounds := (made + 1) / len(cycle); rounds >= loopRepeats {
				want = wire.Loop{Calls: strings.Join(cycle, " → "), Repeats: uint64(rounds)}
			}
			if got := p.command(cycle[made%len(cycle)], "no such file"); got != want {
				t.Fatalf("after %d calls: got %+v, want %+v", made+1, got, want)
			}
		}
		if got := p.command("something new", "ok"); got != (wire.Loop{}) {
			t.Fatalf("still %+v", got)
		}
		if got := p.progress.report(wire.Attempt{}).ToolCalls; got != uint64(p.calls) {
			t.Fatalf("counted %d of %d calls", got, p.calls)
		}
	})
}

func TestEditAndTestRoundsAreNoLoop(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, showsEdits := newToolPlayer(t), rapid.Bool().Draw(t, "the agent shows its edits")
		for round := range 30 {
			edit := acpupdate.Tool{ToolCall: wire.ToolCall{Kind: wire.ToolEdit, Title: "Edit a.go"}}
			if showsEdits {
				edit.Edits = []acpupdate.Edit{{Path: "a.go", After: fmt.Sprint("return ", round)}}
			}
			seen := []wire.Loop{p.play(edit)}
			for range rapid.IntRange(1, loopRepeats-1).Draw(t, "test runs") {
				seen = append(seen, p.command("go test", "FAIL"))
			}
			if slices.ContainsFunc(seen, func(l wire.Loop) bool { return l.Repeats > 0 }) {
				t.Fatalf("round %d: %+v", round, seen)
			}
		}
	})
}

func TestAPollWhoseOutputChangesIsNoLoop(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, sleeps, asText := newToolPlayer(t), rapid.Bool().Draw(t, "sleeps"), rapid.Bool().Draw(t, "output as content")
		for step := range 20 {
			status := fmt.Sprintf("%d of 20 pods are ready", step)
			for range rapid.IntRange(1, loopRepeats-1).Draw(t, "polls with no change") {
				var seen [2]wire.Loop
				if asText {
					seen[0] = p.play(acpupdate.Tool{ToolCall: wire.ToolCall{Kind: "fetch", Title: "status"}}, acpupdate.Tool{Text: status})
				} else {
					seen[0] = p.command("kubectl get pods", status)
				}
				if sleeps {
					seen[1] = p.command("sleep 10", "")
				}
				if seen != [2]wire.Loop{} {
					t.Fatalf("step %d: %+v", step, seen)
				}
			}
		}
	})
}
