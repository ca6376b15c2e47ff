package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
	"inflight/internal/testkit/ptytest"
)

// leftNothing checks that no temporary file remains, and no process with the fleet's home.
func leftNothing(t *testing.T, f *bintest.Fleet) {
	t.Helper()
	if files, err := os.ReadDir(f.Path("tmp")); err != nil || len(files) > 0 {
		t.Errorf("files left behind: %v (%v)", files, err)
	}
	environments, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range environments {
		if environment, _ := os.ReadFile(path); bytes.Contains(environment, []byte("HOME="+f.Dir)) {
			command, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "cmdline"))
			t.Errorf("a process is left: %q", command)
		}
	}
}

func TestTheDemoShowsItsStoryAndTakesCommands(t *testing.T) {
	t.Parallel()
	f := bintest.New(t)
	s := open(t, f, nil, "demo", "--seed", "1", "--record", f.Path("demo.jsonl"))
	s.See(`DEMO`, `review-1 .*activating`)
	s.See(`done +\S+-[0-9a-f]{4}`, `failed +deps-`, `search-1 .*failed`, `held +deploy-`, `stuck +migrate-2903 .*silent`)

	s.Type("/migrate-2903\r")
	s.See(`▌.*migrate-2903`, `migrations/0042.sql`)
	s.cancel("migrate-2903", `psql -f 0042.sql`, `lag-2903#`)
	s.See(`stopped +migrate-2903`)

	id := s.spawn("lint-1", "Say hello.")
	s.See(`Done, in pretence: Say hello.`)
	s.quit()
	leftNothing(t, f)

	s = open(t, f, nil, "replay", f.Path("demo.jsonl"))
	s.See(`REPLAY`, `migrate-2903`)
	s.quit()
	if recorded, err := os.ReadFile(f.Path("demo.jsonl")); err != nil || !strings.Contains(string(recorded), id) {
		t.Errorf("%s is not in the recording (%v)", id, err)
	}
}

func TestASignalRestoresTheTerminalAndEndsTheDemo(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		f := bintest.New(t)
		s := open(t, f, nil, "demo")
		s.See(`psql -f 0042.sql`)
		testkit.Must(t, s.Process().Signal(signal))
		s.Restored()
		leftNothing(t, f)
	}
}

func TestACommandSendsNoQueryToATerminalThatNeverAnswers(t *testing.T) {
	t.Parallel()
	terminal := ptytest.Start(t, bintest.New(t).Command("version"), ptytest.Options{Width: 120, Height: 24, Mute: true})
	terminal.See(`inflight \S+ \(commit`)
	if code, raw := terminal.ExitCode(), terminal.Raw(); code != 0 || !regexp.MustCompile(`\A[^\x1b]+\z`).Match(raw) {
		t.Errorf("exit code %d after %q", code, raw)
	}
}
