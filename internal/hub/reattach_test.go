package hub_test

import (
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"inflight/internal/config"
	"inflight/internal/secret"
	"inflight/internal/testkit/hubtest"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// grace is reattach_secs, counted from when the next heartbeat was due.
const grace = (120 + 15) * time.Second

func TestWorkOutlivesTheLinksOfBothItsEnds(t *testing.T) {
	f := start(t, trees)
	planner, builder, linter := f.runtime("planner"), f.runtime("builder"), f.runtime("linter")
	parent := f.delegate(planner, f.work("parent", "builder"))
	child := f.delegate(builder, f.child(parent, "child", "linter"))
	f.leave(planner)
	f.leave(builder)
	away, until := f.row(parent), f.now().Shifted(grace)
	same(t, "the row", []any{away.State, away.WorkerAwayUntil, away.InitiatorAwayUntil}, []any{wire.StateRunning, until, until})
	linter.finish(child, wire.Completed, "lint is clean")
	f.pass(grace - time.Second)

	builder = f.back("builder", peerwire.Reattach{Serving: []wire.Ref{parent}, Awaiting: []wire.Ref{child}})
	same(t, "the child's result", *next[wire.Result](builder, wire.MethodResult).Result, "lint is clean")
	same(t, "what else the worker is sent", builder.calls(), nil)
	same(t, "the worker is away until", f.row(parent).WorkerAwayUntil, wire.Time{})
	second := f.child(parent, "second child", "linter")
	second.Deadline = away.Deadline
	f.delegate(builder, second)
	builder.finish(parent, wire.Completed, "built")
	same(t, "the result", *next[wire.Result](f.back("planner", awaiting(parent)), wire.MethodResult).Result, "built")
}

func TestTheGraceEndsWorkAndAReturnConfirmsTheStop(t *testing.T) {
	f := start(t)
	planner, triage, builder, linter := f.runtime("planner"), f.runtime("triage"), f.runtime("builder"), f.runtime("linter")
	served, initiated := f.delegate(planner, f.work("served", "builder")), f.delegate(triage, f.work("initiated", "linter"))
	f.leave(builder)
	f.leave(triage)
	f.pass(grace)
	same(t, "the result", next[wire.Result](planner, wire.MethodResult).Status, wire.TargetDisconnected)
	same(t, "the other's cancel", next[wire.Cancel](linter, wire.MethodCancel).Attempt, initiated.Attempt())
	same(t, "the stop", f.row(served).Stop, wire.StopUnconfirmed)

	builder = f.back("builder", serving(served))
	same(t, "what it is told", builder.calls(), []wire.Method{wire.MethodCancel})
	builder.finish(served, wire.Completed, "too late")
	f.final(builder, served, true)
	f.final(linter, initiated, true)
	same(t, "the ending", []any{f.row(served).State, f.row(served).Stop}, []any{wire.StateDisconnected, wire.StopConfirmed})
	same(t, "leaks", f.Leaks(), nil)
}

func TestActsOnAnAbsentWorkerAreStoredAndComeFirst(t *testing.T) {
	for name, outage := range map[string]func(*fleet){"a dropped link": func(*fleet) {}, "a killed hub": (*fleet).kill} {
		t.Run(name, func(t *testing.T) {
			f := start(t, withHistory(t))
			oncall, builder := f.runtime("oncall"), f.runtime("builder")
			held, doomed := f.delegate(oncall, f.detached("held", "builder")), f.delegate(oncall, f.detached("doomed", "builder"))
			missed := f.delegate(oncall, f.detached("missed", "builder"))
			builder.ok(wire.MethodProgress, f.report(held, holding("r")))
			f.leave(builder)
			f.delegate(oncall, f.detached("queued", "builder"))
			same(t, "stored until", oncall.act(wire.Act{Kind: wire.ActApprove, Ref: held, Request: "r"}).StoredUntil, f.now().Shifted(grace))
			same(t, "stored until", oncall.act(wire.Act{Kind: wire.ActCancel, Ref: doomed}).StoredUntil, f.now().Shifted(grace))
			outage(f)
			f.pass(time.Minute)
			row := f.row(doomed)
			same(t, "the cancelled row", []any{row.State, row.Stop, row.WorkerAwayUntil.IsZero()}, []any{wire.StateCancelled, wire.StopRequested, false})

			builder = f.back("builder", serving(held, doomed))
			same(t, "the order", builder.calls(), []wire.Method{wire.MethodCancel, wire.MethodDecide, wire.MethodDelegate, wire.MethodDelegate})
			same(t, "the decision", next[wire.Decision](builder, wire.MethodDecide).Approve, true)
			again := next[wire.Assignment](builder, wire.MethodDelegate)
			same(t, "the assignment that never arrived", []any{again.Ref(again.Boot), again.Prompt}, []any{missed, "Do missed"})
			f.final(builder, doomed, true)
			same(t, "the stop", f.row(doomed).Stop, wire.StopConfirmed)
		})
	}
}

func TestANewerConnectionReplacesTheOlder(t *testing.T) {
	f := start(t, hubtest.Configure(func(c *config.Hub) { c.MaxConnectionsPerIdentity = 1 }))
	planner, dead := f.runtime("planner"), f.runtime("builder")
	running := f.delegate(planner, f.work("running", "builder"))

	stranger := f.join("builder", reattaches)
	stranger.refused(peerwire.MethodReattach, peerwire.Reattach{Secret: "another process's secret"}, wire.CodeSaturated, "max_connections_per_identity")
	f.leave(stranger)

	fresh := f.back("builder", serving(running))
	dead.closedWith(websocket.ClosePolicyViolation, "replaced by a newer connection")
	later := f.delegate(planner, f.work("later", "builder"))
	same(t, "the new connection's work", next[wire.Assignment](fresh, wire.MethodDelegate).Attempt, later.Attempt())
	roster := call[wire.Roster](planner, wire.MethodListAgents, nil).Agents
	same(t, "the roster", []any{len(roster), roster[1].Active}, []any{2, uint32(2)})
}

func TestOnlyTheSameProcessGetsItsWorkBack(t *testing.T) {
	f := start(t)
	planner, builder := f.runtime("planner"), f.runtime("builder")
	ref := f.delegate(planner, f.work("job", "builder"))
	f.leave(builder)
	replica, answer := f.attach("builder", peerwire.Reattach{Secret: "another process's secret", Serving: []wire.Ref{ref}})
	same(t, "unknown to the replica", answer.Unknown, []wire.Ref{ref})
	replica.finish(ref, wire.Completed, "not mine")
	_, answer = f.attach("triage", peerwire.Reattach{Secret: secretOf("planner"), Awaiting: []wire.Ref{ref}})
	same(t, "unknown to another identity", answer.Unknown, []wire.Ref{ref})
	same(t, "the state", f.row(ref).State, wire.StateRunning)

	f.attach("builder", peerwire.Reattach{Secret: "its successor's secret", Succeeds: "builder-1"}, instance("builder-2"))
	same(t, "once it is known to have died", next[wire.Result](planner, wire.MethodResult).Status, wire.TargetDisconnected)
}

func TestARuntimeIsNotInTheFleetUntilItHasReattached(t *testing.T) {
	f := start(t)
	planner, wall, builder := f.join("planner"), f.watch(f.join("wall")), f.join("builder", reattaches)
	planner.refused(wire.MethodDelegate, f.work("job", "builder"), wire.CodeNoTarget, "offline")
	builder.refused(wire.MethodDelegate, f.work("job", "linter"), wire.CodeNotRegistered, "x/reattach")
	builder.ok(wire.MethodReadiness, wire.Readiness{Draining: true})
	wall.matchesHub()
	same(t, "online", wall.agent("builder")[0].Online, false)

	planner.refused(peerwire.MethodReattach, peerwire.Reattach{Secret: secretOf("planner")}, wire.CodePolicyDenied, "feature")
	builder.refused(peerwire.MethodReattach, peerwire.Reattach{Secret: "short"}, wire.CodeInvalidParams, "secret")
	builder.refused(peerwire.MethodReattach, peerwire.Reattach{Secret: secretOf("builder"), Serving: []wire.Ref{{ID: "job"}}}, wire.CodeInvalidParams, "admission")
	same(t, "the grace", call[peerwire.Reattached](builder, peerwire.MethodReattach, peerwire.Reattach{Secret: secretOf("builder")}).GraceSecs, 120)
	builder.refused(peerwire.MethodReattach, peerwire.Reattach{Secret: secretOf("builder")}, wire.CodeInvalidParams, "already")
	planner.refused(wire.MethodDelegate, f.work("job", "builder"), wire.CodeSaturated, "draining")
	wall.matchesHub()
}

func TestWithNoGraceOrOnLeavingWorkEndsAtOnce(t *testing.T) {
	noGrace := hubtest.Configure(func(c *config.Hub) { c.ReattachSecs = 0 })
	for name, c := range map[string]struct {
		option hubtest.Option
		depart func(*fleet, *peer)
	}{
		"reattach_secs = 0": {noGrace, (*fleet).leave},
		"x/leave":           {roomy, func(_ *fleet, p *peer) { p.ok(peerwire.MethodLeave, nil) }},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, c.option)
			planner, builder := f.runtime("planner"), f.runtime("builder")
			attached, detached := f.delegate(planner, f.work("attached", "builder")), f.delegate(planner, f.detached("detached", "builder"))
			c.depart(f, planner)
			same(t, "the states", []any{f.row(attached).State, f.row(detached).State}, []any{wire.StateCancelled, wire.StateRunning})
			c.depart(f, builder)
			same(t, "once its worker has gone", f.row(detached).State, wire.StateDisconnected)
		})
	}
}

