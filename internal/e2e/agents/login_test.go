//go:build interop

package agents

import (
	"fmt"
	"strings"
	"testing"

	"inflight/internal/testkit/realagent"
	"inflight/model/wire"
)

func TestLoginIsCheckedWithNoModelCall(t *testing.T) {
	for name, c := range map[string]struct {
		agent realagent.Name
		env   map[string]string // an empty value removes the variable
		fix   string            // empty: it is ready
	}{
		"claude with nothing": {realagent.Claude, map[string]string{"ANTHROPIC_API_KEY": ""}, "ANTHROPIC_API_KEY"},
		"claude with a token": {realagent.Claude, map[string]string{"ANTHROPIC_API_KEY": "", "ANTHROPIC_AUTH_TOKEN": "none"}, ""},
		"codex with nothing":  {realagent.Codex, map[string]string{"MODEL_KEY": ""}, "codex login"},
		"codex with a key":    {realagent.Codex, map[string]string{"OPENAI_API_KEY": "none"}, ""},
		"gemini with nothing": {realagent.Gemini, map[string]string{"GEMINI_API_KEY": ""}, "GEMINI_API_KEY"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, c.agent)
			f.adjust = func(a *realagent.Agent, modelURL string) {
				for name, value := range c.env {
					if a.Env[name] = value; value == "" {
						delete(a.Env, name)
					}
				}
				if c.agent == realagent.Codex { // only its built-in provider needs a login
					f.Write("home/.codex/config.toml", fmt.Sprintf("openai_base_url = %q\nchatgpt_base_url = %[1]q\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n", modelURL))
				}
			}
			check := f.startWorker("allow", "")
			if (check.State == wire.PluginReady) != (c.fix == "") || !strings.Contains(check.Fix, c.fix) || f.model.Calls() > 0 {
				t.Errorf("checked as %+v, with %d model calls", check, f.model.Calls())
			}
		})
	}
}
