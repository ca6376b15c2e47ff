package ui

import (
	"fmt"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/theme"
	"inflight/ui/internal/draw"
)

const minWidth, minHeight = 60, 15

func (a *app) tooSmall() bool { return a.width < minWidth || a.height < minHeight }

func (a *app) drawScreen(screen draw.Area) {
	if a.tooSmall() {
		screen.Lines(draw.Wrap(nil, theme.Plain,
			fmt.Sprintf("Window too small: %dx%d. inflight needs %dx%d.", a.width, a.height, minWidth, minHeight), screen.W))
		return
	}
	a.drawHeader(screen.CutTop(1).Pad(1))
	a.drawTabs(screen.CutTop(1).Pad(1))
	banners := clipped(a.banners(screen.W-2), screen.H/4)
	screen.CutTop(len(banners)).Pad(1).Lines(banners)

	if a.input != nil {
		a.input.draw(&screen)
	} else {
		a.drawFooter(screen.CutBottom(1).Pad(1))
	}
	if a.session.Player != nil {
		drawTimeline(a, screen.CutBottom(1).Pad(1))
	}
	notices := clipped(a.notices.lines(screen.W-2), screen.H/4)
	screen.CutBottom(len(notices)).Pad(1).Lines(notices)

	a.page().draw(a, screen)
	if a.session.stale() || a.dialog != nil {
		fade(screen)
	}
	if a.dialog != nil {
		a.dialog.draw(a, screen)
	}
}

func (a *app) drawTabs(row draw.Area) {
	x, gap := 0, 1
	if row.W < 76 {
		gap = -1 // neighbours share their padding
	}
	var current draw.Area
	for i, name := range viewNames {
		if name == "Delegations" && row.W < 66 {
			name = "Work"
		}
		if keys := a.keys.named(viewAction(i)).keys; len(keys) > 0 {
			name = keys[0] + " " + name
		}
		end := row.Text(x+1, theme.Muted, name) + 1
		tab := row.Sub(x, 0, end-x, 1)
		if x = end + gap; i == a.session.view {
			current = tab
		}
		a.clickable(tab, func(a *app) tea.Cmd { return a.showView(i) })
	}
	current.Restyle(func(theme.Style) theme.Style { return theme.Accent | theme.Bold | theme.Inverse })
	if about := a.linkSummary(); x+draw.Width(about)+2 <= row.W {
		row.Right(draw.Styled(theme.Muted, about))
	}
}

func (a *app) drawFooter(row draw.Area) {
	if a.dialog != nil {
		hints := a.dialog.hints(a)
		for hintLine(hints).Width() > row.W {
			hints = hints[:len(hints)-1]
		}
		row.Line(0, hintLine(hints))
		return
	}
	last := []hint{{key: a.keys.key("help"), does: "help"}, {key: a.keys.key("quit"), does: "quit"}}
	room := row.W - hintLine(last).Width()
	var shown []hint
	for i := range a.keys {
		act := &a.keys[i]
		if act.hint == "" || act.scope&a.page().scope() == 0 || !a.exists(act) || len(act.keys) == 0 ||
			(act.writes && a.session.whyReadOnly() != "") || (act.offered != nil && !act.offered(a)) {
			continue
		}
		if room -= draw.Width(act.keys[0]) + len(act.hint) + 3; room < 0 {
			break
		}
		shown = append(shown, hint{act.keys[0], act.hint, a.disabled(act) != ""})
	}
	row.Line(0, hintLine(slices.Concat(shown, last)))
}

func hintLine(hints []hint) (line draw.Line) {
	for i, h := range hints {
		keyStyle, style := theme.Accent|theme.Bold, theme.Plain
		if h.off {
			keyStyle, style = theme.Muted, theme.Muted
		}
		if i > 0 {
			line = line.Add(theme.Plain, "  ")
		}
		line = line.Add(keyStyle, h.key).Add(theme.Plain, " ").Add(style, h.does)
	}
	return line
}
