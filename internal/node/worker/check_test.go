package worker

import (
	"strings"
	"testing"

	"inflight/internal/config"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/peertest"
	"inflight/model/wire"
)

func checksAgent(s *setup) { s.CheckAgent = true }

// checked waits for a report of the default location in this state, and forgets all that came before.
func (r *rig) checked(state wire.LocationState) (check wire.AgentCheck) {
	r.t.Helper()
	r.hub.Await("a location that is "+string(state), func(f wire.Frame) bool {
		readiness, is := peertest.ParamsOf[wire.Readiness](r.hub, f, wire.MethodReadiness)
		if !is || readiness.Locations[0].State != state {
			return false
		}
		check = *readiness.Locations[0].AgentCheck
		return true
	})
	r.hub.ClearLog()
	return check
}

func TestReadinessShowsWhatTheAgentLacksUntilItIsFixed(t *testing.T) {
	t.Parallel()
	r := newRig(t, checksAgent, mode(config.Ask), func(s *setup) { s.Config.Agent.Command = "no-such-agent" })
	if check := r.checked(wire.LocationFailed); !strings.Contains(check.Error, "not on PATH") || !strings.Contains(check.Fix, "install") {
		t.Errorf("a missing command: %+v", check)
	}
	r.setup.agent(acptest.NeedsKey, acptest.LogTo+"heard")
	r.worker.Reload(r.setup.Config)
	if check := r.checked(wire.LocationFailed); !strings.Contains(check.Error, "wants a login") || !strings.Contains(check.Fix, "acptest login") {
		t.Errorf("a missing login: %+v", check)
	}
	r.setup.Config.Agent.Env = map[string]string{"TEST_API_KEY": "k"}
	r.worker.Reload(r.setup.Config)
	want := wire.AgentCheck{State: wire.PluginReady, Name: "acptest", Version: "1", Supervision: wire.Supervision{Permissions: "ask", NotEnforced: true}}
	if check := r.checked(wire.LocationReady); check != want || strings.Contains(r.read("heard"), "session/prompt") {
		t.Errorf("%+v after:\n%s", check, r.read("heard"))
	}
}

// needsFile makes an agent that is logged in once a file exists.
func needsFile(s *setup) {
	s.Config.Agent.Command = "sh"
	s.Config.Agent.Args = append([]string{"-c", `[ -e logged-in ] && exec "$@"; exec "$@" ` + acptest.NeedsLogin, "sh"}, acptest.Command()...)
}

func TestLoginOutsideTheFileIsNoticed(t *testing.T) {
	t.Parallel()
	t.Run("in time", func(t *testing.T) {
		t.Parallel()
		r, clock := onFakeClock(t, checksAgent, needsFile)
		r.checked(wire.LocationFailed)
		r.touch("logged-in")
		clock.Advance(firstRecheck)
		testkit.Eventually(t, "a second check", func() bool {
			clock.Advance(firstRecheck / 1000)
			return r.worker.checks.overlay(r.worker.plugins.Readiness())[0].State == wire.LocationReady
		})
	})
	t.Run("by work that runs", func(t *testing.T) {
		t.Parallel()
		r, _ := onFakeClock(t, checksAgent, needsFile)
		r.checked(wire.LocationFailed)
		r.touch("logged-in")
		r.run("hello")
		r.checked(wire.LocationReady)
	})
}
