package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/acptest"
	"inflight/internal/testkit/bintest"
	"inflight/model/wire"
)

// laptops is a fleet with a store and a worker of one slot, and two operators who have only a URL and their keys.
type laptops struct {
	*bintest.Fleet
	t   *testing.T
	hub *bintest.Hub
}

func startLaptops(t *testing.T) laptops {
	t.Parallel()
	f := laptops{Fleet: bintest.New(t), t: t}
	const settings = "max_deadline_secs = 7200\n[history]\npath = 'work.db'\n[namespaces.test]\nmax_depth = 2\nallow_worker_initiation = true\n"
	f.hub = f.StartHub(bintest.HubOptions{TOML: settings, Identities: []bintest.Identity{
		{Name: "laptop", Type: wire.Observer}, {Name: "planner", Type: wire.Primary},
		{Name: "db-1", Type: wire.Worker}, {Name: "db-2", Type: wire.Worker},
		{Name: "day", Type: wire.Primary, Operator: true}, {Name: "night", Type: wire.Primary, Operator: true},
	}})
	f.StartRuntime(f.hub, bintest.RuntimeOptions{Name: "db-1", Agent: acptest.Command(), TOML: fmt.Sprintf("working_dir = %q", f.Dir)})
	return f
}

func (f laptops) as(operator wire.AgentName, args ...string) []string {
	keyFile := f.Write(string(operator)+".key", f.hub.Identity(operator).Key)
	return slices.Concat(args, f.hub.ObserverFlags("laptop"), []string{"--operator", string(operator), "--operator-key-file", keyFile})
}

func (f laptops) want(code int, args []string, parts ...string) bintest.Output {
	f.t.Helper()
	out := f.Run(nil, args...)
	if out.Code != code || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(out.Stdout+out.Stderr, part) }) {
		f.t.Fatalf("%s: want exit %d and %q, got %d\n%.2000s%s", args[0], code, parts, out.Code, out.Stdout, out.Stderr)
	}
	return out
}

func (f laptops) spawn(prompt string, flags ...string) (ref string) {
	f.t.Helper()
	return strings.TrimSpace(f.want(0, f.as("day", append([]string{"spawn", "--target", "db-1", "--prompt", prompt}, flags...)...)).Stdout)
}

// background starts a command, and returns what waits for its success and its output.
func (f laptops) background(args ...string) (wait func() string) {
	var out, notes bytes.Buffer
	command := f.Command(args...)
	command.Stdout, command.Stderr = &out, &notes
	testkit.Must(f.t, command.Start())
	f.t.Cleanup(func() { _ = command.Process.Kill() })
	return func() string {
		if err, failed := command.Wait().(*exec.ExitError); failed { //nolint:errorlint // Wait does not wrap it
			f.t.Fatalf("%s: %v\n%s", args[0], err, &notes)
		}
		return out.String()
	}
}

