package worktree

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/gittest"
	"inflight/model/wire"
)

type files = map[string]string

type rig struct {
	*testing.T
	dir  string
	repo *Repository
}

func newRig(t *testing.T) rig {
	t.Parallel()
	dir := gittest.New(t, files{"a.txt": "one\n", "sub/b.txt": "two\n", ".gitignore": "*.log\n"})
	return rig{t, dir, testkit.Value(Open(t.Context(), dir, t.TempDir(), gittest.Env()))}
}

func (r rig) create(id wire.DelegationID) *Tree {
	tree, err := r.repo.Create(r.Context(), wire.Ref{ID: id, Admission: 1})
	testkit.Must(r, err)
	return tree
}

func (r rig) finish(tree *Tree) Outcome {
	outcome, err := tree.Finish(r.Context(), "Do it", false)
	testkit.Must(r, err)
	return outcome
}

func (r rig) expect(want string, args ...string) {
	r.Helper()
	if got := gittest.Run(r, r.dir, args...); got != want {
		r.Errorf("git %v: got %q, want %q", args, got, want)
	}
}

func (r rig) expectNoWorktrees() {
	r.Helper()
	left, _ := os.ReadDir(r.repo.home)
	if listed := gittest.Run(r, r.dir, "worktree", "list"); len(left) > 0 || strings.Contains(listed, "\n") {
		r.Errorf("left behind: %v\n%s", left, listed)
	}
}

func TestParallelEditsOfOneFileEndOnTheirOwnBranches(t *testing.T) {
	r := newRig(t)
	gittest.Write(t, r.dir, files{"a.txt": "staged\n", ".git/hooks/reference-transaction": "#!/bin/sh\nexit 1\n"})
	gittest.Run(t, r.dir, "add", "a.txt")
	gittest.Write(t, r.dir, files{"a.txt": "unstaged\n"})
	gittest.Run(t, r.dir, "config", "commit.gpgsign", "true")
	testkit.Must(t, os.Chmod(filepath.Join(r.dir, ".git/hooks/reference-transaction"), 0o755))
	index, head := testkit.Value(os.ReadFile(r.dir+"/.git/index")), gittest.Run(t, r.dir, "rev-parse", "main")

	var all sync.WaitGroup
	for i := range 3 {
		all.Go(func() {
			tree := testkit.Value(r.repo.Create(t.Context(), wire.Ref{ID: "fix", Admission: wire.Admission(i)}))
			gittest.Write(t, tree.Dir(), files{"a.txt": fmt.Sprintf("on%d\n", i), "build.log": "ignored"})
			testkit.Value(tree.Finish(t.Context(), "Do it", false))
		})
	}
	all.Wait()

	for i := range 3 {
		r.expect(fmt.Sprintf("on%d", i), "show", fmt.Sprintf("inflight/fix-%d:a.txt", i))
		r.expect("a.txt", "diff", "--name-only", "main", fmt.Sprintf("inflight/fix-%d", i))
	}
	if !r.repo.HasUncommitted(t.Context()) || string(testkit.Value(os.ReadFile(r.dir+"/.git/index"))) != string(index) {
		t.Error("the user's changes went unnoticed, or their index was rewritten")
	}
	r.expect("MM a.txt", "status", "--porcelain")
	r.expect(head, "rev-parse", "HEAD")
	r.expectNoWorktrees()
}

func TestABranchIsRemovedOnlyWhenItHasNoChanges(t *testing.T) {
	r := newRig(t)
	if got := r.finish(r.create("idle")); got != (Outcome{}) {
		t.Errorf("got %+v", got)
	}
	first := r.create("work")
	gittest.Write(t, first.Dir(), files{"new.txt": "x\n"})
	branch := r.finish(first).Branch

	again := testkit.Value(r.repo.Continue(t.Context(), branch))
	if again.Dir() != first.Dir() || statError(again.Dir()+"/new.txt") != nil {
		t.Errorf("it continued in %s, or without its earlier work", again.Dir())
	}
	if _, err := r.repo.Continue(t.Context(), branch); err == nil {
		t.Error("two delegations share a worktree")
	}
	if got := r.finish(again); got != (Outcome{Branch: branch}) {
		t.Errorf("got %+v", got)
	}
	if namesake := r.create("work"); namesake.Branch != "inflight/work-1.2" {
		t.Errorf("the same id and admission got %s", namesake.Branch)
	} else {
		r.finish(namesake)
	}
	r.expect("inflight/work-1\nmain", "branch", "--format=%(refname:short)")
	r.expectNoWorktrees()
}

func TestWorkIsKeptWhateverTheAgentDidWithGit(t *testing.T) {
	for name, commands := range map[string][]string{
		"committed":            {"add --all", "commit -m mine"},
		"took a user's branch": {"checkout -q theirs"},
		"detached":             {"add --all", "commit -m mine", "checkout -q --detach main", "checkout inflight/x-1 -- new.txt"},
		"renamed the branch":   {"branch -m other"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			gittest.Run(t, r.dir, "branch", "theirs")
			tree := r.create("x")
			gittest.Write(t, tree.Dir(), files{"new.txt": "kept\n"})
			for _, command := range commands {
				gittest.Run(t, tree.Dir(), strings.Fields(command)...)
			}
			testkit.Must(t, os.Remove(tree.Dir()+"/.git"), os.WriteFile(tree.GitDir+"/index.lock", nil, 0o644))
			r.expect("kept", "show", r.finish(tree).Branch+":new.txt")
			r.expect("", "diff", "main", "theirs")
			r.expectNoWorktrees()
		})
	}
}

