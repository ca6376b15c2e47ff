// Package describe puts delegations and agents into words and colours, so that every page and
// dialog says the same about them. It only reads the session.
package describe

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// RefTitle names an attempt in a frame's title.
func RefTitle(ref wire.Ref) draw.Line {
	title := draw.Styled(theme.Bold, string(ref.ID))
	if ref.Admission == 0 {
		return title
	}
	return title.Add(theme.Muted, " #"+strconv.FormatUint(uint64(ref.Admission), 10))
}

// Route is "initiator → worker", with the target in place of a worker that it has yet to get.
func Route(d *wire.Delegation) string {
	return text.Joined(" → ", string(d.From.In(d.Namespace)), cmp.Or(string(d.To.In(d.Namespace)), d.Target.String()))
}

func labelOf(ref wire.Ref) string {
	if ref == (wire.Ref{}) {
		return ""
	}
	return ref.Label()
}

// Actor says who acted, when and why.
func Actor(s *session.Session, by wire.Actor) string {
	who := text.Actor(wire.Actor{By: wire.AgentID(s.Short(by.By)), User: by.User})
	if !by.At.IsZero() {
		who += " at " + widget.ClockTime(by.At.Time)
	}
	return who + text.Prefixed(": ", by.Reason)
}

const liveOutputLines = 5

// Detail puts first what someone who has been paged needs: why, what it last said, and what it has changed.
// printing is the output of a tool call that is running, if that is known.
func Detail(s *session.Session, d *widget.Document, detail *model.Detail, printing string) {
	row := detail.Row()
	if row.State == "" {
		d.Text(theme.Muted, "Loading…")
		return
	}
	if detail.Result != "" || detail.Error != "" { // once it has ended, its answer is what matters
		row.Conclusion = ""
	}
	Standing(s, d, &row)
	if row.State != wire.StateCancelled || row.CancelledBy.By == "" { // else the line above has said it
		d.Section("Error", string(detail.ErrorKind), detail.Error)
	}
	if row.State == wire.StateCompleted {
		d.Section("Result", "", detail.Result)
	} else {
		d.Section("Result", "what it had said so far", detail.Result)
	}
	if detail.Hold != nil && row.State == wire.StateHeld {
		d.Heading("Asks", "request "+string(detail.Hold.Request))
		Hold(d, detail)
	} else if row.State.Live() {
		d.Tail(draw.Styled(theme.Active, draw.Pad("Printing", widget.LabelWidth)), printing, liveOutputLines)
		d.Tail(draw.Styled(theme.Active, draw.Pad("Output", widget.LabelWidth)), detail.Output, liveOutputLines)
	}
	Messages(s, d, &row.Delegation, detail.Messages)
	d.Gap()
	Facts(s, d, detail, &row)
	d.Gap()
	if !row.Queued {
		Ledger(s, d, detail, 0, "")
	}
	Plan(d, detail.Plan)
	writeTexts(d, detail)
	if len(detail.Acts) > 0 {
		d.Heading("Operator acts", "")
	}
	for _, note := range detail.Acts {
		d.Item(draw.Styled(theme.Muted, "  "+widget.ClockTime(note.At.Time)+"  "), theme.Plain, s.Short(note.Agent)+": "+model.EventOf(note).Text)
	}
}

// Standing writes a delegation's state and the reason for it.
func Standing(s *session.Session, d *widget.Document, row *model.Delegation) {
	b, style, phrase := BadgeOf(s, row), theme.Plain, cmp.Or(text.InQueue(row.Position, row.WaitsFor), row.Doing())
	if !row.State.Live() {
		phrase = Conclusion(s, row)
	}
	if row.Attention != "" && row.Cause != model.CauseUnstopped { // the facts say that one
		style, phrase = AttentionStyle(b, row), strings.TrimPrefix(row.Attention, "held ") // the badge has said that
	}
	d.Item(draw.Styled(b.Style|theme.Bold, draw.Pad(b.Label+"  ", widget.LabelWidth)), style, phrase)
}

// Facts writes a delegation's labelled values.
func Facts(s *session.Session, d *widget.Document, detail *model.Detail, row *model.Delegation) {
	d.Fact("Route", theme.Plain, Route(&row.Delegation))
	d.Fact("Instance", theme.Plain, string(row.ToInstance))
	d.Fact("Labels", theme.Plain, row.Target.Labels.String())
	d.Fact("Placement", theme.Plain, text.Joined(", ", text.Prefixed("profile ", string(row.Profile)), text.Prefixed("location ", string(row.Location))))
	d.Fact("Branch", theme.Plain, row.Branch)
	d.Fact("Overlap", theme.Warn, text.Overlap(row.Overlap))
	d.Fact("Scheduling", theme.Plain, text.Scheduling(row.Durability))
	writeTiming(s, d, row)
	if row.State.Live() && !row.Queued {
		phase := cmp.Or(string(row.Phase), "not reported")
		if !row.LastActivity.IsZero() {
			phase += ", last active " + text.Span(s.Now().Sub(row.LastActivity.Time)) + " ago"
		}
		d.Fact("Phase", theme.Plain, phase+text.Prefixed(", processes ", string(row.Processes)))
	}
	if at := row.CancelledBy.At; !at.IsZero() {
		d.Fact("Cancelled", theme.Plain, widget.DateTime(at.Time))
	}
	style, phrase := Stop(&row.Delegation)
	d.Fact("Stop", style, phrase)
	writeAgentFacts(d, row)
	writeBudget(d, &row.Delegation)
	d.Fact("Parent", theme.Plain, labelOf(row.Parent))
	d.Fact("Children", theme.Plain, text.ListFunc(detail.Children, ", ", wire.Ref.Label))
	d.Fact("Follows", theme.Plain, labelOf(row.Follows))
	d.Fact("Retry of", theme.Plain, labelOf(row.RetryOf))
	d.Fact("Retried as", theme.Plain, text.ListFunc(detail.Retries, ", ", wire.Ref.Label))
}

