package hub_test

import (
	"context"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"inflight/internal/hub"
	"inflight/internal/hub/store"
	"inflight/internal/testkit"
	"inflight/model/wire"
)

func TestWorkOutlivesTheHub(t *testing.T) {
	stop := func(f *fleet) { // on a clock that never moves, so it must not wait for the work
		testkit.Must(f.t, f.Shutdown(context.Background()))
		f.Restart()
	}
	for name, restart := range map[string]func(*fleet){"killed": (*fleet).kill, "stopped": stop} {
		t.Run(name, func(t *testing.T) {
			f := start(t, trees, withHistory(t))
			planner, builder, linter := f.runtime("planner"), f.runtime("builder"), f.runtime("linter")
			parent := f.delegate(planner, f.work("parent", "builder"))
			child := f.delegate(builder, f.child(parent, "child", "linter"))
			done := f.delegate(planner, f.work("done", "linter"))
			queued := f.delegate(planner, f.detached("queued", "tester"))
			long := strings.Repeat("x", 100_000)
			linter.finish(done, wire.Completed, long)
			f.pass(2 * time.Minute)
			for _, p := range []*peer{planner, builder, linter} {
				f.leave(p)
			}

			restart(f)
			row := f.row(parent)
			same(t, "the row", []any{row.State, row.WorkerAwayUntil, row.Children}, []any{wire.StateRunning, f.now().Shifted(grace), []wire.Ref{child}})
			planner = f.back("planner", awaiting(parent, done))
			same(t, "a result from the store", *next[wire.Result](planner, wire.MethodResult).Result, long)
			planner.refused(wire.MethodDelegate, f.work("parent", "builder"), wire.CodeDuplicate)
			same(t, "the queued prompt", next[wire.Assignment](f.runtime("tester"), wire.MethodDelegate).Prompt, "Do queued")
			same(t, "its boot", f.row(queued).Ref, queued)

			linter = f.back("linter", serving(child, done))
			same(t, "a cancel by the old name", f.join("oncall").act(wire.Act{Kind: wire.ActCancel, Ref: parent}).Children, []wire.Ref{child})
			same(t, "what the child's worker is sent", linter.calls(), []wire.Method{wire.MethodCancel})
			same(t, "the result", next[wire.Result](planner, wire.MethodResult).Status, wire.Cancelled)
		})
	}
}

func TestAKilledHubEndsTheWorkOfPeersThatCannotComeBack(t *testing.T) {
	f := start(t, withHistory(t))
	planner, stock := f.runtime("planner"), f.join("triage")
	f.runtime("builder")
	f.join("linter")
	onStock, fromStock := f.delegate(planner, f.work("on stock", "linter")), f.delegate(stock, f.work("from stock", "builder"))
	f.kill()
	same(t, "the states", []any{f.row(onStock).State, f.row(fromStock).State}, []any{wire.StateLost, wire.StateCancelled})
	same(t, "the lost row keeps its registration", f.row(onStock).ServedBy != 0, true)
	contains(t, *next[wire.Result](f.back("planner", awaiting(onStock)), wire.MethodResult).Error, "outcome is unknown")
	same(t, "what its worker is sent", f.back("builder", serving(fromStock)).calls(), []wire.Method{wire.MethodCancel})
}

func TestAHubWithNoStoreKnowsNothingAfterARestart(t *testing.T) {
	f := start(t)
	builder := f.runtime("builder")
	ref := f.delegate(f.runtime("planner"), f.detached("job", "builder"))
	f.Restart()
	builder.closedWith(websocket.CloseServiceRestart, "")
	same(t, "its cancel", next[wire.Cancel](builder, wire.MethodCancel).Attempt, ref.Attempt())
	f.delegate(f.runtime("planner"), f.detached("job", "builder")) // the same id and admission
	_, answer := f.attach("builder", serving(ref))
	same(t, "unknown", answer.Unknown, []wire.Ref{ref})
}

func TestASpawnThatIsSentAgainIsAdmittedOnce(t *testing.T) {
	f := start(t, roomy, withHistory(t))
	planner, builder := f.runtime("planner"), f.runtime("builder", slots(5000))
	work := f.detached("job", "builder")
	work.Key = "k"
	ack := call[wire.Admitted](planner, wire.MethodDelegate, work)
	work.Resent = true
	same(t, "while it runs", call[wire.Admitted](planner, wire.MethodDelegate, work), ack)
	builder.finish(ack.Ref(ack.Boot), wire.Completed, "once")
	f.final(builder, ack.Ref(ack.Boot), true)

	filler := f.join("triage")
	f.burst(filler, hub.MaxRecent, f.work("filler-", "builder"))
	f.leave(filler) // which pushes it out of memory
	f.kill()
	planner = f.runtime("planner")
	same(t, "from the store", call[wire.Admitted](planner, wire.MethodDelegate, work), ack)
	same(t, "its result", *next[wire.Result](planner, wire.MethodResult).Result, "once")
	work.DelegationID = "another"
	planner.refused(wire.MethodDelegate, work, wire.CodeInvalidParams, "key")
}

