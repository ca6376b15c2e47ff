package ui

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

func refTitle(ref wire.Ref) draw.Line {
	title := draw.Styled(theme.Bold, string(ref.ID))
	if ref.Admission == 0 {
		return title
	}
	return title.Add(theme.Muted, " #"+strconv.FormatUint(uint64(ref.Admission), 10))
}

func route(d *wire.Delegation) string {
	return joined(" → ", string(d.From.In(d.Namespace)), string(d.To.In(d.Namespace)))
}

func labelOf(ref wire.Ref) string {
	if ref == (wire.Ref{}) {
		return ""
	}
	return ref.Label()
}

func labelsOf(refs []wire.Ref) string {
	labels := make([]string, len(refs))
	for i, ref := range refs {
		labels[i] = ref.Label()
	}
	return strings.Join(labels, ", ")
}

func (s *session) actorWords(by wire.Actor) string {
	who := s.short(by.By)
	if by.User != "" {
		who += " (" + by.User + ")"
	}
	if !by.At.IsZero() {
		who += " at " + clockTime(by.At.Time)
	}
	return who + prefixed(": ", by.Reason)
}

// tail returns the last lines of s.
func tail(s string, lines int) string {
	all := strings.Split(strings.TrimRight(s, "\r\n"), "\n")
	return strings.Join(all[max(len(all)-lines, 0):], "\n")
}

// writeDetail puts first what someone who has been paged needs: why, and what it has changed.
func (s *session) writeDetail(d *document, detail *model.Detail) {
	row := model.Delegation{Delegation: detail.Delegation, Standing: detail.Standing}
	if row.State == "" {
		d.text(theme.Muted, "Loading…")
		return
	}
	s.writeStanding(d, &row)
	d.gap()
	s.writeFacts(d, detail, &row)
	if detail.Hold != nil && row.State == wire.StateHeld {
		d.heading("Asks", "request "+string(detail.Hold.Request))
		writeHold(d, detail.Hold)
	}
	d.heading(ledgerTitle(detail), "")
	s.writeLedger(d, detail, 0)
	if len(detail.Plan) > 0 {
		d.heading("Plan", "")
	}
	for _, step := range detail.Plan {
		b := stepBadge(step.Status)
		d.item(draw.Styled(b.style, "  "+b.label+" "), theme.Plain, step.Text)
	}
	writeTexts(d, detail)
	if len(detail.Acts) > 0 {
		d.heading("Operator acts", "")
	}
	for _, note := range detail.Acts {
		d.item(draw.Styled(theme.Muted, "  "+clockTime(note.At.Time)+"  "), theme.Plain, s.short(note.Agent)+": "+model.EventOf(note).Text)
	}
}

func (s *session) writeStanding(d *document, row *model.Delegation) {
	b, style, words := s.badgeOf(row), theme.Plain, row.Doing()
	if row.Attention != "" {
		style, words = b.style&^theme.Bold, row.Attention
	}
	d.item(draw.Styled(b.style|theme.Bold, draw.Pad(b.label+"  ", labelWidth)), style, words)
}

func (s *session) writeFacts(d *document, detail *model.Detail, row *model.Delegation) {
	d.fact("Route", theme.Plain, route(&row.Delegation)+prefixed("  instance ", string(row.ToInstance)))
	d.fact("Labels", theme.Plain, row.Target.Labels.String())
	d.fact("Placement", theme.Plain, joined(", ", prefixed("profile ", string(row.Profile)), prefixed("location ", string(row.Location))))
	d.fact("Time", theme.Plain, s.timing(row))
	if row.State.Live() {
		phase := cmp.Or(string(row.Phase), "not reported")
		if !row.LastActivity.IsZero() {
			phase += ", last active " + span(s.now().Sub(row.LastActivity.Time)) + " ago"
		}
		d.fact("Phase", theme.Plain, phase)
	}
	if row.CancelledBy.By != "" {
		d.fact("Cancelled", theme.Plain, "by "+s.actorWords(row.CancelledBy))
	}
	style, words := stopWords(row.Stop)
	d.fact("Stop", style, words)
	if row.Usage.Tokens > 0 {
		d.fact("Spent", theme.Plain, joined(", ", count(row.Usage.Tokens)+" tokens", cost(row.Usage)))
	} else {
		d.fact("Spent", theme.Plain, cost(row.Usage))
	}
	d.fact("Parent", theme.Plain, labelOf(row.Parent))
	d.fact("Children", theme.Plain, labelsOf(detail.Children))
	d.fact("Retry of", theme.Plain, labelOf(row.RetryOf))
	d.fact("Retried as", theme.Plain, labelsOf(detail.Retries))
}

func (s *session) timing(row *model.Delegation) string {
	var parts []string
	if !row.Started.IsZero() {
		parts = append(parts, "started "+dateTime(row.Started.Time))
	}
	length, known := row.Duration(s.now())
	left := row.Deadline.Sub(s.now())
	switch {
	case !row.State.Live() && known:
		parts = append(parts, "took "+latency(length))
	case !row.State.Live():
	case known:
		parts = append(parts, span(length)+" ago")
	}
	switch {
	case !row.State.Live(), row.Deadline.IsZero():
	case left > 0:
		parts = append(parts, span(left)+" to its deadline")
	default:
		parts = append(parts, span(-left)+" past its deadline")
	}
	return strings.Join(parts, ", ")
}

