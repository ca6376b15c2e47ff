package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/describe"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// figure is one item of the header, with a shorter form for narrow windows.
type figure struct{ long, short draw.Line }

func labelled(label string, style theme.Style, value string) draw.Line {
	return draw.Line{{Style: theme.Muted, Text: label}, {Style: style, Text: value}}
}

func (a *app) drawHeader(row draw.Area) {
	s := a.session
	x := row.Text(0, theme.Accent|theme.Bold, "inflight")
	if title := s.Title(); title != "" && !strings.EqualFold(title, s.Badge) {
		x = row.Sub(0, 0, x+2+row.W/5, 1).Text(x+2, theme.Bold, title)
	}
	x = row.Line(x+2, linkState(s))
	if badge := headerBadge(s); badge != nil {
		x = row.Line(x+2, badge)
	}
	if !s.Live() && !s.Stale() {
		return
	}
	row.CutLeft(x + 2)
	counts, rates := counts(s), rates(s, row.W)
	left, right := figureLine(counts, false, 3), figureLine(rates, false, 2)
	if left.Width()+right.Width()+4 > row.W {
		rates = rates[1:]
		left, right = figureLine(counts, false, 2), figureLine(rates, false, 2)
	}
	if left.Width()+right.Width()+2 > row.W {
		left = figureLine(counts, true, 2)
	}
	for ; len(rates) > 0 && left.Width()+right.Width()+2 > row.W; right = figureLine(rates, true, 2) {
		rates = rates[:len(rates)-1]
	}
	row.Line(min(max(row.W-left.Width()-right.Width()-4, 0), 2), left)
	row.Right(right)
	if s.Stale() {
		widget.Fade(row)
	}
}

func figureLine(figures []figure, short bool, gap int) (line draw.Line) {
	for _, f := range figures {
		form := f.long
		if short && f.short != nil {
			form = f.short
		}
		if len(line) > 0 && len(form) > 0 {
			line = line.Add(theme.Plain, "   "[:gap])
		}
		line = append(line, form...)
	}
	return line
}

func linkState(s *session.Session) draw.Line {
	switch state := s.Fleet.Link().State; {
	case s.Stale():
		return draw.Styled(theme.Bad|theme.Bold, "▲ stale "+text.Span(s.Fleet.StaleFor()))
	case state == model.LinkDown:
		return draw.Styled(theme.Bad|theme.Bold, "✗ down")
	case state != model.LinkLive:
		return draw.Styled(theme.Warn, "◌ "+string(state))
	case s.Player != nil:
		return draw.Styled(theme.Muted, "○ recorded")
	}
	return draw.Styled(theme.Good, "● live")
}

func headerBadge(s *session.Session) draw.Line {
	if s.Player != nil {
		return draw.Styled(theme.Held|theme.Inverse|theme.Bold, " "+cmp.Or(s.Badge, "REPLAY")+" ")
	}
	badge := s.Badge
	if s.Recording != nil && s.Recording() {
		badge = text.Joined(" ", badge, "REC")
	}
	if badge != "" {
		return draw.Styled(theme.Warn|theme.Inverse|theme.Bold, " "+badge+" ")
	}
	return nil
}

func counts(s *session.Session) []figure {
	c := s.Fleet.Counts()
	style := theme.Bold
	if c.AgentAttention > 0 {
		style |= theme.Warn
	}
	ready := draw.Styled(style, text.Count(c.Ready)+"/"+text.Count(c.Workers)).Add(theme.Muted, " ready")
	if c.Ready == 0 && c.Unreported > 0 {
		ready = draw.Styled(style, text.Count(c.Workers-c.Offline)).Add(theme.Muted, " online")
	}
	running := text.Count(c.Live - c.Queued + c.Earlier)
	var queued figure
	if c.Queued > 0 {
		queued = figure{long: labelled("queued ", theme.Bold, text.Count(c.Queued)), short: draw.Styled(theme.Bold, text.Count(c.Queued)).Add(theme.Muted, " queued")}
	}
	attention := figure{long: labelled("attention ", theme.Bold, "0"), short: draw.Line{}}
	if c.Attention > 0 {
		attention = figure{
			long:  draw.Styled(theme.Warn, "attention ").Add(theme.Warn|theme.Bold, text.Count(c.Attention)),
			short: draw.Styled(theme.Warn|theme.Bold, "▲ "+text.Count(c.Attention)),
		}
	}
	return []figure{
		{long: slices.Concat(draw.Styled(theme.Muted, "agents "), ready), short: ready},
		{long: labelled("running ", theme.Bold, running), short: draw.Styled(theme.Bold, running).Add(theme.Muted, " running")},
		queued,
		attention,
	}
}

// roomForAllRates is the width from which the spend pushes no other figure out.
const roomForAllRates = 100