func TestDetachedWorkAndItsQueueOutliveAKilledHub(t *testing.T) {
	f := startLaptops(t)
	first := f.spawn("@pid pid\n@wait gate\n@run echo first >> order\n@reply one", "--id", "first", "--deadline", "2h")
	acptest.Pid(t, f.Path("pid"))
	usual := f.spawn("@run echo usual >> order\n@run cat order", "--id", "usual")
	urgent := f.spawn("@run echo urgent >> order\n@reply \"a\\tb\\u001b[2J\"", "--id", "urgent", "--priority", "5")
	waited := f.background(f.as("night", "wait", first, usual, "urgent")...)
	testkit.Eventually(t, "the wait has begun", func() bool {
		return strings.Contains(f.Run(nil, append([]string{"get", "agents", "night", "-o", "json"}, f.hub.ObserverFlags("laptop")...)...).Stdout, `"online":true`)
	})
	f.hub.Kill()
	f.Write("gate", "")
	f.hub.Restart()
	want := fmt.Sprintf("==> %s: completed <==\none\n\n==> %s: completed <==\nfirst\nurgent\nusual\n\n==> %s: completed <==\na\tb␛[2J\n", first, usual, urgent)
	if got := waited(); got != want || !strings.HasPrefix(first, "first#") {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestAWholeResultIsReadLaterByAnotherOperator(t *testing.T) {
	f := startLaptops(t)
	long := strings.Repeat("0123456789", 20_000)
	out := f.want(0, f.as("day", "spawn", "--target", "db-1", "--wait", "--prompt", "@repeat 20000 0123456789"))
	ref, result, _ := strings.Cut(out.Stdout, "\n")
	f.hub.Restart()
	if later := f.want(0, f.as("night", "wait", ref)).Stdout; result != long+"\n" || later != result {
		t.Errorf("got %d bytes, and later %d, of %d", len(result), len(later), len(long))
	}
	failed := f.spawn("@fail out of tokens", "--id", "doomed")
	f.want(1, f.as("night", "wait", failed), "Error: "+failed+": failed: ", "out of tokens")
	f.want(1, f.as("night", "wait", ref, failed, "mistyped", "-o", "json"),
		`"result":"`+long+`"`, `"state":"failed"`, `"detached":true`, "2 of 3 did not complete", "\nmistyped is not in flight")
	f.want(1, f.as("planner", "wait", ref), "completed, but its whole text cannot be read", "operator")
}

func TestABlockedSpawnGoesOnWaitingThroughAKilledHub(t *testing.T) {
	f := startLaptops(t)
	planner := f.StartRuntime(f.hub, bintest.RuntimeOptions{Name: "planner"})
	waited := f.background("agent", "spawn", "--socket", planner.Socket, "--target", "db-1", "--deadline-secs", "7200", "--prompt", "@pid pid\n@wait gate\n@reply done")
	acptest.Pid(t, f.Path("pid"))
	f.hub.Restart()
	f.Write("gate", "")
	if got := waited(); !strings.Contains(got, `"result": "done"`) {
		t.Errorf("got %s", got)
	}
}

func TestAWaitThatBeginsWhileTheHubIsDownWaitsForIt(t *testing.T) {
	f := startLaptops(t)
	ref := f.spawn("@reply worth waiting for")
	f.hub.Kill()
	wait := f.Start("wait", f.Command(f.as("night", "wait", ref)...).Args...)
	testkit.Eventually(t, "it says that it waits", func() bool { return strings.Contains(wait.Log(), "trying again") })
	f.hub.Restart()
	if code := wait.Wait(); code != 0 || !strings.HasSuffix(wait.Log(), "worth waiting for\n") {
		t.Errorf("exit %d: %s", code, wait.Log())
	}
}

func TestAReaderThatLeavesEndsACommandCleanly(t *testing.T) {
	f := startLaptops(t)
	done, failed := f.spawn("@reply fine"), f.spawn("@fail no")
	reader, output, err := os.Pipe()
	testkit.Must(t, err, reader.Close())
	defer output.Close()
	for _, c := range []struct {
		args []string
		code int
	}{{[]string{"wait", done}, 0}, {[]string{"logs", done}, 0}, {[]string{"wait", done, failed}, 1}} {
		command := f.Command(f.as("night", c.args...)...)
		command.Stdout = output
		if err := command.Run(); command.ProcessState.ExitCode() != c.code {
			t.Errorf("%v: %v, want exit %d", c.args, err, c.code)
		}
	}
	if left, _ := filepath.Glob(f.Path("inflight-*")); len(left) > 0 {
		t.Errorf("a private primary left %v", left)
	}
}

func TestSpawnSaysWhatIsWrong(t *testing.T) {
	f := startLaptops(t)
	spawn := func(flags ...string) []string {
		return f.as("day", append([]string{"spawn", "--prompt", "hi"}, flags...)...)
	}
	f.want(2, spawn(), "target")
	f.want(2, spawn("--target", "db-1", "--deadline", "0s"), "at least 1s")
	f.want(2, spawn("--target", "db-1", "--deadline", "300"), "with its unit")
	f.want(1, spawn("--target", "db-1", "--deadline", "1d"), "over the hub's limit")
	f.want(2, spawn("--label", "go"), "KEY=VALUE")
	f.want(2, spawn("--target", ""), "is empty")
	f.want(2, spawn("--target", "db-1", "--max-tool-calls", "-1"), "a whole number")
	f.want(0, spawn("--target", "db-1", "--priority", "010", "--wait", "-o", "json"), `"priority":10`)
	f.want(2, spawn("--target", "db-1", "--id", ""), "--id must not be empty")
	f.want(1, spawn("--target", "db-1", "--deadline", "3h"), "over the hub's limit of 2h", "max_deadline_secs")
	f.want(1, spawn("--target", "nobody"), "nobody")
	f.want(1, spawn("--target", "db-1", "--read-only"), "read-only")
	f.want(1, f.as("day", "spawn", "--target", "db-1", "--prompt", " "), "the prompt is empty")
	f.want(1, append([]string{"wait", "x"}, f.hub.ObserverFlags("laptop")...), "--socket", "--operator")
	f.want(1, append(f.as("day", "wait", "x"), "--operator-key-file", f.Write("typo.key", "mistyped")), "--operator: the hub does not know this key")
	f.want(0, spawn("--target", "db-1", "--id", "named", "-o", "json"), `"id":"named","admission":`, `"detached":true`)
}
