//go:build interop

package agents

import (
	"path/filepath"
	"strings"
	"testing"

	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/realagent"
	"inflight/model/wire"
)

// steers is which agents take a message in mid-turn, as docs/reference/agents.md has it.
var steers = map[realagent.Name]bool{realagent.Claude: true, realagent.Codex: true}

func takesAMessageInMidRun(f *fleet) {
	id := f.spawn(`escalate echo $$ >waits.pid; until test -e go-on; do sleep 0.1; done`, "say I waited.")
	f.decide("approve", f.held(id))
	acptest.Pid(f.t, filepath.Join(f.repo, "waits.pid"))
	f.inflight("send", id, "Use staging. [[say Staging it is.]]")
	f.writeFile("go-on", "")
	d := f.finish(id)
	want, calls := wire.DeliveredAsTurn, 3
	if steers[f.agent] {
		want, calls = wire.DeliveredInTurn, 2
	}
	f.expect(id, d.State == wire.StateCompleted && d.LastMessage.Delivery == want, "a message that is "+string(want))
	f.expect(id, d.Usage.Tokens == f.tokensOf(calls), "the tokens of every model call, or none")
	f.expect(id, strings.Contains(f.model.Heard(), "Use staging."), "the message heard by the model")
	f.expect(id, strings.Contains(f.model.Heard(), "wait for that command") == (f.agent == realagent.Claude), "a warning for the agent that leaves its command behind")
	f.expect(id, strings.Contains(f.inflight("logs", id), "Staging it is."), "its reply in the transcript")
}

func takesAFollowUp(f *fleet) {
	id := f.spawn("say The code word is marzipan.")
	first := f.finish(id)
	f.inflight("send", id, "And then? [[write sequel.txt more ;; say That is all.]]")
	f.decide("approve", f.held(id)) // so it still asks
	d := f.finish(id)
	f.expect(id, d.Follows == first.Ref && d.Result == "That is all." && len(d.Ledger) == 1, "a follow-up with only its own work")
	f.expect(id, strings.Contains(f.model.Heard(), "Do it. [[say The code word is marzipan."), "the first conversation heard by the model")
	// It made one more model call than the first did. Claude also bills one of its own in each process.
	own, before := d.Usage.Cost, first.Usage.Cost
	f.expect(id, (own > before) == reports[f.agent].cost && own <= 2.01*before, "all of its own cost, and no other")
	f.expect(id, d.Usage.Tokens == f.tokensOf(2), "only its own tokens")
}

func takesAFollowUpOnceCancelled(f *fleet) {
	id := f.spawn("escalate echo $$ >nougat.pid; sleep 600")
	f.decide("approve", f.held(id))
	acptest.Pid(f.t, filepath.Join(f.repo, "nougat.pid"))
	f.inflight("cancel", id, "--yes")
	f.inflight("send", id, "Go on. [[say I went on.]]")
	d := f.finish(id)
	f.expect(id, d.Result == "I went on." && strings.Contains(f.model.Heard(), "Do it. [[escalate echo $$ >nougat"), "the cancelled prompt heard by the model")
}

func hearsWhyItWasDenied(f *fleet) {
	id := f.spawn("write refused.txt no", "say I was not allowed to.")
	held := f.held(id)
	f.inflight("deny", id, "--request", string(held.Request), "--reason", "Ask Legal first. [[say I will ask.]]", "--yes")
	d := f.finish(id)
	f.expect(id, d.State == wire.StateCompleted && strings.Contains(f.model.Heard(), "Ask Legal first."), "the reason heard by the model")
}

// Of the four, only Claude has been seen to give its model a tool for questions in the mode that it works in.
func TestClaudeAsksAQuestion(t *testing.T) {
	f := newFleet(t, realagent.Claude)
	f.startWorker("allow", "")
	id := f.spawn(`tool AskUserQuestion {"questions":[{"question":"Staging or prod?","header":"Target","multiSelect":false,`+
		`"options":[{"label":"staging","description":"Safe"},{"label":"prod","description":"Live"}] }] }`, "say Deployed.")
	d := f.held(id)
	f.expect(id, d.Asking && d.Asks == "Staging or prod?", "a question")
	f.inflight("answer", id, "--request", string(d.Request), "staging", "--yes")
	d = f.finish(id)
	f.expect(id, d.Result == "Deployed." && strings.Contains(f.model.Heard(), `"Staging or prod?"="staging"`), "the answer heard by the model")
	f.expect(id, len(d.Ledger) == 0, "no change in the ledger")
}
