package worker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"inflight/internal/config"
	"inflight/internal/node/proc"
	"inflight/internal/node/worktree"
	"inflight/internal/text"
	"inflight/internal/wake"
	"inflight/model/wire"
)

const (
	// A worktree is diffed after each tool call. The pause after a diff is restPerWork times as long as
	// the diff took, and at least shortestRest, so that a large repository does not keep git running.
	shortestRest = 500 * time.Millisecond
	restPerWork  = 10
	maxSubject   = 72
)

// hostName lets a hub tell one path on two machines from one file.
var hostName = sync.OnceValue(func() string {
	name, _ := os.Hostname() // without one, the hub compares only the work of this worker
	return name
})

// openRepository runs git with the worker's own environment, where the user's identity and credentials are.
func (w *Worker) openRepository(ctx context.Context, dir string, c config.Runtime) (*worktree.Repository, error) {
	env := w.options.Env
	if env == nil {
		env = os.Environ()
	}
	return worktree.Open(ctx, dir, cmp.Or(w.options.Worktrees, worktree.DefaultRoot()), w.withoutKeys(env, c))
}

// recoverWorktrees commits and removes what a crash has left, and warns of a location that cannot be isolated.
func (w *Worker) recoverWorktrees(c config.Runtime) {
	log := w.options.Log
	for _, name := range slices.Sorted(maps.Keys(c.Locations)) {
		if !c.Locations[name].Isolate {
			continue
		}
		repo, err := w.openRepository(context.Background(), c.Dirs()[name], c)
		if err != nil {
			log.Warn("work in this location will fail", "location", string(name), "error", text.Line(err.Error()))
			continue
		}
		for _, left := range repo.Recover(context.Background()) {
			log.Warn("found a worktree that an earlier run left", "location", string(name), "outcome", text.Line(left.String()))
		}
	}
}

// enterDirectory gives spec the job's directory: its location's, or with isolate a new worktree of that.
func (j *job) enterDirectory(spec *proc.Spec) error {
	location := j.config.Locations[cmp.Or(j.Location, wire.DefaultLocation)]
	checkout := spec.Dir
	if err := j.checkWorkplace(""); err != nil {
		return err
	}
	if location.Isolate {
		if err := j.isolate(checkout); err != nil {
			return err
		}
		if strings.Contains(spec.Command, "/") && !filepath.IsAbs(spec.Command) { // git may not track it
			spec.Command = filepath.Join(checkout, spec.Command)
		}
		spec.Dir = j.tree.Dir()
		spec.Env = proc.With(spec.Env, map[string]string{"PWD": spec.Dir})
	}
	if err := j.checkWorkplace(spec.Dir); err != nil {
		return err
	}
	j.progress.workIn(spec.Dir)
	j.transcript.Add(wire.Entry{Kind: wire.EntrySession, Path: spec.Dir})
	if location.Setup == "" {
		return nil
	}
	return j.runSetup(location.Setup, proc.Spec{Dir: spec.Dir, Env: proc.With(spec.Env, map[string]string{"INFLIGHT_CHECKOUT": checkout})})
}

func (j *job) isolate(checkout string) error {
	repo, err := j.worker.openRepository(j.ctx, checkout, j.config)
	if err != nil {
		return err
	}
	var tree *worktree.Tree
	if j.Resume.Branch != "" {
		tree, err = repo.Continue(j.ctx, j.Resume.Branch)
	} else {
		tree, err = repo.Create(j.ctx, j.uplink.ref)
	}
	if err != nil {
		return err
	}
	j.tree = tree
	j.progress.onBranch(tree.Branch)
	j.transcript.Add(wire.Entry{Kind: wire.EntryWorktree, Branch: tree.Branch, Commit: tree.Base})
	if j.transcript != nil {
		if !tree.NewBranch {
			j.transcript.Notice("The branch has earlier work, which this attempt's diff leaves out. `git diff HEAD..." + tree.Branch + "` shows all of it.")
		}
		if repo.HasUncommitted(j.ctx) {
			j.transcript.Notice("The checkout has uncommitted changes, which this worktree does not.")
		}
		j.stopDiffing = background(j.ctx, j.watchWorktree)
	}
	return nil
}

