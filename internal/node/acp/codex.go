package acp

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"inflight/internal/node/proc"
)

// A rule that names no decision allows.
var codexStrictDecision = regexp.MustCompile(`decision\s*=\s*["'](prompt|forbidden)["']`)

// codexHasSavedGrant looks in the user's and the project's rules for one that allows a command.
func codexHasSavedGrant(spec proc.Spec) bool {
	home, _ := proc.Lookup(spec.Env, "HOME")
	own, _ := proc.Lookup(spec.Env, "CODEX_HOME")
	for _, dir := range []string{cmp.Or(own, filepath.Join(home, ".codex")), filepath.Join(spec.Dir, ".codex")} {
		files := os.DirFS(dir)
		names, _ := fs.Glob(files, "rules/*.rules") // the pattern is valid
		for _, name := range names {
			content, _ := fs.ReadFile(files, name) // Codex cannot read it either
			rules := strings.Split(string(content), "prefix_rule(")[1:]
			if slices.ContainsFunc(rules, func(rule string) bool { return !codexStrictDecision.MatchString(rule) }) {
				return true
			}
		}
	}
	return false
}
