package supervisor

import (
	"syscall"
	"time"
)

// SeesWholeTree says whether [Emptied] proves that no descendant is left. macOS has no
// subreaper, so a process that leaves the group is out of sight.
const SeesWholeTree = false

const waitOptions = 0

func adopt() (*syscall.SysProcAttr, error) { return &syscall.SysProcAttr{Setpgid: true}, nil }

// awaitStragglers returns once the group is empty, so signal never meets a reused group id.
func awaitStragglers(group int) {
	for pause := time.Millisecond; syscall.Kill(-group, 0) == nil; pause = min(2*pause, 100*time.Millisecond) {
		time.Sleep(pause)
	}
}

func (t *tree) signal(sig syscall.Signal) { _ = syscall.Kill(-t.leader, sig) }
