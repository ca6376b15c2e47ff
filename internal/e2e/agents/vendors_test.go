//go:build interop

package agents

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/realagent"
	"inflight/model/wire"
)

// These cases concern one agent each.

func TestClaudeUnderAllowSavesNoGrant(t *testing.T) {
	f := newFleet(t, realagent.Claude)
	f.startWorker("allow", "[pool]\ndefault_config_options.mode = \"default\"")
	id := f.spawn("sh git config a.b c", `tool Bash {"command":"sleep 600","run_in_background":true}`)
	d := f.finish(id)
	f.expect(id, strings.Contains(f.file(".git/config"), "b = c") && f.file(".claude/settings.local.json") == "", "the command run, and no rule saved")
	f.expect(id, len(d.Ledger) == 2 && d.Ledger[1].Background && d.Ledger[1].Status == wire.StepInProgress, "a command that still runs")
}

func TestClaudeUnderDenyIsNotFreedByASavedGrant(t *testing.T) {
	f := newFleet(t, realagent.Claude)
	const grant = `{"permissions":{"allow":["Bash(git config *)","Write"]}}`
	f.writeFile(".claude/settings.local.json", grant)
	f.startWorker("deny", "")
	id := f.spawn("sh git config a.b c", "write a.txt no")
	d := f.finish(id)
	f.expect(id, d.Denied == 2 && !strings.Contains(f.file(".git/config"), "b = c") && f.file("a.txt") == "", "both denied")
	f.expect(id, f.file(".claude/settings.local.json") == grant, "the settings untouched")
}

func TestCodexFailsWhenItsModelIsRateLimitedOrDown(t *testing.T) {
	f := newFleet(t, realagent.Codex)
	f.startWorker("allow", "")
	for _, status := range []string{"429", "500"} {
		id := f.spawn("err " + status)
		d := f.finish(id)
		f.expect(id, d.State == wire.StateFailed && d.ErrorKind == wire.ErrorModel, "a failure of the model")
	}
}

func TestGeminiTakesTheModeThatTheFileNames(t *testing.T) {
	f := newFleet(t, realagent.Gemini)
	f.startWorker("ask", "[pool]\ndefault_config_options.mode = \"autoEdit\"")
	id := f.spawn("write a.txt yes", "say Written.")
	d := f.next(id)
	f.expect(id, d.Mode == "autoEdit" && d.NotEnforced && d.Result == "Written." && f.file("a.txt") == "yes\n", "the file's mode, shown as not enforced")
}

func TestOpencodeKeepsTheUsersDenialsAndAsksForTheRest(t *testing.T) {
	f := newFleet(t, realagent.Opencode)
	f.writeFile("opencode.json", `{"$schema":"https://opencode.ai/config.json","permission":{"bash":{"*":"allow","touch forbidden*":"deny"}}}`)
	f.startWorker("ask", "")
	id := f.spawn("sh touch forbidden", "sh touch allowed", `tool task {"description":"Help","subagent_type":"general","prompt":"Go."}`)
	d := f.held(id)
	f.expect(id, d.Hold.Command == "touch allowed", "a question about the allowed command alone")
	f.decide("approve", d)
	d = f.held(id)
	f.expect(id, d.Hold.Kind == wire.ToolSubagent, "a question about the sub-agent")
	d = f.finish(id)
	f.expect(id, slices.ContainsFunc(d.Ledger, func(e wire.LedgerEntry) bool { return e.Kind == wire.ToolSubagent }), "the sub-agent in the ledger")
}

func TestOpencodeCallsAToolThatAPluginSupplied(t *testing.T) {
	f := newFleet(t, realagent.Opencode)
	server, err := realagent.Installed("@modelcontextprotocol/server-everything/dist/index.js")
	testkit.Must(t, err)
	f.startWorker("allow", fmt.Sprintf("[[plugins]]\nname = \"everything\"\nkind = \"mcp\"\ncommand = \"node\"\nargs = [%q, \"stdio\"]", server))
	id := f.spawn(`tool everything_get-sum {"a":19,"b":23}`)
	f.finish(id)
	f.expect(id, strings.Contains(f.model.Heard(), "The sum of 19 and 23 is 42"), "the tool's answer at the model")
}

func TestCodexRunsCommandsUnaskedOnlyWhereTheyChangeNothing(t *testing.T) {
	f := newFleet(t, realagent.Codex)
	f.writeFile("notes.txt", "marzipan")
	f.startWorker("deny", "")
	id := f.spawn("sh cat notes.txt", "sh touch made.txt", "say Tried.")
	d := f.finish(id)
	f.expect(id, strings.Contains(f.model.Heard(), "marzipan") && d.Denied == 0 && d.Mode == "read-only" && !d.NotEnforced, "a file read unasked")
	_, err := os.Stat(filepath.Join(f.repo, "made.txt"))
	f.expect(id, err != nil, "no file made")
}

func TestASavedGrantThatCannotBeOverriddenShowsAsNotEnforced(t *testing.T) {
	for agent, grant := range map[realagent.Name]struct{ file, rule string }{
		realagent.Codex:  {".codex/rules/default.rules", `prefix_rule(pattern=["git", "config"], decision="allow")`},
		realagent.Gemini: {".gemini/policies/saved.toml", "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'git config'\ndecision = 'allow'\npriority = 100\n"},
	} {
		t.Run(string(agent), func(t *testing.T) {
			f := newFleet(t, agent)
			f.writeFile("../home/"+grant.file, grant.rule)
			f.startWorker("deny", "")
			id := f.spawn("sh git config a.b c")
			d := f.finish(id)
			f.expect(id, strings.Contains(f.file(".git/config"), "b = c"), "the command run unasked")
			f.expect(id, d.NotEnforced, "the setting shown as not enforced")
		})
	}
}
