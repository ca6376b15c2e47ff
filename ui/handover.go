package ui

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"golang.org/x/sys/unix"

	"inflight/ui/internal/session"
)

// handOver gives the terminal to run, and takes it back.
func (a *app) handOver(run func() error, done func(err error)) tea.Cmd {
	return a.terminal.release(run, func(err error) tea.Msg {
		return session.Step(func(session.Host) tea.Cmd {
			done(err)
			a.alerts.title = "" // the shell or the editor may have set its own
			return a.enableMouse()
		})
	})
}

// released is a function that Bubble Tea runs while it has let go of the terminal.
type released func() error

func (r released) Run() error        { return r() }
func (released) SetStdin(io.Reader)  {}
func (released) SetStdout(io.Writer) {}
func (released) SetStderr(io.Writer) {}

func (a *app) suspend() tea.Cmd {
	if s := a.session; s.OwnsFleet || s.WorkAtStake() > 0 {
		return a.Warn("Not suspended: work runs through this process, and would be lost while it stands still")
	}
	return a.handOver(a.terminal.suspend, func(err error) {
		if err != nil {
			a.Warn(err.Error())
		}
	})
}

// stopUntilResumed replaces tea.Suspend, which waits for ever when the kernel ignores the stop, as
// it does where there is no shell to resume the process.
func stopUntilResumed() error {
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, syscall.SIGCONT)
	defer signal.Stop(resumed)
	if err := syscall.Kill(0, syscall.SIGTSTP); err != nil {
		return err
	}
	for range 2 { // if the process did stop, the first wait runs out meanwhile
		select {
		case <-resumed:
			return nil
		case <-time.After(150 * time.Millisecond):
		}
	}
	return errors.New("cannot suspend here: there is no shell to return to")
}

func (a *app) Edit(text string, done func(edited string, err error)) tea.Cmd {
	file, err := os.CreateTemp("", "inflight-prompt-*.md")
	if err == nil {
		_, err = file.WriteString(text)
		if err = errors.Join(err, file.Close()); err != nil {
			_ = os.Remove(file.Name())
		}
	}
	if err != nil {
		done("", fmt.Errorf("the editor was not opened: %w", err))
		return nil
	}
	program := cmp.Or(a.terminal.getenv("VISUAL"), a.terminal.getenv("EDITOR"), "vi")
	command := exec.Command("sh", "-c", program+` "$1"`, "sh", file.Name())
	return a.handOver(func() error { return a.terminal.run(command) }, func(ran error) {
		defer os.Remove(file.Name())
		edited, err := os.ReadFile(file.Name())
		if err = cmp.Or(ran, err); err != nil {
			err = fmt.Errorf("%s: %w; check $EDITOR", program, err)
		}
		done(string(edited), err)
	})
}

// runInForeground runs a command as a shell would, in a process group of its own that holds the
// terminal. The signals of ctrl+c and ctrl+z then reach only it, and never a fleet in this process.
// Being interrupted is no error: an editor in a window of its own may have saved its file.
func runInForeground(command *exec.Cmd, in, out *os.File) error {
	command.Stdin, command.Stdout, command.Stderr = in, out, os.Stderr
	tty := int(in.Fd())
	ours, err := unix.IoctlGetInt(tty, unix.TIOCGPGRP)
	if err != nil { // not this process's controlling terminal, so its keys send it no signal
		return command.Run()
	}
	// A background process is stopped if it takes the terminal, but a child may do so as it starts.
	reclaim := exec.Command("sh", "-c", ":")
	reclaim.SysProcAttr = &syscall.SysProcAttr{Foreground: true, Ctty: tty, Pgid: ours}
	command.SysProcAttr = &syscall.SysProcAttr{Foreground: true, Ctty: tty}
	if err = command.Start(); err == nil {
		err = waitResuming(command.Process)
	}
	return errors.Join(err, reclaim.Run())
}

// waitResuming waits for a process group's leader, and resumes the group whenever it is stopped.
func waitResuming(process *os.Process) error {
	defer func() { _ = process.Release() }()
	for {
		var status syscall.WaitStatus
		switch _, err := syscall.Wait4(process.Pid, &status, syscall.WUNTRACED, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return err
		case status.Stopped():
			_ = syscall.Kill(-process.Pid, syscall.SIGCONT)
		case status.Signal() == syscall.SIGINT, status.ExitStatus() == 0:
			return nil
		case status.Signaled():
			return fmt.Errorf("signal: %s", status.Signal())
		default:
			return fmt.Errorf("exit status %d", status.ExitStatus())
		}
	}
}
