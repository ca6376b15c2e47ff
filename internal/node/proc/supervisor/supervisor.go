package supervisor

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

func init() {
	if len(os.Args) > 0 && os.Args[0] == Name {
		syscall.Exit(run())
	}
}

type tree struct {
	control *os.File
	leader  int
	reaped  atomic.Bool // the leader's pid, and so its group id, may now belong to a stranger
}

func run() int {
	syscall.CloseOnExec(ControlFD)
	t := &tree{control: os.NewFile(ControlFD, "control")}
	var order Order
	err := gob.NewDecoder(t.control).Decode(&order)
	if err != nil {
		return 1
	}
	if t.leader, err = spawn(order); err != nil {
		errno, _ := errors.AsType[syscall.Errno](err)
		t.tell(Refused, uint32(errno))
		return 1
	}
	releaseStdio()
	t.tell(Started, uint32(t.leader))
	go t.stopWhenTold(order.Grace)
	t.reap()
	awaitStragglers(t.leader)
	t.tell(Emptied, 0)
	return 0
}

func spawn(order Order) (pid int, err error) {
	attributes, err := adopt()
	if err != nil {
		return 0, err
	}
	pid, err = syscall.ForkExec(order.Path, order.Argv, &syscall.ProcAttr{Env: order.Env, Files: []uintptr{0, 1, 2}, Sys: attributes})
	if err == nil {
		// Only the parent says when to stop. Set after the fork, or the program would inherit it.
		signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	}
	return pid, err
}

// releaseStdio lets the pipes close when the program closes them.
func releaseStdio() {
	for fd := range 3 {
		_ = syscall.Close(fd)
		_, _ = syscall.Open(os.DevNull, syscall.O_RDWR, 0) // takes the number just freed
	}
}

// A dead parent cannot be told, and the tree must be stopped all the same.
func (t *tree) tell(event Event, value uint32) {
	_ = binary.Write(t.control, binary.BigEndian, Notice{event, value})
}

// reap returns when no child is left. For a subreaper that means no descendant.
func (t *tree) reap() {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, waitOptions, nil); {
		case errors.Is(err, syscall.ECHILD):
			return
		case err == nil && pid == t.leader && !t.reaped.Swap(true):
			t.tell(Exited, uint32(status))
		}
	}
}

// stopWhenTold never returns: the process ends when reap does.
func (t *tree) stopWhenTold(grace time.Duration) {
	_, _ = t.control.Read(make([]byte, 1))
	t.signal(syscall.SIGTERM)
	time.Sleep(grace)
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		t.signal(syscall.SIGKILL)
		time.Sleep(pause)
	}
}
