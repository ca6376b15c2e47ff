package worker

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/peertest"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// keepingHub is what the scripted hub answers when it offers x/reattach.
type keepingHub struct {
	graceSecs   uint64
	unknown     atomic.Pointer[[]wire.Ref]
	diskFull    atomic.Bool
	transcripts bool // it takes them, and never gets to store any
}

func (h *keepingHub) use(s *setup) { s.keeping = h }

// respond returns nil for what it leaves to the plain hub.
func (h *keepingHub) respond(to wire.Frame) ([]byte, error) {
	switch method := *to.Method; {
	case method == wire.MethodDiscover:
		methods := []wire.OfferedMethod{{Name: wire.MethodProgress}, {Name: wire.MethodReadiness}, {Name: wire.MethodAct}, {Name: peerwire.MethodReattach}}
		if h.transcripts {
			methods = append(methods, wire.OfferedMethod{Name: peerwire.MethodTranscribe})
		}
		return wire.EncodeResult(*to.ID, wire.Offer{Methods: methods})
	case method == peerwire.MethodTranscribe:
		var batch peerwire.EntryBatch
		if err := wire.Unmarshal(to.Params, &batch); err != nil {
			return nil, err
		}
		return wire.EncodeResult(*to.ID, peerwire.EntryReceipt{Received: batch.After + wire.Seq(len(batch.Entries)), MaxFrameBytes: wire.MaxFrameBytes})
	case method == peerwire.MethodReattach:
		answer := peerwire.Reattached{GraceSecs: h.graceSecs}
		if unknown := h.unknown.Load(); unknown != nil {
			answer.Unknown = *unknown
		}
		return wire.EncodeResult(*to.ID, answer)
	case method == wire.MethodResult && h.diskFull.CompareAndSwap(true, false):
		return wire.EncodeError(*to.ID, wire.Errorf(wire.CodeInternal, "the disk is full"))
	}
	return nil, nil
}

func withGrace(s *setup) { s.keeping = &keepingHub{graceSecs: 120} }

// cut drops the link, and forgets what the hub had been sent.
func (r *rig) cut() {
	r.worker.mu.Lock()
	l := r.worker.link
	r.worker.mu.Unlock()
	r.hub.HangUp()
	<-l.ctx.Done()
	r.hub.ClearLog()
	r.hub.Ignore()
}

// comeBack connects again, and checks what the worker says that it holds.
func (r *rig) comeBack(holding ...wire.Attempt) {
	r.t.Helper()
	r.connect()
	var listed []wire.Attempt
	for _, ref := range peertest.First(r.hub, peerwire.MethodReattach, func(peerwire.Reattach) bool { return true }).Serving {
		listed = append(listed, ref.Attempt())
	}
	if !slices.Equal(listed, holding) {
		r.t.Fatalf("it listed %v, want %v", listed, holding)
	}
}

func TestAnAgentWorksOnThroughADropAndIsNotStartedTwice(t *testing.T) {
	t.Parallel()
	r := newRig(t, withGrace)
	work := r.assignment("d", "@run echo x >> runs", "@tool edit first", "@wait gate", "@run cat runs")
	a := r.send(work)
	r.report(a, func(got wire.Report) bool { return len(got.Ledger) > 0 })
	r.cut()
	r.comeBack(a)
	r.report(a, func(got wire.Report) bool { return len(got.Ledger) > 0 }) // though nothing is new
	r.send(work)
	r.touch("gate")
	if text := r.expect(a, wire.Completed); text != "x" {
		t.Errorf("got %q", text)
	}
	r.final(a)
	r.idle()
	r.cut()
	r.comeBack()
}

func TestAnEndingIsKeptUntilTheHubHasTakenIt(t *testing.T) {
	t.Parallel()
	for _, unanswered := range []wire.Method{wire.MethodResult, wire.MethodProgress} {
		r := newRig(t, withGrace)
		r.hub.Ignore(unanswered)
		a := r.assign("d", "@reply an hour's work")
		r.final(a)
		r.cut()
		r.comeBack(a)
		r.expect(a, wire.Completed, "an hour's work")
		r.final(a)
		r.idle()
	}
}

func TestAResultThatCouldNotBeCommittedIsSentAgain(t *testing.T) {
	t.Parallel()
	hub := &keepingHub{graceSecs: 120}
	hub.diskFull.Store(true)
	r := newRig(t, hub.use)
	r.run("hi")
	r.idle()
	if sent := peertest.All[wire.Result](r.hub, wire.MethodResult); len(sent) != 2 {
		t.Errorf("it sent %d results", len(sent))
	}
}

func TestWorkThatTheHubForgotIsStoppedAndNeverMentioned(t *testing.T) {
	t.Parallel()
	hub := &keepingHub{graceSecs: 120}
	r := newRig(t, hub.use)
	a := r.assign("d", "@pid agent", "@hang")
	agent := r.pid("agent")
	r.cut()
	hub.unknown.Store(&[]wire.Ref{a.Ref("")})
	r.comeBack(a)
	acptest.AwaitGone(t, agent)
	r.idle()
	r.last = 0 // the new hub counts afresh
	r.expect(r.assign("d", "@reply new work"), wire.Completed, "new work")
}

