package ui

import (
	tea "github.com/charmbracelet/bubbletea"

	"inflight/theme"
	"inflight/ui/internal/draw"
)

// help lists what the keys do on the page beneath it, and why some do nothing now.
type help struct{ pager }

func (a *app) openHelp() tea.Cmd { return a.open(&help{}) }

func (h *help) key(a *app, press tea.KeyMsg) tea.Cmd {
	if a.keys.is(press, "help") {
		return a.dismiss()
	}
	return h.scrollOrClose(a, press)
}

func (h *help) hints(*app) []hint {
	return []hint{{key: "↑↓", does: "scroll"}, {key: "esc", does: "close"}}
}

func (h *help) draw(a *app, body draw.Area) {
	const columnWidth = 78
	width, height := columnWidth+4, body.H
	build := func(d *document) {
		a.writeKeys(d)
		writeLegend(d, a.page().scope())
	}
	if body.W >= 2*columnWidth+10 {
		var column document
		column.reset(columnWidth)
		build(&column)
		lines := sideBySide(column.lines, columnWidth+2)
		width, height = 2*columnWidth+6, len(lines)+2
		build = func(d *document) { d.lines = append(d.lines, lines...) }
	}
	h.show(window(body, width, height), draw.Frame{Style: theme.Accent, Title: draw.Styled(theme.Bold, "Help")}, build)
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

func (a *app) writeKeys(d *document) {
	group, lastWhy := "", ""
	for i := range a.keys {
		act := &a.keys[i]
		if act.scope&a.page().scope() == 0 || !a.exists(act) || !act.binding.Enabled() {
			continue
		}
		if act.group != group {
			group = act.group
			d.heading(group, "")
		}
		words, why := act.binding.Help(), a.disabled(act)
		keyStyle, style := theme.Accent, theme.Plain
		if why != "" {
			keyStyle, style = theme.Muted, theme.Muted
		}
		d.item(draw.Styled(keyStyle, draw.Pad("  "+words.Key, helpKeyWidth)), style, words.Desc)
		if why != "" && why == lastWhy {
			d.lines[len(d.lines)-1] = d.lines[len(d.lines)-1].Add(theme.Muted, " (likewise)")
		} else if why != "" {
			d.item(draw.Styled(theme.Muted, draw.Pad("", helpKeyWidth)+"└ "), theme.Muted, why)
		}
		lastWhy = why
	}
}

func writeLegend(d *document, here scope) {
	entry := func(style theme.Style, term, meaning string) {
		d.item(draw.Styled(style, draw.Pad("  "+term, helpKeyWidth)), theme.Plain, meaning)
	}
	if here&inLists != 0 {
		d.heading("Filters", "tab completes fields and values")
		entry(theme.Accent, "psql", "free text; quote it to keep spaces")
		entry(theme.Accent, "is:stuck", "a common question")
		entry(theme.Accent, "-to:db-1", "a field, negated")
		entry(theme.Accent, "age:>5m", "a comparison")
		entry(theme.Accent, "a OR b", "either; terms side by side must all match")
	}
	if here&onWork != 0 {
		d.heading("States", "")
		for _, state := range stateLegend {
			entry(state.style, state.label, state.meaning)
		}
	}
}
