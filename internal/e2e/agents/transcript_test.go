//go:build interop

package agents

import (
	"strings"
	"testing"

	"inflight/internal/testkit/gittest"
	"inflight/internal/testkit/realagent"
	"inflight/model/wire"
)

func leavesATranscript(f *fleet) {
	id := f.spawn("note I found a security problem.", `write logged.txt one\ntwo`, "escalate echo cause-$((6*7)); exit 3", "say It **failed**.")
	f.finish(id)
	logs := f.inflight("logs", id)
	parts := []string{"I found a security problem.", "+two", "approved by test/oncall", "echo cause-", "cause-42", "→ exit 3", "It **failed**.", "ended: completed"}
	if !reports[f.agent].exitCodes {
		parts[5] = "→ completed"
	}
	rest := logs[strings.Index(logs, "]]"):] // the prompt quotes the script
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			f.t.Fatalf("%q is missing or out of order:\n%s", part, logs)
		}
	}
	if diff := f.inflight("diff", id); !strings.Contains(diff, "+++ b/logged.txt\n") || !strings.HasSuffix(diff, "+one\n+two\n") {
		f.t.Errorf("the agent's account:\n%s", diff)
	}
}

// Each agent must take the worktree for its directory, and its sandbox must let it write there.
func TestAgentsWorkInTheirWorktrees(t *testing.T) {
	for _, agent := range realagent.All {
		t.Run(string(agent), func(t *testing.T) {
			f := newFleet(t, agent)
			gittest.Run(t, f.repo, "commit", "--quiet", "--allow-empty", "-m", "Begin")
			f.startWorker("ask", "[locations.default]\nisolate = true\n")
			id := f.spawn("write edited.txt by an edit", "escalate echo by a command > ran.txt", "say Done.")
			d := f.finish(id)
			f.expect(id, d.State == wire.StateCompleted && d.Branch != "" && gittest.Run(t, f.repo, "status", "--porcelain") == "", "a branch, and a checkout that is untouched")
			if got := gittest.Run(t, f.repo, "show", d.Branch+":edited.txt", d.Branch+":ran.txt"); got != "by an edit\nby a command" {
				t.Errorf("the branch has %q", got)
			}
			if diff := f.inflight("diff", id); !strings.Contains(diff, "+by an edit\n") || !strings.Contains(diff, "+by a command\n") {
				t.Errorf("git's diff:\n%s", diff)
			}
		})
	}
}
