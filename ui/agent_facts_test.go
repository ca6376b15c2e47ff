package ui

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"inflight/internal/rules/transcript/diff"
	"inflight/model"
	"inflight/model/wire"
)

func heldRow() wire.Delegation {
	row := job("A", 1, "build-3", 0)
	row.State, row.Phase, row.Request, row.Asks = wire.StateHeld, wire.PhaseHeld, "r1", "Edit main.go"
	return row
}

func TestApprovalShowsTheWholeRequestAndScrolls(t *testing.T) {
	screenTest(t, func(d *driver) {
		var content strings.Builder
		for i := range 100 {
			fmt.Fprintf(&content, "line %d \x1b[2J\n", i)
		}
		row := heldRow()
		d.connect(row)
		d.feed(model.Change{Detail: &wire.Detail{Delegation: row, Progress: wire.Progress{Hold: &wire.Hold{
			Request: "r1", ToolCall: wire.ToolCall{Kind: wire.ToolEdit, Title: "Edit main.go"}, Cut: true, Command: "make all",
			Diff: diff.Created("main.go", content.String()).Unified(), Fields: []wire.Field{{Name: "why", Value: "one\ntwo"}},
		}}}})
		d.press("a")
		d.see("This request was cut", `\$ make all`, "why +one", `\+ ?line 0 ␛\[2J`, "more")
		d.seeNo("line 99")
		d.press("G")
		d.see("line 99")
		d.fits()
		d.press("y")
		d.acted(wire.Act{Kind: wire.ActApprove, Ref: row.Ref, Request: "r1"})
	})
}

func TestNothingIsApprovedByItsTitleAlone(t *testing.T) {
	screenTest(t, func(d *driver) {
		row := heldRow()
		d.connect(row)
		d.press("a")
		d.see("has not loaded yet")
		d.press("y")
		d.acted()
		d.press("d", "y")
		d.acted(wire.Act{Kind: wire.ActDeny, Ref: row.Ref, Request: "r1"})
	})
}

func TestWhatAnAgentDidNotReportIsNotShownAsSuccess(t *testing.T) {
	screenTest(t, func(d *driver) {
		row := ended(job("A", 1, "build-3", time.Minute), wire.StateCompleted, "Done.")
		row.Activity = wire.Activity{
			Phase: wire.PhaseStopping, Denied: 1, Usage: wire.Usage{Tokens: 52_500}, Context: wire.Context{Used: 10_500, Size: 200_000},
			Supervision: wire.Supervision{Mode: "auto", Permissions: "ask", NotEnforced: true},
		}
		command := func(title string) wire.ToolCall { return wire.ToolCall{Kind: wire.ToolExecute, Title: title} }
		d.resize(200, 50)
		d.connect(row)
		d.feed(model.Change{Detail: &wire.Detail{Delegation: row, Progress: wire.Progress{Ledger: []wire.LedgerEntry{
			{ToolCall: command("good"), Status: wire.StepCompleted, ExitCode: new(0)},
			{ToolCall: command("bad"), Status: wire.StepFailed, ExitCode: new(3)},
			{ToolCall: command("unsaid"), Status: wire.StepCompleted},
			{ToolCall: command("serve"), Status: wire.StepInProgress, Background: true},
			{ToolCall: command("drop"), Status: wire.StepFailed, Denied: true},
			{ToolCall: wire.ToolCall{Kind: wire.ToolSubagent, Title: "help"}, Status: wire.StepCompleted},
		}}}})
		d.press("2")
		d.see("auto, not enforced +5% ", "1 request denied; Done")
		d.press("enter")
		d.see("✓ execute +good", "✗ execute +bad +exit 3", `\? execute +unsaid +exit code not reported`, "serve +left unfinished", "drop +denied",
			`\? subagent +help +its changes may not be visible`, "52,500 tokens, cost not reported", "5% full", "permissions ask is not enforced")
	})
}

func TestSilenceAndAnAgentThatCannotServeAreExplained(t *testing.T) {
	screenTest(t, func(d *driver) {
		row := job("A", 1, "build-3", 3*time.Minute)
		row.Phase, row.Processes, row.StderrLine = wire.PhaseWorking, wire.ProcessesIdle, "429 rate limited"
		place := location(wire.LocationFailed, 1, 1)
		place.AgentCheck = &wire.AgentCheck{State: wire.PluginFailed, Error: "it wants a login", Fix: "codex login"}
		d.resize(160, 50)
		d.feed(snapshot([]wire.Agent{worker("build-3", 1, 2, place)}, row)...)
		d.see("silent 3m; processes idle; stderr: 429 rate limited")
		d.press("3", "i")
		d.see("agent cannot serve: it wants a login; fix: codex login")
		d.press("4")
		d.see("✗ its agent", "Fix: codex login")
	})
}

func TestAShortLedgerKeepsWhatRanAndItsCommand(t *testing.T) {
	working := func() wire.Detail {
		d := steering()
		d.Changes, d.Ledger = 3, []wire.LedgerEntry{
			{ToolCall: wire.ToolCall{Kind: wire.ToolEdit, Paths: []string{"billing.py"}}, Status: wire.StepCompleted},
			{ToolCall: wire.ToolCall{Kind: wire.ToolExecute, Title: "git push"}, Status: wire.StepFailed, Denied: true},
			{ToolCall: wire.ToolCall{Kind: wire.ToolExecute, Title: "npm start"}, Status: wire.StepInProgress, Background: true},
		}
		return d
	}
	talkTest(t, working, func(d *driver, _ *talkingHub, _ wire.Delegation) {
		d.resize(80, 21)
		d.press("1")
		d.see("2 of 3 shown", "billing.py", "npm start +still")
	})
}
