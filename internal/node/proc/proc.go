// Package proc runs other people's programs so that they can be stopped.
//
// It promises that on Linux no descendant of a program outlives [Process.Stop] or this process,
// even after setsid and even when this process is killed. On macOS that holds for the program's
// process group only, and Stop never claims more. A program has no controlling terminal, gets only
// the environment that it is given, and never blocks on its stderr.
package proc

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"inflight/internal/node/proc/supervisor"
)

const (
	// DefaultGrace is the time between SIGTERM and SIGKILL.
	DefaultGrace = 1500 * time.Millisecond
	// CanConfirm says whether [Process.Stop] can ever return true on this system.
	CanConfirm = supervisor.SeesWholeTree

	killWait = 3 * time.Second // after SIGKILL, before a stop is called unconfirmed
)

// Spec says what to run.
type Spec struct {
	Command string // found on Env's PATH, or relative to Dir when it has a slash
	Args    []string
	Dir     string
	Env     []string      // the whole environment; nil is an empty one
	Agent   bool          // [InAgentTree] is true of the program and its descendants
	Grace   time.Duration // zero means DefaultGrace
	// OnStderr, unless nil, is given the stderr as it comes, in pieces of whole characters. It must not block.
	OnStderr func(text string)
}

// Process is a running program and everything that it starts. Stop must be called, also after it has exited.
type Process struct {
	// Stdin is the program's input. Stop closes it, which ends a blocked write.
	Stdin *os.File
	// Stdout ends when the program has exited and what it wrote has been read, even if a
	// descendant still holds the pipe. Stop closes it, so read first.
	Stdout io.ReadCloser

	pid       int
	stopLimit time.Duration
	control   *os.File
	stdout    *output
	stderr    *stderrReader

	exited  chan struct{}
	err     error // set before exited closes
	gone    chan struct{}
	emptied bool // set before gone closes

	begin   sync.Once
	giveUp  time.Time
	stop    sync.Once
	stopped bool
}

// Start runs a program under a supervisor. A missing program gives an error that wraps [ErrNotFound].
func Start(spec Spec) (*Process, error) {
	path, err := find(spec)
	if err != nil {
		return nil, err
	}
	supervising, ends, err := launch(spec)
	if err != nil {
		return nil, fmt.Errorf("cannot start %q: %w", spec.Command, err)
	}
	grace := cmp.Or(spec.Grace, DefaultGrace)
	order := supervisor.Order{Path: path, Argv: append([]string{spec.Command}, spec.Args...), Env: spec.Env, Grace: grace}
	_ = order.Send(ends.control) // a failure shows in the read
	notice, err := supervisor.ReadNotice(ends.control)
	if err == nil && notice.Event == supervisor.Refused {
		err = refusal(syscall.Errno(notice.Value))
	}
	if err != nil {
		ends.close()
		_, _ = supervising.Wait()
		return nil, fmt.Errorf("cannot start %q: %w", spec.Command, err)
	}
	p := &Process{
		Stdin: ends.stdin, pid: int(notice.Value), stopLimit: grace + killWait, control: ends.control,
		stdout: &output{file: ends.stdout}, stderr: readStderr(ends.stderr, spec.OnStderr),
		exited: make(chan struct{}), gone: make(chan struct{}),
	}
	p.Stdout = p.stdout
	go p.watch(supervising)
	return p, nil
}

func (p *Process) watch(supervising *os.Process) {
	notice, err := supervisor.ReadNotice(p.control)
	if p.err = err; err == nil {
		p.err = exitError(syscall.WaitStatus(notice.Value))
	} else {
		_ = syscall.Kill(-p.pid, syscall.SIGKILL) // with the supervisor gone, the group is all that can be reached
	}
	p.stdout.finish()
	p.stderr.catchUp()
	close(p.exited)
	notice, err = supervisor.ReadNotice(p.control)
	p.emptied = err == nil && notice.Event == supervisor.Emptied
	_, _ = supervising.Wait()
	_ = p.control.Close()
	close(p.gone)
}

// Pid returns the program's process id.
func (p *Process) Pid() int { return p.pid }

// Exited is closed when the program itself has ended. Its descendants run on until Stop.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait blocks until the program has ended, and returns nil for exit status 0.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}

// Stderr returns the end of what was written to stderr, trimmed. It is remote text.
// Once the program has exited it includes the program's last words.
func (p *Process) Stderr() string { return p.stderr.String() }

// BeginStop starts what Stop does and returns, for a caller that wants to read Stdout to its end.
func (p *Process) BeginStop() {
	p.begin.Do(func() {
		p.giveUp = time.Now().Add(p.stopLimit)
		_ = p.Stdin.Close()
		_, _ = p.control.Write([]byte{0})
	})
}

// Stop sends SIGTERM to the whole tree and SIGKILL after the grace. It reports whether no process
// is left, and gives up waiting (but not killing) 3 s after that. It may be called again, from any goroutine.
func (p *Process) Stop() (confirmed bool) {
	p.BeginStop()
	p.stop.Do(func() {
		limit := time.NewTimer(time.Until(p.giveUp))
		defer limit.Stop()
		select {
		case <-p.gone:
			p.stopped = p.emptied && CanConfirm
		case <-limit.C:
		}
		_ = p.stdout.Close()
		p.stderr.close()
	})
	return p.stopped
}

func exitError(status syscall.WaitStatus) error {
	switch {
	case status.Signaled():
		return fmt.Errorf("signal: %s", status.Signal())
	case status.ExitStatus() != 0:
		return fmt.Errorf("exit status %d", status.ExitStatus())
	}
	return nil
}

func refusal(errno syscall.Errno) error {
	switch {
	case errors.Is(errno, syscall.ENOENT):
		return errors.New("its interpreter does not exist; check its #! line, also for a CRLF ending")
	case errors.Is(errno, syscall.ENOEXEC):
		return errors.New("it is not a program for this machine; a script needs a #! line")
	case errors.Is(errno, syscall.EINVAL):
		return errors.New("an argument or an environment variable holds a NUL byte")
	}
	return errno
}
