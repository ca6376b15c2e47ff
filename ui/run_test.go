package ui

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"inflight/internal/testkit/ptytest"
	"inflight/model"
	"inflight/model/wire"
)

// The test binary is also the program under test, so that Run meets a real terminal and real signals.
const (
	childRole = "INFLIGHT_UI_TEST_CHILD"
	childLog  = "INFLIGHT_UI_TEST_LOG"
)

var small = ptytest.Options{Width: 80, Height: 24}

func runChild(role string) int {
	hub := newFakeHub()
	hub.batches <- stamped(snapshot([]wire.Agent{worker("build-3", 0, 4)}, storyRows()...))
	session := Session{Source: hub, Commands: hub, Close: func() error {
		log := fmt.Sprintf("closed after %d acts", len(hub.sentActs()))
		for _, spawn := range hub.spawns {
			log += fmt.Sprintf(" %x", sha256.Sum256([]byte(spawn.Request.Prompt)))
		}
		return os.WriteFile(os.Getenv(childLog), []byte(log), 0o600)
	}}
	switch role {
	case "panics":
		hub.onAct = func(context.Context, wire.Act) error { panic("in a command") }
	case "panics drawing":
		session.Problem = func() error {
			if len(hub.sentActs()) > 0 {
				panic("in a frame")
			}
			return nil
		}
	case "storm":
		go storm(hub)
	case "idle":
		<-hub.batches
		hub.batches <- stamped(largeFleet(200, 0, 0))
		session.Close = nil
		go reportIdleCPU()
	}
	if err := Run(context.Background(), Options{Open: func(string) (Session, error) { return session, nil }}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func stamped(changes []model.Change) []model.Change {
	for i := range changes {
		changes[i].At = ago(0)
	}
	return changes
}

func startChild(t testing.TB, role string, o ptytest.Options, command ...string) (*ptytest.Terminal, func() string) {
	t.Helper()
	log := filepath.Join(t.TempDir(), "log")
	command = append(command, os.Args[0])
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = []string{"TERM=tmux-256color", "PATH=" + os.Getenv("PATH"), childRole + "=" + role, childLog + "=" + log, "EDITOR=printf edited >>"}
	terminal := ptytest.Start(t, cmd, o)
	terminal.See("● live", "x cancel")
	return terminal, func() string {
		terminal.Restored()
		written, _ := os.ReadFile(log)
		return string(written)
	}
}

// askToCancel first waits for the socket's check, which runs beside the first frames.
func askToCancel(terminal *ptytest.Terminal) {
	terminal.Type("I")
	terminal.See("oncall, an operator")
	terminal.Type("1x")
	terminal.See("Cancel migrate")
}

func TestTheTerminalIsRestoredAfterASignal(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		terminal, finish := startChild(t, "plain", small)
		if err := terminal.Process().Signal(signal); err != nil {
			t.Fatal(err)
		}
		if log := finish(); log != "closed after 0 acts" || terminal.ExitCode() != 0 {
			t.Errorf("%v: exit %d, %q", signal, terminal.ExitCode(), log)
		}
	}
}

func TestTheTerminalIsRestoredAfterAPanic(t *testing.T) {
	for _, role := range []string{"panics", "panics drawing"} {
		terminal, finish := startChild(t, role, small)
		askToCancel(terminal)
		terminal.Type("y")
		if log := finish(); log != "closed after 1 acts" || terminal.ExitCode() != 1 {
			t.Errorf("%s: exit %d, %q", role, terminal.ExitCode(), log)
		}
		terminal.See(`ui\.Run`, "experienced a panic")
	}
}

func TestRealKeysPastesAndTheEditor(t *testing.T) {
	terminal, finish := startChild(t, "plain", small)
	askToCancel(terminal)
	terminal.Type("\r")
	terminal.See("x cancel")
	terminal.Type("xy")
	terminal.See("Cancel migrate")
	terminal.Type("\rn")
	terminal.See("New delegation")
	line := "\tq \uFFFD 審查 x y\n"
	prompt := strings.Repeat(line, (wire.MaxPromptBytes-len("edited"))/len(line))
	terminal.Type("\x1b[200~" + strings.ReplaceAll(prompt, "\n", "\r") + "\x1b[201~")
	terminal.See("256 KiB")
	terminal.Type("\x0f")
	terminal.See("edited")
	terminal.Type("\x13")
	terminal.See("Started mine")
	terminal.Type("q")
	if log, want := finish(), fmt.Sprintf("closed after 0 acts %x", sha256.Sum256([]byte(prompt+"edited"))); log != want {
		t.Errorf("got %q, want %q", log, want)
	}
}

func TestSuspendHandsTheTerminalBack(t *testing.T) {
	terminal, finish := startChild(t, "plain", small, "sh", "-mc", `"$0"; echo suspended; read _; fg`)
	terminal.Type("\x1a")
	terminal.See("suspended")
	terminal.Type("\n")
	terminal.See("migrate-7f3a")
	terminal.Type("q")
	if log := finish(); log != "closed after 0 acts" {
		t.Errorf("got %q", log)
	}
}

// storm sends 10,000 changes a second, to a fleet of 1,000 agents and 4,096 live delegations.
func storm(hub *fakeHub) {
	const every, perBatch = 25 * time.Millisecond, 250
	hub.batches <- stamped(largeFleet(1000, 4096, 10_000))
	next := 10_001
	for range time.Tick(every) {
		batch := make([]model.Change, perBatch)
		for i := 0; i < perBatch; i, next = i+2, next+1 {
			batch[i].Changes = &wire.Changes{Delegations: []wire.Delegation{ended(busyJob(next, 1000), wire.StateCompleted, "Done.")}}
			batch[i+1].Changes = &wire.Changes{Delegations: []wire.Delegation{busyJob(next+4096, 1000)}}
		}
		hub.batches <- stamped(batch)
	}
}

func BenchmarkKeyToFrameInAStorm(b *testing.B) {
	terminal, _ := startChild(b, "storm", ptytest.Options{Width: 200, Height: 50})
	terminal.See("running 4,096")
	var delays []time.Duration
	for i := 0; b.Loop(); i++ {
		key, want := "3", "INSTANCE"
		if i%2 == 1 {
			key, want = "1", "DEADLINE"
		}
		time.Sleep(time.Duration(i*7%29) * time.Millisecond) // keys fall at every phase of the frame clock
		start := time.Now()
		terminal.Type(key)
		terminal.Until(want, func(screen string) bool { return strings.Contains(screen, want) })
		delays = append(delays, time.Since(start))
	}
	slices.Sort(delays)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(delays[len(delays)*99/100].Seconds()*1000, "p99-ms")
}

// reportIdleCPU logs the percentage of a core that the process uses once it has settled, and stops it.
func reportIdleCPU() {
	const settle, measure = 2 * time.Second, 10 * time.Second
	used := func() float64 {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return float64(usage.Utime.Nano() + usage.Stime.Nano())
	}
	time.Sleep(settle)
	before := used()
	time.Sleep(measure)
	_ = os.WriteFile(os.Getenv(childLog), fmt.Append(nil, 100*(used()-before)/float64(measure)), 0o600)
	_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
}

func BenchmarkIdleCPU(b *testing.B) {
	for b.Loop() {
		_, finish := startChild(b, "idle", ptytest.Options{Width: 200, Height: 50})
		var share float64
		if _, err := fmt.Sscan(finish(), &share); err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(share, "%-of-a-core")
	}
}
