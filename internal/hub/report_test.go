package hub_test

import (
	"testing"
	"time"

	"inflight/model/wire"
)

func TestTheLedgerSurvivesEveryEnding(t *testing.T) {
	type cast struct {
		*fleet
		planner, builder *peer
		ref              wire.Ref
	}
	for name, c := range map[string]struct {
		end    func(cast)
		state  wire.State
		stop   wire.Stop
		silent bool // no final report can follow
	}{
		"completed": {func(c cast) { c.builder.finish(c.ref, wire.Completed, "") }, wire.StateCompleted, "", false},
		"failed":    {func(c cast) { c.builder.finish(c.ref, wire.Failed, "") }, wire.StateFailed, "", false},
		"timeout":   {func(c cast) { c.pass(5 * time.Minute) }, wire.StateTimeout, wire.StopConfirmed, false},
		"cancelled": {func(c cast) { c.planner.ok(wire.MethodCancel, wire.Cancel{Attempt: c.ref.Attempt()}) }, wire.StateCancelled, wire.StopConfirmed, false},
		"cancelled by an operator": {
			func(c cast) { c.join("oncall").act(wire.Act{Kind: wire.ActCancel, Ref: c.ref}) }, wire.StateCancelled, wire.StopConfirmed, false,
		},
		"initiator gone": {func(c cast) { c.leave(c.planner) }, wire.StateCancelled, wire.StopConfirmed, false},
		"worker gone":    {func(c cast) { c.leave(c.builder) }, wire.StateDisconnected, "", true},
		"hub stopped":    {func(c cast) { c.Restart() }, wire.StateDisconnected, wire.StopUnconfirmed, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, withHistory(t))
			planner, builder := f.join("planner"), f.join("builder", ours)
			ref := f.delegate(planner, f.work("migrate", "builder"))
			ledger := []wire.LedgerEntry{
				{ToolCall: wire.ToolCall{Kind: wire.ToolEdit, Paths: []string{"0042.sql"}}, Status: wire.StepCompleted},
				{ToolCall: wire.ToolCall{Kind: wire.ToolExecute, Title: "psql -f 0042.sql"}, Status: wire.StepInProgress},
			}
			builder.ok(wire.MethodProgress, f.report(ref, func(r *wire.Report) { holding("r")(r); r.Ledger = ledger }))
			same(t, "the ledger while held", planner.describe(ref).Ledger, ledger)

			c.end(cast{f, planner, builder, ref})
			same(t, "the ledger at the ending", f.join("wall").describe(ref).Ledger, ledger)
			if !c.silent {
				ledger[1].Status = wire.StepFailed
				builder.ok(wire.MethodProgress, f.report(ref, func(r *wire.Report) { r.Ledger, r.Final, r.Stopped = ledger, true, true }))
				builder.ok(wire.MethodProgress, f.report(ref, func(*wire.Report) {})) // nothing follows the final one
			}
			for range 2 {
				got := f.join("wall").describe(ref)
				same(t, "the record", []any{got.State, got.Stop, got.Changes, got.Ledger}, []any{c.state, c.stop, 2, ledger})
				f.Restart()
			}
		})
	}
}

func TestAStopIsConfirmedOnlyByTheWorker(t *testing.T) {
	f := start(t)
	planner, builder, replica := f.join("planner"), f.join("builder", ours), f.join("builder", ours, slots(0))
	cancelled := func(id wire.DelegationID) wire.Ref {
		ref := f.delegate(planner, f.work(id, "builder"))
		planner.ok(wire.MethodCancel, wire.Cancel{Attempt: ref.Attempt()})
		return ref
	}
	final := func(from *peer, ref wire.Ref, stopped bool) {
		from.ok(wire.MethodProgress, f.report(ref, func(r *wire.Report) { r.Final, r.Stopped = true, stopped }))
	}
	want := func(when string, ref wire.Ref, stop wire.Stop) {
		t.Helper()
		same(t, "the stop "+when, planner.describe(ref).Stop, stop)
	}

	survivor := cancelled("survivor")
	final(replica, survivor, true)
	want("after another connection's report", survivor, wire.StopRequested)
	final(builder, survivor, false)
	want("when a process is left", survivor, wire.StopUnconfirmed)

	slow := cancelled("slow")
	f.pass(9 * time.Second)
	builder.ok(wire.MethodProgress, f.report(slow, func(r *wire.Report) { r.Phase = wire.PhaseStopping }))
	f.pass(9 * time.Second)
	want("while the worker reports", slow, wire.StopRequested)
	f.pass(time.Second)
	want("after ten seconds of silence", slow, wire.StopUnconfirmed)
	final(builder, slow, true)
	want("after a late report", slow, wire.StopConfirmed)

	orphan := cancelled("orphan")
	f.leave(builder)
	want("when the worker has gone", orphan, wire.StopUnconfirmed)
}

func TestReportsSetTheStateOnTheHubsClock(t *testing.T) {
	f := start(t)
	planner, builder := f.join("planner"), f.join("builder", ours)
	ref := f.delegate(planner, f.work("job", "builder"))
	for phase, state := range map[wire.Phase]wire.State{
		wire.PhaseQueued: wire.StateWaiting, wire.PhasePlugins: wire.StateWaiting, wire.PhaseStarting: wire.StateRunning, wire.PhaseHeld: wire.StateRunning,
	} {
		builder.ok(wire.MethodProgress, f.report(ref, func(r *wire.Report) { r.Phase = phase }))
		same(t, string(phase), planner.describe(ref).State, state)
	}
	f.pass(time.Minute)
	builder.ok(wire.MethodProgress, f.report(ref, func(r *wire.Report) {
		r.Sent = f.now().Shifted(7 * time.Hour)
		r.LastActivity = r.Sent.Shifted(-20 * time.Second)
		r.Ledger = []wire.LedgerEntry{{Started: r.Sent.Shifted(-time.Hour), Ended: wire.At(time.Date(9999, 12, 31, 23, 0, 0, 0, time.UTC))}}
	}))
	got := planner.describe(ref)
	same(t, "the times", []wire.Time{got.LastActivity, got.Ledger[0].Started, got.Ledger[0].Ended}, []wire.Time{f.now().Shifted(-20 * time.Second), got.Started, f.now()})
}
