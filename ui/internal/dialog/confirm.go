// Package dialog has the dialogs, and the actions that write. Each names its exact target from the
// moment that it opens, and checks again that it may act when the user answers.
package dialog

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// Confirmation asks before something that cannot be undone. It holds the identity of its target
// from the moment it opens. Only y confirms, and only from a later read of the keyboard; keys that
// mean nothing here close it, so that stray typing cannot run on into a y.
type Confirmation struct {
	widget.DocumentPager
	Title   string
	Verb    string   // what y does
	About   wire.Ref // kept up to date while it is open
	Write   func(d *widget.Document)
	blocked func() string // why it can no longer be done, or ""; may be nil
	Confirm func(host session.Host, reason string) tea.Cmd
	option  *option
	Quits   bool

	reason *widget.Field // nil when no reason is recorded
	typing bool
}

// option is one more key of a confirmation, which changes what it would do.
type option struct {
	widget.Hint
	toggle func()
}

func reasonField() *widget.Field { return widget.NewField("", "optional; tab to type one") }

func (c *Confirmation) whyNot() string {
	if c.blocked == nil {
		return ""
	}
	return c.blocked()
}

// Key implements [session.Dialog].
func (c *Confirmation) Key(host session.Host, press tea.KeyMsg) tea.Cmd {
	if c.typing {
		c.typing = press.Type != tea.KeyTab && press.Type != tea.KeyEnter && press.Type != tea.KeyEsc
		if c.typing {
			c.reason.Key(press)
		}
		return nil
	}
	m, moves := host.Keys().Motion(press)
	switch name := widget.KeyName(press); {
	case press.Paste:
	case name == "y":
		return c.answer(host)
	case name == "tab" && c.reason != nil:
		c.typing = true
	case c.option != nil && name == c.option.Key:
		c.option.toggle()
	case moves:
		c.Move(m)
	case dismisses(host, press), name == "n":
		host.Dismiss()
	default: // whoever pressed enter must not think that it was done
		host.Dismiss()
		return host.Warn("nothing was done: only y confirms")
	}
	return nil
}

func (c *Confirmation) answer(host session.Host) tea.Cmd {
	if host.TypedAhead() {
		return nil
	}
	host.Dismiss()
	if why := c.whyNot(); why != "" {
		return host.Warn("nothing was sent: " + why)
	}
	reason := ""
	if c.reason != nil {
		reason = c.reason.Value()
	}
	return c.Confirm(host, reason)
}

// Hints leaves the footer empty: the keys are in the box, where the eyes are.
func (c *Confirmation) Hints(session.Host) []widget.Hint { return nil }

func (c *Confirmation) keyHints(overflows bool) []widget.Hint {
	if c.typing {
		return []widget.Hint{{Key: "enter", Does: "keep the reason"}}
	}
	hints := []widget.Hint{{Key: "y", Does: c.Verb}, {Key: "esc", Does: "go back"}}
	if c.option != nil {
		hints = append(hints, c.option.Hint)
	}
	if overflows {
		hints = append(hints, widget.Hint{Key: "↑↓", Does: "more"})
	}
	return hints
}

// Draw implements [session.Dialog].
func (c *Confirmation) Draw(host session.Host, body draw.Area) {
	width := widget.WindowWidth(body, 92)
	closing := widget.Remark(theme.Warn, "▲", widget.Sentence(c.whyNot()), width-6, 3)
	c.Footer = max(len(closing), 1) + 1
	if c.reason != nil {
		c.Footer++
	}
	room := body.H - c.Footer - 2
	c.Reset(width - 4)
	if host.Session().Stale() {
		c.Text(theme.Bad, "The link is stale: what follows is "+text.Span(host.Session().Fleet.StaleFor())+" old.")
	}
	c.Write(&c.Document)
	if len(c.Lines) > room { // what is at stake matters more than the air around it
		c.Lines = slices.DeleteFunc(c.Lines, func(line draw.Line) bool { return len(line) == 0 })
	}
	if closing == nil {
		closing = []draw.Line{widget.HintLine(c.keyHints(len(c.Lines) > room))}
	}
	title := draw.Styled(theme.Bold, c.Title)
	foot := c.Show(widget.Window(body, width, len(c.Lines)+c.Footer+2), draw.Frame{Style: theme.Warn, Title: title, Note: whereNote(host)})
	foot.CutBottom(len(closing)).Lines(closing)
	if c.reason != nil {
		row := foot.CutBottom(1)
		row.CutLeft(widget.LabelWidth).Text(0, theme.Muted, "Reason")
		c.reason.Draw(row, c.typing, "")
	}
}

// whereNote names the hub that a dialog would write to.
func whereNote(host session.Host) draw.Line {
	if title := host.Session().Title(); title != "" {
		return draw.Styled(theme.Muted, "on "+title)
	}
	return nil
}

// Follows implements [session.Follower].
func (c *Confirmation) Follows() wire.Ref { return c.About }
