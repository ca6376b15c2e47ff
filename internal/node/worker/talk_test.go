package worker

import (
	"slices"
	"strings"
	"testing"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/gittest"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

const question = `@question {"message":"Where to?","requestedSchema":{"properties":{"target":{"type":"string"},"note":{"type":"string"}}}}`

func TestAQuestionKeepsTheOrderOfItsFields(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a := r.assignment("d", `@raw {"id":"q","method":"elicitation/create","params":`+strings.TrimPrefix(question, "@question ")+`}`, "@hang")
	a.MayAsk = true
	if form := r.held(r.send(a), "Where to?").Hold.Form; len(form) != 2 || form[0].Key != "target" {
		t.Errorf("the form is %+v", form)
	}
}

func TestAQuestionOnAStockHubIsDeclinedAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) { s.stock = true })
	r.expect(r.assign("d", question), wire.Completed, `{"action":"decline"}`)
}

// tell sends the first message of an attempt.
func (r *rig) tell(a wire.Attempt, text string) error {
	return r.hub.Call(peerwire.MethodMessage, peerwire.Forwarded{Attempt: a, Message: 1, Text: text})
}

// inTwoTurns gives the second script to the agent as a message while it waits to play the first.
func (r *rig) inTwoTurns(first, second string) wire.Attempt {
	r.t.Helper()
	a := r.assign("d", "@pid agent", "@wait gate", first)
	r.pid("agent")
	testkit.Must(r.t, r.tell(a, second))
	r.touch("gate")
	return a
}

func TestTheResultHasEveryTurnsAnswerAndMarksACut(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ first, second, want string }{
		{"@reply one", "@stop end_turn", "one"},
		{"@repeat 400000 x", "@reply two", strings.Repeat("x", 400_000) + "\n\ntwo"},
		{"@repeat 600000 x", "@reply two", "600000 bytes total exceeded the transport budget]\n\ntwo"},
	} {
		r := newRig(t)
		if got := r.expect(r.inTwoTurns(c.first, c.second), wire.Completed); !strings.HasSuffix(got, c.want) {
			t.Errorf("%q, %q: %d bytes, ending %q", c.first, c.second, len(got), got[max(0, len(got)-100):])
		}
	}
}

func TestTokensAreUnknownUnlessEveryTurnGaveThem(t *testing.T) {
	t.Parallel()
	const nineTokens = "@reply hi\n@empty"
	for first, want := range map[string]uint64{nineTokens: 18, "@reply hi": 0} {
		r := newRig(t)
		if got := r.final(r.inTwoTurns(first, nineTokens)).Usage.Tokens; got != want {
			t.Errorf("after %q: %d tokens", first, got)
		}
	}
}

func hasReceipt(delivery wire.Delivery) func(wire.Report) bool {
	return func(got wire.Report) bool {
		return slices.ContainsFunc(got.Conversation.Receipts, func(r wire.Receipt) bool { return r.Delivery == delivery })
	}
}

func TestAMessageToHeldWorkIsSteeredOnceTheHoldIsDecided(t *testing.T) {
	t.Parallel()
	r := newRig(t, mode(config.Ask), agentWith(acptest.Steers))
	a := r.assign("d", "@ask deploy", "@steered")
	r.held(a, "deploy")
	testkit.Must(t, r.tell(a, "use staging"), r.tell(a, "use staging")) // as a hub repeats one after a drop
	r.answerHold(r.report(a, hasReceipt(wire.DeliveryWaiting)), true)
	r.expect(a, wire.Completed, "permission: once", "steered: use staging")
	if delivered := r.report(a, hasReceipt(wire.DeliveredInTurn)); delivered.Hold != nil || len(delivered.Conversation.Receipts) != 1 {
		t.Errorf("delivered with %+v, held by %+v", delivered.Conversation, delivered.Hold)
	}
}

func TestAMessageToWorkHeldAtItsBudgetGoesWithTheGrant(t *testing.T) {
	t.Parallel()
	r := newRig(t, agentWith(acptest.Steers))
	a := r.assignWithin(wire.Budget{MaxToolCalls: 1}, sameCall(1, "@hang")...)
	held := r.heldAtBudget(a)
	testkit.Must(t, r.tell(a, "try the other test"))
	r.answerHold(held, true)
	r.expect(a, wire.Completed, "try the other test", "go on from where you stopped")
	r.report(a, hasReceipt(wire.DeliveredAsTurn))
}

// Wherever a message falls around the end of the turn, the agent has it exactly when a receipt says so.
func TestAMessageThatRacesTheEndingIsDeliveredOrSaidNotToBe(t *testing.T) {
	t.Parallel()
	for name, wait := range map[string]func(*rig, wire.Attempt){
		"at once":           func(*rig, wire.Attempt) {},
		"at the last words": func(r *rig, a wire.Attempt) { r.report(a, func(got wire.Report) bool { return got.Said == "done" }) },
		"after the result":  func(r *rig, a wire.Attempt) { r.result(a) },
	} {
		r := newRig(t, agentWith(acptest.LogTo+"heard"))
		a := r.assign("d", "@reply done")
		wait(r, a)
		err := r.tell(a, "one more thing")
		receipts := r.final(a).Conversation.Receipts
		delivered := len(receipts) == 1 && receipts[0].Delivery.Delivered()
		if heard := strings.Contains(r.read("heard"), "one more thing"); heard != delivered || err != nil && (heard || wire.CodeOf(err) != wire.CodeTooLate) {
			t.Errorf("%s: heard %v, with the receipts %+v and the answer %v", name, heard, receipts, err)
		}
	}
}

func TestAFollowUpWaitsForTheRecoveryOfItsWorktree(t *testing.T) {
	t.Parallel()
	repo, worktrees := gittest.New(t, map[string]string{"README": "hello"}), t.TempDir()
	r := newRig(t, agentWith(acptest.Resumes), func(s *setup) {
		s.Worktrees, s.Config.Locations = worktrees, map[wire.LocationName]config.Location{"repo": {Dir: repo, Isolate: true}}
	})
	first := r.assignment("d", "@run echo kept > notes")
	first.Location = "repo"
	sequel := r.assignment("d", "@run cat notes")
	sequel.Location, sequel.Follows, sequel.Resume = "repo", first.Ref(""), r.final(r.send(first)).Conversation.Session

	// The worktree is there, and is finished only once the follow-up has arrived.
	opened, err := r.worker.openRepository(t.Context(), repo, r.setup.Config)
	testkit.Must(t, err)
	left, err := opened.Continue(t.Context(), sequel.Resume.Branch)
	testkit.Must(t, err)
	r.worker.recovery.add(1)
	r.send(sequel)
	_, err = left.Finish(t.Context(), "", false)
	r.worker.recovery.add(-1)
	testkit.Must(t, err)
	r.expect(sequel.Attempt, wire.Completed, "kept")
}
