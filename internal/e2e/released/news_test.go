//go:build released

package released

import (
	"strings"
	"testing"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

// This file tests what the release never knew: how it shows it, and how it is refused.

const question = `@question {"mode":"form","message":"Staging or prod?","requestedSchema":{"type":"object","required":["env"],"properties":{"env":{"type":"string"}}}}`

func (f *fleet) detach(id, target, prompt string, flags ...string) {
	f.t.Helper()
	f.succeed(today, f.acting(append([]string{"spawn", "--id", id, "--target", target, "--prompt", prompt}, flags...)...)...)
}

func TestAReleasedDashboardShowsTheNewRows(t *testing.T) {
	t.Parallel()
	f := startFleet(t, cast{today, today, today}, "db-2")
	remote := f.startWorker(today, "db-2", 1)
	f.detach("detached", "db-1", "@hang make all", "--deadline", "20m")
	f.detach("question", "db-1", question)
	f.detach("budget", "db-1", "@tool read one\n@tool read two\n@hang", "--max-tool-calls", "2")
	f.detach("away", "db-2", "@hang rsync")
	f.detach("queued", "db-2", "@reply at last")
	f.awaitRow(today, "away", "in rsync", func(row wire.Detail) bool { return row.Tool == "rsync" })
	remote.Partition(testkit.Watchdog)
	remote.Cut()
	f.awaitRow(today, "away", "away", func(row wire.Detail) bool { return !row.WorkerAwayUntil.IsZero() })

	rows := []string{
		`running +detached +oncall +db-1 .*make all`,
		`held +question +oncall +db-1 .*Staging or prod\?`,
		`held +budget +oncall +db-1 .*more budget: it has used 2 of 2 tool calls`,
		`running +away +oncall +db-2 `,
		`waiting +queued +oncall `,
	}
	s := f.open(released, f.acting()...)
	s.See(rows...)
	f.wantIn(f.succeed(released, f.reading("get", "delegations", "is:live")...), "detached#", "question#", "budget#", "away#", "queued#")
	f.wantIn(f.succeed(released, f.reading("describe", "budget")...), "Approving grants another 2 tool calls")

	decide := func(act string, id wire.DelegationID) []string {
		return f.acting(act, string(id), "--request", string(f.awaitState(released, id, wire.StateHeld).Request), "--yes")
	}
	// It has no form, so its approval must not pass for an answer.
	if out := f.as(released).Run(nil, decide("approve", "question")...); out.Code != 1 || !strings.Contains(out.Stdout+out.Stderr, "answer") {
		t.Errorf("approving a question gave %+v", out)
	}
	f.succeed(released, decide("deny", "question")...)
	f.succeed(released, decide("deny", "budget")...)
	f.wantIn(f.succeed(released, f.acting("cancel", "queued", "--yes", "-o", "json")...), `"confirmed"`) // it never had a process
	remote.Partition(0)
	f.succeed(released, f.acting("cancel", "away", "detached", "--yes")...)
	s.See(`done +question .*decline`, `failed +budget .*over_budget`, `stopped +queued`, `(stopped|unconfirmed) +away`, `(stopped|unconfirmed) +detached`)
	s.quit()
}

func TestNewCommandsSayWhichPartIsTooOld(t *testing.T) {
	const send, logs, spawn = "send job hello", "logs job", "spawn --id new --target db-1 --prompt hello --max-tool-calls 5"
	for c, causes := range map[cast]map[string]string{
		{released, today, today}: {send: "too old", logs: "keeps no transcripts", spawn: "too old"},
		{today, released, today}: {send: "older", spawn: "cannot enforce a budget"},
		{today, today, released}: {send: "too old", logs: "upgrade", spawn: "too old"},
	} {
		t.Run(c.String(), func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, c)
			handle, _ := f.spawnAgent("job", "@wait gate\n@reply undisturbed")
			for command, cause := range causes {
				if out := f.as(today).Run(nil, f.acting(strings.Fields(command)...)...); out.Code != 1 || !strings.Contains(out.Stderr, cause) {
					t.Errorf("%s gave %+v; want it refused with %q", command, out, cause)
				}
			}
			f.Write("gate", "")
			f.wantEnding(handle, wire.Completed, "undisturbed")
			if listed := f.succeed(today, f.reading("get", "delegations")...); strings.Contains(listed, "new#") {
				t.Errorf("a refused spawn was started:\n%s", listed)
			}
		})
	}
}

func TestDetachedWorkQueuesForAReleasedWorker(t *testing.T) {
	t.Parallel()
	f := startFleet(t, cast{today, today, today}, "db-2")
	f.startWorker(released, "db-2", 1)
	f.detach("first", "db-2", "@wait gate")
	f.detach("second", "db-2", "@reply from the release")
	f.awaitRow(today, "second", "queued", func(row wire.Detail) bool { return row.Queued })
	f.Write("gate", "")
	f.wantIn(f.succeed(today, f.acting("wait", "first", "second")...), "from the release")
}
