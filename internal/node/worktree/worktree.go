// Package worktree gives a delegation a git worktree and a branch of its own.
//
// It promises never to change the user's checkout, index or branches; to remove a worktree only
// once all that git can track in it is committed; and never to delete a branch that has changes.
// Each worktree has a record beside it, locked while it is in use, so that [Repository.Recover] can tell
// what a crash has left from what another process is working in.
package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"inflight/internal/statedir"
	"inflight/model/wire"
)

const (
	branchPrefix = "inflight/"
	maxNameBytes = 60
	maxSameName  = 1000
)

// Repository is a directory within a git checkout.
type Repository struct {
	git     git
	subpath string // of the directory, from the top of the checkout
	home    string // where its worktrees are made
}

// DefaultRoot is where worktrees go: outside any checkout, so that no tool that reads one finds them.
func DefaultRoot() string { return statedir.Path("worktrees") }

// Open checks that worktrees can be made from dir. They go under root, and git runs with env.
func Open(ctx context.Context, dir, root string, env []string) (*Repository, error) {
	g := newGit(dir, env)
	found, err := g.run(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir", "--show-toplevel", "--show-prefix")
	parts := strings.Split(found, "\n")
	switch {
	case errors.Is(err, errNoGit), ctx.Err() != nil:
		return nil, errors.Join(err, ctx.Err())
	case err != nil || len(parts) != 3:
		return nil, errors.Join(fmt.Errorf("isolate needs a git repository, and %s is not in one; run `git init` and commit there, or turn isolate off", dir), err)
	case g.resolve(ctx, "HEAD") == "":
		return nil, fmt.Errorf("isolate needs a commit to branch from, and the repository at %s has none yet", parts[1])
	case root == "":
		return nil, errors.New("isolate needs somewhere to keep worktrees: set HOME or XDG_STATE_HOME")
	}
	sum := sha256.Sum256([]byte(parts[0]))
	return &Repository{git: g, subpath: parts[2], home: filepath.Join(root, fmt.Sprintf("%s-%x", filepath.Base(parts[1]), sum[:4]))}, nil
}

// HasUncommitted reports whether the user's checkout has changes, which a worktree will not see.
func (r *Repository) HasUncommitted(ctx context.Context) bool {
	status, _ := r.git.run(ctx, "status", "--porcelain")
	return status != ""
}

// Tree is a worktree in use. [Tree.Finish] must be called, and not while another method runs.
type Tree struct {
	record
	repo *Repository
	name string
	lock *os.File
}

var unsafeInName = regexp.MustCompile(`[^\pL\pN_]+`)

// Create makes a worktree on a new branch, named after an attempt, from the checkout's HEAD.
func (r *Repository) Create(ctx context.Context, ref wire.Ref) (*Tree, error) {
	id := strings.Trim(unsafeInName.ReplaceAllString(wire.Clip(string(ref.ID), maxNameBytes), "-"), "-")
	first := strings.TrimPrefix(fmt.Sprintf("%s-%d", id, ref.Admission), "-")
	// A hub with no store numbers admissions from 1 again at each start.
	for n, name := 1, first; n <= maxSameName; n, name = n+1, fmt.Sprintf("%s.%d", first, n+1) {
		if r.git.resolve(ctx, "refs/heads/"+branchPrefix+name) != "" {
			continue
		}
		if t, err := r.add(ctx, name); !errors.Is(err, errTaken) {
			return t, err
		}
	}
	return nil, fmt.Errorf("there are already %d branches named %s%s; delete some", maxSameName, branchPrefix, first)
}

// Continue makes a branch's worktree again, in the directory that it had, because agents file
// their sessions by directory. A branch that was removed for having no changes starts from HEAD.
func (r *Repository) Continue(ctx context.Context, branch string) (*Tree, error) {
	name, ours := strings.CutPrefix(branch, branchPrefix)
	if !ours || !filepath.IsLocal(name) || name != filepath.Base(name) {
		return nil, fmt.Errorf("%q is not a branch that isolate made", branch)
	}
	t, err := r.add(ctx, name)
	if errors.Is(err, errTaken) {
		return nil, fmt.Errorf("the worktree of %s is still there, at %s", branch, filepath.Join(r.home, name))
	}
	return t, err
}

// administering serialises changes to the list of worktrees: git fails when it reads one that is half made.
var administering sync.Mutex

func (r *Repository) add(ctx context.Context, name string) (*Tree, error) {
	t := &Tree{repo: r, name: name, record: record{Version: recordVersion, Branch: branchPrefix + name}}
	if t.Base = r.git.resolve(ctx, t.ref()); t.Base == "" {
		t.Base, t.NewBranch = r.git.resolve(ctx, "HEAD"), true
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := t.claim(); err != nil {
		return nil, err
	}
	if err := t.checkOut(ctx); err != nil {
		_, cleanup := t.Finish(context.WithoutCancel(ctx), "", false)
		return nil, errors.Join(fmt.Errorf("cannot make a worktree for %s: %w", t.Branch, err), cleanup)
	}
	return t, nil
}

func (t *Tree) checkOut(ctx context.Context) (err error) {
	args := []string{"worktree", "add", "--quiet", "--no-checkout", t.top(), t.Branch}
	if t.NewBranch {
		args = []string{"worktree", "add", "--quiet", "--no-checkout", "--no-track", "-b", t.Branch, t.top(), t.Base}
	}
	administering.Lock()
	_, err = t.repo.git.run(context.WithoutCancel(ctx), args...) // it is quick, and leaves less to undo when it finishes
	administering.Unlock()
	if err != nil {
		return err
	}
	inside := git{t.top(), t.repo.git.env}
	if _, err := inside.run(ctx, "read-tree", "-u", "--reset", "HEAD"); err != nil {
		return err
	}
	if err := os.MkdirAll(t.Dir(), 0o777); err != nil { // git has no empty directories
		return err
	}
	if t.GitDir, err = inside.run(ctx, "rev-parse", "--absolute-git-dir"); err != nil {
		return err
	}
	return t.save()
}

// Dir returns the directory that stands for the one that the repository was opened at.
func (t *Tree) Dir() string { return filepath.Join(t.top(), t.repo.subpath) }

func (t *Tree) top() string { return filepath.Join(t.repo.home, t.name) }

func (t *Tree) ref() string { return "refs/heads/" + t.Branch }

// git names the worktree's own files outright, since an agent may remove or replace its .git.
func (t *Tree) git() git {
	return git{t.top(), t.repo.git.env}.with("GIT_DIR="+t.GitDir, "GIT_WORK_TREE="+t.top())
}
