package bintest

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"inflight/internal/testkit"
)

const logTailBytes = 6000

// Process is one program of a fleet, across its restarts. One goroutine at a time may use it.
type Process struct {
	fleet   *Fleet
	name    string
	argv    []string
	logPath string
	ready   func() bool
	command *exec.Cmd
	exited  chan struct{}
}

// Start runs argv in the fleet's directory, with its output in a log.
func (f *Fleet) Start(name string, argv ...string) *Process {
	f.t.Helper()
	return f.start(name, argv, nil)
}

func (f *Fleet) start(name string, argv []string, ready func() bool) *Process {
	f.t.Helper()
	p := &Process{fleet: f, name: name, argv: argv, logPath: f.Path(f.unique("log")), ready: ready}
	p.launch()
	f.t.Cleanup(func() {
		if log := p.Log(); f.t.Failed() {
			f.t.Logf("log of %s:\n%s", name, log[max(0, len(log)-logTailBytes):])
		}
		p.Kill()
	})
	p.WaitReady()
	return p
}

func (p *Process) launch() {
	t := p.fleet.t
	t.Helper()
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	testkit.Must(t, err)
	defer log.Close()
	command, exited := exec.Command(p.argv[0], p.argv[1:]...), make(chan struct{})
	command.Dir, command.Env = p.fleet.Dir, p.fleet.Env()
	command.Stdout, command.Stderr = log, log
	command.SysProcAttr = childAttributes()
	if err := command.Start(); err != nil {
		t.Fatalf("starting %s: %v", p.name, err)
	}
	p.command, p.exited = command, exited
	go func() {
		_ = command.Wait() // the exit code is in ProcessState
		close(exited)
	}()
}

// WaitReady returns once a hub answers /health, or a runtime is registered with its hub.
func (p *Process) WaitReady() {
	p.fleet.t.Helper()
	if p.ready == nil {
		return
	}
	testkit.Eventually(p.fleet.t, p.name+" is ready", func() bool {
		if !p.Running() {
			p.fleet.t.Fatalf("%s ended before it was ready: %v", p.name, p.command.ProcessState)
		}
		return p.ready()
	})
}

// Restart kills the process if it runs, starts it again on the same files and waits until it is ready.
func (p *Process) Restart() {
	p.fleet.t.Helper()
	p.Kill()
	p.launch()
	p.WaitReady()
}

// PID is the id of the latest start.
func (p *Process) PID() int { return p.command.Process.Pid }

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal, unless the process has exited.
func (p *Process) Signal(signal syscall.Signal) { _ = p.command.Process.Signal(signal) }

// Wait returns the exit code, or -1 if a signal ended the process.
func (p *Process) Wait() int {
	p.fleet.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Watchdog):
		p.fleet.t.Fatalf("%s did not exit", p.name)
	}
	return p.command.ProcessState.ExitCode()
}

// Stop sends SIGTERM and waits.
func (p *Process) Stop() int {
	p.fleet.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Kill sends SIGKILL and waits.
func (p *Process) Kill() {
	p.fleet.t.Helper()
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Log returns what all its starts have written to stdout and stderr.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.logPath)
	return string(log)
}

// Output is what a finished command left.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Command returns inflight with args and the fleet's environment, not yet started.
func (f *Fleet) Command(args ...string) *exec.Cmd {
	f.t.Helper()
	command := exec.Command(f.program(), args...)
	command.Dir, command.Env = f.Dir, f.Env()
	return command
}

// Run runs inflight to its end, with env added to the fleet's environment.
func (f *Fleet) Run(env []string, args ...string) Output {
	f.t.Helper()
	binary := f.program()
	ctx, cancel := context.WithTimeout(context.Background(), Watchdog)
	defer cancel()
	var stdout, stderr strings.Builder
	command := exec.CommandContext(ctx, binary, args...)
	command.Dir, command.Env = f.Dir, append(f.Env(), env...)
	command.Stdout, command.Stderr = &stdout, &stderr
	err := command.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || ctx.Err() != nil {
		f.t.Fatalf("inflight %q: %v\n%s", args, errors.Join(err, ctx.Err()), &stderr)
	}
	return Output{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}
