package worktree

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"inflight/model/wire"
)

const (
	gitTimeout    = 10 * time.Minute // a checkout of a very large repository
	maxGitMessage = 2048
)

// Variables that would point git at the repository of whoever started this process.
var repositoryVariables = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}

// git runs commands in one directory.
type git struct {
	dir string
	env []string
}

func newGit(dir string, env []string) git {
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(repositoryVariables, name)
	})
	// Without optional locks, looking at the user's checkout does not rewrite its index.
	return git{dir, append(env, "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0")}
}

func (g git) with(env ...string) git { return git{g.dir, slices.Concat(g.env, env)} }

// run returns a command's output, without its last line break.
func (g git) run(ctx context.Context, args ...string) (string, error) {
	var out bytes.Buffer
	err := g.stream(ctx, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// stream runs no hooks: one that fails or waits must not keep work from being committed.
func (g git) stream(ctx context.Context, out io.Writer, args ...string) error {
	ctx, stop := context.WithTimeout(ctx, gitTimeout)
	defer stop()
	cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"}, args)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = g.dir, g.env, out, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}                     // a ctrl+c at the terminal is not for it
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that it removes its lock files
	cmd.WaitDelay = time.Second
	switch err := cmd.Run(); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("git %s: %w", args[0], ctx.Err())
	case errors.Is(err, exec.ErrNotFound):
		return errNoGit
	default:
		return fmt.Errorf("git %s: %s", args[0], cmp.Or(wire.Clip(strings.TrimSpace(stderr.String()), maxGitMessage), err.Error()))
	}
}

var errNoGit = errors.New("isolate needs git, which is not on the PATH")

// resolve returns the commit that a name stands for, or "" if there is none.
func (g git) resolve(ctx context.Context, name string) string {
	commit, _ := g.run(ctx, "rev-parse", "--quiet", "--verify", name+"^{commit}")
	return commit
}
