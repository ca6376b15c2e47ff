package primary

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"inflight/internal/testkit"
	"inflight/internal/testkit/peertest"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// pastTheGrace is longer than the grace, and the heartbeat interval that [rig.welcome] acks.
const pastTheGrace = 25 * time.Hour

func wantCode(t *testing.T, err error, code wire.Code) {
	t.Helper()
	if wire.CodeOf(err) != code {
		t.Fatalf("got %v with code %d, want code %d", err, wire.CodeOf(err), code)
	}
}

func detachedOp(id wire.DelegationID) wire.SpawnOp {
	op := spawnOp(id)
	op.Detached = true
	return op
}

func TestAnAwaitGoesOnThroughADropAndARestart(t *testing.T) {
	r := connected(t, wire.Primary, durable)
	over, spawned := r.spawn(spawnOp("over")), r.spawn(spawnOp("d"))
	r.complete(over, "early")
	secret, wait := r.listed.Secret, r.startAwait(spawned)
	r.drop()
	r.wantState(spawned, "running")
	r.identity.Boot = "next"
	r.reconnect(durable)
	if !slices.Equal(r.listed.Awaiting, []wire.Ref{spawned.Ref}) || r.listed.Secret != secret || secret == "" {
		t.Errorf("it listed %+v", r.listed)
	}
	r.complete(spawned, "kept")
	if reply, err := wait(); err != nil || wire.Text(reply.Result) != "kept" {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestWorkThatTheNextHubDoesNotKnowIsLost(t *testing.T) {
	for _, next := range []hubKind{durable, ours, stock} {
		r := connected(t, wire.Primary, durable)
		spawned := r.spawn(detachedOp("d"))
		r.drop()
		r.reattached.Unknown = []wire.Ref{spawned.Ref}
		r.reconnect(next)
		r.complete(spawned, "of other work with the same name")
		r.wantState(spawned, "no such delegation is tracked (control-plane connection dropped")
	}
}

func TestWithNoGraceOnlyDetachedWorkSurvivesADrop(t *testing.T) {
	r := dialling(t, wire.Primary)
	r.reattached.GraceSecs = 0
	r.welcome(durable)
	attached, detached := r.spawn(spawnOp("a")), r.spawn(detachedOp("d"))
	r.drop()
	r.wantState(attached, "no such delegation is tracked")
	r.wantState(detached, "running")
}

func TestPastTheGraceAnAwaitSaysUnknownAndTheHandleStaysGood(t *testing.T) {
	r := connected(t, wire.Primary, durable)
	attached, detached := r.spawn(spawnOp("a")), r.spawn(detachedOp("d"))
	wait := r.startAwait(attached)
	r.drop()
	r.clock.Advance(pastTheGrace) // which is also far past the deadline
	_, err := wait()
	wantCode(t, err, wire.CodeOutcomeUnknown)
	r.wantState(detached, "running")
	r.welcome(durable)
	r.complete(attached, "finished in time")
	r.wantState(attached, "completed: finished in time")
}

func TestASpawnWhoseAnswerWasLostIsSentAgainWithItsKey(t *testing.T) {
	r := connected(t, wire.Primary, durable)
	wait, first := r.startSpawn(t.Context(), spawnOp("d"))
	r.drop()
	r.identity.Boot = "next"
	r.reconnect(durable)
	again := r.hub.Expect(wire.MethodDelegate)
	was, is := peertest.Decode[wire.Delegate](t, first.Params), peertest.Decode[wire.Delegate](t, again.Params)
	if was.Key == "" || is.Key != was.Key || is.Deadline != was.Deadline {
		t.Errorf("it sent %s, and then %s", first.Params, again.Params)
	}
	r.hub.Answer(again, wire.Admitted{Attempt: wire.Attempt{DelegationID: "d", Admission: 7}, Boot: "boot"})
	if spawned, err := wait(); err != nil || spawned.Ref != (wire.Ref{Boot: "boot", ID: "d", Admission: 7}) {
		t.Errorf("got %+v, %v", spawned, err)
	}
}

func TestASpawnInDoubtIsNotRepeatedToAHubThatHasLostItsKey(t *testing.T) {
	for before, after := range map[peerwire.StoreID]peerwire.StoreID{"": "", "store": "another"} {
		r := dialling(t, wire.Primary)
		r.reattached.Store = before
		r.welcome(durable)
		wait, _ := r.startSpawn(t.Context(), spawnOp("d"))
		r.drop()
		r.identity.Boot, r.reattached.Store = "next", after
		r.reconnect(durable)
		_, err := wait()
		wantCode(t, err, wire.CodeOutcomeUnknown)
		r.wantSilence()
	}
}

func TestANewSpawnWaitsOutABlip(t *testing.T) {
	r := connected(t, wire.Primary, durable)
	r.spawn(spawnOp("first"))
	r.drop()
	wait := start(func() (wire.SpawnedReply, error) { return r.Spawn(t.Context(), spawnOp("d")) })
	_, err := r.Act(t.Context(), wire.Act{Kind: wire.ActCordon})
	wantCode(t, err, wire.CodeNotSent) // a person would rather know
	r.reconnect(durable)
	r.admit(r.hub.Expect(wire.MethodDelegate))
	_, err = wait()
	testkit.Must(t, err)
}

func TestACancelWhoseAnswerWasLostIsFoundOut(t *testing.T) {
	for _, arrived := range []bool{false, true} {
		r := connected(t, wire.Primary, durable)
		spawned := r.spawn(spawnOp("d"))
		wait := r.startCancel(spawned)
		r.hub.Expect(wire.MethodCancel)
		r.drop()
		r.reconnect(durable)
		if again := r.hub.Expect(wire.MethodCancel); arrived {
			r.push(wire.MethodResult, cancelled(spawned.Ref.Attempt()))
			r.hub.Refuse(again, wire.CodePolicyDenied, "delegation is not in flight for this instance")
		} else {
			r.hub.Answer(again, wire.OK{OK: true})
		}
		_, err := wait()
		testkit.Must(t, err)
		r.wantState(spawned, "cancelled")
	}
}

func TestAnActWhoseAnswerWasLostIsUnknown(t *testing.T) {
	for _, kind := range []hubKind{ours, durable} {
		r := connected(t, wire.Primary, kind)
		act := func() (wire.ActedReply, error) { return r.Act(t.Context(), wire.Act{Kind: wire.ActApprove}) }
		wait := start(act)
		r.hub.Refuse(r.hub.Expect(wire.MethodAct), wire.CodeTooLate, "it has ended")
		_, err := wait()
		wantCode(t, err, wire.CodeTooLate)
		wait = start(act)
		r.hub.Expect(wire.MethodAct)
		r.drop()
		_, err = wait()
		wantCode(t, err, wire.CodeOutcomeUnknown)
	}
}

func TestAChildWhoseParentEndedDuringADropIsCancelledOnTheReturn(t *testing.T) {
	r := connected(t, wire.Worker, durable)
	token, release := r.Adopt(wire.Assignment{Attempt: wire.Attempt{DelegationID: "p", Admission: 90}, RunSecs: 60, Deadline: wire.At(r.clock.Now())})
	op := spawnOp("child")
	op.Token = token
	wait, frame := r.startSpawn(t.Context(), op)
	if sent := peertest.Decode[wire.Delegate](t, frame.Params); !sent.Deadline.After(r.clock.Now()) {
		t.Errorf("the deadline was cut to one that holds have moved: %s", frame.Params)
	}
	child := r.admit(frame)
	testkit.Value(wait())
	op.Detached = true
	_, err := r.Spawn(t.Context(), op)
	wantError(t, err, "a child ends with its parent")
	r.drop()
	release()
	r.reconnect(durable)
	if got := peertest.Decode[wire.Cancel](t, r.hub.Expect(wire.MethodCancel).Params); got.Attempt != child {
		t.Errorf("it cancelled %+v", got)
	}
}

func TestTheLimitOnADeadlineIsTheHubs(t *testing.T) {
	r := dialling(t, wire.Primary)
	r.identity.MaxDeadlineSecs = 7200
	r.welcome(durable)
	op := spawnOp("d")
	op.DeadlineSecs = 7200
	r.spawn(op)
	op.DeadlineSecs = 9001
	wait := start(func() (wire.SpawnedReply, error) { return r.Spawn(t.Context(), op) })
	r.hub.Answer(r.hub.Expect(wire.MethodWhoami), r.identity)
	_, err := wait()
	wantError(t, err, "deadline_secs must be within 1..=7200")
}

func TestAnOlderHubIsNeverAskedToDetachOrQueue(t *testing.T) {
	for _, kind := range []hubKind{stock, ours} {
		r := connected(t, wire.Primary, kind)
		detached, queued, urgent := detachedOp("d"), spawnOp("q"), spawnOp("u")
		queued.Queue, urgent.Priority = true, 1
		for _, op := range []wire.SpawnOp{detached, queued, urgent} {
			_, err := r.Spawn(t.Context(), op)
			wantError(t, err, "this hub cannot detach or queue work")
		}
		if _, frame := r.startSpawn(t.Context(), spawnOp("plain")); strings.Contains(string(frame.Params), `"key"`) {
			t.Errorf("it sent %s", frame.Params)
		}
	}
}

func TestDetachedWorkGivesUpItsHandleSoThatTheListFitsAFrame(t *testing.T) {
	r := connected(t, wire.Primary, durable)
	attached := r.spawn(spawnOp("attached"))
	var spawned []wire.SpawnedReply
	for i := range 12 {
		spawned = append(spawned, r.spawn(detachedOp(wire.DelegationID(fmt.Sprintf("%100000d", i)))))
	}
	r.wantState(attached, "running")
	r.wantState(spawned[0], "no such delegation is tracked (newer work has taken its handle")
	r.wantState(spawned[11], "running")
	r.drop()
	r.reconnect(durable) // the scripted hub reads no frame over the limit
}

func TestASpawnJustAfterARestartWaitsForItsWorkerToReturn(t *testing.T) {
	r := connected(t, wire.Primary, durable)
	refused := func(id wire.DelegationID) func() (wire.SpawnedReply, error) {
		wait, frame := r.startSpawn(t.Context(), spawnOp(id))
		r.hub.Refuse(frame, wire.CodeNoTarget, "heron is offline")
		return wait
	}
	_, err := refused("before")()
	wantCode(t, err, wire.CodeNoTarget)
	r.drop()
	r.reconnect(durable)

	wait := refused("d")
	var admitted atomic.Bool
	ticked := start(func() (struct{}, error) {
		testkit.Eventually(t, "the spawn is sent again", func() bool {
			r.clock.Advance(respawnPause / 25)
			return admitted.Load()
		})
		return struct{}{}, nil
	})
	r.admit(r.hub.Expect(wire.MethodDelegate))
	admitted.Store(true)
	_, _ = ticked()
	_, err = wait()
	testkit.Must(t, err)

	r.clock.Advance(redialWindow)
	_, err = refused("later")()
	wantCode(t, err, wire.CodeNoTarget)
}
