package worker

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jonboulle/clockwork"

	"inflight/internal/node/plugin"
	"inflight/internal/node/proc"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/peertest"
	"inflight/model/wire"
)

func lines(entries []wire.LedgerEntry) (out []string) {
	for _, e := range entries {
		line := string(e.Status) + " " + string(e.Kind) + " " + e.Title
		for _, path := range e.Paths {
			line += " @" + path
		}
		out = append(out, line)
	}
	return out
}

// Each ending must leave the ledger with the hub, release the agent's credential, and leave no process.
func TestEveryEnding(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		last   string
		end    func(*rig, *clockwork.FakeClock, wire.Attempt)
		status wire.Status // empty when the hub can no longer be told
	}{
		"completed":    {"@reply ok", func(r *rig, _ *clockwork.FakeClock, _ wire.Attempt) { r.touch("go") }, wire.Completed},
		"failed":       {"@exit 1", func(r *rig, _ *clockwork.FakeClock, _ wire.Attempt) { r.touch("go") }, wire.Failed},
		"timeout":      {"", func(_ *rig, c *clockwork.FakeClock, _ wire.Attempt) { c.Advance(10 * time.Minute) }, wire.Timeout},
		"cancelled":    {"", func(r *rig, _ *clockwork.FakeClock, a wire.Attempt) { r.cancel(a) }, wire.Cancelled},
		"disconnected": {"", func(r *rig, _ *clockwork.FakeClock, _ wire.Attempt) { r.hub.HangUp() }, ""},
		"closed":       {"", func(r *rig, _ *clockwork.FakeClock, _ wire.Attempt) { r.worker.Close() }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			released := make(chan struct{})
			r, clock := onFakeClock(t, func(s *setup) {
				s.Tools = func(wire.Assignment) (*plugin.MCPServer, func()) { return nil, func() { close(released) } }
			})
			a := r.assign("d", "@pid agent", "@tool read notes", "@edit db/42.sql", "@tool delete old",
				rawUpdate(`"sessionUpdate":"tool_call","toolCallId":"x","kind":"execute","title":"psql","status":"in_progress"`), "@wait go", c.last)
			want := []string{"completed edit Edit 42.sql @db/42.sql", "completed delete old", "in_progress execute psql"}
			report := r.inTool(a, "psql")
			if diff := cmp.Diff(want, lines(report.Ledger)); diff != "" {
				t.Errorf("while it runs: %s", diff)
			}
			c.end(r, clock, a)
			<-released
			if c.status != "" {
				r.expect(a, c.status)
				final := r.final(a)
				if diff := cmp.Diff(want, lines(final.Ledger)); diff != "" || final.Stopped != proc.CanConfirm {
					t.Errorf("stopped %v, ledger %s", final.Stopped, diff)
				}
			}
			r.idle()
			if acptest.Alive(r.pid("agent")) {
				t.Error("the agent is still running")
			}
		})
	}
}

func TestCancelStopsAStubbornAgentAndItsDetachedChild(t *testing.T) {
	t.Parallel()
	if !proc.CanConfirm {
		t.Skip("this system cannot follow a process out of its group")
	}
	r := newRig(t)
	a := r.assign("d", "@ignore-cancel", "@pid agent", "@detach child", "@hang psql")
	r.inTool(a, "psql")
	r.cancel(a)
	if !r.final(a).Stopped || acptest.Alive(r.pid("agent")) || acptest.Alive(r.pid("child")) {
		t.Error("a process is left")
	}
}

func TestStopIsUnconfirmedWhenTheSupervisorWasKilled(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) {
		s.Config.Agent.Args = append([]string{"-c", `echo $PPID >supervisor; exec "$@"`, "sh"}, acptest.Command()...)
		s.Config.Agent.Command = "sh"
	})
	a := r.assign("d", "@pid agent", "@run kill -9 $(cat supervisor)", "@hang")
	r.expect(a, wire.Failed, "supervisor")
	if r.final(a).Stopped {
		t.Error("the stop was confirmed with nobody watching")
	}
	acptest.AwaitGone(t, r.pid("agent"))
}

func TestLostLeaseStopsAgents(t *testing.T) {
	t.Parallel()
	r, clock := onFakeClock(t, func(s *setup) { s.Config.Pool.PromptHardTimeoutSecs = 1e6 })
	r.hub.Ignore(wire.MethodHeartbeat)
	a := r.assignment("d", "@pid agent", "@hang psql")
	a.Deadline = wire.At(clock.Now().AddDate(0, 0, 7))
	r.inTool(r.send(a), "psql")
	clock.Advance(time.Hour + time.Second)
	acptest.AwaitGone(t, r.pid("agent"))
	r.idle()
	if results := peertest.All[wire.Result](r.hub, wire.MethodResult); len(results) != 0 {
		t.Errorf("sent %v", results)
	}
}

func TestSameAttemptOnANewSessionGetsANewAgent(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	orphan := r.assignment("d", "@pid old", "@hang psql")
	r.inTool(r.send(orphan), "psql")
	r.hub.HangUp()
	r.connect()
	again := orphan // a stock hub that restarts counts admissions from 1 again
	again.Prompt = "@pid new"
	r.expect(r.send(again), wire.Completed)
	if r.pid("old") == r.pid("new") || acptest.Alive(r.pid("old")) {
		t.Error("the orphaned agent lives on")
	}
}

func draining(ctx context.Context, r *rig) (wait func()) {
	var drain sync.WaitGroup
	drain.Go(func() { r.worker.Drain(ctx) })
	r.readiness(func(got wire.Readiness) bool { return got.Draining })
	return drain.Wait
}

func TestDrainFinishesWorkAndTakesNoMore(t *testing.T) {
	t.Parallel()
	r, _ := onFakeClock(t, func(s *setup) { s.slots = 2 })
	a := r.assign("a", "@wait go", "@reply finished")
	wait := draining(t.Context(), r)
	r.expect(r.assign("b"), wire.Failed, "draining")
	r.touch("go")
	wait()
	r.expect(a, wire.Completed, "finished")
}

func TestDrainEndsWhatOutlastsIt(t *testing.T) {
	t.Parallel()
	for _, byContext := range []bool{false, true} {
		r, clock := onFakeClock(t)
		a := r.assign("a", "@pid agent", "@hang psql")
		r.inTool(a, "psql")
		ctx, cancel := context.WithCancel(t.Context())
		wait := draining(ctx, r)
		if byContext {
			cancel()
		} else {
			clock.Advance(r.setup.Config.Pool.DrainSecs.Duration())
		}
		wait()
		cancel()
		if acptest.Alive(r.pid("agent")) {
			t.Error("Drain returned with an agent running")
		}
		r.expect(a, wire.TargetDisconnected, "shut down")
		r.final(a)
	}
}

func TestDrainDoesNotWaitForAHubThatTakesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) { s.Config.Pool.DrainSecs = 0 })
	a := r.assign("a", "@pid agent", "@hang psql")
	r.inTool(a, "psql")
	r.hub.Ignore(wire.MethodResult, wire.MethodProgress)
	r.worker.Drain(t.Context())
	if acptest.Alive(r.pid("agent")) || r.worker.Idle() {
		t.Error("Drain left the agent, or outwaited the call")
	}
}
