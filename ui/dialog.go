package ui

import (
	tea "github.com/charmbracelet/bubbletea"

	"inflight/theme"
	"inflight/ui/internal/draw"
)

// dialog takes every key while it is open, and is drawn over the page.
type dialog interface {
	key(a *app, press tea.KeyMsg) tea.Cmd
	draw(a *app, body draw.Area)
	hints(a *app) []hint
}

// hint is a key and what it does, in the footer.
type hint struct {
	key, does string
	off       bool
}

func (a *app) open(d dialog) tea.Cmd {
	a.dialog = d
	return nil
}

func (a *app) dismiss() tea.Cmd { return a.open(nil) }

// dismisses reports whether a key is one of those that leave a dialog with nothing to type in.
func (a *app) dismisses(press tea.KeyMsg) bool {
	return press.Type == tea.KeyEsc || a.keys.is(press, "back") || a.keys.is(press, "quit")
}

// scrollOrClose takes the keys of a dialog that is only for reading.
func (p *pager) scrollOrClose(a *app, press tea.KeyMsg) tea.Cmd {
	if m, moves := a.keys.motion(press); moves {
		p.move(m)
	} else if a.dismisses(press) || press.Type == tea.KeyEnter {
		a.dismiss()
	}
	return nil
}

// window clears a place for a dialog in the middle of body.
func window(body draw.Area, width, height int) draw.Area {
	area := body.Centre(windowWidth(body, width), height)
	cleared := body.Sub(area.X-body.X-1, area.Y-body.Y, area.W+2, area.H)
	if area.W == body.W && body.H-area.H < 8 { // scraps of the page above and below would only be noise
		cleared = body
	}
	cleared.Fill(' ', theme.Plain)
	return area
}

func windowWidth(body draw.Area, width int) int {
	if body.W-width < 12 { // slivers of the page at each side would only be noise
		return body.W
	}
	return width
}

// picker offers a short list of choices, none of which writes.
type picker struct {
	title   string
	choices []choice
	at      int
}

type choice struct {
	label, note string
	current     bool
	choose      func(a *app) tea.Cmd
}

func (p *picker) add(label, note string, current bool, choose func(a *app) tea.Cmd) {
	if current {
		p.at = len(p.choices)
	}
	p.choices = append(p.choices, choice{label, note, current, choose})
}

func (p *picker) key(a *app, press tea.KeyMsg) tea.Cmd {
	m, moves := a.keys.motion(press)
	switch {
	case press.Paste:
	case moves:
		p.at = m.from(p.at, 10, len(p.choices))
	case press.Type == tea.KeyEnter:
		a.dismiss()
		return p.choices[p.at].choose(a)
	case a.dismisses(press):
		a.dismiss()
	}
	return nil
}

func (p *picker) draw(_ *app, body draw.Area) {
	labels, notes := 0, 0
	for _, c := range p.choices {
		labels, notes = max(labels, draw.Width(c.label)), max(notes, draw.Width(c.note))
	}
	area := window(body, max(labels+notes+10, draw.Width(p.title)+8, 32), len(p.choices)+2)
	inside := area.Box(draw.Frame{Style: theme.Accent, Title: draw.Styled(theme.Bold, p.title)})
	top := max(p.at-inside.H+1, 0)
	for i, c := range p.choices[top:] {
		row := inside.Row(i)
		if c.current {
			row.Text(1, theme.Accent, "✓")
		}
		row.Text(3, theme.Plain, c.label)
		row.Text(labels+6, theme.Muted, c.note)
		if top+i == p.at {
			selectRow(row)
		}
	}
	area.Scrollbar(top, inside.H, len(p.choices), theme.Muted)
}

func (p *picker) hints(*app) []hint {
	return []hint{{key: "↑↓", does: "move"}, {key: "enter", does: "choose"}, {key: "esc", does: "close"}}
}