func TestNothingLeavesBeforeItsCommitAndHeartbeatsGoOn(t *testing.T) {
	d := newDisk(t)
	f := start(t, d.option())
	planner, builder := f.runtime("planner"), f.runtime("builder")
	running := f.delegate(planner, f.work("running", "builder"))
	builder.drain()
	resume := d.stall(t)
	planner.Send(wire.MethodDelegate, f.work("job", "builder"))
	<-d.waiting
	planner.Send(wire.MethodCancel, wire.Cancel{Attempt: running.Attempt()})
	id := planner.Send(wire.MethodHeartbeat, wire.Heartbeat{})
	same(t, "the first answer", *planner.Read().ID, id)
	builder.ok(wire.MethodProgress, f.report(running, func(*wire.Report) {}))
	same(t, "frames at the worker", len(builder.Inbox), 0)
	resume()
	same(t, "once it is committed", builder.calls(), []wire.Method{wire.MethodDelegate, wire.MethodCancel})
}

func TestAHubThatHasLostItsStoreSendsNothingMore(t *testing.T) {
	d := newDisk(t)
	f := start(t, d.option())
	planner, builder := f.runtime("planner"), f.runtime("builder")
	f.AwaitHistory()
	resume := d.stall(t)
	planner.Send(wire.MethodDelegate, f.work("job", "builder"))
	<-d.waiting
	d.fail(store.ErrLost)
	resume()
	<-f.Halted()
	replies, _ := planner.ReadToEnd()
	builder.closedWith(websocket.CloseServiceRestart, "the hub has lost its store")
	same(t, "frames", len(replies)+len(builder.Inbox), 0)
}

func TestAFullDiskStopsOnlyWhatNeedsTheStore(t *testing.T) {
	d := newDisk(t)
	f := start(t, d.option(), withMetrics)
	oncall, builder, linter, wall := f.runtime("oncall"), f.runtime("builder", slots(1)), f.runtime("linter"), f.watch(f.join("wall"))
	running, queued := f.delegate(oncall, f.detached("running", "builder")), f.delegate(oncall, f.detached("queued", "builder"))
	doomed := f.delegate(oncall, f.detached("doomed", "linter"))
	builder.drain()
	linter.drain()
	f.AwaitHistory()

	// These two are decided before the hub can know, and are taken back.
	resume := d.stall(t)
	result := wire.Result{Attempt: running.Attempt(), Outcome: wire.Outcome{Status: wire.Completed}}
	builder.Send(wire.MethodResult, result)
	<-d.waiting
	oncall.Send(wire.MethodDelegate, f.detached("unlucky", "linter"))
	oncall.heartbeat()
	d.fail(errFull)
	resume()
	contains(t, oncall.ReadReply().Error.Message, "not durable", errFull.Error())
	same(t, "the answer to the result", builder.ReadReply().Error.Code, wire.CodeInternal)
	same(t, "assignments", append(builder.calls(), linter.calls()...), nil)
	same(t, "still queued", f.row(queued).Queued, true)

	wall.until(func() bool { return wall.status.History.Error == errFull.Error() })
	f.wantReady(http.StatusOK, "not durable")
	contains(t, f.scrape(), "inflight_history_failing 1")
	oncall.refused(wire.MethodDelegate, f.detached("refused", "linter"), wire.CodeSaturated, "not durable")
	builder.refused(wire.MethodResult, result, wire.CodeInternal, "again later")
	oncall.act(wire.Act{Kind: wire.ActCancel, Ref: doomed})
	attached := f.delegate(oncall, f.work("attached", "linter"))
	same(t, "what still goes on", linter.calls(), []wire.Method{wire.MethodCancel, wire.MethodDelegate})

	f.pass(time.Minute)
	d.fail(nil)
	same(t, "the queue moves again", next[wire.Assignment](builder, wire.MethodDelegate).Attempt, queued.Attempt())
	builder.ok(wire.MethodResult, result)
	testkit.Must(t, f.Halt())
	d.open(t)
	f.Restart()
	same(t, "what was written late", []any{f.row(running).State, f.row(doomed).State, f.row(attached).State}, []any{wire.StateCompleted, wire.StateCancelled, wire.StateRunning})
	gaps := f.watch(f.join("wall")).catchUp().noted(wire.EventGap)
	same(t, "gaps", len(gaps), 1)
	contains(t, gaps[0].Text, "09:00:00", "1m0s", errFull.Error(), "has now been written")
}

