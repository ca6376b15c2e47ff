package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/bintest"
)

// inShell runs a script in the fleet's directory, with inflight on its PATH and the scripted agent as opencode.
func inShell(t *testing.T, f *bintest.Fleet, script string) (output string, err error) {
	t.Helper()
	bin := t.TempDir()
	agent := "#!/bin/sh\nexec '" + strings.Join(acptest.Command(), "' '") + "'\n"
	testkit.Must(t, os.Symlink(bintest.Binary(t), filepath.Join(bin, "inflight")), os.WriteFile(filepath.Join(bin, "opencode"), []byte(agent), 0o700))
	shell := exec.CommandContext(t.Context(), "sh", "-c", script)
	shell.Dir, shell.Env = f.Dir, append(f.Env(), "PATH="+bin+":"+os.Getenv("PATH"))
	out, err := shell.CombinedOutput()
	return string(out), err
}

func TestTheManualsScriptFansOutAndFailsIfAnyPromptDid(t *testing.T) {
	page, err := os.ReadFile(root + "/docs/reference/cli.md")
	testkit.Must(t, err)
	found := regexp.MustCompile("(?s)```sh\n(#!/bin/sh\n.*?)```").FindSubmatch(page)
	if found == nil || strings.Count(string(found[1]), "\n") >= 10 {
		t.Fatalf("want a script of under ten lines in the manual, got %q", found)
	}
	for _, last := range []string{"@reply answer 20.", "@fail the model is down"} {
		f := bintest.New(t)
		var prompts strings.Builder
		for n := 1; n < 20; n++ {
			fmt.Fprintf(&prompts, "@reply answer %d.\n", n)
		}
		f.Write("prompts.txt", prompts.String()+last) // as some editors save it, with no last line break
		output, err := inShell(t, f, string(found[1]))
		if (err != nil) != strings.HasPrefix(last, "@fail") {
			t.Errorf("with %q the script ended with %v:\n%s", last, err, output)
		}
		for line := range strings.Lines(prompts.String() + last) {
			if _, answer, _ := strings.Cut(strings.TrimSpace(line), " "); !strings.Contains(output, answer) {
				t.Fatalf("no %q in:\n%s", answer, output)
			}
		}
	}
}

func TestQueuedWorkNeverStartsUnderTheNextUp(t *testing.T) {
	for reason, ending := range map[string]string{"the fleet quit": "true", "did not quit cleanly": "kill -9 $PPID"} {
		f := bintest.New(t)
		first, _ := inShell(t, f, `inflight up --permissions allow --workers 1 --exec 'inflight cordon worker-1 --yes
			inflight spawn --id later --target worker-1 --prompt "@edit ran"; `+ending+`' -- opencode acp`)
		second, err := inShell(t, f, `inflight up --permissions allow --workers 1 --exec 'inflight describe later' -- opencode acp`)
		if _, ran := os.Stat(f.Path("ran")); err != nil || ran == nil || !strings.Contains(second, "cancelled") || !strings.Contains(second, reason) {
			t.Errorf("want it cancelled, with %q, and not run (%v):\n%s\n%s", reason, err, first, second)
		}
	}
}
