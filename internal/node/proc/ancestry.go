package proc

import (
	"fmt"
	"os"

	"inflight/internal/node/proc/supervisor"
)

const (
	agentArguments = supervisor.Name + "\x00" + roleAgent + "\x00"
	maxAncestors   = 4096
	maxWalks       = 8
)

// InAgentTree reports whether pid is an agent, or a descendant of one, that any inflight process
// on this machine started. An agent that this process itself runs under does not count. An error
// means that it cannot be told, as when pid has gone; a guard should then refuse.
func InAgentTree(pid int) (bool, error) {
	theirs, err := agentSupervisor(pid)
	if err != nil || theirs == 0 {
		return false, err
	}
	ours, err := agentSupervisor(os.Getpid())
	return theirs != ours, err
}

// agentSupervisor returns the nearest supervisor of an agent above pid, or 0.
func agentSupervisor(pid int) (found int, err error) {
	// An ancestor that exits during the walk breaks it, and leaves its children a new parent.
	for range maxWalks {
		if found, err = climb(pid); err == nil {
			return found, nil
		}
	}
	return 0, fmt.Errorf("cannot trace the ancestry of process %d: %w", pid, err)
}

func climb(pid int) (int, error) {
	for range maxAncestors {
		if pid <= 1 {
			return 0, nil
		}
		if supervisesAgent(pid) {
			return pid, nil
		}
		next, err := above(pid)
		if err != nil {
			return 0, err
		}
		pid = next
	}
	return 0, fmt.Errorf("more than %d ancestors", maxAncestors)
}
