package acp

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"inflight/internal/node/proc"
	"inflight/internal/testkit"
	"inflight/model/wire"
)

const agentList = `build (primary)
  [{"permission":"*","pattern":"*","action":"allow"},{"permission":"bash","pattern":"rm *","action":"deny"},
   {"permission":"bash","pattern":"git *","action":"allow"},{"permission":"edit","pattern":"*","action":"deny"}]
general (subagent)
  [{"permission":"*","pattern":"*","action":"allow"}]
`

func TestOpencodeIsMadeToAskWithNoRuleLoosened(t *testing.T) {
	const ours = `{"mode":{"build":{"permission":{"bas?":{"*":"ask","rm *":"deny","git *":"ask"},"edi?":{"*":"deny"},"tas?":{"*":"ask"}}}}`
	for theirs, want := range map[string]string{"": ours + "}", " { } ": ours + "}", `{"z":1,"a":2}`: ours + `,"z":1,"a":2}`} {
		spec := proc.Spec{
			Command: "/bin/sh", Args: []string{"-c", `[ "$*" = "agent list" ] && printf %s "$LIST"`, "sh", "acp", "--port", "0"},
			Env: []string{"LIST=" + agentList, opencodeConfigVariable + "=" + theirs},
		}
		env, modes, err := opencodeAskingEnv(t.Context(), spec)
		if got, _ := proc.Lookup(env, opencodeConfigVariable); err != nil || got != want || !slices.Equal(modes, []wire.Mode{"build"}) {
			t.Errorf("from %q: %s, %v, %v", theirs, got, modes, err)
		}
	}
}

func FuzzOpencodeAgentList(f *testing.F) {
	f.Add(agentList)
	f.Add("a (primary)\n[{\"permission\":\"[\",\"pattern\":\"\\ud800\"}]")
	f.Fuzz(func(t *testing.T, list string) {
		overrides, _, err := opencodeOverrides(list)
		if err == nil && (!json.Valid([]byte(overrides)) || strings.Contains(overrides, `":"allow"`)) {
			t.Errorf("overrides = %s", overrides)
		}
	})
}

func TestAnEndlessAgentListIsRefusedAtItsLimit(t *testing.T) {
	_, err := opencodeAgentList(t.Context(), proc.Spec{Command: "/bin/sh", Args: []string{"-c", "cat /dev/zero", "sh", "acp"}, Env: os.Environ()})
	testkit.Mentions(t, err, "more than 8 MiB")
}
