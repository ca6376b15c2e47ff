package worker

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"inflight/internal/node/plugin"
	"inflight/internal/node/proc"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/peertest"
	_ "inflight/internal/testkit/seedtest"
	"inflight/model/wire"
)

func TestRefusals(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) { s.slots = 2 })
	a, b := r.assign("a", "@wait go"), r.assign("b", "@wait go")
	r.expect(r.assign("a"), wire.Failed, "already in flight")
	r.expect(r.assign("c"), wire.Failed, "local delegation capacity (2/2)")
	if active := r.worker.Active(); active != 2 {
		t.Errorf("Active = %d", active)
	}
	r.touch("go")
	r.expect(a, wire.Completed)
	r.expect(b, wire.Completed)
}

func TestCeilingFollowsThePoolAndEachAck(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) { s.slots, s.Config.Pool.MaxSessions = 2, 1 })
	r.assign("a", "@hang")
	r.expect(r.assign("b"), wire.Failed, "(1/1)")
	roomier := r.setup.Config
	roomier.Pool.MaxSessions = 10
	r.worker.Reload(roomier)
	r.inTool(r.assign("b", "@hang second"), "second")
	r.expect(r.assign("c"), wire.Failed, "(2/2)")
}

func TestBadRequests(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, method := range []wire.Method{wire.MethodDelegate, wire.MethodCancel, wire.MethodDecide} {
		if err := r.hub.Call(method, map[string]int{"admission": 1}); wire.CodeOf(err) != wire.CodeInvalidParams {
			t.Errorf("%s: %v", method, err)
		}
	}
	if err := r.hub.Call(wire.MethodResult, wire.Empty{}); wire.CodeOf(err) != wire.CodeMethodNotFound {
		t.Errorf("a frame for the primary was taken: %v", err)
	}
}

func TestCancelMustMatchIDAndAdmission(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	old := r.assign("d", "done")
	r.expect(old, wire.Completed)
	current := r.assign("d", "@wait go", "@reply untouched")
	r.cancel(old)
	r.cancel(wire.Attempt{DelegationID: "other", Admission: current.Admission})
	r.touch("go")
	r.expect(current, wire.Completed, "untouched")
}

// The cancel comes at the last moment at which it can still be on the way.
func TestCancelRightBehindItsAssignmentNeverStartsTheAgent(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) {
		s.Tools = func(wire.Assignment) (*plugin.MCPServer, func()) {
			t.Error("the agent was being started")
			return nil, nil
		}
	})
	r.worker.catchUpLimit = watchdog
	a := r.assignment("d", "hi")
	r.hub.BeforePong(func() { r.hub.Write(wire.EncodeNotification(wire.MethodCancel, wire.Cancel{Attempt: a.Attempt})) })
	r.expect(r.send(a), wire.Cancelled)
}

func TestHubThatAnswersNoPingStillGetsItsWorkDone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.worker.catchUpLimit = time.Millisecond
	resume := make(chan struct{})
	defer close(resume)
	r.hub.BeforePong(func() { <-resume })
	r.hub.Write(wire.EncodeNotification(wire.MethodDelegate, r.assignment("d", "@pid agent")))
	r.pid("agent")
}

func TestWorkCancelledWhileQueuedNeverStarts(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) { s.agent(acptest.LogTo + "started") })
	gate := r.worker.slots.request()
	a := r.assign("d", "hi")
	r.report(a, func(got wire.Report) bool { return got.Phase == wire.PhaseQueued })
	r.cancel(a)
	r.worker.slots.giveBack(gate)
	if text := r.expect(a, wire.Cancelled); text != "" || !r.final(a).Stopped || r.exists("started") {
		t.Errorf("error %q, started %v", text, r.exists("started"))
	}
}

func TestRetryOnOneSlotWaitsForTheTeardown(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	stuck := r.assign("d", "@ignore-cancel", "@pid agent", "@hang psql")
	r.inTool(stuck, "psql")
	r.cancel(stuck)
	retry := r.assign("d", fmt.Sprintf("@run kill -0 %d 2>/dev/null && echo overlapped || echo alone", r.pid("agent")))
	r.expect(stuck, wire.Cancelled)
	r.expect(retry, wire.Completed, "alone")
}

func TestResultGoesBeforeASlowTeardown(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	// The agent ignores SIGTERM, so it lives for the whole grace period. A stalled machine can sleep
	// through that period once; a worker that tears down first misses it on every try.
	for try := range 3 {
		pidFile := fmt.Sprint("agent", try)
		a := r.assign("d", "@ignore-cancel", "@pid "+pidFile, "@reply done")
		r.expect(a, wire.Completed)
		resultCameFirst := acptest.Alive(r.pid(pidFile))
		if r.final(a).Stopped != proc.CanConfirm || acptest.Alive(r.pid(pidFile)) {
			t.Fatal("the final report did not follow the teardown")
		}
		if resultCameFirst {
			return
		}
	}
	t.Error("the result waited for the teardown")
}

