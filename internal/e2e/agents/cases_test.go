//go:build interop

package agents

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/modeltest"
	"inflight/internal/testkit/realagent"
	"inflight/model/wire"
)

// reports is what an agent tells us, as docs/reference/agents.md has it.
var reports = map[realagent.Name]struct {
	mode                            wire.Mode // under ask
	tokens, cost, exitCodes, cutOff bool
}{
	realagent.Claude:   {mode: "default", tokens: true, cost: true, exitCodes: true, cutOff: true},
	realagent.Codex:    {mode: "read-only", tokens: true, exitCodes: true, cutOff: true},
	realagent.Gemini:   {mode: "default", tokens: true},
	realagent.Opencode: {mode: "build", cost: true, exitCodes: true},
}

// cases are run on every agent, under permissions = "ask". They share a fleet, and may be run alone.
var cases = []struct {
	name string
	run  func(*fleet)
}{
	{"answer", answers},
	{"edit approved", editsOnceApproved},
	{"overwrite", showsWhatAWriteReplaces},
	{"edit denied", doesNotEditWhenDenied},
	{"failing command", reportsAFailingCommand},
	{"transcript", leavesATranscript},
	{"message", takesAMessageInMidRun},
	{"follow-up", takesAFollowUp},
	{"follow-up once cancelled", takesAFollowUpOnceCancelled},
	{"reason", hearsWhyItWasDenied},
	{"model error", failsWithItsModel},
	{"cut off", failsWhenCutOff},
	{"silent model", isIdleWhileItsModelIsSilent},
	{"loop", isFlaggedAndHeldWhenItLoops},
	{"poll", isNotFlaggedWhenItPolls},
	{"hub restart", outlivesItsHubInMidCommand},
	{"cancel", leavesNoProcessWhenCancelled},
}

// The agents take turns: each needs half a gigabyte.
func TestAgents(t *testing.T) {
	for _, agent := range realagent.All {
		t.Run(string(agent), func(t *testing.T) {
			f := newFleet(t, agent)
			check := f.startWorker("ask", "")
			if check.State != wire.PluginReady || check.NotEnforced || check.Mode != reports[agent].mode || f.model.Calls() > 0 {
				t.Fatalf("checked as %+v, with %d model calls", check, f.model.Calls())
			}
			for _, c := range cases {
				t.Run(c.name, func(t *testing.T) { c.run(f.in(t)) })
			}
		})
	}
}

// tokensOf returns what is shown as spent on work with a tool call, and so many model calls.
func (f *fleet) tokensOf(calls int) uint64 {
	if !reports[f.agent].tokens {
		return 0
	}
	return uint64(calls) * (modeltest.InputTokens + modeltest.OutputTokens)
}

func answers(f *fleet) {
	id := f.spawn(`say It is safe.\n\nDo not deploy on Friday.`)
	d := f.finish(id)
	f.expect(id, d.State == wire.StateCompleted && d.StopReason == wire.StopEndTurn, "a normal ending")
	f.expect(id, d.Result == "It is safe.\n\nDo not deploy on Friday.", "the answer and nothing else")
	f.expect(id, d.Mode == reports[f.agent].mode && !d.NotEnforced, "a mode that asks")
	f.expect(id, d.Context.Used >= modeltest.InputTokens && d.Context.Size > d.Context.Used, "the size of the context")
}

func editsOnceApproved(f *fleet) {
	id := f.spawn("note I will write it.", `write approved.txt one\ntwo`, "say Written.")
	d := f.held(id)
	f.expect(id, strings.Contains(d.Hold.Diff, "+one\n+two\n") && !d.Hold.Cut && f.file("approved.txt") == "", "the edit shown, and not yet made")
	f.expect(id, strings.Contains(f.inflight("describe", id), "+two"), "the diff in describe")
	f.decide("approve", d)
	d = f.next(id)
	f.expect(id, d.Result == "Written." && f.file("approved.txt") == "one\ntwo\n" && !d.NotEnforced, "the edit made")
	f.expect(id, len(d.Ledger) == 1 && d.Ledger[0].Kind == wire.ToolEdit && d.Ledger[0].Status == wire.StepCompleted, "one edit in the ledger")
	f.expect(id, d.Usage.Tokens == f.tokensOf(2) && (d.Usage.Cost > 0) == reports[f.agent].cost, "the spend of both model calls, or none")
}

