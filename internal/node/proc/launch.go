package proc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"inflight/internal/node/proc/supervisor"
)

// ErrNotFound means that a command does not exist.
var ErrNotFound = errors.New("command not found")

// The supervisor's one argument. It shows in ps, and is how any runtime knows an agent's tree.
const (
	roleAgent  = "agent"
	roleHelper = "helper"
)

// find resolves the command as the program's own shell would, which exec.LookPath cannot do.
func find(spec Spec) (string, error) {
	dir, err := filepath.Abs(spec.Dir)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("cannot start %q: the working directory %s does not exist; create it or name another", spec.Command, dir)
	}
	if strings.Contains(spec.Command, "/") {
		path := spec.Command
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
			return "", notFound(spec.Command, path+" does not exist; check the path")
		}
		if !executable(path) {
			return "", fmt.Errorf("cannot start %s: it is not an executable file; try chmod +x", path)
		}
		return path, nil
	}
	search, _ := Lookup(spec.Env, "PATH")
	for _, entry := range filepath.SplitList(search) {
		// A relative entry would let a file in the working directory stand in for the command.
		if path := filepath.Join(entry, spec.Command); filepath.IsAbs(path) && executable(path) {
			return path, nil
		}
	}
	return "", notFound(spec.Command, fmt.Sprintf("%q is not on PATH; install it or give its full path", spec.Command))
}

func notFound(command, why string) error {
	if strings.Contains(command, " ") {
		why += " (a command is one program, run with no shell; its arguments go in args)"
	}
	return fmt.Errorf("%w: %s", ErrNotFound, why)
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && unix.Access(path, unix.X_OK) == nil
}

// pipes is one side's ends of the four channels to a supervisor.
type pipes struct{ stdin, stdout, stderr, control *os.File }

func (p *pipes) files() []*os.File { return []*os.File{p.stdin, p.stdout, p.stderr, p.control} }

func (p *pipes) close() {
	for _, file := range p.files() {
		_ = file.Close() // a nil file only returns an error
	}
}

func launch(spec Spec) (*os.Process, pipes, error) {
	var ours, theirs pipes
	defer theirs.close()
	var errs [4]error
	theirs.stdin, ours.stdin, errs[0] = os.Pipe()
	ours.stdout, theirs.stdout, errs[1] = os.Pipe()
	ours.stderr, theirs.stderr, errs[2] = os.Pipe()
	ours.control, theirs.control, errs[3] = socketPair()
	role := roleHelper
	if spec.Agent {
		role = roleAgent
	}
	var supervising *os.Process
	err := errors.Join(errs[:]...)
	if err == nil {
		supervising, err = os.StartProcess(self(), []string{supervisor.Name, role}, &os.ProcAttr{
			Dir: spec.Dir, Env: []string{"GOMAXPROCS=1"}, Files: theirs.files(),
			// Its own session: no terminal to draw on, and no share in a signal sent to our group.
			Sys: &syscall.SysProcAttr{Setsid: true},
		})
	}
	if err != nil {
		ours.close()
	}
	return supervising, ours, err
}

func socketPair() (ours, theirs *os.File, err error) {
	// macOS cannot set close-on-exec atomically, and a leaked end would hide our death.
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	err = syscall.SetNonblock(fds[0], true) // so that a waiting read holds no thread
	return os.NewFile(uintptr(fds[0]), "control"), os.NewFile(uintptr(fds[1]), "control"), err
}
