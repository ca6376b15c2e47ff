package guides

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
	"inflight/internal/testkit/gittest"
	"inflight/internal/testkit/ptytest"
)

// What the guides call the reader's home and the hub's address. Each run has its own of both.
const (
	shownHome    = "/home/me"
	shownAddress = "127.0.0.1:9800"
)

var (
	onlyReads   = regexp.MustCompile(`^inflight (get|describe|logs|diff|history|doctor)\b`)
	carriesOver = regexp.MustCompile(`^(cd|export) `)
)

// reader follows guides in a home directory of its own.
type reader struct {
	t         *testing.T
	home      string
	address   string
	env       []string
	prelude   string            // the cd and export commands so far
	ids       map[string]string // the real request id for each one in the guide
	terminals map[string]*ptytest.Terminal
	latest    *ptytest.Terminal
}

func newReader(t *testing.T) *reader {
	f := bintest.New(t)
	bin := t.TempDir()
	testkit.Must(t, os.Symlink(bintest.Binary(t), filepath.Join(bin, "inflight")))
	for _, name := range agentCommands {
		testkit.Must(t, os.Symlink(testkit.Value(os.Executable()), filepath.Join(bin, name)))
	}
	home := testkit.Value(filepath.EvalSymlinks(f.Dir))
	env := append(append(f.Env(), gittest.Env()...), "PATH="+bin+":"+os.Getenv("PATH"), "HOME="+home, "XDG_STATE_HOME=", "XDG_CONFIG_HOME=")
	return &reader{t: t, home: home, address: f.ReserveAddress(), env: env, ids: map[string]string{}, terminals: map[string]*ptytest.Terminal{}}
}

// follow plays the blocks of a guide, as the package's comment describes.
func (r *reader) follow(guide string) {
	for _, b := range readPage(r.t, filepath.Join(root, "docs/guides", guide)).blocks {
		switch option, value, _ := strings.Cut(b.option, "="); {
		case b.language == "console":
			for _, exchange := range strings.Split("\n"+b.text, "\n$ ")[1:] {
				command, shown, _ := strings.Cut(exchange, "\n")
				r.expect(command, shown)
			}
		case b.language == "sh":
			for line := range strings.Lines(b.text) {
				r.start(strings.TrimSpace(line))
			}
		case b.language == "text":
			r.look(value, b.text)
		case b.language == "toml" && option == "append":
			path := filepath.Join(r.home, value)
			testkit.Must(r.t, os.WriteFile(path, append(testkit.Value(os.ReadFile(path)), "\n"+b.text...), 0o600))
		default:
			r.t.Fatalf("%s has a block that would go unchecked:\n%s", guide, b.text)
		}
	}
}

func (r *reader) shell(ctx context.Context, command string) *exec.Cmd {
	command = requestID.ReplaceAllStringFunc(command, func(shown string) string { return r.ids[shown] })
	shell := exec.CommandContext(ctx, "sh", "-ec", strings.ReplaceAll(r.prelude+command, shownAddress, r.address))
	shell.Dir, shell.Env, shell.WaitDelay = r.home, r.env, time.Second
	return shell
}

// asShown replaces this run's home and address with those in the guides.
func (r *reader) asShown(text string) string {
	return strings.NewReplacer(r.home, shownHome, r.address, shownAddress).Replace(text)
}

// expect runs a command, which must succeed and print what the guide shows.
func (r *reader) expect(command, shown string) {
	r.t.Helper()
	var printed string
	var err error
	defer func() {
		if r.t.Failed() {
			r.t.Logf("$ %s\nThe guide shows:\n%s\nIt printed (error: %v):\n%s", command, shown, err, printed)
		}
	}()
	try := func() bool {
		ctx, cancel := context.WithTimeout(r.t.Context(), testkit.Watchdog)
		defer cancel()
		var output []byte
		output, err = r.shell(ctx, command).CombinedOutput()
		printed = r.asShown(string(output))
		ids, ok := matchOutput(shown, printed)
		maps.Copy(r.ids, ids)
		return ok && err == nil
	}
	if onlyReads.MatchString(command) {
		testkit.Eventually(r.t, "the command prints what the guide shows", try)
	} else if !try() {
		r.t.FailNow()
	}
	if carriesOver.MatchString(command) {
		r.prelude += command + "\n"
	}
}

// start runs a command in a terminal of its own, and returns once it has printed something.
func (r *reader) start(command string) {
	if earlier := r.terminals[command]; earlier != nil {
		earlier.Type("\x03")
		if code := earlier.ExitCode(); code != 0 {
			r.t.Fatalf("%s exited with %d:\n%s", command, code, earlier.Screen())
		}
	}
	// The terminal ends the process when the test does, so the command needs no deadline.
	r.latest = ptytest.Start(r.t, r.shell(context.Background(), "exec "+command), ptytest.Options{Width: 100, Height: 30})
	r.terminals[command] = r.latest
	r.latest.See(`\S`)
}

// look types a key, if there is one, and waits for the screen that the guide shows.
func (r *reader) look(key, shown string) {
	r.t.Helper()
	r.latest.Act(key, "\n"+shown, func(screen string) bool { return matchScreen(shown, r.asShown(screen)) })
}
