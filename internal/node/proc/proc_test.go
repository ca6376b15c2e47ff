package proc_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"go.uber.org/goleak"

	"inflight/internal/node/proc"
	"inflight/internal/testkit"
	"inflight/model/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t testing.TB, spec proc.Spec) *proc.Process {
	t.Helper()
	p, err := proc.Start(spec)
	testkit.Must(t, err)
	t.Cleanup(func() { p.Stop() })
	return p
}

func shell(script string) proc.Spec {
	return proc.Spec{Command: "sh", Args: []string{"-c", script}, Env: proc.Scrubbed("/"), Grace: 50 * time.Millisecond}
}

func readPid(t testing.TB, from *bufio.Reader) (pid int) {
	t.Helper()
	if _, err := fmt.Fscanln(from, &pid); err != nil {
		t.Fatal(err)
	}
	return pid
}

func TestProgramGetsExactlyItsSpec(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	t.Setenv("NOT_PASSED", "x")
	spec := shell(`read line; echo "$line|$1|$(pwd -P)|$GIVEN|$NOT_PASSED|$GOMAXPROCS"; echo oops >&2; exit 3`)
	spec.Args, spec.Dir, spec.Env = append(spec.Args, "sh", "a b"), dir, append(spec.Env, "GIVEN=yes")
	p := start(t, spec)
	fmt.Fprintln(p.Stdin, "hello")
	out, err := io.ReadAll(p.Stdout)
	if want := "hello|a b|" + dir + "|yes||\n"; err != nil || string(out) != want {
		t.Errorf("stdout = %q, %v; want %q", out, err, want)
	}
	if err := p.Wait(); fmt.Sprint(err) != "exit status 3" || p.Stderr() != "oops" {
		t.Errorf("Wait = %v, stderr %q", err, p.Stderr())
	}
	if p.Stop() != proc.CanConfirm {
		t.Error("wrong confirmation")
	}
}

func TestOutputEndsWithTheProgramThoughAChildHoldsThePipes(t *testing.T) {
	p := start(t, shell(`sleep 600 & echo out; echo last words >&2`))
	if err := p.Wait(); err != nil || p.Stderr() != "last words" {
		t.Errorf("Wait = %v, stderr %q", err, p.Stderr())
	}
	if out, err := io.ReadAll(p.Stdout); err != nil || string(out) != "out\n" {
		t.Errorf("stdout = %q, %v", out, err)
	}
}

func TestStderrKeepsOnlyItsEnd(t *testing.T) {
	p := start(t, shell(`yes ééé | head -n 50000 >&2; echo the end >&2`))
	_ = p.Wait()
	if got := p.Stderr(); len(got) > wire.MaxOutputBytes || !strings.HasSuffix(got, "ééé\nthe end") || !utf8.ValidString(got) {
		t.Errorf("kept %d bytes: %q", len(got), got)
	}
}

func TestTextComesInWholeCharacters(t *testing.T) {
	text := strings.Repeat("é審😀", 5000)
	for _, output := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		var got strings.Builder
		proc.ReadText(output, func(piece string) { got.WriteString(strings.ToValidUTF8(piece, "?")) })
		if got.String() != text {
			t.Errorf("%d characters were split", strings.Count(got.String(), "?"))
		}
	}
}

func TestStopAsksBeforeItKills(t *testing.T) {
	polite := shell(`trap 'echo bye >&2; exit 0' TERM; echo $$; while :; do sleep 0.05; done`)
	polite.Grace = time.Minute
	for want, spec := range map[string]proc.Spec{"<nil>": polite, "signal: killed": shell(`trap '' TERM; echo $$; exec sleep 600`)} {
		p := start(t, spec)
		readPid(t, bufio.NewReader(p.Stdout))
		if p.Stop() != proc.CanConfirm || fmt.Sprint(p.Wait()) != want {
			t.Errorf("stopped %v with %v, want %s", p.Stop(), p.Wait(), want)
		}
	}
}

func TestStopEndsABlockedWrite(t *testing.T) {
	p := start(t, shell(`exec sleep 600`))
	failed := make(chan error)
	go func() {
		_, err := p.Stdin.Write(make([]byte, 4<<20))
		failed <- err
	}()
	p.Stop()
	if <-failed == nil {
		t.Error("the write succeeded")
	}
}

func TestStartNamesTheCause(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{"crlf": "#!/bin/sh\r\n", "bare": "echo hi\n"} {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))
	}
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "plain"), nil, 0o600))
	for _, c := range []struct {
		spec     proc.Spec
		want     string
		notFound bool
	}{
		{proc.Spec{Command: "no-such-agent", Env: proc.Scrubbed("/")}, "not on PATH", true},
		{proc.Spec{Command: "bare", Dir: dir, Env: []string{"PATH=.:"}}, "not on PATH", true},
		{proc.Spec{Command: "./missing", Dir: dir}, "does not exist", true},
		{proc.Spec{Command: "./plain", Dir: dir}, "chmod +x", false},
		{proc.Spec{Command: "./crlf", Dir: dir}, "CRLF", false},
		{proc.Spec{Command: "./bare", Dir: dir}, "#! line", false},
		{proc.Spec{Command: "/bin/sh", Dir: dir + "/missing"}, "working directory", false},
		{proc.Spec{Command: "/bin/sh", Env: []string{"A=\x00"}}, "NUL", false},
	} {
		_, err := proc.Start(c.spec)
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, proc.ErrNotFound) != c.notFound {
			t.Errorf("%s: %v, want %q", c.spec.Command, err, c.want)
		}
	}
}

func TestInAgentTree(t *testing.T) {
	for _, agent := range []bool{true, false} {
		spec := shell(`(sleep 600 & echo $!); exec sleep 600`)
		spec.Agent = agent
		p := start(t, spec)
		for _, pid := range []int{p.Pid(), readPid(t, bufio.NewReader(p.Stdout))} {
			if inside, err := proc.InAgentTree(pid); err != nil || inside != agent {
				t.Errorf("agent %v: got %v, %v", agent, inside, err)
			}
		}
		p.Stop()
		if _, err := proc.InAgentTree(p.Pid()); err == nil {
			t.Error("a process that has gone was traced")
		}
	}
	if inside, err := proc.InAgentTree(os.Getpid()); inside || err != nil {
		t.Errorf("ourselves: %v, %v", inside, err)
	}
}

func BenchmarkStartAndStop(b *testing.B) {
	spec := proc.Spec{Command: "cat", Env: proc.Scrubbed("/")}
	b.ReportAllocs()
	for b.Loop() {
		p, err := proc.Start(spec)
		testkit.Must(b, err)
		p.Stop()
	}
}
