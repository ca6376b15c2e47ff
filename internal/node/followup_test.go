package node

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/hubtest"
	"inflight/model/wire"
)

// resuming returns the settings of a worker whose agent can take a follow-up, and may make two tool calls.
func resuming(t *testing.T, hub *hubtest.Hub) config.Runtime {
	c := settingsOf(t, hub, "heron")
	c.Agent.Args, c.Agent.MaxToolCalls = append(c.Agent.Args, acptest.Resumes), 2
	c.ControlPlane.MaxDelegatedSessions = 1
	return c
}

func followUp(t *testing.T, n *Node, earlier wire.SpawnedReply, prompt string) wire.SpawnedReply {
	t.Helper()
	op := spawnOp(prompt)
	op.Follows, op.Queue = earlier.Ref, true
	return ask[wire.SpawnedReply](t, n, op)
}

func wantResumed(t *testing.T, outcome wire.Outcome) {
	t.Helper()
	if !strings.Contains(wire.Text(outcome.Result), `"resumed":true`) {
		t.Errorf("the follow-up is %s: %s%s", outcome.Status, wire.Text(outcome.Result), wire.Text(outcome.Error))
	}
}

func TestWorkThatTimedOutIsFollowedUp(t *testing.T) {
	t.Parallel()
	hub, clock := startHub(t), clockwork.NewFakeClockAt(time.Now())
	settings := resuming(t, hub)
	settings.Pool.PromptHardTimeoutSecs = 10
	heron, err := Start(t.Context(), Options{Config: settings, Executable: "/bin/inflight", Clock: clock})
	testkit.Must(t, err)
	t.Cleanup(heron.Close)
	testkit.Must(t, heron.Connected(t.Context()))
	testkit.Eventually(t, "an open location", func() bool {
		clock.Advance(20 * time.Millisecond)
		return heron.worker.Plugins().WaitingOn("") == ""
	})
	oncall := join(t, settingsOf(t, hub, "oncall"))
	first := spawn(t, oncall, "@pid agent\n@hang")
	acptest.Pid(t, filepath.Join(settings.Agent.WorkingDir, "agent"))
	clock.Advance(10 * time.Second)
	if outcome := await(t, oncall, first); outcome.Status != wire.Timeout {
		t.Fatalf("it is %s", outcome.Status)
	}
	wantResumed(t, await(t, oncall, followUp(t, oncall, first, "@seen")))
}

func TestAFollowUpToWorkOverItsBudgetStartsThatBudgetAfresh(t *testing.T) {
	for name, policy := range map[string]config.Policy{"with content": {MaxDepth: 1}, "metadata_only": {MaxDepth: 1, MetadataOnly: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hub := startHub(t, hubtest.Policy(policy))
			join(t, resuming(t, hub))
			oncall := join(t, settingsOf(t, hub, "oncall"))
			first := spawn(t, oncall, "@tool read a\n@tool read b\n@hang")
			var held *wire.Hold
			testkit.Eventually(t, "it is held", func() bool {
				held = ask[wire.WholeReply](t, oncall, wire.RecallOp{Ref: first.Ref}).Hold
				return held != nil
			})
			ask[wire.SentReply](t, oncall, wire.SendOp{Send: wire.Send{Ref: first.Ref, Text: "@reply too late"}})
			ask[wire.ActedReply](t, oncall, wire.ActOp{Act: wire.Act{Kind: wire.ActDeny, Ref: first.Ref, Request: held.Request}})
			if outcome := await(t, oncall, first); outcome.ErrorKind != wire.ErrorOverBudget || outcome.Result != nil {
				t.Fatalf("it is %s: %s%s", outcome.Status, wire.Text(outcome.Result), wire.Text(outcome.Error))
			}
			wantResumed(t, await(t, oncall, followUp(t, oncall, first, "@tool read c\n@seen")))
		})
	}
}

func TestAFollowUpWaitsForTheReplicaThatHasItsSession(t *testing.T) {
	t.Parallel()
	hub := startHub(t)
	settings := resuming(t, hub)
	join(t, settings)
	oncall := join(t, settingsOf(t, hub, "oncall"))
	first := spawn(t, oncall, "hello")
	await(t, oncall, first)
	spawn(t, oncall, "@wait gate") // it takes that replica's one slot
	join(t, resuming(t, hub))      // in another directory, where the follow-up would fail
	sequel := followUp(t, oncall, first, "@seen")
	if outcome := await(t, oncall, spawn(t, oncall, "other work")); sequel.AssignedTo != "" || outcome.Status != wire.Completed {
		t.Errorf("the follow-up went to %q, and the work behind it is %s", sequel.AssignedTo, outcome.Status)
	}
	testkit.Must(t, os.WriteFile(filepath.Join(settings.Agent.WorkingDir, "gate"), nil, 0o600))
	wantResumed(t, await(t, oncall, sequel))
}
