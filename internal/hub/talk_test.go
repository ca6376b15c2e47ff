package hub_test

import (
	"testing"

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
