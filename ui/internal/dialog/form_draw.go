package dialog

import (
	"slices"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/describe"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

var fieldLabels = [formFields]string{"Target", "Prompt", "Deadline", "Profile", "Location", "Name", "Priority", "Detach", "Max calls", "Max cost"}

func (f *spawnForm) Hints(session.Host) []widget.Hint {
	return []widget.Hint{
		{Key: "ctrl+s", Does: "send", Off: f.busy != ""}, {Key: "esc", Does: "close"}, {Key: "tab", Does: "next"},
		{Key: "ctrl+o", Does: "editor"}, {Key: "ctrl+p", Does: "earlier prompts"},
	}
}

func (f *spawnForm) Draw(host session.Host, body draw.Area) {
	frame := draw.Frame{Style: theme.Accent, Title: draw.Styled(theme.Bold, "New delegation"), Note: whereNote(host)}
	if f.original.Admission != 0 {
		frame.Title = draw.Styled(theme.Bold, "Retry "+f.original.Label())
	}
	inside := widget.Window(body, 110, min(body.H, 32)).Box(frame).Pad(1)
	offers := f.offers()
	f.drawField(inside.CutTop(1), targetField, offers)

	status := widget.Clipped(f.status(inside.W, inside.H), max(inside.H-5, 1))
	inside.CutBottom(len(status)).Lines(status)
	if room := inside.H - 7; room >= 2 {
		f.drawCandidates(inside.CutBottom(min(room, 2+inside.H/5, 1+max(f.s.Fleet.Counts().Workers, 1))))
	}
	offered := inside.CutBottom(1)
	if f.has(toolCallsField) || f.has(costField) {
		f.drawFields(inside.CutBottom(1), offers, toolCallsField, costField)
	}
	if f.has(nameField) {
		f.drawFields(inside.CutBottom(1), offers, nameField, priorityField, detachField)
	}
	f.drawFields(inside.CutBottom(1), offers, deadlineField, profileField, locationField)
	if f.focus == targetField && inside.H > 3 {
		offered = inside.CutTop(1)
	} else if inside.H > 3 {
		inside.CutTop(1)
	}
	if len(offers) > 0 {
		offered.Line(widget.LabelWidth-4, append(draw.Styled(theme.Accent, "↑↓"), widget.ChoicesLine(offers, f.chosen, offered.W-widget.LabelWidth)...))
	}
	f.drawPrompt(inside)
}

// drawFields lays up to three fields side by side, in the same columns on every row.
func (f *spawnForm) drawFields(row draw.Area, offers []string, fields ...formField) {
	const columns = 3
	for i, at := range fields {
		if cell := row.CutLeft(row.W / (columns - i)); f.has(at) {
			f.drawField(cell, at, offers)
		}
	}
}

func (f *spawnForm) labelStyle(at formField) theme.Style {
	if f.focus == at {
		return theme.Accent | theme.Bold
	}
	return theme.Muted
}

func (f *spawnForm) drawField(row draw.Area, at formField, offers []string) {
	row.CutLeft(widget.LabelWidth-1).Text(0, f.labelStyle(at), fieldLabels[at])
	ghost := ""
	if f.focus == at {
		ghost = f.ghost(offers)
	}
	if at == targetField && f.fields[at].Value() == "" {
		ghost = f.defaultTarget()
	}
	if at == detachField && f.fields[at].Value() == "" {
		detached, _ := f.detaches()
		ghost = map[bool]string{true: "yes", false: "no"}[detached]
	}
	row.W = max(row.W-1, 0)
	f.fields[at].Draw(row, f.focus == at && f.busy == "", ghost)
}

func (f *spawnForm) drawPrompt(area draw.Area) {
	size := len(f.prompt.Text())
	frame := draw.Frame{Style: theme.Border, Title: draw.Styled(f.labelStyle(promptField), "Prompt")}
	if f.focus == promptField {
		frame.Style = theme.Accent
	}
	if size > f.promptLimit() {
		frame.Foot = draw.Styled(theme.Bad|theme.Bold, text.Count(size-f.promptLimit())+" B over the limit of "+widget.ByteSize(f.promptLimit()))
	} else if size > 0 {
		frame.Foot = draw.Styled(theme.Muted, widget.ByteSize(size))
	}
	inside := area.Box(frame)
	inside.CutLeft(1)
	top, total := f.prompt.Draw(inside, f.focus == promptField && f.busy == "")
	area.Scrollbar(top, inside.H, total)
}

// drawCandidates says who could take the request as it stands, and why the others cannot.
func (f *spawnForm) drawCandidates(area draw.Area) {
	request, at, err := f.request()
	if err != nil && at == targetField && f.fields[targetField].Value() != "" {
		area.Text(0, theme.Muted, widget.Sentence(err.Error()))
		return
	}
	if ghost := f.ghost(f.offers()); f.focus == targetField && ghost != "" {
		request.Target, _ = parseTarget(f.fields[targetField].Value() + ghost) // failing that, every worker is listed
	}
	candidates := f.s.Fleet.Candidates(request)
	able := slices.IndexFunc(candidates, func(c model.Candidate) bool { return !c.Fit.CanTake() || c.Fit == model.FitFailing })
	if able < 0 {
		able = len(candidates)
	}
	heading := draw.Styled(theme.Bold, text.Count(able)+" of "+text.Plural(len(candidates), "worker")+" could take it")
	if len(candidates) == 1 {
		heading[0].Text = string(candidates[0].Name) + map[int]string{0: " cannot take it", 1: " could take it"}[able]
	}
	if len(candidates) == 0 {
		heading = draw.Styled(theme.Warn, "No worker"+text.Prefixed(" named ", request.Target.String())+" is known")
	} else if able == 0 {
		heading[0].Style |= theme.Warn
	}
	mayFree := func(c model.Candidate) bool {
		return c.Fit == model.FitFull || c.Fit == model.FitClosed || c.Fit == model.FitOffline
	}
	if detached, _ := f.detaches(); detached && len(candidates) > 0 && mayFree(candidates[0]) {
		heading = heading.Add(theme.Plain, " now, so it will queue")
	}
	if f.s.Stale() {
		heading = draw.Styled(theme.Plain, "The link is stale: these workers are as of "+text.Span(f.s.Fleet.StaleFor())+" ago")
		defer widget.Fade(area)
	}
	shown := candidates[:min(len(candidates), area.H-1)]
	if len(shown) < len(candidates) {
		if able >= len(shown) && able < len(candidates) && len(shown) > 1 {
			shown[len(shown)-1] = candidates[able] // one that cannot, and why
		}
		heading = heading.Add(theme.Muted, "  "+text.Count(len(candidates)-len(shown))+" not shown")
	}
	area.CutTop(1).Line(0, heading)
	names := 0
	for _, c := range shown {
		names = max(names, min(draw.Width(string(c.Name)), 24))
	}
	for y, c := range shown {
		b := fitBadge(c)
		area.Row(y).Line(0, draw.Styled(b.Style, "  "+b.Label).Add(theme.Plain, draw.Pad(string(c.Name), names)).
			Add(theme.Muted, "  "+draw.Pad(describe.Slots(&model.Agent{Agent: c.Agent}), 5)+" "+c.Why))
	}
}

func fitBadge(c model.Candidate) describe.Badge {
	switch {
	case c.Fit == model.FitReady && c.Readiness == nil:
		return describe.Badge{Style: theme.Muted, Label: "? "}
	case c.Fit == model.FitReady:
		return describe.Badge{Style: theme.Good, Label: "✓ "}
	case c.Fit == model.FitActivating:
		return describe.Badge{Style: theme.Active, Label: "◌ "}
	case c.Fit == model.FitFailing:
		return describe.Badge{Style: theme.Bad, Label: "✗ "}
	}
	return describe.Badge{Style: theme.Muted, Label: "○ "}
}

func (f *spawnForm) status(width, limit int) (lines []draw.Line) {
	add := func(style theme.Style, glyph, message string) {
		lines = append(lines, widget.Remark(style, glyph, message, width, limit)...)
	}
	add(theme.Bad, "✗", f.problem)
	add(theme.Active, "◌", f.busy)
	add(theme.Warn, "▲", f.retryWarning())
	add(theme.Warn, "▲", f.costWarning())
	if len(f.retries) > 0 {
		last := f.retries[len(f.retries)-1]
		add(theme.Warn, "▲", "It has been retried already, as "+last.Label()+" ("+string(last.State)+").")
	}
	add(theme.Plain, "›", f.note)
	add(theme.Muted, "›", f.lifetime())
	return lines
}

// lifetime says what the work will and will not outlast.
func (f *spawnForm) lifetime() string {
	detached, _ := f.detaches()
	why := ""
	if f.has(detachField) {
		why = text.Prefixed("Not detached: ", widget.Suffixed(widget.ErrorText(f.s.Fleet.CanDetach(f.s.Access)), "."))
	}
	switch {
	case detached && f.s.OwnsFleet:
		return "Detached: it queues if every slot is taken, and ends with this fleet."
	case detached:
		return "Detached: it queues if every slot is taken, and runs on after you quit."
	case f.s.OwnsSpawned && !f.s.OwnsFleet:
		return text.Joined(" ", why, "Work started here ends when this dashboard quits or loses the hub.")
	}
	return why
}

func (f *spawnForm) retryWarning() string {
	d, listed := f.s.Fleet.Delegation(f.original.Ref)
	if !listed {
		d = f.original
	}
	switch {
	case f.original.Admission == 0:
	case d.Queued && d.State.Live():
		return "The original is still queued: this would run it twice."
	case d.State.Live():
		return "The original is still running: this would run it twice."
	case d.Follows != wire.Ref{} && !f.original.Resumable:
		return "This starts a new session, which knows nothing of " + d.Follows.Label() + "."
	case d.To == "": // it never started
	case d.Stop == wire.StopUnconfirmed, d.State != wire.StateCompleted && d.State != wire.StateFailed && d.Stop != wire.StopConfirmed:
		return "The original may still be running: its stop was never confirmed."
	case d.Changes > 0:
		return "The original may have made " + text.Plural(d.Changes, "change") + "; a retry does not undo them."
	}
	return ""
}
