package acp

import (
	"os"
	"path/filepath"
	"testing"

	"inflight/internal/node/proc"
	"inflight/internal/testkit"
)

func TestOnlyARuleThatAllowsIsASavedGrant(t *testing.T) {
	const strict = `prefix_rule(pattern = ["rm"], decision = "forbidden")` + "\n"
	for rules, want := range map[string]bool{
		"": false, strict: false,
		strict + `prefix_rule(pattern=["git", "tag"], decision="allow")`: true,
		`prefix_rule(pattern=["git"])` + "\n" + strict:                   true,
	} {
		home := t.TempDir()
		path := filepath.Join(home, ".codex/rules/default.rules")
		testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(rules), 0o600))
		if got := codexHasSavedGrant(proc.Spec{Dir: t.TempDir(), Env: []string{"HOME=" + home}}); got != want {
			t.Errorf("%q: %v", rules, got)
		}
	}
}
