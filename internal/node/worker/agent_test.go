package worker

import (
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/config"
	"inflight/internal/node/proc"
	"inflight/internal/rules/transcript/acpupdate"
	"inflight/internal/testkit/acptest"
	"inflight/model/wire"
)

func agentWith(flags ...string) func(*setup) { return func(s *setup) { s.agent(flags...) } }

func option(id, value string) func(*setup) {
	return func(s *setup) { s.Config.Pool.DefaultConfigOptions = map[string]string{id: value} }
}

func TestAgentIsPutInAModeThatAsks(t *testing.T) {
	t.Parallel()
	known, unknown := agentWith(acptest.HasModes, acptest.NoConfigOptions, acptest.Named+"gemini-cli"), agentWith(acptest.HasModes)
	for name, c := range map[string]struct {
		setup []func(*setup)
		want  wire.Supervision
	}{
		"ask":              {[]func(*setup){known, mode(config.Ask)}, wire.Supervision{Mode: "default", Permissions: "ask"}},
		"deny":             {[]func(*setup){known, mode(config.Deny)}, wire.Supervision{Mode: "default", Permissions: "deny"}},
		"allow":            {[]func(*setup){known}, wire.Supervision{Mode: "auto", Permissions: "allow"}},
		"the file's mode":  {[]func(*setup){known, mode(config.Ask), option("mode", "plan")}, wire.Supervision{Mode: "plan", Permissions: "ask"}},
		"an unknown agent": {[]func(*setup){unknown, mode(config.Ask)}, wire.Supervision{Mode: "auto", Permissions: "ask", NotEnforced: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, c.setup...)
			a := r.assignment("d")
			if seen, final := r.seen(a), r.final(a.Attempt); final.Supervision != c.want || wire.Mode(seen.Mode) != c.want.Mode {
				t.Errorf("in %q, shown as %+v", seen.Mode, final.Supervision)
			}
		})
	}
}

func TestEnforcementIsNotClaimedOnceTheAgentEscapesIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, agentWith(acptest.HasModes, acptest.Named+"gemini"), mode(config.Deny))
	for prompt, want := range map[string]bool{
		"@tool read x\n@ask rm x": false,
		"@edit unasked.txt":       true,
		rawUpdate(`"sessionUpdate":"tool_call","kind":"execute","title":"rm x","status":"completed"`): true,
		rawUpdate(`"sessionUpdate":"current_mode_update","currentModeId":"auto"`):                     true,
	} {
		if final := r.final(r.assign("d", prompt)); final.NotEnforced != want {
			t.Errorf("%q: %+v", prompt, final.Supervision)
		}
	}
}

func TestAllowNeverChangesTheMode(t *testing.T) {
	t.Parallel()
	r := newRig(t, agentWith(acptest.HasModes), option("mode", "plan"))
	const toAuto, once, stay = `{"optionId":"auto","kind":"allow_once"}`, `{"optionId":"yes","kind":"allow_once"}`, `{"optionId":"plan","kind":"reject_once"}`
	for line, want := range map[string]string{
		permissionLine("p", "x", `,"options":[`+toAuto+`,`+once+`]`):                    "yes",
		permissionLine("p", "x", `,"options":[`+toAuto+`,`+stay+`]`):                    "plan",
		permissionLine("p", `x","kind":"switch_mode`, `,"options":[`+once+`,`+stay+`]`): "plan",
	} {
		if got := r.run("@request " + line); !strings.Contains(got, `"optionId":"`+want+`"`) {
			t.Errorf("%s: answered %s", line, got)
		}
	}
}

func TestOptionThatCannotBeSetFailsTheWork(t *testing.T) {
	t.Parallel()
	for id, value := range map[string]string{"mode": "turbo", "model": "big"} {
		r := newRig(t, agentWith(acptest.HasModes, acptest.NoConfigOptions, acptest.LogTo+"heard"), option(id, value))
		if r.expect(r.assign("d", "hi"), wire.Failed, "option_refused: ", id, value); !r.exists("heard") || strings.Contains(r.read("heard"), "session/prompt") {
			t.Errorf("it was prompted:\n%s", r.read("heard"))
		}
	}
}

func TestKeyInTheEnvironmentIsUsedToLogIn(t *testing.T) {
	t.Parallel()
	for key, tries := range map[string]int{"TEST_API_KEY": 1, "OTHER_API_KEY": 1, "UNRELATED": 0} {
		r := newRig(t, agentWith(acptest.NeedsKey, acptest.LogTo+"heard"), func(s *setup) { s.Config.Agent.Env = map[string]string{key: "k"} })
		if a := r.assign("d", "hi"); key == "TEST_API_KEY" {
			r.expect(a, wire.Completed)
		} else {
			r.expect(a, wire.Failed, "needs_login: ", "Fix: ", "inherit_env")
		}
		if heard := r.read("heard"); strings.Count(heard, `"authenticate"`) != tries || strings.Contains(heard, `"methodId":"login"`) {
			t.Errorf("with %s it heard:\n%s", key, heard)
		}
	}
}

