//go:build released

package released

import (
	"fmt"
	"strings"
	"testing"

	"inflight/internal/node/proc"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/model/wire"
)

func TestEitherBuildsCommandsWorkOnAnyFleet(t *testing.T) {
	eachCast(t, func(t *testing.T, c cast) {
		f := startFleet(t, c)
		for _, b := range builds {
			t.Logf("with the %s commands", b)
			f.delegates(b)
			f.decides(b)
			f.cancels(b)
			f.cordons(b)
			f.succeed(b, f.acting("doctor")...)
			f.wantIn(f.succeed(b, f.reading("history", "--notes", "event:operator_act")...), "approve", "deny", "cancel", "cordon", "because "+string(b))
		}
	})
}

func (f *fleet) delegates(b build) {
	agent := func(args ...string) string {
		return f.succeed(b, append([]string{"agent", "--socket", f.primary.Socket}, args...)...)
	}
	f.wantIn(agent("list"), `"db-1"`)
	// The result is longer than an observer's excerpt.
	f.wantIn(agent("spawn", "--target", "db-1", "--prompt", "@repeat 5000 é"), `"completed"`, strings.Repeat("é", 5000))
	f.wantIn(agent("spawn", "--target", "db-1", "--prompt", "@fail no disk"), `"failed"`, "no disk")
	f.wantIn(f.succeed(b, f.reading("history", "is:failed")...), "db-1")
}

func (f *fleet) decides(b build) {
	for act, result := range map[string]string{"approve": "permission: once", "deny": "permission: reject"} {
		id := wire.DelegationID(act + "-" + string(b))
		handle := f.spawn(id, "@ask drop table orders")
		held := f.awaitState(b, id, wire.StateHeld)
		f.wantIn(f.succeed(b, f.reading("get", "delegations", "is:held")...), string(id), "drop table orders")
		f.succeed(b, f.acting(act, string(id), "--request", string(held.Request), "--yes")...)
		f.wantEnding(handle, wire.Completed, result)
	}
}

func (f *fleet) cancels(b build) {
	id := wire.DelegationID("cancel-" + string(b))
	handle, agent := f.spawnAgent(id, "@edit 0042.sql\n@hang psql")
	f.awaitRow(b, id, "in psql", func(row wire.Detail) bool { return len(row.Ledger) == 2 })
	f.wantIn(f.succeed(b, f.reading("describe", string(id))...), "0042.sql", "psql")
	f.succeed(b, f.acting("cancel", string(id), "--yes", "--reason", "because "+string(b))...)
	f.wantEnding(handle, wire.Cancelled, "")
	acptest.AwaitGone(f.t, agent)
	if proc.CanConfirm {
		f.awaitRow(b, id, "confirmed stopped", func(row wire.Detail) bool { return row.Stop == wire.StopConfirmed })
	}
}

func (f *fleet) cordons(b build) {
	f.succeed(b, f.acting("cordon", "db-1", "--yes")...)
	f.wantIn(f.succeed(b, f.reading("get", "agents")...), "cordoned")
	if out := f.as(b).Run(nil, "agent", "--socket", f.primary.Socket, "spawn", "--target", "db-1", "--prompt", "hello"); out.Code != 1 {
		f.t.Errorf("a spawn for a cordoned worker gave %+v", out)
	}
	f.succeed(b, f.acting("uncordon", "db-1", "--yes")...)
}

