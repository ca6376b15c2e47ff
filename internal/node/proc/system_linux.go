package proc

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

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

// The kernel gives times to programs in hundredths of a second, whatever its own rate.
const clockTick = 10 * time.Millisecond

// sampleTree reads a process and its descendants, leaving out those that have gone.
func sampleTree(root int) map[int]work {
	tree := map[int]work{}
	for _, pid := range append(supervisor.Descendants(root), root) {
		dir := "/proc/" + strconv.Itoa(pid)
		stat, _ := os.ReadFile(dir + "/stat")
		// "pid (name) state ...", where the name may hold anything. The times of its ended children follow its own.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) < 15 {
			continue
		}
		var done work
		for _, field := range fields[11:15] {
			ticks, _ := strconv.Atoi(field)
			done.cpu += time.Duration(ticks) * clockTick
		}
		var read, written uint64
		counters, _ := os.ReadFile(dir + "/io")
		_, _ = fmt.Sscanf(string(counters), "rchar: %d\nwchar: %d", &read, &written) // zero where the kernel keeps none
		done.ioBytes = read + written
		tree[pid] = done
	}
	return tree
}