func TestACutOffWorkerStopsItsAgentsBeforeTheGraceEnds(t *testing.T) {
	t.Parallel()
	for _, linkLooksOpen := range []bool{false, true} {
		r, clock := onFakeClock(t, withGrace)
		r.hub.Ignore(wire.MethodHeartbeat)
		a := r.assign("d", "@pid agent", "@hang")
		agent, graceEnds := r.pid("agent"), r.worker.link.session.GraceEnds()
		if !linkLooksOpen {
			r.cut()
		}
		clock.Advance(clock.Until(graceEnds) - stopMargin - time.Second)
		if r.worker.Active() != 1 {
			t.Fatal("it gave up early")
		}
		// A second over, since the worker's timer is late by any step that the clock took while it was being set.
		clock.Advance(2 * time.Second)
		acptest.AwaitGone(t, agent)
		r.cut()
		r.comeBack(a)
		r.expect(a, wire.TargetDisconnected, "cut off from the hub")
		r.final(a)
	}
}

func TestWithNoGraceAgentsStopAtTheDropAndTheStopIsReportedLater(t *testing.T) {
	t.Parallel()
	r := newRig(t, new(keepingHub).use)
	a := r.assign("d", "@pid agent", "@hang")
	agent := r.pid("agent")
	r.cut()
	acptest.AwaitGone(t, agent)
	r.comeBack(a)
	r.expect(a, wire.TargetDisconnected)
	r.final(a)
}

func TestNoAgentStartsUntilStoredCancelsHaveBeenRead(t *testing.T) {
	t.Parallel()
	r := newRig(t, withGrace, func(s *setup) { s.agent(acptest.LogTo + "frames") })
	r.worker.catchUpLimit = watchdog
	gate := r.worker.slots.request()
	a := r.assign("d", "hi")
	r.cut()
	r.worker.slots.giveBack(gate)
	r.hub.BeforePong(func() { r.hub.Write(wire.EncodeNotification(wire.MethodCancel, wire.Cancel{Attempt: a})) })
	r.comeBack(a)
	r.expect(a, wire.Cancelled)
	if r.final(a); r.exists("frames") {
		t.Error("the agent was started")
	}
}

func TestAHoldSurvivesADropAndUsesUpNoRunTime(t *testing.T) {
	t.Parallel()
	r, clock := onFakeClock(t, withGrace, func(s *setup) { s.Config.Agent.Permissions = config.Ask })
	work := r.assignment("d", "@ask rm -rf build", "@hang psql")
	work.RunSecs = 30
	a := r.send(work)
	isHeld := func(got wire.Report) bool { return got.Hold != nil }
	decision := wire.Decision{Attempt: a, Request: r.report(a, isHeld).Hold.Request, Approve: true}
	r.cut()
	clock.Advance(time.Minute)
	r.comeBack(a)
	if again := r.report(a, isHeld).Hold.Request; again != decision.Request {
		t.Fatalf("the request became %s", again)
	}
	testkit.Must(t, r.hub.Call(wire.MethodDecide, decision), r.hub.Call(wire.MethodDecide, decision))
	decision.Approve = false
	if err := r.hub.Call(wire.MethodDecide, decision); wire.CodeOf(err) != wire.CodeTooLate {
		t.Errorf("the opposite decision: %v", err)
	}
	r.inTool(a, "psql")
	clock.Advance(29 * time.Second)
	if r.worker.Active() != 1 {
		t.Fatal("the hold used up its time")
	}
	testkit.Eventually(t, "its run time is used up", func() bool {
		clock.Advance(10 * time.Millisecond)
		return r.worker.Active() == 0
	})
	r.expect(a, wire.Timeout)
}

func TestADrainWaitsForAHubThatIsAwayToTakeItsResults(t *testing.T) {
	t.Parallel()
	r := newRig(t, withGrace, func(s *setup) { s.Config.Pool.DrainSecs = 3600 })
	a := r.assign("d", "@pid agent", "@wait gate", "@reply done")
	r.pid("agent")
	r.cut()
	r.touch("gate")
	drained := make(chan struct{})
	go func() { r.worker.Drain(t.Context()); close(drained) }()
	testkit.Eventually(t, "it is draining", func() bool { return r.worker.Readiness().Draining })
	<-r.worker.agents.none()
	r.comeBack(a)
	<-drained
	r.expect(a, wire.Completed, "done")
	if first := peertest.All[wire.Readiness](r.hub, wire.MethodReadiness)[0]; !first.Draining {
		t.Error("it came back as if it took work")
	}
}

func TestATranscriptGoesOnAfterTheFinalReportAndDoesNotHoldUpClose(t *testing.T) {
	t.Parallel()
	r := newRig(t, (&keepingHub{graceSecs: 120, transcripts: true}).use)
	r.hub.Ignore(peerwire.MethodTranscribe)
	r.final(r.assign("d", "hi"))
	testkit.Eventually(t, "the final report is taken", func() bool { return len(r.worker.Serving()) == 0 })
	r.cut()
	r.comeBack()
	peertest.First(r.hub, peerwire.MethodTranscribe, func(batch peerwire.EntryBatch) bool {
		return slices.ContainsFunc(batch.Entries, func(e wire.Entry) bool { return e.Kind == wire.EntryEnd && e.Status == wire.Completed })
	})
	r.worker.Close()
}