func showsWhatAWriteReplaces(f *fleet) {
	f.writeFile("mine.txt", "precious\n")
	id := f.spawn("write mine.txt theirs")
	d := f.held(id)
	f.expect(id, strings.Contains(d.Hold.Diff, "-precious\n+theirs\n") && slices.Equal(d.Hold.Paths, []string{"mine.txt"}), "the lines that would be lost, under a relative path")
}

func doesNotEditWhenDenied(f *fleet) {
	id := f.spawn("write denied.txt no", "say I was not allowed to.")
	f.decide("deny", f.held(id))
	d := f.next(id)
	f.expect(id, !d.State.Live() && d.Denied == 1 && f.file("denied.txt") == "", "a denial on the row, and no file")
	f.expect(id, len(d.Ledger) == 1 && d.Ledger[0].Denied, "the denial in the ledger")
}

func reportsAFailingCommand(f *fleet) {
	const command = "echo ran > ran.txt; exit 3"
	id := f.spawn("escalate "+command, "say It failed.")
	d := f.held(id)
	f.expect(id, d.Hold.Command == command && f.file("ran.txt") == "", "the command shown, and not yet run")
	d = f.finish(id)
	if f.expect(id, len(d.Ledger) == 1 && f.file("ran.txt") == "ran\n", "one command, run"); f.t.Failed() {
		return
	}
	if entry := d.Ledger[0]; reports[f.agent].exitCodes {
		f.expect(id, entry.Status == wire.StepFailed && entry.ExitCode != nil && *entry.ExitCode == 3, "exit 3")
	} else {
		f.expect(id, entry.ExitCode == nil, "no exit code")
	}
}

func failsWithItsModel(f *fleet) {
	id := f.spawn("err 400")
	d := f.finish(id)
	f.expect(id, d.State == wire.StateFailed && d.ErrorKind == wire.ErrorModel && strings.Contains(d.Error, "the scripted model says 400"), "the model's error")
}

func failsWhenCutOff(f *fleet) {
	id := f.spawn("cut It is safe to del")
	d := f.finish(id)
	f.expect(id, strings.Contains(d.Result, "It is safe to del"), "the text so far")
	// An agent that calls this a normal ending leaves us no way to know. This fails when one starts to tell.
	f.expect(id, (d.State == wire.StateFailed) == reports[f.agent].cutOff, "a failure exactly where the agent reports one")
}

func isIdleWhileItsModelIsSilent(f *fleet) {
	f.await(f.spawn("hang"), "is seen to be idle", func(d wire.Detail) bool { return d.Processes == wire.ProcessesIdle })
}

func outlivesItsHubInMidCommand(f *fleet) {
	id := f.spawn("escalate echo $$ >>once.pid; until test -e hub-is-back; do sleep 0.1; done", "say Finished.")
	f.decide("approve", f.held(id))
	acptest.Pid(f.t, filepath.Join(f.repo, "once.pid"))
	f.hub.Restart()
	f.await(id, "has its worker back", func(d wire.Detail) bool { return d.WorkerAwayUntil.IsZero() })
	f.writeFile("hub-is-back", "")
	d := f.finish(id)
	f.expect(id, d.Result == "Finished." && strings.Count(f.file("once.pid"), "\n") == 1, "the command run once, to its end")
}

func leavesNoProcessWhenCancelled(f *fleet) {
	f.writeFile("slow.sh", `setsid sh -c 'trap : TERM; echo $$ >detached.pid; while :; do sleep 1; done' &
echo $$ >shell.pid
sleep 600`)
	id := f.spawn("escalate sh slow.sh")
	f.decide("approve", f.held(id))
	shell, detached := acptest.Pid(f.t, filepath.Join(f.repo, "shell.pid")), acptest.Pid(f.t, filepath.Join(f.repo, "detached.pid"))
	f.await(id, "is seen to be busy", func(d wire.Detail) bool { return d.Processes == wire.ProcessesBusy })
	f.inflight("cancel", id, "--yes")
	d := f.await(id, "has stopped", func(d wire.Detail) bool { return d.Stop == wire.StopConfirmed })
	f.expect(id, !acptest.Alive(shell) && !acptest.Alive(detached), "no process left")
	f.expect(id, len(d.Ledger) == 1 && d.Ledger[0].Status == wire.StepInProgress, "the command shown as cut off")
}
