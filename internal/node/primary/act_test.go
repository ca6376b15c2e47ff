package primary

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/internal/testkit/peertest"
	"inflight/model/wire"
)

func (r *rig) startAct(act wire.Act) func() (wire.ActedReply, error) {
	return start(func() (wire.ActedReply, error) { return r.Act(r.t.Context(), act) })
}

func (r *rig) startRecall(ref wire.Ref) func() (wire.WholeReply, error) {
	return start(func() (wire.WholeReply, error) { return r.Recall(r.t.Context(), ref) })
}

func TestOurHubGetsActsAndRecallsWhole(t *testing.T) {
	r := connected(t, wire.Primary, ours)
	act, acted, whole := fieldguard.Full[wire.Act](), fieldguard.Full[wire.Acted](), fieldguard.Full[wire.Whole]()
	acting := r.startAct(act)
	frame := r.hub.Expect(wire.MethodAct)
	r.hub.Answer(frame, acted)
	if got, err := acting(); err != nil || !cmp.Equal(peertest.Decode[wire.Act](r.t, frame.Params), act) || !cmp.Equal(got.Acted, acted) {
		t.Errorf("sent %s, got %+v, %v", frame.Params, got, err)
	}
	recalling := r.startRecall(act.Ref)
	r.hub.Answer(r.hub.Expect(wire.MethodRecall), whole)
	if got, err := recalling(); err != nil || !cmp.Equal(got.Whole, whole) {
		t.Errorf("got %+v, %v", got, err)
	}
	recalling = r.startRecall(act.Ref)
	r.hub.Refuse(r.hub.Expect(wire.MethodRecall), wire.CodePolicyDenied, "no grant")
	_, err := recalling()
	acting = r.startAct(act)
	r.hub.Refuse(r.hub.Expect(wire.MethodAct), wire.CodeTooLate, "already ended")
	if _, late := acting(); fmt.Sprint(err, "; ", late) != "no grant; already ended" {
		t.Errorf("got %v and %v, want the hub's words alone", err, late)
	}
}

func TestOnAStockHubAnActCancelsOnlyOurOwnExactAttempt(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	spawned := r.spawn(spawnOp("d"))
	for want, act := range map[string]wire.Act{
		"a stock hub cannot approve":  {Kind: wire.ActApprove, Ref: spawned.Ref},
		"a stock hub cannot cordon":   {Kind: wire.ActCordon, Agent: "heron"},
		"d#2 was not initiated here":  {Kind: wire.ActCancel, Ref: wire.Ref{ID: "d", Admission: 2}},
		"e#1 was not initiated here":  {Kind: wire.ActCancel, Ref: wire.Ref{ID: "e", Admission: 1}},
		"d#1 was not initiated here,": {Kind: wire.ActCancel, Ref: wire.Ref{Boot: "another hub's", ID: "d", Admission: 1}},
	} {
		_, err := r.Act(t.Context(), act)
		wantError(t, err, want)
	}
	_, err := r.Act(t.Context(), wire.Act{Kind: wire.ActCancel, Ref: wire.Ref{ID: "d"}, DryRun: true})
	testkit.Must(t, err)
	r.wantSilence()

	act := wire.Act{Kind: wire.ActCancel, Ref: spawned.Ref, User: "ana"}
	acting := r.startAct(act)
	frame := r.hub.Expect(wire.MethodCancel)
	r.hub.Answer(frame, wire.OK{OK: true})
	if _, err := acting(); err != nil || peertest.Decode[wire.Cancel](r.t, frame.Params).Reason != "cancelled by operator ana" {
		t.Errorf("sent %s, got %v", frame.Params, err)
	}
	r.wantState(spawned, "cancelled")
	_, err = r.Act(t.Context(), act)
	wantError(t, err, "d#1 has already ended: cancelled")
}

func TestOurOwnWorkIsRecalledWithoutTheHub(t *testing.T) {
	r := connected(t, wire.Primary, stock)
	op := spawnOp("d")
	spawned := r.spawn(op)
	if got, err := r.Recall(t.Context(), spawned.Ref); err != nil || !cmp.Equal(got.Whole, wire.Whole{Request: op.Request}) {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err := r.Recall(t.Context(), wire.Ref{ID: "e", Admission: 1})
	wantError(t, err, "e#1 was not initiated here")
	r.complete(spawned, "all of it")
	r.drop()
	if got, err := r.Recall(t.Context(), spawned.Ref); err != nil || *got.Outcome.Result != "all of it" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAWorkersSocketNeitherSpawnsNorActs(t *testing.T) {
	r := connected(t, wire.Worker, ours)
	_, err := r.Spawn(t.Context(), spawnOp("d"))
	wantError(t, err, "internal error: this runtime is a worker, not registered as a control-plane primary")
	_, err = r.Act(t.Context(), wire.Act{Kind: wire.ActCancel})
	wantError(t, err, "this is a worker's socket")
	_, err = r.Recall(t.Context(), wire.Ref{})
	wantError(t, err, "this is a worker's socket")
	r.wantSilence()
}
