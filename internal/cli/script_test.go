package cli

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
)

// programs are put on the PATH of every script, and of this package's other tests.
// A test file adds its own in an init function.
var programs = map[string]func(){
	"inflight": func() { os.Exit(Main()) },
}

// scriptCommands extend testscript's language. A test file adds its own in an init function.
var scriptCommands = map[string]func(ts *testscript.TestScript, neg bool, args []string){
	"exits":      exits,
	"capture":    capture,
	"eventually": retryUntilMatch,
}

func TestMain(m *testing.M) { testscript.Main(m, programs) }

// TestScripts runs testdata/script. Each script has its own $HOME, short enough to hold a socket,
// and in $LISTEN a loopback address that no other test can be given.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		Cmds:                maps.Clone(scriptCommands),
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			home, err := os.MkdirTemp("/tmp", "home") //nolint:usetesting // a socket's path has about 100 bytes
			env.Defer(func() { _ = os.RemoveAll(home) })
			env.Setenv("HOME", home)
			env.Setenv("LISTEN", bintest.ReserveAddress(t))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return err
		},
	})
}

// exits CODE PROGRAM ARG... runs a program and checks its exit code.
func exits(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARG...")
	}
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := err.(interface{ ExitCode() int }); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// capture NAME PATTERN FILE sets $NAME to the pattern's first group. FILE may be stdout or stderr.
func capture(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) != 3 {
		ts.Fatalf("usage: capture NAME PATTERN FILE")
	}
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile(args[2]))
	if len(match) < 2 {
		ts.Fatalf("no match for %#q in %s", args[1], args[2])
	}
	ts.Setenv(args[0], match[1])
}

// eventually PATTERN PROGRAM ARG... runs a program until its output matches, whatever its exit code.
func retryUntilMatch(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: retryUntilMatch PATTERN PROGRAM ARG...")
	}
	pattern := regexp.MustCompile("(?m)" + args[0])
	testkit.Eventually(scriptT{ts}, "the output matches "+args[0], func() bool {
		_ = ts.Exec(args[1], args[2:]...)
		return pattern.MatchString(ts.ReadFile("stdout") + ts.ReadFile("stderr"))
	})
}

// scriptT lets a script's commands use the test kit.
type scriptT struct{ *testscript.TestScript }

func (scriptT) Helper() {}
