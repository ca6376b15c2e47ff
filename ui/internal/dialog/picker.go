package dialog

import (
	tea "github.com/charmbracelet/bubbletea"

	"inflight/theme"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// dismisses reports whether a key is one of those that leave a dialog with nothing to type in.
func dismisses(host session.Host, press tea.KeyMsg) bool {
	return press.Type == tea.KeyEsc || host.Keys().Is(press, "back") || host.Keys().Is(press, "quit")
}

// dismissIfOpen is for an answer that may come after the user has put its dialog aside.
func dismissIfOpen(host session.Host, d session.Dialog) (wasOpen bool) {
	wasOpen = host.Dialog() == d
	if wasOpen {
		host.Dismiss()
	}
	return wasOpen
}

// ScrollOrClose takes the keys of a dialog that is only for reading.
func ScrollOrClose(p *widget.DocumentPager, host session.Host, press tea.KeyMsg) tea.Cmd {
	if m, moves := host.Keys().Motion(press); moves {
		p.Move(m)
	} else if dismisses(host, press) || press.Type == tea.KeyEnter {
		host.Dismiss()
	}
	return nil
}

// Picker offers a short list of choices, none of which writes.
type Picker struct {
	Title   string
	choices []choice
	at      int
}

type choice struct {
	label, note string
	current     bool
	choose      func(host session.Host) tea.Cmd
}

// Add appends a choice. The cursor starts on the current one.
func (p *Picker) Add(label, note string, current bool, choose func(host session.Host) tea.Cmd) {
	if current {
		p.at = len(p.choices)
	}
	p.choices = append(p.choices, choice{label, note, current, choose})
}

// Key implements [session.Dialog].
func (p *Picker) Key(host session.Host, press tea.KeyMsg) tea.Cmd {
	m, moves := host.Keys().Motion(press)
	switch {
	case press.Paste:
	case moves:
		p.at = m.From(p.at, 10, len(p.choices))
	case press.Type == tea.KeyEnter:
		host.Dismiss()
		return p.choices[p.at].choose(host)
	case dismisses(host, press):
		host.Dismiss()
	}
	return nil
}

// Draw implements [session.Dialog].
func (p *Picker) Draw(_ session.Host, body draw.Area) {
	labels, notes := 0, 0
	for _, c := range p.choices {
		labels, notes = max(labels, draw.Width(c.label)), max(notes, draw.Width(c.note))
	}
	area := widget.Window(body, max(labels+notes+10, draw.Width(p.Title)+8, 32), len(p.choices)+2)
	inside := area.Box(draw.Frame{Style: theme.Accent, Title: draw.Styled(theme.Bold, p.Title)})
	top := max(p.at-inside.H+1, 0)
	for i, c := range p.choices[top:] {
		row := inside.Row(i)
		if c.current {
			row.Text(1, theme.Accent, "✓")
		}
		row.Text(3, theme.Plain, c.label)
		row.Text(labels+6, theme.Muted, c.note)
		if top+i == p.at {
			widget.SelectRow(row)
		}
	}
	area.Scrollbar(top, inside.H, len(p.choices))
}

// Hints implements [session.Dialog].
func (p *Picker) Hints(session.Host) []widget.Hint {
	return []widget.Hint{{Key: "↑↓", Does: "move"}, {Key: "enter", Does: "choose"}, {Key: "esc", Does: "close"}}
}