func TestAChangedKeyKeepsWorkAndARemovedIdentityDoesNot(t *testing.T) {
	f := start(t)
	planner, builder, linter := f.runtime("planner"), f.runtime("builder"), f.runtime("linter")
	kept, ended := f.delegate(planner, f.work("kept", "builder")), f.delegate(planner, f.work("ended", "linter"))
	queued := f.delegate(planner, f.detached("queued", "tester"))
	f.Edit(
		editAgent("builder", func(a *config.Identity) { a.Key = secret.NewKey() }),
		editAgent("linter", func(a *config.Identity) { a.Name = "renamed" }), editAgent("tester", func(a *config.Identity) { a.Type = wire.Observer }),
	)
	builder.closedWith(websocket.ClosePolicyViolation, "identity revoked")
	linter.closedWith(websocket.ClosePolicyViolation, "identity revoked")
	f.back("builder", serving(kept)).finish(kept, wire.Completed, "")
	same(t, "the states", []any{f.row(kept).State, f.row(ended).State, f.row(queued).State}, []any{wire.StateCompleted, wire.StateDisconnected, wire.StateFailed})
}

func TestAStopIsUnconfirmedAfterAnyEndingThatLeavesAProcess(t *testing.T) {
	f := start(t)
	builder := f.join("builder", ours)
	ref := f.delegate(f.join("planner"), f.work("job", "builder"))
	builder.finish(ref, wire.Failed, "")
	f.final(builder, ref, false)
	same(t, "the stop", f.row(ref).Stop, wire.StopUnconfirmed)
}