func TestEitherBuildsDashboardWorksOnAnyFleet(t *testing.T) {
	eachCast(t, func(t *testing.T, c cast) {
		f := startFleet(t, c)
		for _, b := range builds {
			t.Logf("with the %s dashboard", b)
			id := wire.DelegationID("held-" + string(b))
			handle := f.spawn(id, "@ask drop table orders")
			s := f.open(b, f.acting()...)
			s.See(`● live`, `as oncall`, `db-1 .*ready`, fmt.Sprintf(`▌.*held +%s .*drop table orders`, id))
			s.beginAct("a", `Approve `)
			s.See(`Approve `, `drop table orders`, `y approve`)
			s.Type("y")
			f.wantEnding(handle, wire.Completed, "permission: once")
			s.See(fmt.Sprintf(`done +%s `, id))

			pidFile := f.Path(string(b) + ".pid")
			id = s.spawn("db-1", "@pid "+pidFile+"\n@hang psql")
			agent := acptest.Pid(t, pidFile)
			s.See(`execute +psql`)
			s.Type("x")
			s.See(fmt.Sprintf(`Cancel %s#\d+\?`, id))
			s.Type("y")
			acptest.AwaitGone(t, agent)
			f.awaitState(b, id, wire.StateCancelled)
			s.Type("6")
			s.See(`─ History`, string(id), `held-`+string(b))
			s.quit()
		}
	})
}

// Work outlives a link only when both ends of that link are today's.
func TestADroppedLinkEndsWorkAsTheReleaseDid(t *testing.T) {
	eachCast(t, func(t *testing.T, c cast) {
		t.Run("the worker's", func(t *testing.T) {
			f := startFleet(t, c)
			handle, agent := f.spawnAgent("job", "@wait gate\n@reply intact")
			f.workerLink.Partition(testkit.Watchdog)
			f.workerLink.Cut()
			if c.hub == today && c.worker == today {
				f.awaitRow(today, "job", "away", func(row wire.Detail) bool { return !row.WorkerAwayUntil.IsZero() })
				f.Write("gate", "")
				f.workerLink.Partition(0)
				f.wantEnding(handle, wire.Completed, "intact")
				return
			}
			f.wantEnding(handle, wire.TargetDisconnected, "")
			acptest.AwaitGone(t, agent)
		})
		t.Run("the primary's", func(t *testing.T) {
			f := startFleet(t, c)
			handle, agent := f.spawnAgent("job", "@wait gate\n@reply intact")
			f.primaryLink.Partition(testkit.Watchdog)
			f.primaryLink.Cut()
			if c.hub == today && c.primary == today {
				f.awaitRow(today, "job", "away", func(row wire.Detail) bool { return !row.InitiatorAwayUntil.IsZero() })
				f.Write("gate", "")
				f.primaryLink.Partition(0)
				f.wantEnding(handle, wire.Completed, "intact")
				return
			}
			f.awaitState(released, "job", wire.StateCancelled)
			acptest.AwaitGone(t, agent)
			reply, err := f.primary.Ask(wire.AwaitOp{Handle: handle})
			if refusal, _ := reply.(wire.ErrorReply); !strings.Contains(refusal.Message, "control-plane connection dropped") {
				t.Errorf("the initiator was told %+v, %v", reply, err)
			}
		})
	})
}

// Attached work outlives its hub only when all three are today's.
func TestAKilledHubEndsWorkAsTheReleaseDid(t *testing.T) {
	eachCast(t, func(t *testing.T, c cast) {
		f := startFleet(t, c)
		handle, agent := f.spawnAgent("job", "@wait gate\n@reply intact")
		f.wantIn(f.succeed(released, f.reading("history")...), "job") // a released hub stores the row by the time it answers
		f.hub.Restart()
		if c == (cast{today, today, today}) {
			f.Write("gate", "")
			f.wantEnding(handle, wire.Completed, "intact")
		} else {
			acptest.AwaitGone(t, agent)
			f.awaitRow(released, "job", "over", func(row wire.Detail) bool { return !row.State.Live() && row.State != wire.StateCompleted })
		}
		testkit.Eventually(t, "the fleet serves again", func() bool {
			return strings.Contains(f.as(released).Run(nil, "agent", "--socket", f.primary.Socket, "spawn", "--target", "db-1", "--prompt", "@reply again").Stdout, `"again"`)
		})
	})
}
