package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
	"inflight/internal/testkit/ptytest"
)

type screen struct {
	*ptytest.Terminal
	t *testing.T
}

// open runs inflight in a terminal, with a temporary directory of its own in the fleet's.
func open(t *testing.T, f *bintest.Fleet, env []string, args ...string) screen {
	t.Helper()
	testkit.Must(t, os.MkdirAll(f.Path("tmp"), 0o700))
	command := f.Command(args...)
	command.Env = append(append(command.Env, "TMPDIR="+f.Path("tmp")), env...)
	return screen{ptytest.Start(t, command, ptytest.Options{Width: 160, Height: 44}), t}
}

// spawn sends the form, and returns the new delegation's id once its page is open.
func (s screen) spawn(target, prompt string) string {
	s.t.Helper()
	s.Act("n", "the form", func(shown string) bool { return strings.Contains(shown, "New delegation") })
	if !strings.Contains(s.See(`New delegation`, `Target +\S`, `ctrl\+s send`), "a worker's name") { // it has a default, so it starts in Prompt
		s.Type("\x1b[Z")
	}
	s.Type(target + "\t\x1b[200~" + prompt + "\x1b[201~\x13")
	return regexp.MustCompile(`─ (\S+) #\d+ ─`).FindStringSubmatch(s.See(`Started \S+ on `+target, `╭─ \S+ #\d+ ─`, `esc back`))[1]
}

func (s screen) back() {
	s.t.Helper()
	s.Type("\x1b")
	s.See(`─ Delegations`)
}

// cancel cancels what is selected, after checking what the confirmation shows.
func (s screen) cancel(id string, shown ...string) {
	s.t.Helper()
	s.Act("x", "the confirmation", func(shown string) bool { return strings.Contains(shown, "Cancel "+id) })
	s.See(append(shown, `Cancel `+id+`#\d+\?`)...)
	s.Type("y")
}

func (s screen) quit() {
	s.t.Helper()
	s.Type("q")
	s.Restored()
	if code := s.ExitCode(); code != 0 {
		s.t.Errorf("exit code %d:\n%s", code, s.Screen())
	}
}
