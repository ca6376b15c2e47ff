package worker

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/version"
	"inflight/model/wire"
)

func (r *rig) read(name string) string {
	content, _ := os.ReadFile(r.path(name))
	return string(content)
}

func TestAgentHearsWhatOpenABWouldSay(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) {
		s.agent(acptest.LogTo + "heard")
		s.Config.Pool.DefaultConfigOptions = map[string]string{"model": "big", "mode": "fast"}
	})
	a := r.assignment(`d"1`, "@hang now")
	a.Deadline, a.Chain = wire.At(time.Date(2999, 1, 2, 3, 4, 5, 0, time.UTC)), []wire.AgentID{"prod/root", "prod/planner"}
	r.inTool(r.send(a), "now")
	r.cancel(a.Attempt)
	r.final(a.Attempt)
	context := `<sender_context>
{"schema":"openab.delegation.v1","delegation_id":"d\"1","from":"prod/planner","chain":["prod/root","prod/planner"],"deadline":"2999-01-02T03:04:05Z"}
</sender_context>`
	want := []string{
		`{"id":1,"method":"initialize","params":{"protocolVersion":1,"clientCapabilities":{"_meta":{"terminal_output":true}},"clientInfo":{"name":"inflight","version":"` + version.Release() + `"}}}`,
		`{"id":2,"method":"session/new","params":{"cwd":"` + r.dir + `","mcpServers":[]}}`,
		`{"id":3,"method":"session/set_config_option","params":{"sessionId":"session-1","configId":"mode","value":"fast"}}`,
		`{"id":4,"method":"session/set_config_option","params":{"sessionId":"session-1","configId":"model","value":"big"}}`,
		fmt.Sprintf(`{"id":5,"method":"session/prompt","params":{"sessionId":"session-1","prompt":[{"type":"text","text":%q},{"type":"text","text":"@hang now"}]}}`, context),
		`{"method":"session/cancel","params":{"sessionId":"session-1"}}`,
	}
	parse := func(lines []string) (frames []map[string]any) {
		for _, line := range lines {
			var frame map[string]any
			testkit.Must(t, wire.Unmarshal([]byte(line), &frame))
			delete(frame, "jsonrpc")
			frames = append(frames, frame)
		}
		return frames
	}
	if diff := cmp.Diff(parse(want), parse(slices.Collect(strings.Lines(r.read("heard"))))); diff != "" {
		t.Error(diff)
	}
}

func TestEmptyPromptIsLeftOut(t *testing.T) {
	t.Parallel()
	if got := newRig(t).run(""); !strings.HasPrefix(got, "<sender_context>") {
		t.Errorf("the last block was %q", got)
	}
}

func TestEnvironmentIsScrubbedAndNeverHoldsTheKey(t *testing.T) {
	for name, value := range map[string]string{
		"HOME": "", "USER": "", "SECRET": "no", "WANTED": "inherited", "BOTH": "inherited", "OPENAB_AGENT_SOCKET": "/s",
		"MY_HUB_KEY": hubKey, "INFLIGHT_KEY": "another",
	} {
		t.Setenv(name, value)
	}
	r := newRig(t, func(s *setup) {
		s.Config.Agent.InheritEnv = []string{"WANTED", "BOTH", "UNSET", "MY_HUB_KEY", "INFLIGHT_KEY"}
		s.Config.Agent.Env = map[string]string{"BOTH": "set", "HEADER": "Bearer " + hubKey}
		s.plugin("leaky", `env >plugin-env; echo '{"env":{"FROM_PLUGIN":"`+hubKey+`"}}'`)
	})
	want := map[string]string{"HOME": r.dir, "USER": "agent", "PATH": os.Getenv("PATH"), "WANTED": "inherited", "BOTH": "set"}
	if diff := cmp.Diff(want, r.seen(r.assignment("d")).Env); diff != "" {
		t.Error(diff)
	}
	if env := r.read("plugin-env"); strings.Contains(env, hubKey) || strings.Contains(env, "SECRET") || !strings.Contains(env, "BOTH=set") {
		t.Errorf("a plugin got:\n%s", env)
	}
}

func TestGivenEnvironmentLosesOnlyOurKeys(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *setup) { s.Env = []string{"API_TOKEN=theirs", "INFLIGHT_OPERATOR_KEY=ours", "K=" + hubKey} })
	if diff := cmp.Diff(map[string]string{"API_TOKEN": "theirs"}, r.seen(r.assignment("d")).Env); diff != "" {
		t.Error(diff)
	}
}

func TestOtherAgentRequestsAreRefusedAndNeverTakenForTheAnswer(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, id := range []string{`"abc"`, "3"} { // 3 is the id of the prompt
		got := r.run(`@request {"jsonrpc":"2.0","id":`+id+`,"method":"fs/read_text_file","params":{}}`, "@reply done")
		if !strings.Contains(got, `"id":`+id) || !strings.Contains(got, "-32601") || !strings.HasSuffix(got, "done") {
			t.Errorf("id %s: %q", id, got)
		}
	}
}
