package proc_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"inflight/internal/node/proc"
	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
)

// escapee prints the pids of an orphan in a session of its own, and of the shell. Neither minds SIGTERM.
func escapee(dir string) proc.Spec {
	spec := shell(`trap '' TERM
		{ echo '{"id":1,"method":"session/prompt","params":{"prompt":[{"text":"@detach child"}]}}'
		  while [ ! -e child ]; do sleep 0.01; done; } | "$@" >/dev/null
		cat child; echo; echo $$; exec sleep 600`)
	spec.Args, spec.Dir = append(append(spec.Args, "sh"), acptest.Command()...), dir
	return spec
}

func TestStopLeavesNoDescendant(t *testing.T) {
	spec := escapee(t.TempDir())
	spec.Agent = true
	p := start(t, spec)
	out := bufio.NewReader(p.Stdout)
	child, leader := readPid(t, out), readPid(t, out)
	if inside, err := proc.InAgentTree(child); !inside || err != nil {
		t.Errorf("a detached child is outside the tree: %v", err)
	}
	if !p.Stop() || acptest.Alive(child) || acptest.Alive(leader) {
		t.Error("a process is left")
	}
}

func TestStopOutrunsATreeThatKeepsForking(t *testing.T) {
	p := start(t, shell(`trap '' TERM; echo $$; i=0; while [ $i -lt 200 ]; do (sleep 600 &); i=$((i+1)); done; wait`))
	group := readPid(t, bufio.NewReader(p.Stdout))
	if !p.Stop() || syscall.Kill(-group, 0) == nil {
		t.Error("a process is left")
	}
}

func TestKilledParentLeavesNoDescendant(t *testing.T) {
	if dir := os.Getenv("PLAY_THE_PARENT_IN"); dir != "" {
		_, _ = io.Copy(os.Stdout, start(t, escapee(dir)).Stdout)
		return
	}
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env, parent.SysProcAttr = append(os.Environ(), "PLAY_THE_PARENT_IN="+t.TempDir()), &syscall.SysProcAttr{Setpgid: true}
	stdout, _ := parent.StdoutPipe()
	testkit.Must(t, parent.Start())
	out := bufio.NewReader(stdout)
	child, leader := readPid(t, out), readPid(t, out)
	if err := syscall.Kill(-parent.Process.Pid, syscall.SIGKILL); err != nil { // its whole group, as a shell would
		t.Fatal(err)
	}
	_ = parent.Wait()
	acptest.AwaitGone(t, child, leader)
}

func TestProgramSharesNoSessionOrDescriptorWithUs(t *testing.T) {
	p := start(t, shell(`echo $$; read line`))
	pid := readPid(t, bufio.NewReader(p.Stdout))
	session := func(pid int) string {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))[4]
	}
	if session(pid) == session(os.Getpid()) {
		t.Error("it could open our terminal")
	}
	if target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/3", pid)); strings.HasPrefix(target, "socket:") {
		t.Error("it holds the control socket")
	}
}

func TestNoDescriptorIsLeft(t *testing.T) {
	open := func() int {
		files, _ := filepath.Glob("/proc/self/fd/*")
		return len(files)
	}
	start(t, shell("true")).Stop() // the runtime opens its poller once
	before := open()
	for range 20 {
		start(t, shell("true")).Stop()
		_, _ = proc.Start(proc.Spec{Command: "/bin/sh", Env: []string{"A=\x00"}})
	}
	if after := open(); after != before {
		t.Errorf("%d descriptors became %d", before, after)
	}
}
