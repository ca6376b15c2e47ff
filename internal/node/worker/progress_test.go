package worker

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jonboulle/clockwork"

	"inflight/internal/config"
	"inflight/internal/node/acp"
	"inflight/internal/rules/transcript/acpupdate"
	"inflight/internal/testkit/fieldguard"
	"inflight/internal/testkit/peertest"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

func rawUpdate(fields string) string {
	return `@raw {"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"session-1","update":{` + fields + `}}}`
}

func TestProgressCarriesWhatTheAgentIsDoing(t *testing.T) {
	t.Parallel()
	r, clock := onFakeClock(t)
	now := wire.At(clock.Now())
	a := r.assign("d", "@plan read|migrate", "@usage 1200 0.25", `@reply "Reading.\nMigrating now."`, "@hang psql -f 42.sql")
	want := wire.Report{
		Attempt: a, Sent: now,
		Activity: wire.Activity{
			Phase: wire.PhaseWorking, LastActivity: now, Tool: "psql -f 42.sql", Said: "Migrating now.",
			Usage: wire.Usage{Cost: 0.25, Currency: "USD"}, Context: wire.Context{Used: 1200, Size: 200_000},
			Supervision: wire.Supervision{Permissions: "allow"}, BudgetUse: wire.BudgetUse{ToolCalls: 1},
		},
		Progress: wire.Progress{
			Plan:   []wire.PlanStep{{Text: "read", Status: wire.StepInProgress}, {Text: "migrate", Status: wire.StepPending}},
			Output: "Reading.\nMigrating now.\n",
			Ledger: []wire.LedgerEntry{{ToolCall: wire.ToolCall{Kind: wire.ToolExecute, Title: "psql -f 42.sql"}, Status: wire.StepInProgress, Started: now}},
		},
	}
	got := r.inTool(a, "psql -f 42.sql")
	if want.Workplace = got.Workplace; got.Workplace.Host == "" || got.Workplace.Dir == "" {
		t.Errorf("it works in %+v", got.Workplace)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestReportCanSetEveryField(t *testing.T) {
	t.Parallel()
	p := newProgress(clockwork.NewFakeClock())
	p.enter(wire.PhasePlugins)
	p.waitOn(func() string { return "0/1: x" })
	update := fieldguard.Full[acpupdate.Update]()
	for _, update.Kind = range []acpupdate.Kind{acpupdate.Said, acpupdate.Planned, acpupdate.Spent} {
		p.Update(update)
	}
	for i := range wire.MaxLedgerEntries + 1 {
		update.Kind, update.Tool.ID, update.Tool.Status = acpupdate.ToolCalled, acpupdate.ToolID(fmt.Sprint(i)), wire.StepCompleted
		update.Tool.Background = false
		p.Update(update)
	}
	p.begin(terms{permissions: config.Deny})
	p.Control(acp.Control{Mode: "auto"})
	p.Permit(t.Context(), acp.Permission{})
	p.Update(acpupdate.Update{Kind: acpupdate.ToolCalled})
	p.noteStderr("warning")
	p.workIn("/src")
	p.onBranch("inflight/d-1")
	p.beginConversation(true, fieldguard.Full[wire.AgentSession]())
	_ = p.receive(peerwire.Forwarded{Message: 1}) // an empty inbox has room
	p.takeMessages(wire.DeliveredAsTurn)
	p.endTurn(fieldguard.Full[acp.Turn]())
	p.noteProcesses(wire.ProcessesBusy)
	p.begin(terms{permissions: config.Ask, budget: fieldguard.Full[wire.Budget](), inheritedCost: 1})
	p.requests = []*request{{Hold: fieldguard.Full[wire.Hold]()}}
	p.ledger.calls[0].Background, p.ledger.calls[0].Denied = true, true // no one call has these and an exit code
	setByTell := []string{"Final", "Stopped"}
	if unset := fieldguard.Unset(p.report(fieldguard.Full[wire.Attempt]())); !slices.Equal(unset, setByTell) {
		t.Errorf("never set: %v", unset)
	}
}

func TestBurstOf50000UpdatesCompletesAndIsConflated(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.hub.Ignore(wire.MethodProgress)
	a := r.assign("d", "@burst 50000")
	if got := r.expect(a, wire.Completed); got != strings.Repeat("x", 50_000) {
		t.Errorf("got %d bytes", len(got))
	}
	if final := r.final(a); len(final.Output) != wire.MaxOutputBytes {
		t.Errorf("the tail has %d bytes", len(final.Output))
	}
	if sent := len(peertest.All[wire.Report](r.hub, wire.MethodProgress)); sent > 3 { // the first, the one before the result, and the final one
		t.Errorf("%d reports to a hub that answered none", sent)
	}
}

func TestLedgerReachesTheHubBeforeTheResult(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.assign("d", "@edit a.txt")
	var ledger []wire.LedgerEntry
	r.hub.Await("the result", func(f wire.Frame) bool {
		if report, is := peertest.ParamsOf[wire.Report](r.hub, f, wire.MethodProgress); is {
			ledger = report.Ledger
		}
		return f.Method != nil && *f.Method == wire.MethodResult
	})
	if want := []string{"completed edit Edit a.txt @a.txt"}; !slices.Equal(lines(ledger), want) {
		t.Errorf("the hub had %q", lines(ledger))
	}
}

func TestStockHubIsSentOnlyV1(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) { s.stock = true })
	r.run("@edit a.txt")
	r.idle()
	if n := len(peertest.All[wire.Report](r.hub, wire.MethodProgress)) + len(peertest.All[wire.Readiness](r.hub, wire.MethodReadiness)); n > 0 {
		t.Errorf("%d additions were sent", n)
	}
}

