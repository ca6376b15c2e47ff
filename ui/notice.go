package ui

import (
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/theme"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/widget"
)

const (
	noticeLasts = 6 * time.Second
	maxNotices  = 50
)

type notice struct {
	at    time.Time
	style theme.Style
	text  string
}

// notices are the messages above the footer. A failure stays until it is dismissed; anything
// else goes with the next key, or by itself.
type notices struct {
	failure, latest *notice
	log             []notice // newest last
}

func (n *notices) add(at time.Time, style theme.Style, text string) *notice {
	added := notice{at, style, text}
	n.log = append(n.log[max(len(n.log)+1-maxNotices, 0):], added)
	return &added
}

func (n *notices) expire(now time.Time) {
	if n.latest != nil && now.Sub(n.latest.at) >= noticeLasts {
		n.latest = nil
	}
}

func (n *notices) lines(width int) (lines []draw.Line) {
	if n.failure != nil {
		lines = widget.Remark(theme.Bad, "✗", n.failure.text, width, 3)
	}
	if n.latest != nil {
		glyph := "✓ "
		if n.latest.style != theme.Good {
			glyph = "› "
		}
		lines = append(lines, widget.Clipped(draw.Wrap(draw.Styled(n.latest.style, glyph), theme.Plain, n.latest.text, width), 3)...)
	}
	return lines
}

func (a *app) say(style theme.Style, text string) tea.Cmd {
	a.notices.latest = a.notices.add(a.clock.Now(), style, text)
	return nil
}

func (a *app) Inform(text string) tea.Cmd { return a.say(theme.Muted, text) }

func (a *app) Succeed(text string) tea.Cmd { return a.say(theme.Good, text) }

func (a *app) Warn(why string) tea.Cmd { return a.say(theme.Warn, widget.Sentence(why)) }

func (a *app) Fail(what string, err error) tea.Cmd {
	a.notices.latest = nil // it may be a success that this failure takes back
	a.notices.failure = a.notices.add(a.clock.Now(), theme.Bad, what+": "+err.Error())
	return nil
}
