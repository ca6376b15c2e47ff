package ui

import (
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/theme"
	"inflight/ui/internal/describe"
	"inflight/ui/internal/dialog"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/page"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// help lists what the keys do on the page beneath it, and why some do nothing now.
type help struct {
	widget.DocumentPager
	keys keymap
}

func (a *app) openHelp() tea.Cmd { return a.Open(&help{keys: a.keys}) }

func (h *help) Key(a session.Host, press tea.KeyMsg) tea.Cmd {
	if a.Keys().Is(press, "help") {
		return a.Dismiss()
	}
	return dialog.ScrollOrClose(&h.DocumentPager, a, press)
}

func (h *help) Hints(session.Host) []widget.Hint {
	return []widget.Hint{{Key: "↑↓", Does: "scroll"}, {Key: "esc", Does: "close"}}
}

func (h *help) Draw(host session.Host, body draw.Area) {
	const columnWidth = 78
	width, height := widget.WindowWidth(body, columnWidth+4), body.H
	h.Reset(width - 4)
	h.keys.write(host, &h.Document)
	writeLegend(&h.Document, page.KindOf(host.Page()))
	if body.W >= 2*columnWidth+10 {
		h.Lines = sideBySide(h.Lines, columnWidth+2)
		width, height = 2*columnWidth+6, len(h.Lines)+2
	}
	h.Show(widget.Window(body, width, height), draw.Frame{Style: theme.Accent, Title: draw.Styled(theme.Bold, "Help")})
}

// sideBySide folds lines into two columns, at the blank line nearest the middle.
func sideBySide(lines []draw.Line, width int) []draw.Line {
	fold := len(lines)
	for i, line := range lines {
		if len(line) == 0 && max(i, len(lines)-i) < max(fold, len(lines)-fold) {
			fold = i
		}
	}
	left, right := lines[:fold], lines[min(fold+1, len(lines)):]
	out := make([]draw.Line, max(len(left), len(right)))
	copy(out, left)
	for i, line := range right {
		out[i] = append(out[i].Add(theme.Plain, draw.Pad("", width-out[i].Width())), line...)
	}
	return out
}

const helpKeyWidth = 17

func (m keymap) write(host session.Host, d *widget.Document) {
	group, lastWhy := "", ""
	for i := range m {
		act := &m[i]
		if !act.applies(host) || act.keys == nil {
			continue
		}
		if act.group != group {
			group = act.group
			d.Heading(group, "")
		}
		why := act.disabled(host)
		keyStyle, style := theme.Accent, theme.Plain
		if why != "" {
			keyStyle, style = theme.Muted, theme.Muted
		}
		d.Item(draw.Styled(keyStyle, draw.Pad("  "+strings.Join(act.keys, " "), helpKeyWidth)), style, act.help)
		if why != "" && why == lastWhy {
			d.Lines[len(d.Lines)-1] = d.Lines[len(d.Lines)-1].Add(theme.Muted, " (likewise)")
		} else if why != "" {
			d.Item(draw.Styled(theme.Muted, draw.Pad("", helpKeyWidth)+"└ "), theme.Muted, why)
		}
		lastWhy = why
	}
}

func writeLegend(d *widget.Document, here session.Kind) {
	entry := func(style theme.Style, term, meaning string) {
		d.Item(draw.Styled(style, draw.Pad("  "+term, helpKeyWidth)), theme.Plain, meaning)
	}
	if here.Has(session.List) {
		d.Heading("Filters", "tab completes fields and values")
		entry(theme.Accent, "psql", "free text; quote it to keep spaces")
		entry(theme.Accent, "is:stuck", "a common question")
		entry(theme.Accent, "-to:db-1", "a field, negated")
		entry(theme.Accent, "age:>5m", "a comparison")
		entry(theme.Accent, "a OR b", "either; terms side by side must all match")
	}
	if here.Has(session.OnWork) {
		d.Heading("States", "")
		for _, state := range describe.StateLegend {
			entry(state.Style, state.Label, state.Meaning)
		}
	}
}