// rates starts with the sparkline. Figures are dropped from the end, so in a narrow window a known cost comes early.
func rates(s *session.Session, room int) []figure {
	stats, spend, points := s.Fleet.Stats(), s.Fleet.Spend(), min(max((room-80)/2, 8), 30)
	sparkline := figure{long: widget.Sparkline(s.Fleet.Sparkline(points))}
	perMinute := figure{long: draw.Styled(theme.Bold, text.Count(stats.PerMinute)).Add(theme.Muted, "/min")}
	var p95, failed, spent figure
	if stats.P95MS > 0 && stats.Ended > 0 {
		p95.long = labelled("p95 ", theme.Bold, widget.Millis(stats.P95MS))
	}
	if stats.Ended > 0 {
		style := theme.Bold
		if stats.Failed > 0 {
			style |= theme.Bad
		}
		failed.long = labelled("failed ", style, text.Percent(stats.FailureRate()))
	}
	switch {
	case len(spend.Costs) > 0:
		spent.long = labelled("spent ", theme.Bold, describe.Spend(spend))
		if room < roomForAllRates {
			return []figure{sparkline, spent, failed, perMinute, p95}
		}
	case spend.Unreported > 0 && room >= roomForAllRates:
		spent.long = labelled("spent ", theme.Muted, describe.Spend(spend))
	}
	return []figure{sparkline, perMinute, p95, failed, spent}
}

// linkSummary says which hub is on screen, and as whom it would be written to. A live screen
// looks ready for use, so it names no writer that would be refused.
func (a *app) linkSummary() string {
	s, writer := a.session, ""
	if s.Access.Socket == model.SocketOurs && (!s.Live() || s.Fleet.CanWrite(s.Access) == nil) {
		writer = "as " + string(s.Access.Info.Name)
	}
	return text.Joined(" · ", s.Fleet.Link().URL, string(s.Fleet.Link().Namespace), writer)
}

// banners are the conditions that hold for the whole screen, the gravest first.
func (a *app) banners(width int) (lines []draw.Line) {
	add := func(style theme.Style, glyph, message string, limit int) {
		lines = append(lines, widget.Remark(style, glyph, message, width-2, limit)...)
	}
	s := a.session
	status := s.Fleet.Status()
	add(theme.Bad, "▲", a.linkTrouble(), 4)
	if status.Draining && s.Live() {
		add(theme.Warn, "▲", "The hub is shutting down and takes no new work.", 1)
	}
	add(theme.Warn, "▲", text.Prefixed("Hub config not reloaded: ", status.ConfigError), 2)
	add(theme.Bad, "▲", text.Prefixed("Notifications are failing: ", status.NotifyError), 2)
	add(theme.Warn, "▲", historyTrouble(status.History), 2)
	add(theme.Warn, "▲", s.Trouble(), 2)
	add(theme.Warn, "▲", text.Prefixed("Theme file not reloaded: ", a.look.problem), 2)
	if why := s.WhyReadOnly(); why != "" && s.Player == nil {
		add(theme.Muted, "○", readOnlyBanner(why), 2)
	} else if why == "" && s.Live() && s.AccessSettled {
		add(theme.Warn, "▲", text.Prefixed("Writes are blocked: ", s.WhyNoWrites()), 4)
	}
	if s.Fleet.Link().Stock {
		add(theme.Muted, "○", "Stock hub: readiness, progress and ledgers are not reported.", 1)
	}
	add(theme.Muted, "›", strings.Join(s.Settings, " · "), a.settingsLines())
	return lines
}

// settingsLines is the most that the session's settings may take. In a short window they give way
// to the work, and the status page has them whole.
func (a *app) settingsLines() int {
	const tall = 30
	switch counts := a.session.Fleet.Counts(); {
	case a.height >= tall:
	case a.dialog != nil, len(a.pages.stack) > 0:
		return 0
	case counts.Live+counts.Ended > 0:
		return 1
	}
	return 3
}

func readOnlyBanner(why string) string {
	if !strings.HasPrefix(strings.ToLower(why), "read-only") {
		why = "read-only: " + why
	}
	return why
}

func (a *app) linkTrouble() string {
	s := a.session
	link, retry := s.Fleet.Link(), ""
	if wait := link.RetryAt.Sub(a.clock.Now()); s.Player == nil && wait > 0 {
		retry = fmt.Sprintf("Retrying in %s; %s retries now.", text.Span(wait+time.Second-1), a.keys.Key("refresh"))
	}
	grace := ""
	if secs := s.Fleet.Status().ReattachSecs; secs > 0 && s.Fleet.Counts().Live > 0 {
		grace = "Agents that lose the hub can work on for " + text.Span(time.Duration(secs)*time.Second) + "."
	}
	switch {
	case s.Stale():
		return text.Joined(" ", "Stale: last heard from the hub "+text.Span(s.Fleet.StaleFor())+" ago.",
			widget.Sentence(cmp.Or(link.Cause, "resyncing")), widget.Sentence(link.Fix), grace, retry)
	case link.State == model.LinkDown && s.Player != nil:
		return "At this point the recorded dashboard was not connected."
	case link.State == model.LinkDown:
		return text.Joined(" ", "Not connected"+text.Prefixed(" to ", link.URL)+".", retry)
	}
	return ""
}

func historyTrouble(h wire.HistoryHealth) string {
	switch {
	case h.Error != "" && h.ActiveHub != "":
		return "The hub is waiting for its database; running work goes on. " + h.Error
	case h.Error != "":
		return "Not durable: a restart of the hub would lose work. History is not being written" +
			text.Prefixed(" (", widget.Suffixed(widget.IfAny(int(h.Dropped)), " dropped)")) + ": " + h.Error
	case h.Dropped > 0:
		return fmt.Sprintf("History is being written again, but lacks %s that were dropped.", text.Plural(int(h.Dropped), "record"))
	}
	return ""
}