func TestWhatAFullDiskLosesIsBoundedAndCounted(t *testing.T) {
	d := newDisk(t)
	d.fail(errFull)
	f := start(t, d.option(), roomy)
	planner, _, wall := f.join("planner"), f.join("builder", slots(5000)), f.watch(f.join("wall"))
	wall.until(func() bool { return wall.status.History.Error != "" })
	f.burst(planner, hub.MaxRecent+50, f.work("job-", "builder"))
	f.leave(planner)
	wall.until(func() bool { return wall.status.History.Dropped == 50 })
	d.fail(nil)
	wall.until(func() bool { return len(wall.noted(wire.EventGap)) > 0 })
	contains(t, wall.noted(wire.EventGap)[0].Text, "50 records and notes of that time are missing")
}

func TestSendersWaitForASlowStoreAndLoseNothing(t *testing.T) {
	const count, size = 200, 250_000
	d := newDisk(t)
	f := start(t, d.option())
	planner := f.runtime("planner")
	resume, sent := d.stall(t), make(chan struct{})
	work := f.detached("", "builder")
	work.Prompt = strings.Repeat("x", size)
	go func() {
		defer close(sent)
		for i := range count {
			work.DelegationID = wire.DelegationID(rune('A' + i))
			planner.Send(wire.MethodDelegate, work)
		}
	}()
	testkit.Eventually(t, "the sender is made to wait", f.SendersWait)
	if admitted := len(f.State("test").Delegations); admitted*size > hub.MaxUncommittedBytes+size {
		t.Errorf("%d prompts wait for the store", admitted)
	}
	resume()
	<-sent
	var refs []wire.Ref
	for range count {
		refs = append(refs, decodeAdmitted(t, planner.ReadReply()))
	}
	testkit.Must(t, f.Halt())
	d.open(t)
	f.Restart()
	planner = f.join("planner")
	for _, ref := range refs {
		same(t, "the prompt's length", len(call[wire.Whole](planner, wire.MethodRecall, ref).Request.Prompt), size)
	}
}

func decodeAdmitted(t *testing.T, reply wire.Frame) wire.Ref {
	t.Helper()
	var ack wire.Admitted
	if reply.Error != nil {
		t.Fatal(reply.Error)
	}
	testkit.Must(t, wire.Unmarshal(reply.Result, &ack))
	return ack.Ref(ack.Boot)
}

func TestAMovedFileIsAFaultWithNoWorkUnderWay(t *testing.T) {
	f := start(t, withHistory(t))
	planner, wall := f.runtime("planner"), f.watch(f.join("wall"))
	f.AwaitHistory()
	path := f.Options.Config.History.Path
	testkit.Must(t, os.Rename(path, path+".moved"))
	wall.until(func() bool { return wall.status.History.Error != "" })
	f.wantReady(http.StatusOK, "not durable")
	planner.refused(wire.MethodDelegate, f.detached("job", "builder"), wire.CodeSaturated, "not durable")
	testkit.Must(t, f.Halt())
}

func TestACommitThatHangsIsShown(t *testing.T) {
	d := newDisk(t)
	f := start(t, func(o *hub.Options) { o.Store = hub.WatchForStalls(d, time.Millisecond) })
	planner, wall := f.runtime("planner"), f.watch(f.join("wall")).catchUp()
	resume := d.stall(t)
	planner.Send(wire.MethodDelegate, f.detached("job", "builder"))
	<-d.waiting
	call[wire.Identity](f.join("oncall"), wire.MethodWhoami, wire.Empty{}) // a client can still finish its handshake
	for !strings.Contains(wall.status.History.Error, "cancels wait") {
		wall.apply([]wire.Frame{wall.Read()})
	}
	resume()
	decodeAdmitted(t, planner.ReadReply())
}

func TestAResentSpawnIsNotRefusedWhenTheStoreCannotTell(t *testing.T) {
	d := newDisk(t)
	f := start(t, d.option())
	planner, work := f.runtime("planner"), f.work("job", "builder")
	work.Key, work.Resent = "k", true
	d.fail(errFull)
	planner.Send(wire.MethodDelegate, work)
	replies, end := planner.ReadToEnd()
	same(t, "answers", len(replies), 0)
	contains(t, end.Error(), "the store cannot be read")
	d.fail(nil)
}

