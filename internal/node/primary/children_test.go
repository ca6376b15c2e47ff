package primary

import (
	"testing"
	"time"

	"inflight/internal/testkit"
	"inflight/internal/testkit/peertest"
	"inflight/model/wire"
)

func (r *rig) adopt(id wire.DelegationID, left time.Duration) (child wire.SpawnOp, release func()) {
	child = spawnOp(id + "-child")
	child.Token, release = r.Adopt(wire.Assignment{
		Attempt: wire.Attempt{DelegationID: id, Admission: 40}, Deadline: wire.At(r.clock.Now().Add(left)),
	})
	return child, release
}

func TestAChildNamesItsParentAndDoesNotOutliveIt(t *testing.T) {
	r := connected(t, wire.Worker, stock)
	for left, want := range map[time.Duration]time.Duration{time.Minute: time.Minute, time.Hour: 300 * time.Second} {
		op, _ := r.adopt("p", left)
		wait, frame := r.startSpawn(t.Context(), op)
		r.admit(frame)
		sent := peertest.Decode[wire.Delegate](r.t, frame.Params)
		if _, err := wait(); err != nil || *sent.ParentID != "p" || *sent.ParentAdmission != 40 || r.clock.Until(sent.Deadline.Time) != want {
			t.Errorf("sent %s, got %v", frame.Params, err)
		}
	}
}

func TestAnAgentReachesOnlyItsOwnHandles(t *testing.T) {
	r := connected(t, wire.Worker, stock)
	mine, _ := r.adopt("a", time.Hour)
	theirs, _ := r.adopt("b", time.Hour)
	spawned := r.spawn(mine)
	_, err := r.Check(wire.CheckOp{Handle: spawned.Handle, Caller: mine.Caller})
	testkit.Must(t, err)
	for _, caller := range []wire.Caller{theirs.Caller, {}} {
		_, err = r.Await(t.Context(), wire.AwaitOp{Handle: spawned.Handle, Caller: caller})
		wantError(t, err, "unknown handle token")
		_, err = r.Cancel(t.Context(), wire.CancelOp{Handle: spawned.Handle, Caller: caller})
		wantError(t, err, "unknown handle token")
	}
	theirs.Parent = &spawned.Handle
	_, err = r.Spawn(t.Context(), theirs)
	wantError(t, err, "unknown parent handle token")
	r.wantSilence()
}

func TestReleaseRevokesTheCredentialAndCancelsLiveChildren(t *testing.T) {
	r := connected(t, wire.Worker, stock)
	op, release := r.adopt("p", time.Hour)
	other, _ := r.adopt("q", time.Hour)
	live, ended := r.spawn(op), r.spawn(op)
	r.spawn(other)
	r.complete(ended, "done")
	wait, unacked := r.startSpawn(t.Context(), op)

	release()
	release()
	wantCancel := func(attempt wire.Attempt) {
		t.Helper()
		frame := r.hub.Expect(wire.MethodCancel)
		if got := peertest.Decode[wire.Cancel](r.t, frame.Params); got != (wire.Cancel{Attempt: attempt, Reason: "its parent p#40 ended"}) {
			t.Errorf("got %+v", got)
		}
		r.hub.Answer(frame, wire.OK{OK: true})
	}
	wantCancel(live.Ref.Attempt())
	wantCancel(r.admit(unacked))
	_, _ = wait()
	r.Wait()
	r.wantSilence()

	_, err := r.Spawn(t.Context(), op)
	wantError(t, err, "unknown agent credential")
	_, err = r.ListAgents(t.Context(), wire.ListAgentsOp{Caller: op.Caller})
	wantError(t, err, "unknown agent credential")
	if len(r.parents) != 1 || len(r.history.live) != 1 {
		t.Errorf("%d parents and %d live are left", len(r.parents), len(r.history.live))
	}
}
