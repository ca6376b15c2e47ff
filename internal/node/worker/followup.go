package worker

import (
	"cmp"
	"fmt"

	"inflight/internal/wake"
	"inflight/model/wire"
)

// resumableSession is what a follow-up will need, or zero if the agent cannot take one.
func (j *job) resumableSession(dir string) wire.AgentSession {
	session := wire.AgentSession{ID: j.agent.ResumableSession(), Host: hostName(), Dir: dir}
	if session.ID == "" {
		return wire.AgentSession{}
	}
	if j.tree != nil {
		session.Branch = j.tree.Branch
	}
	return session
}

// awaitPredecessor keeps a follow-up from starting while the agent whose session it takes is still
// being stopped, or its work committed. After a crash, it is the recovery of worktrees that commits it.
func (j *job) awaitPredecessor() error {
	j.worker.mu.Lock()
	earlier := j.worker.held.jobs[j.Follows]
	j.worker.mu.Unlock()
	switch {
	case earlier != nil && earlier != j:
		return wake.Await(j.ctx, earlier.gone)
	case j.Resume.Branch != "":
		return wake.Await(j.ctx, j.worker.recovery.none())
	}
	return nil
}

// checkWorkplace refuses a follow-up that would go on somewhere other than where its session ran.
// With dir empty it checks all that can be known before a worktree is made.
func (j *job) checkWorkplace(dir string) error {
	isolates := j.config.Locations[cmp.Or(j.Location, wire.DefaultLocation)].Isolate
	switch was := j.Resume; {
	case was.ID == "":
	case (was.Branch != "") != isolates:
		return workplaceError{fmt.Errorf("the location's isolate setting has changed since it ran in %s", was.Dir)}
	case dir != "" && was.Dir != dir:
		return workplaceError{fmt.Errorf("it ran in %s on %s, and would now run in %s on %s", was.Dir, was.Host, dir, hostName())}
	}
	return nil
}

// workplaceError means that a follow-up cannot run where its session did.
type workplaceError struct{ error }

func (j *job) cannotResume(cause error) ending {
	return failed(wire.ErrorCannotResume, fmt.Sprintf("%v\nFix: retry %s with R on the dashboard, or send its prompt again with inflight spawn; either starts a new session", cause, j.Follows.Label()))
}