func writeHold(d *document, hold *wire.Hold) {
	d.item(draw.Styled(theme.Held, "  "+string(hold.Kind)+"  "), theme.Bold, hold.Title)
	for _, path := range hold.Paths {
		d.item(draw.Styled(theme.Muted, "  path  "), theme.Plain, path)
	}
	if hold.Input != "" {
		d.item(draw.Styled(theme.Muted, "  input  "), theme.Plain, hold.Input)
	}
}

func writeTexts(d *document, detail *model.Detail) {
	text := func(title, note, s string) {
		if s != "" {
			d.heading(title, note)
			d.block(s)
		}
	}
	note := ""
	switch {
	case detail.Prompt == "":
		note = "first line"
	case detail.PromptBytes > len(detail.Prompt):
		note = "an excerpt of " + byteSize(detail.PromptBytes) + "; its initiator and operators see it whole"
	}
	text("Error", string(detail.ErrorKind), detail.Error)
	text("Result", "", detail.Result)
	text("Prompt", note, cmp.Or(detail.Prompt, detail.Summary))
	if detail.Result == "" {
		text("Output", "the latest", detail.Output)
	}
	if detail.Withheld {
		d.gap()
		d.text(theme.Muted, "This namespace is metadata_only: the hub withholds prompts, results and paths from observers.")
	}
}

func ledgerTitle(detail *model.Detail) string {
	if detail.State.Live() {
		return "Changed so far"
	}
	return "Changed"
}

// writeLedger lists what it may have changed. With a limit it keeps to that many lines, the latest.
func (s *session) writeLedger(d *document, detail *model.Detail, limit int) {
	entries, omitted := detail.Ledger, detail.LedgerCut
	if len(entries) == 0 && omitted == 0 {
		d.item(draw.Styled(theme.Plain, "  "), theme.Muted, s.whyNoLedger(detail))
		return
	}
	if limit > 0 && len(entries)+min(omitted, 1) > limit {
		keep := min(max(limit-1, 1), len(entries))
		entries, omitted = entries[len(entries)-keep:], omitted+len(entries)-keep
	}
	switch {
	case omitted > 0 && limit == 0:
		d.text(theme.Warn, "  The ledger was cut: "+count(omitted)+" more are not listed.")
	case omitted > 0 && limit > 1:
		d.line(draw.Styled(theme.Muted, "  "+count(omitted)+" more not shown"))
	}
	for _, entry := range entries {
		b, what := stepBadge(entry.Status), ledgerWords(entry.ToolCall, detail.Withheld)
		lead := draw.Styled(b.style, "  "+b.label+" ").Add(theme.Muted, draw.Pad(string(entry.Kind), 8)+" ")
		note := s.ledgerNote(detail, entry)
		if limit > 0 {
			d.line(lead.Add(theme.Plain, what).Add(b.style, note))
			continue
		}
		d.item(lead, theme.Plain, what)
		if last := &d.lines[len(d.lines)-1]; last.Width()+len(note) <= d.width {
			*last = last.Add(b.style, note)
		} else {
			d.line(draw.Styled(b.style, draw.Pad("", lead.Width())+strings.TrimSpace(note)))
		}
	}
}

func (s *session) ledgerNote(detail *model.Detail, entry wire.LedgerEntry) string {
	switch {
	case entry.Status == wire.StepFailed:
		return "  failed"
	case entry.Status == wire.StepCompleted:
		return ""
	case !detail.State.Live():
		return "  unfinished"
	case entry.Status == wire.StepPending:
		return "  pending"
	case entry.Started.IsZero():
		return "  in progress"
	}
	return "  for " + span(s.now().Sub(entry.Started.Time))
}

func ledgerWords(call wire.ToolCall, withheld bool) string {
	paths := slices.DeleteFunc(slices.Clone(call.Paths), func(path string) bool { return strings.Contains(call.Title, path) })
	switch {
	case withheld && call.Title == "":
		return "(withheld)"
	case len(call.Paths) > 0 && call.Kind != wire.ToolExecute && call.Kind != wire.ToolOther:
		return strings.Join(call.Paths, ", ")
	}
	return joined("  ", call.Title, strings.Join(paths, ", "))
}

// whyNoLedger never says that nothing changed unless a worker has said so.
func (s *session) whyNoLedger(detail *model.Detail) string {
	switch {
	case s.fleet.Link().Stock:
		return "not reported: a stock hub carries no ledger"
	case detail.Changes > 0 && s.Player != nil:
		return plural(detail.Changes, "change") + "; the recording has no more on them"
	case detail.Changes > 0:
		return plural(detail.Changes, "change") + "; loading…"
	case detail.Phase == "" && detail.LastActivity.IsZero():
		return "not reported by its worker"
	}
	return "nothing"
}
