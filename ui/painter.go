package ui

import (
	"os"
	"strings"
	"sync/atomic"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
)

// Bubble Tea paints on a fixed ticker: a fast one costs CPU all day, and a slow one delays every
// key. So it keeps the terminal's modes, at its slowest rate, and frames are painted here as they
// change: at once after input, and otherwise no more often than paintGap.
const (
	paintGap  = 40 * time.Millisecond
	standIn   = "\x00" // the only view that Bubble Tea is given
	slowestHz = 1
)

// modeWriter is Bubble Tea's output. It passes on everything but the painting of the stand-in.
type modeWriter struct {
	*os.File
	disturbed atomic.Bool // a change of mode may have cleared the screen
}

func (w *modeWriter) Write(p []byte) (int, error) { return w.WriteString(string(p)) }

func (w *modeWriter) WriteString(s string) (int, error) {
	if strings.Contains(s, standIn) {
		return len(s), nil
	}
	w.disturbed.Store(true)
	return w.File.WriteString(s)
}

// painter wraps the app. It paints only from the event loop, which stands still while an editor
// or the shell has the terminal.
type painter struct {
	app     *app
	out     *modeWriter
	shown   []string
	painted time.Time
	owed    bool // a paintMsg is on its way
}

type paintMsg struct{}

func (p *painter) Init() tea.Cmd {
	cmd := p.app.Init()
	p.paint()
	return cmd
}

func (p *painter) View() string { return standIn }

func (p *painter) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	_, cmd := p.app.Update(msg)
	switch msg.(type) {
	case readMsg:
		return p, cmd
	case paintMsg:
		p.owed = false
	case tea.WindowSizeMsg:
		p.shown = nil
	case step:
		if p.owed {
			return p, cmd
		}
		if wait := paintGap - time.Since(p.painted); wait > 0 {
			p.owed = true
			return p, tea.Batch(cmd, tea.Tick(wait, func(time.Time) tea.Msg { return paintMsg{} }))
		}
	}
	p.paint()
	return p, cmd
}

// paint writes the lines that differ from those on screen.
func (p *painter) paint() {
	if p.out.disturbed.Swap(false) {
		p.shown = nil
	}
	var out []byte
	lines := strings.Split(p.app.View(), "\n")
	for y, line := range lines {
		if y < len(p.shown) && p.shown[y] == line {
			continue
		}
		out = append(append(out, ansi.CursorPosition(1, y+1)...), line...)
		if ansi.StringWidth(line) < p.app.width { // on a full line this would erase the last cell
			out = append(out, ansi.EraseLineRight...)
		}
	}
	if p.shown = lines; out != nil {
		_, _ = p.out.File.Write(out) // a dead terminal ends the read loop
		p.painted = time.Now()
	}
}
