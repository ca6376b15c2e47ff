package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Outcome says where a worktree's changes are.
type Outcome struct {
	Branch string // empty if it was removed for having no changes
	Commit string // the branch's tip; empty if nothing changed
}

// Finish commits all changes to the branch and removes the worktree. With keep, or with an error,
// the worktree stays, and a later [Repository.Recover] tries again.
func (t *Tree) Finish(ctx context.Context, message string, keep bool) (Outcome, error) {
	defer t.lock.Close()
	outcome := Outcome{Branch: t.Branch}
	var err error
	if t.GitDir != "" && !t.Removing && !errors.Is(statError(t.top()), fs.ErrNotExist) {
		err = t.commit(ctx, message)
	}
	tip := t.repo.git.resolve(ctx, t.ref())
	if tip != t.Base {
		outcome.Commit = tip
	}
	if err = cmp.Or(err, ctx.Err()); err == nil && !keep {
		err = t.remove(ctx)
	}
	if err != nil {
		return outcome, fmt.Errorf("the worktree is kept at %s: %w", t.top(), err)
	}
	if keep {
		return outcome, nil
	}
	if t.NewBranch && tip == t.Base {
		_, err = t.repo.git.run(ctx, "update-ref", "-d", t.ref(), t.Base) // only if it is still at Base
	}
	if tip == "" || t.NewBranch && tip == t.Base && err == nil {
		outcome.Branch = ""
	}
	return outcome, errors.Join(err, os.Remove(t.lock.Name()))
}

// commit moves only our branch, even when the agent has checked out another one or none.
// It commits what it can, and returns an error if that was not everything.
func (t *Tree) commit(ctx context.Context, message string) error {
	tree, incomplete := t.snapshot(ctx)
	if tree == "" {
		return incomplete
	}
	g := t.git()
	tip := g.resolve(ctx, t.ref())
	independent, err := g.run(ctx, "merge-base", "--independent", cmp.Or(tip, t.Base), cmp.Or(g.resolve(ctx, "HEAD"), t.Base))
	if err != nil {
		return err
	}
	parents := strings.Fields(independent)
	commit := parents[0]
	if before, _ := g.run(ctx, "rev-parse", commit+"^{tree}"); before != tree || len(parents) > 1 {
		args := []string{"commit-tree", "--no-gpg-sign", "-m", strings.ReplaceAll(message, "\x00", "")}
		for _, parent := range parents {
			args = append(args, "-p", parent)
		}
		if commit, err = withIdentity(ctx, g).run(ctx, append(args, tree)...); err != nil {
			return err
		}
	}
	if _, err := withIdentity(ctx, g).run(ctx, "update-ref", t.ref(), commit, tip); err != nil {
		return err
	}
	return cmp.Or(incomplete, t.nestedRepository(ctx, tree))
}

// withIdentity commits as the user, or as inflight on a machine where git does not know them.
func withIdentity(ctx context.Context, g git) git {
	_, noAuthor := g.run(ctx, "var", "GIT_AUTHOR_IDENT")
	if _, noCommitter := g.run(ctx, "var", "GIT_COMMITTER_IDENT"); noAuthor == nil && noCommitter == nil {
		return g
	}
	return g.with("GIT_AUTHOR_NAME=inflight", "GIT_AUTHOR_EMAIL=inflight@localhost", "GIT_COMMITTER_NAME=inflight", "GIT_COMMITTER_EMAIL=inflight@localhost")
}

// nestedRepository finds a repository inside the worktree. A commit holds only its hash, not its files.
func (t *Tree) nestedRepository(ctx context.Context, tree string) error {
	listing, err := t.git().run(ctx, "ls-tree", "-r", "-d", "-z", tree)
	for line := range strings.SplitSeq(listing, "\x00") {
		if mode, path, _ := strings.Cut(line, "\t"); strings.HasPrefix(mode, "160000") && statError(filepath.Join(t.top(), path, ".git")) == nil {
			return fmt.Errorf("%s is a repository of its own, whose files the branch does not hold", path)
		}
	}
	return err
}

// snapshot writes the worktree's files as a git tree, through a copy of its index so that the
// agent's own use of git is not disturbed. With both a tree and an error, some files were left out.
func (t *Tree) snapshot(ctx context.Context) (tree string, err error) {
	scratch, err := os.MkdirTemp(t.GitDir, "inflight-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	index := filepath.Join(scratch, "index")
	// Git replaces an index and never edits one, so a link is a copy, and it keeps the time that git compares files with.
	if err := os.Link(filepath.Join(t.GitDir, "index"), index); err != nil {
		if _, err := t.git().with("GIT_INDEX_FILE="+index).run(ctx, "read-tree", "HEAD"); err != nil {
			return "", err
		}
	}
	g := t.git().with("GIT_INDEX_FILE=" + index)
	_, incomplete := g.run(ctx, "add", "--all", "--ignore-errors")
	if tree, err = g.run(ctx, "write-tree"); err != nil {
		return "", cmp.Or(incomplete, err)
	}
	return tree, incomplete
}

func (t *Tree) remove(ctx context.Context) error {
	t.Removing = true
	if err := t.save(); err != nil {
		return err
	}
	if err := os.RemoveAll(t.top()); err != nil {
		return err
	}
	administering.Lock()
	defer administering.Unlock()
	// It fails for a worktree that git never listed. Pruning instead would also drop the user's own stale ones.
	_, _ = t.repo.git.run(ctx, "worktree", "remove", "--force", "--force", t.top())
	return nil
}