func TestWatchersSeeNothingThatACrashWouldUndo(t *testing.T) {
	d := newDisk(t)
	f := start(t, d.option())
	oncall, builder := f.runtime("oncall"), f.runtime("builder")
	queued, running := f.delegate(oncall, f.detached("queued", "linter")), f.delegate(oncall, f.detached("running", "builder"))
	wall := f.watch(f.join("wall")).catchUp()
	resume := d.stall(t)
	oncall.Send(wire.MethodAct, wire.Act{Kind: wire.ActCancel, Ref: queued})
	oncall.Send(wire.MethodDelegate, f.detached("new", "linter"))
	oncall.heartbeat()
	builder.ok(wire.MethodProgress, f.report(running, func(r *wire.Report) { r.Tool = "make" }))
	for wall.rows[running].Tool == "" { // progress is shown meanwhile
		wall.apply([]wire.Frame{wall.Read()})
	}
	seen := func() []any { return []any{len(wall.rows), wall.rows[queued].State, len(wall.noted(wire.EventAct))} }
	same(t, "before the commit", seen(), []any{2, wire.StateWaiting, 0})
	resume()
	wall.catchUp()
	same(t, "after it", seen(), []any{3, wire.StateCancelled, 1})
}

func TestAWatcherThatJoinsDuringACommitSeesAnAdmissionOnlyOnceItIsStored(t *testing.T) {
	d := newDisk(t)
	f := start(t, d.option())
	oncall := f.runtime("oncall")
	f.delegate(oncall, f.detached("stored", "builder"))
	f.AwaitHistory()
	resume := d.stall(t)
	oncall.Send(wire.MethodDelegate, f.detached("unstored", "builder"))
	<-d.waiting
	wall := f.watch(f.join("wall"))
	for len(wall.rows) == 0 {
		wall.apply([]wire.Frame{wall.Read()})
	}
	same(t, "rows before the commit", len(wall.rows), 1)
	resume()
	f.AwaitHistory()
	wall.catchUp()
	same(t, "after it", len(wall.rows), 2)
}

func TestAQueuedRowThatIsCancelledAsTheHubDiesIsCancelledOrNobodyWasTold(t *testing.T) {
	d := newDisk(t)
	f := start(t, d.option())
	oncall := f.runtime("oncall")
	told, untold := f.delegate(oncall, f.detached("told", "builder")), f.delegate(oncall, f.detached("untold", "builder"))
	oncall.act(wire.Act{Kind: wire.ActCancel, Ref: told})
	f.AwaitHistory()
	resume := d.stall(t)
	oncall.Send(wire.MethodAct, wire.Act{Kind: wire.ActCancel, Ref: untold})
	<-d.waiting
	d.fail(store.ErrLost)
	resume()
	replies, _ := oncall.ReadToEnd()
	same(t, "answers to the second cancel", len(replies), 0)
	testkit.Must(t, f.Halt())
	d.fail(nil)
	d.open(t)
	f.Restart()

	same(t, "the states", []any{f.row(told).State, f.row(untold).Queued}, []any{wire.StateCancelled, true})
	same(t, "the stop", f.row(told).Stop, wire.StopConfirmed)
	oncall = f.runtime("oncall")
	oncall.refused(wire.MethodAct, wire.Act{Kind: wire.ActCancel, Ref: told}, wire.CodeTooLate, "already cancelled")
	oncall.act(wire.Act{Kind: wire.ActCancel, Ref: untold})
	same(t, "what a worker is sent", f.runtime("builder").calls(), nil)
	same(t, "leaks", f.Leaks(), nil)
}

func TestAHubThatStopsDoesNotSayThatItsWorkersAreAway(t *testing.T) {
	f := start(t, withHistory(t))
	f.runtime("builder")
	ref := f.delegate(f.runtime("planner"), f.work("job", "builder"))
	wall := f.watch(f.join("wall")).catchUp()
	f.Stop()
	wall.closedWith(websocket.CloseServiceRestart, "")
	wall.apply(wall.Inbox)
	row := wall.rows[ref]
	same(t, "the last word", []any{wall.status.Draining, row.State, row.WorkerAwayUntil, row.InitiatorAwayUntil}, []any{true, wire.StateRunning, wire.Time{}, wire.Time{}})
}
