//go:build released

package released

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"inflight/internal/testkit"
)

const releasedCommit = "f7c467b5e2e4a646184e3939d3a937fb869f27b6"

// releasedSource is a checkout of releasedCommit, with its binary at the top.
var releasedSource string

func TestMain(m *testing.M) {
	code, err := runWithRelease(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(code)
}

func runWithRelease(m *testing.M) (code int, err error) {
	if releasedSource, err = os.MkdirTemp("", "inflight-released"); err != nil {
		return 1, err
	}
	defer os.RemoveAll(releasedSource)
	if err := buildRelease(releasedCommit, releasedSource); err != nil {
		return 1, err
	}
	return m.Run(), nil
}

func buildRelease(commit, dir string) error {
	archive := filepath.Join(dir, "source.tar")
	if err := runIn("../../..", "git", "archive", "-o", archive, commit); err != nil {
		return fmt.Errorf("cannot read the released commit %s from this repository's history: %w\nFix: run in a full clone; `git fetch --unshallow` completes a shallow one", commit, err)
	}
	if err := runIn(dir, "tar", "-xf", archive); err != nil {
		return err
	}
	return runIn(dir, "go", "build", "-buildvcs=false", "-ldflags=-w", "-o", "inflight", ".")
}

func runIn(dir string, argv ...string) error {
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w: %s", argv[0], argv[1], err, output)
	}
	return nil
}

func TestAHistoryThatLacksTheReleaseIsAClearFailure(t *testing.T) {
	err := buildRelease(strings.Repeat("1", len(releasedCommit)), t.TempDir())
	testkit.Mentions(t, err, "git fetch --unshallow")
}
