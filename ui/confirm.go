package ui

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// confirmation asks before something that cannot be undone. It holds the identity of its target
// from the moment it opens. Only y confirms, and only from a later read of the keyboard; keys that
// mean nothing here close it, so that stray typing cannot run on into a y.
type confirmation struct {
	pager
	title   string
	verb    string   // what y does
	about   wire.Ref // kept up to date while it is open
	write   func(d *document)
	blocked func() string // why it can no longer be done, or ""; may be nil
	confirm func(a *app, reason string) tea.Cmd
	option  *option
	quits   bool

	reason   *field // nil when no reason is recorded
	typing   bool
	openedIn uint64
}

// option is one more key of a confirmation, which changes what it would do.
type option struct {
	hint
	toggle func()
}

func (a *app) ask(c *confirmation) tea.Cmd {
	c.openedIn = a.reads
	return a.open(c)
}

func reasonField() *field { return newField("", "optional; tab to type one") }

func (c *confirmation) whyNot() string {
	if c.blocked == nil {
		return ""
	}
	return c.blocked()
}

func (c *confirmation) key(a *app, press tea.KeyMsg) tea.Cmd {
	if c.typing {
		if c.typing = press.Type != tea.KeyTab && press.Type != tea.KeyEnter && press.Type != tea.KeyEsc; c.typing {
			c.reason.key(press)
		}
		return nil
	}
	m, moves := a.keys.motion(press)
	switch name := keyName(press); {
	case press.Paste:
	case name == "y":
		return c.answer(a)
	case name == "tab" && c.reason != nil:
		c.typing = true
	case c.option != nil && name == c.option.key:
		c.option.toggle()
	case moves:
		c.move(m)
	case a.dismisses(press), name == "n":
		a.dismiss()
	default: // whoever pressed enter must not think that it was done
		a.dismiss()
		return a.refuse("nothing was done: only y confirms")
	}
	return nil
}

func (c *confirmation) answer(a *app) tea.Cmd {
	if a.reads == c.openedIn {
		return nil
	}
	a.dismiss()
	if why := c.whyNot(); why != "" {
		return a.refuse("nothing was sent: " + why)
	}
	reason := ""
	if c.reason != nil {
		reason = c.reason.value()
	}
	return c.confirm(a, reason)
}

// hints leaves the footer empty: the keys are in the box, where the eyes are.
func (c *confirmation) hints(*app) []hint { return nil }

func (c *confirmation) keys(overflows bool) []hint {
	if c.typing {
		return []hint{{key: "enter", does: "keep the reason"}}
	}
	hints := []hint{{key: "y", does: c.verb}, {key: "esc", does: "go back"}}
	if c.option != nil {
		hints = append(hints, c.option.hint)
	}
	if overflows {
		hints = append(hints, hint{key: "↑↓", does: "more"})
	}
	return hints
}

func (c *confirmation) draw(a *app, body draw.Area) {
	width := windowWidth(body, 92)
	var closing []draw.Line
	if why := c.whyNot(); why != "" {
		closing = clipped(draw.Wrap(draw.Styled(theme.Warn, "▲ "), theme.Warn, sentence(why), width-6), 3)
	}
	c.footer = max(len(closing), 1) + 1
	if c.reason != nil {
		c.footer++
	}
	room := body.H - c.footer - 2
	build := func(d *document) {
		if a.session.stale() {
			d.text(theme.Bad, "The link is stale: what follows is "+text.Span(a.session.fleet.StaleFor())+" old.")
		}
		if c.write(d); len(d.lines) > room { // what is at stake matters more than the air around it
			d.lines = slices.DeleteFunc(d.lines, func(line draw.Line) bool { return len(line) == 0 })
		}
	}
	c.reset(width - 4)
	build(&c.document)
	if closing == nil {
		closing = []draw.Line{hintLine(c.keys(len(c.lines) > room))}
	}
	title := draw.Styled(theme.Bold, c.title)
	foot := c.show(window(body, width, len(c.lines)+c.footer+2), draw.Frame{Style: theme.Warn, Title: title, Note: a.whereNote()}, build)
	foot.CutBottom(len(closing)).Lines(closing)
	if c.reason != nil {
		row := foot.CutBottom(1)
		row.CutLeft(labelWidth).Text(0, theme.Muted, "Reason")
		c.reason.draw(row, c.typing, "")
	}
}

// whereNote names the hub that a dialog would write to.
func (a *app) whereNote() draw.Line {
	if title := a.session.title(); title != "" {
		return draw.Styled(theme.Muted, "on "+title)
	}
	return nil
}
