//go:build interop

package worker

import (
	"os"
	"testing"

	"inflight/internal/config"
	"inflight/internal/node/acp"
	"inflight/internal/node/proc"
	"inflight/internal/testkit"
	"inflight/internal/testkit/realagent"
	"inflight/model/wire"
)

func exampleAgent(t *testing.T) func(*setup) {
	script, err := realagent.Installed("@agentclientprotocol/sdk/dist/examples/agent.js")
	testkit.Must(t, err)
	return func(s *setup) { s.Config.Agent.Command, s.Config.Agent.Args = "node", []string{script} }
}

func TestExampleAgentPassesTheProbe(t *testing.T) {
	t.Parallel()
	var s setup
	exampleAgent(t)(&s)
	if _, err := acp.Probe(t.Context(), proc.Spec{Command: s.Config.Agent.Command, Args: s.Config.Agent.Args, Env: os.Environ()}, acp.Session{}); err != nil {
		t.Error(err)
	}
}

func TestExampleAgentFinishes(t *testing.T) {
	t.Parallel()
	r := newRig(t, exampleAgent(t))
	a := r.assign("d", "Improve the project.")
	r.expect(a, wire.Completed, "successfully updated")
	if final := r.final(a); len(final.Ledger) != 1 || final.Ledger[0].Kind != wire.ToolEdit || final.Ledger[0].Status != wire.StepCompleted || final.Stopped != proc.CanConfirm {
		t.Errorf("final report: %+v", final)
	}
}

func TestExampleAgentIsCancelled(t *testing.T) {
	t.Parallel()
	r := newRig(t, exampleAgent(t), mode(config.Ask)) // held, it cannot finish first
	a := r.assign("d", "Improve the project.")
	r.report(a, func(got wire.Report) bool { return got.Said != "" })
	r.cancel(a)
	r.expect(a, wire.Cancelled)
	if r.final(a).Stopped != proc.CanConfirm {
		t.Error("not stopped")
	}
}

func TestExampleAgentIsHeld(t *testing.T) {
	t.Parallel()
	r := newRig(t, exampleAgent(t), mode(config.Ask), func(s *setup) { s.slots = 2 })
	approved, denied := r.assign("yes", "Improve the project."), r.assign("no", "Improve the project.")
	for _, a := range []wire.Attempt{approved, denied} {
		held := r.report(a, func(got wire.Report) bool { return got.Hold != nil })
		if h := held.Hold; h.Kind != wire.ToolEdit || len(h.Paths) == 0 || h.Input == "" {
			t.Errorf("held as %+v", h)
		}
		r.answerHold(held, a == approved) // with no reason, which would be another turn
	}
	r.expect(approved, wire.Completed, "successfully updated")
	r.expect(denied, wire.Completed, "skip the configuration update")
}
