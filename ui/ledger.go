package ui

import (
	"slices"
	"strings"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// writeLedger lists what it may have changed. With a limit it keeps to that many lines, the latest.
func (s *session) writeLedger(d *document, detail *model.Detail, limit int, note string) {
	title, entries := "Changed", detail.Ledger
	if detail.State.Live() {
		title = "Changed so far"
	}
	if total := len(entries) + detail.LedgerCut; limit > 0 && total > min(limit, len(entries)) {
		entries = entries[max(len(entries)-limit, 0):]
		note = joined("; ", text.Count(len(entries))+" of "+text.Count(total)+" shown", note)
	}
	d.line(draw.Styled(theme.Bold, title).Add(theme.Muted, "  "+note))
	switch {
	case limit == 0 && detail.LedgerCut > 0:
		d.text(theme.Warn, "  The ledger was cut: "+text.Count(detail.LedgerCut)+" more are not listed.")
	case len(entries) == 0:
		d.item(draw.Styled(theme.Plain, "  "), theme.Muted, s.whyNoLedger(detail))
	}
	for _, entry := range entries {
		b, what := stepBadge(entry.Status), ledgerWords(entry.ToolCall, detail.Withheld)
		lead := draw.Styled(b.style, "  "+b.label+" ").Add(theme.Muted, draw.Pad(string(entry.Kind), 8)+" ")
		note := s.ledgerNote(detail, entry)
		if limit > 0 {
			d.line(lead.Add(theme.Plain, shortened(what, d.width-lead.Width()-len(note))).Add(b.style, note))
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
	return "  for " + text.Span(s.now().Sub(entry.Started.Time))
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
		return text.Plural(detail.Changes, "change") + "; the recording has no more on them"
	case detail.Changes > 0:
		return text.Plural(detail.Changes, "change") + "; loading…"
	case detail.Phase == "" && detail.LastActivity.IsZero():
		return "not reported by its worker"
	}
	return "nothing reported"
}

// shortened cuts s to a width, so that what follows it on the line stays in view.
func shortened(s string, width int) string {
	if s = text.Line(s); draw.Width(s) <= width {
		return s
	}
	for end, used := 0, 0; end < len(s); {
		size, cells := draw.Next(s[end:])
		if used += cells; used >= width {
			return s[:end] + "…"
		}
		end += size
	}
	return s
}
