package hub_test

import (
	"testing"

	"inflight/internal/testkit/hubtest"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

func TestAWorkerWithoutTheFeatureIsSentNothingOfTalk(t *testing.T) {
	f := start(t)
	oncall, builder := f.join("oncall"), f.join("builder")
	ref := f.delegate(oncall, f.work("job", "builder"))
	if next[wire.Assignment](builder, wire.MethodDelegate).MayAsk {
		t.Error("its assignment has may_ask")
	}
	oncall.refused(peerwire.MethodSend, wire.Send{Ref: ref, Text: "hello"}, wire.CodePolicyDenied, "stock worker or an older inflight")
	oncall.ok(wire.MethodCancel, wire.Cancel{Attempt: ref.Attempt()})
	next[wire.Cancel](builder, wire.MethodCancel)

	sequel := f.work("sequel", "builder")
	sequel.Follows = ref
	oncall.refused(wire.MethodDelegate, sequel, wire.CodePolicyDenied, "did not report a session", "retry it")
}

func TestTalkNamesOneAttemptAndNeedsTheAuthorityOfACancel(t *testing.T) {
	f := start(t)
	oncall, planner := f.join("oncall"), f.join("planner")
	f.join("builder")
	ref := f.delegate(oncall, f.work("job", "builder"))
	planner.refused(peerwire.MethodSend, wire.Send{Ref: ref, Text: "hello"}, wire.CodePolicyDenied, "operator = true")
	oncall.refused(peerwire.MethodSend, wire.Send{Ref: wire.Ref{ID: ref.ID}, Text: "hello"}, wire.CodeInvalidParams, "boot, id and admission")
	oncall.refused(peerwire.MethodSend, wire.Send{Ref: ref, Text: " "}, wire.CodeInvalidParams, "empty")

	sequel := f.work("sequel", "builder")
	sequel.Follows = ref
	oncall.refused(wire.MethodDelegate, sequel, wire.CodeInvalidParams, "has not ended")
	oncall.ok(wire.MethodCancel, wire.Cancel{Attempt: ref.Attempt()})
	oncall.refused(peerwire.MethodSend, wire.Send{Ref: ref, Text: "hello"}, wire.CodeTooLate, "already cancelled")
	planner.refused(wire.MethodDelegate, sequel, wire.CodePolicyDenied, "operator = true")
}

func talks(r *wire.Register) { r.Features = append(r.Features, wire.FeatureTalk, wire.FeatureBudget) }

func (p *peer) say(ref wire.Ref, text string) {
	p.t.Helper()
	call[wire.Sent](p, peerwire.MethodSend, wire.Send{Ref: ref, Text: text})
}

func (p *peer) heard() string {
	p.t.Helper()
	return next[peerwire.Forwarded](p, peerwire.MethodMessage).Text
}

func (f *fleet) deliveries(ref wire.Ref) (states []wire.Delivery) {
	f.t.Helper()
	for _, message := range f.row(ref).Messages {
		states = append(states, message.Delivery)
	}
	return states
}

func receipt(id wire.MessageID, delivery wire.Delivery) func(*wire.Report) {
	return func(r *wire.Report) { r.Conversation.Receipts = []wire.Receipt{{ID: id, Delivery: delivery}} }
}

func TestAMessageWaitsForAWorkerThatIsAwayThroughARestart(t *testing.T) {
	f := start(t, withHistory(t), withMetrics)
	oncall, builder := f.runtime("oncall"), f.runtime("builder", talks)
	ref := f.delegate(oncall, f.detached("job", "builder"))
	builder.ok(wire.MethodProgress, f.report(ref, holding("r")))
	f.leave(builder)
	oncall.say(ref, "use staging")
	same(t, "a message leaves the hold", f.row(ref).State, wire.StateHeld)
	oncall.act(wire.Act{Kind: wire.ActApprove, Ref: ref, Request: "r"})
	contains(t, f.scrape(), `inflight_operator_acts_total{act="message",namespace="test"} 1`)

	f.kill()
	same(t, "after the restart", f.deliveries(ref), []wire.Delivery{wire.DeliveryStored})
	builder, _ = f.attach("builder", serving(ref), talks)
	same(t, "the message comes before the decision", builder.calls(), []wire.Method{peerwire.MethodMessage, wire.MethodDecide})
	same(t, "its text", builder.heard(), "use staging")
	builder.ok(wire.MethodProgress, f.report(ref, receipt(1, wire.DeliveredInTurn)))
	f.leave(builder)
	builder, _ = f.attach("builder", serving(ref), talks)
	same(t, "once it has a receipt", builder.calls(), []wire.Method{wire.MethodDecide})
	same(t, "the delivery", f.deliveries(ref), []wire.Delivery{wire.DeliveredInTurn})
}

func TestAMessageThatCrossesAnEndingSaysWhatBecameOfIt(t *testing.T) {
	f := start(t)
	oncall, builder := f.runtime("oncall"), f.runtime("builder", talks)
	completed, cancelled := f.delegate(oncall, f.detached("completed", "builder")), f.delegate(oncall, f.detached("cancelled", "builder"))
	oncall.say(completed, "too late")
	builder.finish(completed, wire.Completed, "")
	same(t, "behind a result", f.deliveries(completed), []wire.Delivery{wire.DeliveryFailed})
	oncall.refused(peerwire.MethodSend, wire.Send{Ref: completed, Text: "later still"}, wire.CodeTooLate, "already ended")

	oncall.say(cancelled, "in time")
	oncall.say(cancelled, "too late")
	oncall.act(wire.Act{Kind: wire.ActCancel, Ref: cancelled})
	same(t, "behind a cancel", f.deliveries(cancelled), []wire.Delivery{wire.DeliveryUnconfirmed, wire.DeliveryUnconfirmed})
	builder.ok(wire.MethodProgress, f.report(cancelled, func(r *wire.Report) { receipt(1, wire.DeliveredInTurn)(r); r.Final, r.Stopped = true, true }))
	same(t, "after the final report", f.deliveries(cancelled), []wire.Delivery{wire.DeliveredInTurn, wire.DeliveryFailed})
}

func TestAMessageToQueuedWorkFollowsItsAssignmentOrFails(t *testing.T) {
	f := start(t)
	oncall := f.runtime("oncall")
	toOurs, toStock := f.delegate(oncall, f.detached("ours", "builder")), f.delegate(oncall, f.detached("stock", "linter"))
	oncall.say(toOurs, "hello")
	oncall.say(toStock, "hello")
	same(t, "our worker", f.runtime("builder", talks).calls(), []wire.Method{wire.MethodDelegate, peerwire.MethodMessage})
	same(t, "a stock worker", f.join("linter").calls(), []wire.Method{wire.MethodDelegate})
	same(t, "its message", f.deliveries(toStock), []wire.Delivery{wire.DeliveryFailed})
}

func TestUnderMetadataOnlyAMessageOutlivesALinkButNotTheHub(t *testing.T) {
	f := start(t, metadataOnly, withHistory(t))
	planner, builder := f.runtime("planner"), f.runtime("builder", talks)
	ref := f.delegate(planner, f.work("job", "builder"))
	planner.say(ref, content)
	f.leave(builder) // without having read it
	planner.refused(peerwire.MethodSend, wire.Send{Ref: ref, Text: content}, wire.CodePolicyDenied, "metadata_only", "away")
	builder, _ = f.attach("builder", serving(ref), talks)
	same(t, "on its return", builder.heard(), content)
	without(t, "what observers read", f.everythingReadable([]wire.Ref{ref}), content)

	f.kill()
	f.wantNoContentOnDisk()
	same(t, "after a restart", f.deliveries(ref), []wire.Delivery{wire.DeliveryUnconfirmed})
	builder, _ = f.attach("builder", serving(ref), talks)
	same(t, "what the worker is sent", builder.calls(), nil)
	builder.ok(wire.MethodProgress, f.report(ref, receipt(1, wire.DeliveredAsTurn)))
	same(t, "after a receipt", f.deliveries(ref), []wire.Delivery{wire.DeliveredAsTurn})
}

func TestAFollowUpToWorkOverItsBudgetResumesWithANewAllowance(t *testing.T) {
	session, limit := wire.AgentSession{ID: "s", Dir: "/repo", Cost: 2.5}, wire.Budget{MaxCost: 2}
	for name, policy := range map[string]hubtest.Option{"open": trees, "metadata_only": metadataOnly} {
		t.Run(name, func(t *testing.T) {
			f := start(t, policy, withHistory(t), withMetrics)
			planner, builder := f.runtime("planner"), f.runtime("builder", talks)
			work := f.work("job", "builder")
			work.Budget, work.Prompt = limit, content
			ref := f.delegate(planner, work)
			builder.ok(wire.MethodResult, wire.Result{Attempt: ref.Attempt(), Outcome: wire.Outcome{Status: wire.Failed, ErrorKind: wire.ErrorOverBudget}})
			builder.ok(wire.MethodProgress, f.report(ref, func(r *wire.Report) {
				costing(2.5, "USD")(r)
				r.Conversation.Session, r.Final, r.Stopped = session, true, true
			}))

			f.kill()
			planner, work.Follows = f.runtime("planner"), ref
			planner.refused(wire.MethodDelegate, work, wire.CodeNoTarget, "builder is offline")
			builder = f.runtime("builder", talks)
			if name == "metadata_only" {
				f.runtime("oncall").refused(wire.MethodDelegate, work, wire.CodePolicyDenied, "metadata_only", "only the initiator")
			}
			sequel := f.delegate(planner, work)
			given := next[wire.Assignment](builder, wire.MethodDelegate)
			same(t, "the assignment", []any{given.Follows, given.Resume, given.Budget, given.Prompt}, []any{ref, session, limit, content})
			same(t, "what each has spent", []float64{f.row(ref).Usage.Cost, f.row(sequel).Usage.Cost}, []float64{2.5, 0})
			work.DelegationID = "rival"
			planner.refused(wire.MethodDelegate, work, wire.CodeDuplicate, "already continuing")
			contains(t, f.scrape(), `inflight_operator_acts_total{act="follow-up",namespace="test"} 1`)
			if name == "metadata_only" {
				without(t, "what observers read", f.everythingReadable([]wire.Ref{ref, sequel}), content)
				f.wantNoContentOnDisk()
			}
		})
	}
}