func TestOfferedCommandIsSentAloneAndABannerIsNoAnswer(t *testing.T) {
	t.Parallel()
	r := newRig(t, agentWith(acptest.Chatty))
	for prompt, alone := range map[string]bool{"/review main": true, "/unknown main": false, "/etc/hosts is wrong": false} {
		got := r.run(prompt, "@seen")
		if !strings.HasPrefix(got, "{") || strings.Contains(got, "sender_context") == alone {
			t.Errorf("%q gave %s", prompt, got)
		}
	}
}

func TestContextIsNotSpend(t *testing.T) {
	t.Parallel()
	const twoCalls = "@usage 10500\n@tool read x\n@usage 10500\n"
	end := func(total string) string {
		return `@raw {"id":3,"result":{"stopReason":"end_turn","usage":{"totalTokens":` + total + `}}}` + "\n@exit 0"
	}
	r := newRig(t)
	for prompt, tokens := range map[string]uint64{twoCalls: 0, twoCalls + end("21000"): 21_000, twoCalls + end("10500"): 0, "@usage 10500\n" + end("10500"): 10_500} {
		if final := r.final(r.assign("d", prompt)); final.Usage != (wire.Usage{Tokens: tokens}) || final.Context != (wire.Context{Used: 10_500, Size: 200_000}) {
			t.Errorf("%q: %+v, %+v", prompt, final.Usage, final.Context)
		}
	}
}

func TestUpdateThatChangesNothingIsNotActivity(t *testing.T) {
	t.Parallel()
	for update, repeatsCount := range map[string]bool{
		`{"sessionUpdate":"tool_call_update","toolCallId":"a","status":"in_progress","rawInput":{"a":1},"content":[{"content":{"text":"x"}}]}`: false,
		`{"sessionUpdate":"tool_call","toolCallId":"a","kind":"read","status":"in_progress"}`:                                                  false,
		`{"sessionUpdate":"plan","entries":[{"content":"x"}]}`:                                                                                 false,
		`{"sessionUpdate":"usage_update","used":5,"size":9}`:                                                                                   false,
		`{"sessionUpdate":"heartbeat"}`:                                                                                                        false,
		`{"sessionUpdate":"agent_thought_chunk","content":{"text":"hm"}}`:                                                                      true,
		`{"sessionUpdate":"tool_call_update","toolCallId":"a","_meta":{"terminal_output":{"data":"."}}}`:                                       true,
	} {
		clock := clockwork.NewFakeClock()
		p := newProgress(clock)
		for i := range 2 {
			clock.Advance(time.Minute)
			p.Update(acpupdate.Parse(wire.Raw(update)))
			if report := p.report(wire.Attempt{}); report.LastActivity.Equal(report.Sent.Time) != (i == 0 || repeatsCount) {
				t.Errorf("%s, time %d: last active at %v", update, i+1, report.LastActivity)
			}
		}
	}
}

func TestSilenceIsExplainedByStderrAndProcesses(t *testing.T) {
	t.Parallel()
	for prompt, state := range map[string]wire.ProcessState{"@hang": wire.ProcessesIdle, "@run while sleep 0.2; do echo x; done": wire.ProcessesBusy} {
		t.Run(string(state), func(t *testing.T) {
			t.Parallel()
			if !proc.CanConfirm {
				state = "" // only Linux tells
			}
			r, clock := onFakeClock(t)
			a := r.assign("d", "@stderr 429: rate limited", prompt)
			r.report(a, func(got wire.Report) bool { return got.Processes == state && got.StderrLine == "429: rate limited" })
			clock.Advance(10 * time.Minute)
			r.expect(a, wire.Timeout, "429: rate limited", string(state))
		})
	}
}

func TestFailureNamesTheNetworkVariablesThatWereDropped(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://user:secret@127.0.0.1:1")
	t.Setenv("SSL_CERT_FILE", "ca.pem")
	r := newRig(t, func(s *setup) { s.Config.Agent.InheritEnv = []string{"SSL_CERT_FILE"} })
	got := r.expect(r.assign("d", "@fail fetch failed"), wire.Failed, "HTTPS_PROXY", "inherit_env")
	if strings.Contains(got, "secret") || strings.Contains(got, "SSL_CERT_FILE") {
		t.Errorf("error = %q", got)
	}
}

func TestStderrIsNotQuotedWhereItExplainsNothing(t *testing.T) {
	t.Parallel()
	p := newProgress(clockwork.NewFakeClock())
	p.noteStderr("starting up")
	p.enter(wire.PhaseWorking)
	if report := p.report(wire.Attempt{}); report.StderrLine != "" || report.Stderr != "starting up" {
		t.Errorf("a line from the start is reported as %q, in %q", report.StderrLine, report.Stderr)
	}
	r := newRig(t)
	if got := r.expect(r.assign("d", "@stderr noise", "@stop refusal"), wire.Failed); strings.Contains(got, "noise") {
		t.Errorf("a refusal reads %q", got)
	}
}
