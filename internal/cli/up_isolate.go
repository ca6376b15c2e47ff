package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"inflight/internal/config"
	"inflight/internal/node/proc"
	"inflight/internal/node/worktree"
)

// upIsolation is how "up" keeps parallel tasks apart.
type upIsolation struct {
	config.Location
	possible bool // the directory is in a repository
}

func (i *upIsolation) register(c *cobra.Command) {
	c.Flags().BoolVar(&i.Isolate, "isolate", false, "give each delegation a git worktree and a branch of its own")
	c.Flags().StringVar(&i.Setup, "setup", "", "with --isolate, run this shell `command` in each new worktree first")
}

// prepare refuses a directory that cannot be isolated, and finishes the worktrees that a crash has left.
func (i *upIsolation) prepare(ctx context.Context, c *cobra.Command, dir string) error {
	if i.Setup != "" && !i.Isolate {
		return usagef("--setup needs --isolate")
	}
	repo, err := worktree.Open(ctx, dir, worktree.DefaultRoot(), proc.WithoutKeys(os.Environ()))
	if i.possible = err == nil; !i.possible {
		if i.Isolate {
			return err
		}
		return ctx.Err()
	}
	for _, left := range repo.Recover(ctx) {
		note(c, "Found a worktree that an earlier run left: %s.", left)
	}
	switch {
	case !i.Isolate:
		note(c, "Tasks share this checkout, and can overwrite each other's changes; --isolate gives each a git worktree and a branch.")
	case repo.HasUncommitted(ctx):
		note(c, "Tasks start from the last commit, without this checkout's uncommitted changes.")
	}
	return nil
}

// place says where tasks work, for the dashboard's header.
func (i *upIsolation) place(dir string) string {
	switch {
	case i.Isolate:
		return "in worktrees of " + dir
	case i.possible:
		return "no --isolate, in " + dir
	}
	return "in " + dir
}
