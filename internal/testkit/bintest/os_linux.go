package bintest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A test that times out runs no clean-up, so the kernel ends its children.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// CPUOf returns the user and system time of all a process's threads. It works on Linux only.
func CPUOf(pid int) (time.Duration, error) {
	var cpu unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &cpu) // what clock_getcpuclockid(3) returns
	return time.Duration(cpu.Nano()), err
}

// UsageOf measures a process. It works on Linux only.
func UsageOf(pid int) (Usage, error) {
	dir := fmt.Sprintf("/proc/%d/", pid)
	status, statusErr := os.ReadFile(dir + "status")
	descriptors, fdErr := os.ReadDir(dir + "fd")
	usage := Usage{
		RSS:         statusBytes(string(status), "VmRSS:"),
		PeakRSS:     statusBytes(string(status), "VmHWM:"),
		Descriptors: len(descriptors),
	}
	lists, _ := filepath.Glob(dir + "task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list) // the thread may have gone
		usage.Children += len(strings.Fields(string(children)))
	}
	return usage, errors.Join(statusErr, fdErr)
}

func statusBytes(status, field string) int64 {
	var kibibytes int64
	_, rest, _ := strings.Cut(status, field)
	_, _ = fmt.Sscan(rest, &kibibytes) // a zombie has no memory fields
	return kibibytes << 10
}
