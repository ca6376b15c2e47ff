package proc

import (
	"os"
	"strconv"

	"inflight/internal/node/proc/supervisor"
)

// self still names this build after an upgrade has replaced the file.
func self() string { return "/proc/self/exe" }

func above(pid int) (int, error) {
	parent, err := supervisor.Parent(pid)
	if err != nil || parent <= 1 {
		return 0, err
	}
	// With hidepid, another user's process cannot be seen. It is no supervisor of ours, and the
	// walk ends there, provided that it is still the parent and has not simply exited.
	if _, err := supervisor.Parent(parent); err != nil {
		if again, _ := supervisor.Parent(pid); again == parent {
			return 0, nil
		}
	}
	return parent, nil
}

func supervisesAgent(pid int) bool {
	arguments, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
	return string(arguments) == agentArguments
}