// runSetup has the delegation's deadline, and nothing that it starts outlives it.
func (j *job) runSetup(command string, spec proc.Spec) (err error) {
	j.transcript.Add(wire.Entry{Kind: wire.EntrySetup, Command: command})
	defer func() {
		status := wire.Completed
		if err != nil {
			status = wire.Failed
		}
		j.transcript.Add(wire.Entry{Kind: wire.EntrySetup, Status: status})
	}()
	spec.Command, spec.Args, spec.Agent = "/bin/sh", []string{"-c", "exec 2>&1 </dev/null\n" + command}, true
	process, err := proc.Start(spec)
	if err != nil {
		return err
	}
	defer context.AfterFunc(j.ctx, process.BeginStop)()
	var end proc.Tail
	proc.ReadText(process.Stdout, func(output string) {
		end.Add(output)
		j.progress.noteSetup(output)
	})
	err = process.Wait()
	j.setupSurvived = !process.Stop()
	if err != nil {
		return fmt.Errorf("the location's setup failed (%w)%s", err, text.Prefixed(". The end of its output:\n", strings.TrimSpace(end.String())))
	}
	return nil
}

// watchWorktree adds to the transcript each file whose patch is no longer what it was.
func (j *job) watchWorktree(ctx context.Context) {
	known := map[string]worktree.Change{}
	for wake.Await(ctx, j.progress.toolEnded) == nil {
		began := time.Now()
		if changes, err := j.tree.Changes(ctx); err == nil { // the next look, or the commit, makes up for one that fails
			before := known
			known = map[string]worktree.Change{}
			for _, change := range changes.Files {
				known[change.Path] = change
				if change != before[change.Path] {
					j.transcript.Add(fileEntry(change))
				}
				delete(before, change.Path)
			}
			for _, path := range slices.Sorted(maps.Keys(before)) {
				j.transcript.Add(wire.Entry{Kind: wire.EntryFile, Path: path})
			}
		}
		_ = wake.Await(ctx, time.After(max(shortestRest, restPerWork*time.Since(began))))
	}
}

func fileEntry(change worktree.Change) wire.Entry {
	return wire.Entry{Kind: wire.EntryFile, Path: change.Path, Text: change.Patch, Count: uint64(change.Omitted)}
}

// commitWork runs once the agent has been stopped. Work that could not be committed is not completed.
func (j *job) commitWork(e ending) ending {
	if j.stopDiffing != nil {
		j.stopDiffing()
	}
	status := e.status
	if j.ctx.Err() != nil {
		status = j.ending.status
	}
	tree, ctx := j.tree, context.Background()
	stillRunning := !j.stopped && proc.CanConfirm
	outcome, err := tree.Finish(ctx, j.commitMessage(status), stillRunning)
	j.progress.onBranch(outcome.Branch)
	if err == nil || outcome.Commit != "" {
		j.transcribeCommit(ctx, outcome)
	}
	switch {
	case err != nil:
		j.log().Warn("cannot commit all of the work", "branch", tree.Branch, "error", text.Line(err.Error()))
		j.transcript.Notice("Not everything was committed: " + err.Error())
	case stillRunning:
		j.transcript.Notice("The worktree is kept at " + tree.Dir() + ", since a process may still be working in it.")
	}
	if err != nil && outcome.Commit == "" && e.status == wire.Completed {
		failure := failed(wire.ErrorWorktree, "the work was done and could not be committed: "+err.Error())
		e.status, e.kind, e.text = failure.status, failure.kind, failure.text
	}
	return e
}

func (j *job) transcribeCommit(ctx context.Context, outcome worktree.Outcome) {
	var changes worktree.Changes
	if outcome.Commit != "" && j.transcript != nil {
		var err error
		if changes, err = j.tree.ChangesAt(ctx, outcome.Commit); err != nil {
			j.transcript.Notice("The work was committed to " + outcome.Branch + ", and its diff could not be read: " + err.Error())
			return
		}
	}
	j.transcript.Add(wire.Entry{Kind: wire.EntryCommit, Branch: outcome.Branch, Commit: outcome.Commit, Count: uint64(changes.Unlisted)})
	for _, change := range changes.Files {
		j.transcript.Add(fileEntry(change))
	}
}

func (j *job) commitMessage(status wire.Status) string {
	label := text.Line(wire.Headline(j.uplink.ref.Label()))
	subject := shortened(text.Line(wire.Headline(j.Prompt)), maxSubject)
	return fmt.Sprintf("%s\n\nDelegation %s from %s, which ended as %s.", cmp.Or(subject, label), label, text.Line(string(j.From)), status)
}

func (p *progress) workIn(dir string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ledger.dir = dir
}

// onBranch raises the urgency so that no ending is seen without its branch.
func (p *progress) onBranch(branch string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.activity.Branch = branch
	p.raiseLocked(vital)
}

func (p *progress) noteSetup(output string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.transcript.Add(wire.Entry{Kind: wire.EntrySetup, Text: output})
	p.output.Add(output)
	p.activeLocked()
	p.raiseLocked(routine)
}
