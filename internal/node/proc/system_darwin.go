package proc

import (
	"bytes"
	"os"

	"golang.org/x/sys/unix"
)

func self() string {
	path, _ := os.Executable() // an empty path fails the start with a cause
	return path
}

// above returns the parent, or for an orphan the leader of its session, which a supervisor is.
func above(pid int) (int, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0, err
	}
	parent := int(info.Eproc.Ppid)
	if leader, err := unix.Getsid(pid); parent == 1 && err == nil && supervisesAgent(leader) {
		return leader, nil
	}
	return parent, nil
}

func supervisesAgent(pid int) bool {
	arguments, _ := unix.SysctlRaw("kern.procargs2", pid)
	return bytes.Contains(arguments, []byte("\x00"+agentArguments))
}

// sampleTree returns nothing: macOS has no /proc to read.
func sampleTree(int) map[int]work { return nil }
