package config

import (
	"os"
	"path/filepath"
	"testing"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

func TestAFileSetsABudgetOrHasNone(t *testing.T) {
	for lines, want := range map[string]wire.Budget{
		"":                                     {},
		"max_cost = 5":                         {MaxCost: 5},
		"max_tool_calls = 300\nmax_cost = 0.5": {MaxToolCalls: 300, MaxCost: 0.5},
	} {
		path := filepath.Join(t.TempDir(), "worker.toml")
		testkit.Must(t, os.WriteFile(path, []byte(aWorker+"[agent]\n"+lines), 0o600))
		if r, _, err := LoadRuntime(path); err != nil || r.Agent.Budget() != want {
			t.Errorf("%q: got %+v, %v", lines, r.Agent.Budget(), err)
		}
	}
}

func TestASlipInABudgetRefusesTheFile(t *testing.T) {
	refuses(t, LoadRuntime, []refusal{
		{aWorker + "[agent]\nmax_toolcalls = 5", 8, "did you mean max_tool_calls?"},
		{aWorker + "[agent]\nmax_costs = 5", 8, "did you mean max_cost?"},
		{aWorker + "[pool]\nmax_cost = 5", 8, "it belongs under [agent]"},
		{aWorker + "[agent.env]\nmax_cost = '5'", 8, "it belongs under [agent]"},
		{aWorker + "[agent]\nmax_cost = '$5'", 8, "must be a number"},
		{aWorker + "[agent]\nmax_cost = -1", 8, "must be a number from 0"},
		{aWorker + "[agent]\nmax_cost = nan", 8, "must be a number from 0"},
		{aWorker + "[agent]\nmax_tool_calls = 1.5", 8, "a whole number"},
	})
}
