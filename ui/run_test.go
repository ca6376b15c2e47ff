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

	"inflight/internal/testkit"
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
	case "owns the fleet":
		session.OwnsFleet = true
	case "slow editor":
		_ = os.Setenv("EDITOR", `printf saved >>"$1"; echo editing; while read _; do echo still here; done; :`)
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
		testkit.Must(t, terminal.Process().Signal(signal))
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

func TestSuspendSaysWhenItCannot(t *testing.T) {
	for role, want := range map[string]string{"plain": "Cannot suspend here", "owns the fleet": "Not suspended"} {
		terminal, finish := startChild(t, role, small)
		terminal.Type("\x1a")
		terminal.See(want, "migrate-7f3a")
		testkit.Must(t, terminal.Process().Signal(syscall.SIGTERM))
		finish()
	}
}

func openForm(terminal *ptytest.Terminal) {
	askToCancel(terminal)
	terminal.Type("\rn")
	terminal.See("New delegation")
}

func TestKeysThatSignalReachOnlyTheEditor(t *testing.T) {
	for _, shell := range [][]string{nil, {"sh", "-mc", `"$0"; exit`}} {
		terminal, finish := startChild(t, "slow editor", small, shell...)
		openForm(terminal)
		terminal.Type("\x0f")
		terminal.See("editing")
		terminal.Type("\x1a\n")
		terminal.See("still here")
		terminal.Type("\x03")
		terminal.See("New delegation", "saved")
		terminal.Type("\x03")
		finish()
	}
}

func TestAHugePasteIsRefusedWhole(t *testing.T) {
	terminal, finish := startChild(t, "plain", small)
	openForm(terminal)
	terminal.Type(pasteStart + strings.Repeat("qxy\r", 1<<20) + pasteEnd + pasteStart + "short\rone" + pasteEnd + "!")
	terminal.See("one!", " 10 B")
	terminal.Type(pasteStart + strings.Repeat("x", 3<<20) + pasteEnd)
	terminal.See("Not pasted: it has 3 MiB")
	terminal.Type("\x03")
	finish()
}

func FuzzAPasteSurvivesAnyCut(f *testing.F) {
	for size := range uint8(8) {
		f.Add("a\x1b[201 \uFFFD\x1b", size)
	}
	f.Fuzz(func(t *testing.T, content string, size uint8) {
		content, _, _ = strings.Cut(strings.ReplaceAll(content, "\x03", ""), pasteEnd)
		var k keyboard
		var keys []byte
		var pastes []paste
		for read := range slices.Chunk([]byte("n"+pasteStart+content+pasteEnd+"y"), int(size)+1) {
			moreKeys, morePastes := k.split(read, len(read) == int(size)+1)
			keys, pastes = append(keys, moreKeys...), append(pastes, morePastes...)
		}
		if string(keys) != "n"+pasteStart+pasteEnd+"y" || len(pastes) != 1 || string(pastes[0].text) != content {
			t.Errorf("keys %q, pastes %v", keys, pastes)
		}
	})
}

func TestAShortReadMayCutTheStartOfAPasteAndEscIsNotHeldBack(t *testing.T) {
	var k keyboard
	for _, read := range [][2]string{
		{"\x1b", "\x1b"}, {"n\x1b[20", "n"}, {"0~xy" + pasteEnd + "\x1b", pasteStart + pasteEnd}, {"[200~xy" + pasteEnd, pasteStart + pasteEnd},
		{"\x1b[2", ""}, {"~", "\x1b[2~"},
	} {
		if keys, _ := k.split([]byte(read[0]), false); string(keys) != read[1] {
			t.Errorf("%q gave the keys %q, want %q", read[0], keys, read[1])
		}
	}
}

func TestTheTitleCountsAttentionAndIsPutBack(t *testing.T) {
	terminal, finish := startChild(t, "plain", small)
	terminal.Until("the title", func(string) bool { return strings.Contains(string(terminal.Raw()), "\x1b]2;(3) inflight prod\a") })
	terminal.Type("q")
	finish()
	terminal.Until("the title put back", func(string) bool { return strings.HasSuffix(string(terminal.Raw()), restoreTitle) })
}

func TestADumbTerminalIsPointedToGet(t *testing.T) {
	cmd := exec.Command("env", "TERM=dumb", childRole+"=plain", os.Args[0])
	terminal := ptytest.Start(t, cmd, ptytest.Options{Width: 200, Height: 24})
	terminal.See("inflight get")
	if terminal.ExitCode() != 1 || strings.Contains(string(terminal.Raw()), "\x1b") {
		t.Errorf("exit %d after %q", terminal.ExitCode(), terminal.Raw())
	}
}
