package ui

import (
	"cmp"
	"fmt"
	"slices"

	"inflight/theme"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/page"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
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
	banners := widget.Clipped(a.banners(screen.W-2), screen.H/4)
	screen.CutTop(len(banners)).Pad(1).Lines(banners)

	if a.input != nil {
		a.input.Draw(&screen)
	} else {
		a.drawFooter(screen.CutBottom(1).Pad(1))
	}
	if a.session.Player != nil {
		drawTimeline(a, screen.CutBottom(1).Pad(1))
	}
	notices := widget.Clipped(a.notices.lines(screen.W-2), screen.H/4)
	screen.CutBottom(len(notices)).Pad(1).Lines(notices)

	a.Page().Draw(a, screen)
	if a.session.Stale() || a.dialog != nil {
		widget.Fade(screen)
	}
	if a.dialog != nil {
		a.dialog.Draw(a, screen)
	}
}

func (a *app) drawTabs(row draw.Area) {
	x, gap := 0, 1
	if row.W < 76 {
		gap = -1 // neighbours share their padding
	}
	var current draw.Area
	for i, view := range a.keys.views() {
		name := view.opens.Name
		if view.opens == page.Delegations && row.W < 66 {
			name = "Work"
		}
		if len(view.keys) > 0 {
			name = view.keys[0] + " " + name
		}
		end := row.Text(x+1, theme.Muted, name) + 1
		tab := row.Sub(x, 0, end-x, 1)
		x = end + gap
		if i == a.pages.view {
			current = tab
		}
		a.Clickable(tab, view.run)
	}
	current.Restyle(func(theme.Style) theme.Style { return theme.Accent | theme.Bold | theme.Inverse })
	if about := a.linkSummary(); x+draw.Width(about)+2 <= row.W {
		row.Right(draw.Styled(theme.Muted, about))
	}
}

func (a *app) drawFooter(row draw.Area) {
	if a.dialog != nil {
		hints := a.dialog.Hints(a)
		for widget.HintLine(hints).Width() > row.W {
			hints = hints[:len(hints)-1]
		}
		row.Line(0, widget.HintLine(hints))
		return
	}
	last := []widget.Hint{{Key: a.keys.Key("help"), Does: "help"}, {Key: a.keys.Key("quit"), Does: "quit"}}
	shown := a.footerHints(row.W - widget.HintLine(last).Width())
	row.Line(0, widget.HintLine(slices.Concat(shown, last)))
}

func (act *action) hintNow(host session.Host) string {
	if act.hintFor == nil {
		return act.hint
	}
	row, _ := session.SelectedWork(host)
	return cmp.Or(act.hintFor(&row), act.hint)
}

// footerHints returns the keys that fit in room, in the table's order. Those for the selected row,
// and the way back, are given room first.
func (a *app) footerHints(room int) (hints []widget.Hint) {
	fitting := make([]bool, len(a.keys))
	for _, first := range []bool{true, false} {
		for i := range a.keys {
			act := &a.keys[i]
			if urgent := act.choosesRow && act.name != "mark" || act.name == "back" || act.mode == inReplay; urgent != first || !act.inFooter(a) {
				continue
			}
			width := draw.Width(act.keys[0]) + len(act.hintNow(a)) + 3
			if width > room {
				break
			}
			fitting[i], room = true, room-width
		}
	}
	for i, fits := range fitting {
		if act := &a.keys[i]; fits {
			hints = append(hints, widget.Hint{Key: act.keys[0], Does: act.hintNow(a), Off: act.disabled(a) != ""})
		}
	}
	return hints
}

func (act *action) inFooter(host session.Host) bool {
	return act.hint != "" && len(act.keys) > 0 && act.applies(host) && (!act.writes || host.Session().WhyReadOnly() == "") &&
		!slices.Contains(act.noHintOn, page.KindOf(host.Page())) && (act.offered == nil || act.offered(host))
}
