// Package ptytest runs a program in a real pseudo-terminal behind a terminal emulator, so that a
// test sees the screen that a person would. Waits follow the screen's changes; the only timer is
// a watchdog.
package ptytest

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/term"

	"inflight/internal/testkit"
)

const maxRawBytes = 4 << 20

// Options size the terminal. Mute makes it one that answers no query.
type Options struct {
	Width, Height int
	Mute          bool
}

// Terminal is a running program and its screen.
type Terminal struct {
	t        testing.TB
	cmd      *exec.Cmd
	pty, tty *os.File
	before   *term.State
	exited   chan struct{}

	mu      sync.Mutex
	screen  *vt.Emulator
	raw     []byte // the first maxRawBytes that the program wrote
	changed chan struct{}
}

// Start runs cmd with the terminal as its controlling one, and kills it when the test ends.
func Start(t testing.TB, cmd *exec.Cmd, o Options) *Terminal {
	t.Helper()
	master, tty, err := pty.Open()
	testkit.Must(t, err)
	s := &Terminal{t: t, cmd: cmd, pty: master, tty: tty, screen: vt.NewEmulator(o.Width, o.Height),
		exited: make(chan struct{}), changed: make(chan struct{})}
	s.Resize(o.Width, o.Height)
	s.before, err = term.GetState(int(tty.Fd()))
	testkit.Must(t, err)
	cmd.Env = append(cmd.Environ(), "TERM=xterm-256color", "COLORTERM=truecolor", "LANG=C.UTF-8", "CI=")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	testkit.Must(t, cmd.Start())
	answers := io.Writer(master)
	if o.Mute {
		answers = io.Discard
	}
	var pumps sync.WaitGroup
	pumps.Go(s.display)
	pumps.Go(func() { _, _ = io.Copy(answers, s.screen) })
	go func() {
		_ = cmd.Wait() // ExitCode reports it
		close(s.exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-s.exited
		tty.Close()
		if pipe, ok := s.screen.InputPipe().(io.Closer); ok {
			pipe.Close()
		}
		master.Close()
		pumps.Wait()
	})
	return s
}

func (s *Terminal) display() {
	buffer := make([]byte, 64<<10)
	for {
		n, err := s.pty.Read(buffer)
		if err != nil {
			return
		}
		s.mu.Lock()
		_, _ = s.screen.Write(buffer[:n])
		s.raw = append(s.raw, buffer[:min(n, maxRawBytes-len(s.raw))]...)
		close(s.changed)
		s.changed = make(chan struct{})
		s.mu.Unlock()
	}
}

// Process returns the program's process.
func (s *Terminal) Process() *os.Process { return s.cmd.Process }

// Type sends keys in one write.
func (s *Terminal) Type(keys string) {
	s.t.Helper()
	_, err := s.pty.WriteString(keys)
	testkit.Must(s.t, err)
}

// Resize changes the window, as dragging its corner would.
func (s *Terminal) Resize(width, height int) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.screen.Resize(width, height)
	testkit.Must(s.t, pty.Setsize(s.tty, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}))
}

// Screen returns the text that is showing.
func (s *Terminal) Screen() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.screen.String()
}

// Raw returns the bytes that the program has written, for tests of escape sequences.
func (s *Terminal) Raw() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return bytes.Clone(s.raw)
}

// Until waits for a screen that satisfies ok, and returns it.
func (s *Terminal) Until(what string, ok func(screen string) bool) string {
	s.t.Helper()
	expired := time.After(testkit.Watchdog)
	for {
		s.mu.Lock()
		screen, changed := s.screen.String(), s.changed
		s.mu.Unlock()
		if ok(screen) {
			return screen
		}
		select {
		case <-changed:
		case <-expired:
			s.t.Fatalf("the screen never showed %s:\n%s", what, screen)
		}
	}
}

// See waits for one screen that matches every pattern, and returns it.
func (s *Terminal) See(patterns ...string) string {
	s.t.Helper()
	expressions := make([]*regexp.Regexp, len(patterns))
	for i, pattern := range patterns {
		expressions[i] = regexp.MustCompile(pattern)
	}
	return s.Until("/"+strings.Join(patterns, "/ and /")+"/", func(screen string) bool {
		for _, expression := range expressions {
			if !expression.MatchString(screen) {
				return false
			}
		}
		return true
	})
}

// tooSoon is how a dashboard refuses an act while its socket's runtime is still reaching the hub.
var tooSoon = regexp.MustCompile(`(?im)^\W*(still checking the socket|the socket's runtime is (not connected|on another hub)).*`)

// Act types a dashboard's key and waits for a screen that satisfies ok. A test can type within
// milliseconds of the start, so the key is typed again for as long as it comes too soon.
func (s *Terminal) Act(key, what string, ok func(screen string) bool) {
	s.t.Helper()
	const unbound = "\x1b[24~" // f12; any key clears a refusal
	testkit.Eventually(s.t, "the dashboard takes "+key, func() bool {
		s.Type(key)
		screen := s.Until(what, func(screen string) bool { return ok(screen) || tooSoon.MatchString(screen) })
		if ok(screen) {
			return true
		}
		s.t.Logf("%s was refused: %s", key, strings.TrimSpace(tooSoon.FindString(screen)))
		s.Type(unbound)
		s.Until("no refusal", func(screen string) bool { return !tooSoon.MatchString(screen) })
		return false
	})
}

// ExitCode waits for the program to end; -1 means that a signal ended it.
func (s *Terminal) ExitCode() int {
	s.t.Helper()
	select {
	case <-s.exited:
	case <-time.After(testkit.Watchdog):
		s.t.Fatalf("the program did not exit:\n%s", s.Screen())
	}
	return s.cmd.ProcessState.ExitCode()
}

// Restored waits for the program to end, and checks that it left the terminal as it found it.
func (s *Terminal) Restored() {
	s.t.Helper()
	s.ExitCode()
	s.Until("the main screen, with its cursor", func(string) bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return !s.screen.IsAltScreen() && !s.screen.CursorHidden()
	})
	// Through the master: the end of the session has hung up the other side.
	if after, err := term.GetState(int(s.pty.Fd())); err != nil || *after != *s.before {
		s.t.Errorf("the terminal's modes were not restored (%v)", err)
	}
}
