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
// the lowest rate at which a key still shows within 50 ms in a storm of events.
const frameRate = 30

// Run shows the dashboard until the user quits, ctx ends or the process is told to stop. It
// restores the terminal and closes the session on every path, a panic included.
func Run(ctx context.Context, opts Options) error {
	in, out := cmp.Or(opts.Input, os.Stdin), cmp.Or(opts.Output, os.Stdout)
	if !term.IsTerminal(int(in.Fd())) || !term.IsTerminal(int(out.Fd())) {
		return errors.New("the dashboard needs a terminal: in a script, use `inflight get` or `inflight events`")
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	a, err := newApp(opts, terminal{
		getenv: os.Getenv,
		write:  func(sequence string) { _, _ = out.WriteString(sequence) }, // a dead terminal ends the read loop
		exec: func(cmd *exec.Cmd, done tea.ExecCallback) tea.Cmd {
			cmd.Stdin, cmd.Stdout = in, out
			return tea.ExecProcess(cmd, done)
		},
	})
	if err != nil {
		return err
	}
	a.width, a.height, _ = term.GetSize(int(out.Fd())) // Bubble Tea reports the size, or the error, next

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
	getenv func(name string) string
	write  func(sequence string)
	exec   func(cmd *exec.Cmd, done tea.ExecCallback) tea.Cmd
}

func (t terminal) send(sequence string) tea.Cmd {
	return func() tea.Msg {
		t.write(sequence)
		return nil
	}
}

// Many terminals silently drop an OSC 52 sequence of over 100,000 bytes, which this encodes to.
const maxCopyBytes = 73 << 10

// clipboard returns the sequence that copies s, on the machine where the terminal runs.
func (t terminal) clipboard(s string) (string, error) {
	if len(s) > maxCopyBytes {
		return "", fmt.Errorf("%s is more than the %s that terminals take", widget.ByteSize(len(s)), widget.ByteSize(maxCopyBytes))
	}
	sequence := ansi.SetSystemClipboard(s)
	switch {
	case t.getenv("TMUX") != "": // the first needs set-clipboard, the second allow-passthrough
		return sequence + ansi.TmuxPassthrough(sequence), nil
	case strings.HasPrefix(t.getenv("TERM"), "screen") && t.getenv("STY") != "":
		return ansi.ScreenPassthrough(sequence, 760), nil
	}
	return sequence, nil
}