func TestAWorktreeWithFilesThatCannotBeCommittedIsKept(t *testing.T) {
	r := newRig(t)
	for i, commands := range [][]string{{"init -q"}, {"init -q", "add .", "commit -m x"}} {
		tree := r.create(wire.DelegationID(fmt.Sprint("nested", i)))
		gittest.Write(t, tree.Dir(), files{"z.txt": "outer\n", "lib/c.txt": "inner\n"})
		for _, command := range commands {
			gittest.Run(t, tree.Dir()+"/lib", strings.Fields(command)...)
		}
		if _, err := tree.Finish(t.Context(), "Do it", false); err == nil || !strings.Contains(err.Error(), "kept at "+tree.Dir()) {
			t.Errorf("got %v", err)
		}
		testkit.Must(t, statError(tree.Dir()+"/lib/c.txt"))
		r.expect("outer", "show", tree.Branch+":z.txt")
	}
}

func TestRecoverFinishesOnlyWhatNoProcessHolds(t *testing.T) {
	r := newRig(t)
	crashed, live, halfRemoved := r.create("crashed"), r.create("live"), r.create("removing")
	gittest.Write(t, crashed.Dir(), files{"a.txt": "an hour's work\n"})
	// This is the record's format at version 1.
	fixture := fmt.Sprintf(`{"version":1,"branch":"inflight/removing-1","base":%q,"new_branch":true,"git_dir":%q,"removing":true}`, live.Base, halfRemoved.GitDir)
	testkit.Must(t, os.WriteFile(halfRemoved.lock.Name(), []byte(fixture), 0o600), os.Remove(halfRemoved.Dir()+"/a.txt"))
	testkit.Must(t, crashed.lock.Close(), halfRemoved.lock.Close())

	var found []Leftover
	// A parallel test's child process shares the lock until it has started.
	testkit.Eventually(t, "both are found", func() bool { found = append(found, r.repo.Recover(t.Context())...); return len(found) >= 2 })
	for _, left := range found {
		testkit.Must(t, left.Err)
	}
	r.expect("an hour's work", "show", "inflight/crashed-1:a.txt")
	r.expect("inflight/crashed-1\ninflight/live-1\nmain", "branch", "--format=%(refname:short)")
	r.finish(live)
	r.expectNoWorktrees()
}

func TestChangesAreGitsOwnAndBounded(t *testing.T) {
	r := newRig(t)
	r.repo = testkit.Value(Open(t.Context(), r.dir+"/sub", t.TempDir(), append(gittest.Env(), "GIT_DIR=/nowhere")))
	tree := r.create("../a b..lock/@{")
	gittest.Write(t, tree.Dir(), files{"b.txt": "two\ndiff --git a/x b/x\n", "é.txt": strings.Repeat("x", maxFileBytes)})
	testkit.Must(t, os.Rename(tree.top()+"/a.txt", tree.top()+"/moved.txt"))
	live := testkit.Value(tree.Changes(t.Context()))
	if got := gittest.Run(t, tree.Dir(), "diff", "--cached"); got != "" {
		t.Errorf("looking staged the agent's files: %s", got)
	}
	final := testkit.Value(tree.ChangesAt(t.Context(), r.finish(tree).Commit))
	for _, changes := range []Changes{live, final} {
		if f := changes.Files; len(f) != 3 || f[0].Path != "moved.txt" || !strings.HasSuffix(f[1].Patch, " two\n+diff --git a/x b/x\n") ||
			f[2].Path != "sub/é.txt" || f[2].Omitted < maxFileBytes || len(f[2].Patch) > 300 {
			t.Errorf("got %.300v", f)
		}
	}
}

func TestADirectoryThatCannotBeIsolatedSaysWhy(t *testing.T) {
	gittest.New(t, nil)
	plain, empty := t.TempDir(), t.TempDir()
	gittest.Run(t, empty, "init", "-q")
	for dir, want := range map[string]string{plain: plain + " is not in one", empty: "has none yet"} {
		if _, err := Open(t.Context(), dir, t.TempDir(), gittest.Env()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzSplitPatchKeepsItsBounds(f *testing.F) {
	f.Add("diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\ndiff --git a/y b/y\nold mode 100644\nnew mode 100755\n")
	f.Fuzz(func(t *testing.T, patch string) {
		kept := 0
		for _, change := range testkit.Value(splitPatch(strings.NewReader(patch))).Files {
			kept += len(change.Patch) + change.Omitted
		}
		if kept > len(patch) {
			t.Errorf("%d bytes came of %d", kept, len(patch))
		}
	})
}
