package ui

import (
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/theme"
	"inflight/ui/internal/draw"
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

func (n *notices) passing() bool { return n.latest != nil }

func (n *notices) onKey() { n.latest = nil }

func (n *notices) expire(now time.Time) {
	if n.latest != nil && now.Sub(n.latest.at) >= noticeLasts {
		n.latest = nil
	}
}

func (n *notices) lines(width int) (lines []draw.Line) {
	if n.failure != nil {
		lines = clipped(draw.Wrap(draw.Styled(theme.Bad, "✗ "), theme.Bad, n.failure.text, width), 3)
	}
	if n.latest != nil {
		glyph := "✓ "
		if n.latest.style != theme.Good {
			glyph = "› "
		}
		lines = append(lines, clipped(draw.Wrap(draw.Styled(n.latest.style, glyph), theme.Plain, n.latest.text, width), 3)...)
	}
	return lines
}

// clipped keeps at most limit lines, and shows that there were more.
func clipped(lines []draw.Line, limit int) []draw.Line {
	if len(lines) <= limit {
		return lines
	}
	if lines = lines[:max(limit, 0):max(limit, 0)]; limit > 0 {
		lines[limit-1] = lines[limit-1].Add(theme.Muted, " …")
	}
	return lines
}

func (a *app) say(style theme.Style, text string) tea.Cmd {
	a.notices.latest = a.notices.add(a.clock.Now(), style, text)
	return nil
}

func (a *app) inform(text string) tea.Cmd { return a.say(theme.Muted, text) }

func (a *app) succeed(text string) tea.Cmd { return a.say(theme.Good, text) }

// refuse says why a key did nothing.
func (a *app) refuse(why string) tea.Cmd { return a.say(theme.Warn, sentence(why)) }

func (a *app) fail(what string, err error) tea.Cmd {
	a.notices.failure = a.notices.add(a.clock.Now(), theme.Bad, what+": "+err.Error())
	return nil
}

// sentence dresses a clause, as errors are written, to stand alone.
func sentence(s string) string {
	if s == "" {
		return ""
	}
	if first, _, _ := strings.Cut(s, " "); strings.Trim(first, "abcdefghijklmnopqrstuvwxyz") == "" && first != "inflight" {
		s = strings.ToUpper(s[:1]) + s[1:]
	}
	if !strings.ContainsAny(s[len(s)-1:], ".?!") {
		s += "."
	}
	return s
}
