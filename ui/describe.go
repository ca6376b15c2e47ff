package ui

import (
	"cmp"
	"strconv"
	"strings"

	"inflight/internal/text"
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
	return who + text.Prefixed(": ", by.Reason)
}

// tail returns the last lines of s.
func tail(s string, lines int) string {
	all := strings.Split(strings.TrimRight(s, "\r\n"), "\n")
	return strings.Join(all[max(len(all)-lines, 0):], "\n")
}

// writeDetail puts first what someone who has been paged needs: why, and what it has changed.
func (s *session) writeDetail(d *document, detail *model.Detail) {
	row := detail.Row()
	if row.State == "" {
		d.text(theme.Muted, "Loading…")
		return
	}
	if detail.Result != "" || detail.Error != "" { // once it has ended, its answer is what matters
		row.Conclusion = ""
	}
	s.writeStanding(d, &row)
	if row.State != wire.StateCancelled || row.CancelledBy.By == "" { // else the line above has said it
		d.titled("Error", string(detail.ErrorKind), detail.Error)
	}
	d.titled("Result", "", detail.Result)
	d.gap()
	s.writeFacts(d, detail, &row)
	if detail.Hold != nil && row.State == wire.StateHeld {
		d.heading("Asks", "request "+string(detail.Hold.Request))
		writeHold(d, detail.Hold)
	}
	d.gap()
	s.writeLedger(d, detail, 0, "")
	writePlan(d, detail.Plan)
	writeTexts(d, detail)
	if len(detail.Acts) > 0 {
		d.heading("Operator acts", "")
	}
	for _, note := range detail.Acts {
		d.item(draw.Styled(theme.Muted, "  "+clockTime(note.At.Time)+"  "), theme.Plain, s.short(note.Agent)+": "+model.EventOf(note).Text)
	}
}

func (s *session) writeStanding(d *document, row *model.Delegation) {
	b, style, phrase := s.badgeOf(row), theme.Plain, row.Doing()
	if !row.State.Live() {
		phrase = s.conclusion(row)
	}
	if row.Attention != "" {
		style, phrase = b.style&^theme.Bold, row.Attention
	}
	d.item(draw.Styled(b.style|theme.Bold, draw.Pad(b.label+"  ", labelWidth)), style, phrase)
}

func (s *session) writeFacts(d *document, detail *model.Detail, row *model.Delegation) {
	d.fact("Route", theme.Plain, route(&row.Delegation))
	d.fact("Instance", theme.Plain, string(row.ToInstance))
	d.fact("Labels", theme.Plain, row.Target.Labels.String())
	d.fact("Placement", theme.Plain, joined(", ", text.Prefixed("profile ", string(row.Profile)), text.Prefixed("location ", string(row.Location))))
	s.writeTiming(d, row)
	if row.State.Live() {
		phase := cmp.Or(string(row.Phase), "not reported")
		if !row.LastActivity.IsZero() {
			phase += ", last active " + text.Span(s.now().Sub(row.LastActivity.Time)) + " ago"
		}
		d.fact("Phase", theme.Plain, phase)
	}
	if at := row.CancelledBy.At; !at.IsZero() {
		d.fact("Cancelled", theme.Plain, dateTime(at.Time))
	}
	style, phrase := stopWords(row.Stop)
	d.fact("Stop", style, phrase)
	d.fact("Spent", theme.Plain, spent(row.Usage))
	d.fact("Parent", theme.Plain, labelOf(row.Parent))
	d.fact("Children", theme.Plain, labelsOf(detail.Children))
	d.fact("Retry of", theme.Plain, labelOf(row.RetryOf))
	d.fact("Retried as", theme.Plain, labelsOf(detail.Retries))
}

func (s *session) writeTiming(d *document, row *model.Delegation) {
	length, known := row.Duration(s.now())
	switch {
	case row.Started.IsZero():
	case !known, row.State == wire.StateLost:
		d.fact("Started", theme.Plain, dateTime(row.Started.Time))
	case row.State.Live():
		d.fact("Started", theme.Plain, dateTime(row.Started.Time)+", "+text.Span(length)+" ago")
	default:
		d.fact("Started", theme.Plain, dateTime(row.Started.Time)+", took "+text.Latency(length))
	}
	switch left := row.Deadline.Sub(s.now()); {
	case !row.State.Live(), row.Deadline.IsZero():
	case left > 0:
		d.fact("Deadline", theme.Plain, "in "+text.Span(left))
	default:
		d.fact("Deadline", theme.Bad, text.Span(-left)+" ago")
	}
}

func spent(u wire.Usage) string {
	return joined(", ", suffixed(tokens(u.Tokens), " tokens"), text.Cost(u))
}

func writePlan(d *document, plan []wire.PlanStep) {
	if len(plan) > 0 {
		d.heading("Plan", "")
	}
	for _, step := range plan {
		b := stepBadge(step.Status)
		d.item(draw.Styled(b.style, "  "+b.label+" "), theme.Plain, step.Text)
	}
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
	note := ""
	switch {
	case detail.Prompt == "":
		note = "first line"
	case detail.PromptBytes > len(detail.Prompt):
		note = "an excerpt of " + byteSize(detail.PromptBytes) + "; its initiator and operators see it whole"
	}
	d.titled("Prompt", note, cmp.Or(detail.Prompt, detail.Summary))
	if detail.Result == "" {
		d.titled("Output", "the latest", detail.Output)
	}
	if detail.Withheld {
		d.gap()
		d.text(theme.Muted, "This namespace is metadata_only: the hub withholds prompts, results and paths from observers.")
	}
}