func writeTiming(s *session.Session, d *widget.Document, row *model.Delegation) {
	length, known := row.Duration(s.Now())
	label, since := "Started", widget.DateTime(cmp.Or(row.Assigned, row.Started).Time)
	if row.To == "" {
		label = "Queued"
	} else if !row.Assigned.IsZero() {
		d.Fact("Queued", theme.Plain, "for "+text.Span(row.Assigned.Sub(row.Started.Time)))
	}
	switch {
	case row.Started.IsZero():
	case !known, row.State == wire.StateLost:
		d.Fact(label, theme.Plain, since)
	case row.State.Live():
		d.Fact(label, theme.Plain, since+", "+text.Span(length)+" ago")
	default:
		d.Fact(label, theme.Plain, since+", took "+text.Latency(length))
	}
	if row.Position > 0 && !row.QueuedUntil.IsZero() {
		d.Fact("Gives up", theme.Plain, "in "+text.Span(row.QueuedUntil.Sub(s.Now())))
	}
	switch left, _, known := row.TimeLeft(s.Now()); {
	case row.Position > 0 && row.Detached:
		d.Fact("Deadline", theme.Plain, text.Span(time.Duration(row.DeadlineSecs)*time.Second)+" from when it starts")
	case !known:
	case row.Detached && row.State == wire.StateHeld:
		d.Fact("Deadline", theme.Plain, text.Span(left)+" left, not running while it is held")
	case left > 0:
		d.Fact("Deadline", theme.Plain, "in "+text.Span(left))
	default:
		d.Fact("Deadline", theme.Bad, text.Span(-left)+" ago")
	}
}

// writeAgentFacts writes what the worker says of its agent.
func writeAgentFacts(d *widget.Document, row *model.Delegation) {
	style := theme.Plain
	if row.NotEnforced {
		style = theme.Warn
	}
	d.Fact("Mode", style, text.Supervision(row.Supervision))
	d.Fact("Requests", theme.Warn, text.Denied(row.Denied))
	d.Fact("Context", contextStyle(row.Context), text.Context(row.Context))
	if row.Phase != "" || row.Usage != (wire.Usage{}) {
		d.Fact("Spent", theme.Plain, text.Spent(row.Usage))
	}
}

// Plan writes the agent's plan, if it has one.
func Plan(d *widget.Document, plan []wire.PlanStep) {
	if len(plan) > 0 {
		d.Heading("Plan", "")
	}
	for _, step := range plan {
		b := StepBadge(step.Status)
		d.Item(draw.Styled(b.Style, "  "+b.Label+" "), theme.Plain, step.Text)
	}
}

func writeTexts(d *widget.Document, detail *model.Detail) {
	note := ""
	switch {
	case detail.Prompt == "":
		note = "first line"
	case detail.PromptBytes > len(detail.Prompt):
		note = "an excerpt of " + widget.ByteSize(detail.PromptBytes) + "; its initiator and operators see it whole"
	}
	d.Section("Prompt", note, cmp.Or(detail.Prompt, detail.Summary))
	shownAbove := detail.State == wire.StateRunning && len(detail.Output) < d.Width-widget.LabelWidth && strings.Count(detail.Output, "\n") < liveOutputLines
	if detail.Result == "" && !shownAbove {
		d.Section("Output", "the latest", detail.Output)
	}
	if detail.State != wire.StateCompleted && !strings.Contains(detail.Error, strings.TrimSpace(detail.Stderr)) {
		d.Section("Stderr", "the latest", detail.Stderr)
	}
	if detail.Withheld {
		d.Gap()
		d.Text(theme.Muted, "This namespace is metadata_only: the hub withholds prompts, results and paths from observers.")
	}
}

// Work lists delegations, a line each.
func Work(s *session.Session, d *widget.Document, work []model.Delegation) {
	states, names := 0, 0
	for i := range work {
		states, names = max(states, draw.Width(BadgeOf(s, &work[i]).Label)), max(names, draw.Width(work[i].Label()))
	}
	for i := range work {
		row := &work[i]
		b := BadgeOf(s, row)
		d.Line(draw.Styled(b.Style, "  "+draw.Pad(b.Label, states+2)).Add(theme.Plain, draw.Pad(row.Label(), min(names, 32))).
			Add(theme.Muted, "  "+text.Joined("  ", Route(&row.Delegation), row.Summary)))
	}
}