func TestAgentThatStopsReadingCanStillBeCancelled(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) { s.agent(acptest.Deaf) })
	a := r.assign("d", fmt.Sprintf("%*s", wire.MaxPromptBytes, "more than a pipe holds"))
	r.report(a, func(got wire.Report) bool { return got.Phase == wire.PhaseWorking })
	r.cancel(a)
	r.expect(a, wire.Cancelled)
	if r.final(a).Stopped != proc.CanConfirm {
		t.Error("not stopped")
	}
}

func TestHubThatTakesNoResultsMeetsABound(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) { s.stock = true })
	r.hub.Ignore(wire.MethodResult)
	late := r.assignment("late")
	late.Deadline = wire.At(late.Deadline.AddDate(-1, 0, 0))
	for range maxUnreported {
		r.hub.Write(wire.EncodeNotification(wire.MethodDelegate, late))
	}
	if err := r.hub.Call(wire.MethodDelegate, late); wire.CodeOf(err) != wire.CodeSaturated {
		t.Errorf("past the bound: %v", err)
	}
	r.hub.HangUp()
	<-r.worker.unreported.none()
}

// idle waits for every job to be over, and checks that none has left anything behind.
func (r *rig) idle() {
	r.t.Helper()
	w := r.worker
	<-w.agents.none()
	<-w.unreported.none()
	w.slots.mu.Lock()
	defer w.slots.mu.Unlock()
	if w.slots.taken != 0 || len(w.slots.waiting) != 0 || w.Active() != 0 || !w.Idle() {
		r.t.Errorf("%d slots taken, %d waiting, %d active", w.slots.taken, len(w.slots.waiting), w.Active())
	}
}

func TestAnyOrderOfWorkAndCancelsEndsEachAttemptOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) { s.slots = 3 })
	r.run("open the location")
	steps := rapid.SliceOfN(rapid.IntRange(0, 1<<20), 300, 300).Example(1)
	prompts := []string{"done", "@hang", "@hang tool", "@fail no", "@exit 1", "@burst 100"}
	var attempts []wire.Attempt
	for _, n := range steps {
		if n%5 < 2 || len(attempts) == 0 {
			attempts = append(attempts, r.assign(wire.DelegationID(fmt.Sprint(n/5%5)), prompts[n/25%len(prompts)]))
		} else if a := attempts[len(attempts)-1-n/5%min(len(attempts), 6)]; n%5 < 4 {
			r.cancel(a)
		} else {
			r.report(a, func(wire.Report) bool { return true })
		}
	}
	for _, a := range attempts {
		r.cancel(a)
	}
	r.idle()
	results, finals := map[wire.Attempt]int{}, map[wire.Attempt]int{}
	for _, result := range peertest.All[wire.Result](r.hub, wire.MethodResult) {
		results[result.Attempt]++
	}
	for _, report := range peertest.All[wire.Report](r.hub, wire.MethodProgress) {
		if finals[report.Attempt] > 0 {
			t.Errorf("%v was reported after its final report", report.Attempt)
		}
		if report.Final {
			finals[report.Attempt]++
		}
	}
	for _, a := range attempts {
		if results[a] != 1 || finals[a] != 1 {
			t.Errorf("%v: %d results, %d final reports", a, results[a], finals[a])
		}
	}
}

func TestAThousandSessionsLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	const slots, agent = 8, `for id in 1 2 3; do read line; echo '{"id":'$id',"result":{"sessionId":"s","stopReason":"end_turn"}}'; done`
	r := newRig(t, func(s *setup) {
		s.stock, s.slots, s.Config.Agent.Command, s.Config.Agent.Args = true, slots, "sh", []string{"-c", agent}
	})
	for range 1000 / slots {
		var batch [slots]wire.Attempt
		for i := range batch {
			batch[i] = r.assign(wire.DelegationID(fmt.Sprint(r.last)), "hi")
		}
		for _, a := range batch {
			r.expect(a, wire.Completed)
		}
		r.hub.ClearLog()
	}
	r.idle()
}

func BenchmarkDelegation(b *testing.B) {
	r := newRig(b)
	r.run("open the location")
	b.ReportAllocs()
	for b.Loop() {
		r.hub.ClearLog()
		r.final(r.assign("d", "hello"))
	}
}

func BenchmarkBurstOf50000Updates(b *testing.B) {
	r := newRig(b)
	r.run("open the location")
	b.ReportAllocs()
	for b.Loop() {
		r.run("@burst 50000")
	}
}
