package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"inflight/ui/internal/widget"
)

// frameRate is how often Bubble Tea looks for a new frame. Its ticker costs CPU all day, so this is
// the lowest rate tried at which a quick machine shows 99 keys in 100 within 50 ms in a storm of events.
const frameRate = 50

const saveTitle, restoreTitle = "\x1b[22;2t", "\x1b[23;2t"

// Run shows the dashboard until the user quits, ctx ends or the process is told to stop. It
// restores the terminal and closes the session on every path, a panic included.
func Run(ctx context.Context, opts Options) error {
	in, out := cmp.Or(opts.Input, os.Stdin), cmp.Or(opts.Output, os.Stdout)
	if !term.IsTerminal(int(in.Fd())) || !term.IsTerminal(int(out.Fd())) {
		return errors.New("the dashboard needs a terminal: in a script, use `inflight get` or `inflight events`")
	}
	if os.Getenv("TERM") == "dumb" {
		return errors.New("the dashboard cannot draw on a terminal with TERM=dumb: use `inflight get` or `inflight events`")
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	a, err := newApp(opts, terminal{
		getenv:  os.Getenv,
		write:   func(sequence string) { _, _ = out.WriteString(sequence) }, // a dead terminal ends the read loop
		release: func(run func() error, done tea.ExecCallback) tea.Cmd { return tea.Exec(released(run), done) },
		run:     func(command *exec.Cmd) error { return runInForeground(command, in, out) },
		suspend: stopUntilResumed,
	})
	if err != nil {
		return err
	}
	a.width, a.height, _ = term.GetSize(int(out.Fd())) // Bubble Tea reports the size, or the error, next

	a.terminal.write(saveTitle)
	defer a.terminal.write(restoreTitle)
	keys := &keyboard{File: in}
	program := tea.NewProgram(a, tea.WithInput(keys), tea.WithOutput(out), tea.WithAltScreen(),
		tea.WithFPS(frameRate), tea.WithoutSignalHandler())
	keys.send = program.Send
	defer context.AfterFunc(ctx, program.Quit)()
	_, err = program.Run()
	return errors.Join(err, a.close())
}

// terminal is what the dashboard asks of its surroundings, beyond frames and keys.
type terminal struct {
	getenv  func(name string) string
	write   func(sequence string) // at once: commands run in any order, and an old title could replace a new one
	release func(run func() error, done tea.ExecCallback) tea.Cmd
	run     func(*exec.Cmd) error // this and suspend are for while the terminal is released
	suspend func() error
}

// Many terminals silently drop an OSC 52 sequence of over 100,000 bytes, which this encodes to.
const maxCopyBytes = 73 << 10

// clipboard returns the sequence that copies s, on the machine where the terminal runs.
func (t terminal) clipboard(s string) (string, error) {
	if len(s) > maxCopyBytes {
		return "", fmt.Errorf("%s is more than the %s that terminals take", widget.ByteSize(len(s)), widget.ByteSize(maxCopyBytes))
	}
	return t.pastMultiplexer(ansi.SetSystemClipboard(s)), nil
}

// pastMultiplexer asks tmux or screen to hand a sequence to the terminal outside.
func (t terminal) pastMultiplexer(sequence string) string {
	switch {
	case t.getenv("TMUX") != "": // tmux takes the first if it knows it, and passes the second on with allow-passthrough
		return sequence + ansi.TmuxPassthrough(sequence)
	case strings.HasPrefix(t.getenv("TERM"), "screen") && t.getenv("STY") != "":
		return ansi.ScreenPassthrough(sequence, 760)
	}
	return sequence
}
