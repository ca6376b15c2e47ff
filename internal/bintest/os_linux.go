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

// UsageOf measures a process. It works on Linux only.
func UsageOf(pid int) (Usage, error) {
	var cpu unix.Timespec
	clockErr := unix.ClockGettime(int32(^pid<<3|2), &cpu) // what clock_getcpuclockid(3) returns
	dir := fmt.Sprintf("/proc/%d/", pid)
	status, statusErr := os.ReadFile(dir + "status")
	descriptors, fdErr := os.ReadDir(dir + "fd")
	usage := Usage{
		CPU:         time.Duration(cpu.Nano()),
		RSS:         statusBytes(string(status), "VmRSS:"),
		PeakRSS:     statusBytes(string(status), "VmHWM:"),
		Descriptors: len(descriptors),
	}
	lists, _ := filepath.Glob(dir + "task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list) // the thread may have gone
		usage.Children += len(strings.Fields(string(children)))
	}
	return usage, errors.Join(clockErr, statusErr, fdErr)
}

func statusBytes(status, field string) int64 {
	var kibibytes int64
	_, rest, _ := strings.Cut(status, field)
	_, _ = fmt.Sscan(rest, &kibibytes) // a zombie has no memory fields
	return kibibytes << 10
}