func TestCallsThatTheEndingCutOffStayOpen(t *testing.T) {
	t.Parallel()
	p := newProgress(clockwork.NewFakeClock())
	say := func(statuses ...wire.StepStatus) {
		for i, status := range statuses {
			p.Update(acpupdate.Update{Kind: acpupdate.ToolChanged, Tool: acpupdate.Tool{ID: acpupdate.ToolID(fmt.Sprint(i)), Status: status}})
		}
	}
	say(wire.StepInProgress, wire.StepInProgress, wire.StepPending, wire.StepPending)
	p.enter(wire.PhaseStopping)
	say(wire.StepFailed, wire.StepCompleted, wire.StepFailed, wire.StepCompleted, wire.StepInProgress)
	want := []string{"in_progress other ", "in_progress other ", "pending other ", "completed other ", "in_progress other "}
	if diff := cmp.Diff(want, lines(p.report(wire.Attempt{}).Ledger)); diff != "" {
		t.Error(diff)
	}
}

func TestReportIsBoundedAndSaysWhatWasCut(t *testing.T) {
	t.Parallel()
	p := newProgress(clockwork.NewFakeClockAt(time.Unix(1, 1)))
	huge := strings.Repeat("\x01", 5000)
	var paths []string
	for i := range 40 {
		paths = append(paths, fmt.Sprint(i, huge))
	}
	p.Update(acpupdate.Update{Kind: acpupdate.ToolCalled, Tool: acpupdate.Tool{ID: "first", ToolCall: wire.ToolCall{Title: "still running"}, Status: wire.StepInProgress}})
	for i := range 1000 {
		kind := []wire.ToolKind{wire.ToolEdit, "read"}[i%2]
		call := wire.ToolCall{Kind: kind, Title: huge, Paths: paths}
		p.Update(acpupdate.Update{Kind: acpupdate.ToolCalled, Tool: acpupdate.Tool{ID: acpupdate.ToolID(fmt.Sprint(i)), ToolCall: call, Status: wire.StepCompleted}})
		p.Update(acpupdate.Update{Kind: acpupdate.Said, Text: huge})
	}
	p.Update(acpupdate.Update{Kind: acpupdate.Planned, Plan: slices.Repeat([]wire.PlanStep{{Text: huge}}, 1000)})
	report := p.report(wire.Attempt{})
	last := report.Ledger[len(report.Ledger)-1]
	if len(report.Ledger) != wire.MaxLedgerEntries || report.LedgerCut != 301 || report.Ledger[0].Title != "still running" {
		t.Errorf("%d entries, %d cut, first %.20q", len(report.Ledger), report.LedgerCut, report.Ledger[0].Title)
	}
	if !strings.HasSuffix(last.Title, "…") || last.Paths[len(last.Paths)-1] != morePaths || report.Plan[maxPlanSteps-1].Text != "… and 951 more" {
		t.Errorf("a cut is not marked: %+v", last)
	}
	if encoded, _ := wire.Marshal(report); len(encoded) > wire.MaxFrameBytes/2 || len(p.ledger.calls) > 2*wire.MaxLedgerEntries {
		t.Errorf("%d bytes, %d calls kept", len(encoded), len(p.ledger.calls))
	}
}