func TestAnApprovalThatTheAgentNeverGotIsRecordedAsTooLate(t *testing.T) {
	f := start(t, withHistory(t))
	oncall, builder, wall := f.runtime("oncall"), f.runtime("builder"), f.watch(f.join("wall"))
	ref := f.delegate(oncall, f.detached("job", "builder"))
	builder.drain()
	for _, request := range []wire.RequestID{"in time", "withdrawn"} {
		builder.ok(wire.MethodProgress, f.report(ref, holding(request)))
		oncall.act(wire.Act{Kind: wire.ActApprove, Ref: ref, Request: request})
		if decision := builder.Expect(wire.MethodDecide); request == "withdrawn" {
			builder.Refuse(decision, wire.CodeTooLate, "it is not held")
		} else {
			builder.Answer(decision, wire.OK{OK: true})
		}
	}
	builder.drain()
	published := wall.catchUp().noted(wire.EventAct)
	same(t, "the last note that a watcher got", published[len(published)-1].TooLate, true)

	f.kill()
	acts := f.row(ref).Acts
	same(t, "too late", []bool{acts[0].TooLate, acts[1].TooLate}, []bool{false, true})
	stored := call[wire.HistoryPage](f.join("wall"), wire.MethodHistory, wire.HistoryQuery{View: wire.HistoryNotes, Filter: "event:operator_act"}).Notes
	same(t, "the audit, newest first", stored, []wire.Note{acts[1], acts[0]})
	same(t, "decisions sent again", f.back("builder", serving(ref)).calls(), nil)
}

func TestATranscriptBeforeTheReattachIsRefused(t *testing.T) {
	f := start(t)
	f.runtime("builder")
	ref := f.delegate(f.runtime("planner"), f.work("job", "builder"))
	f.join("builder", reattaches).refused(peerwire.MethodTranscribe, peerwire.EntryBatch{Ref: ref}, wire.CodeNotRegistered, "x/reattach")
}
