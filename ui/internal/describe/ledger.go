package describe

import (
	"slices"
	"strings"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// Ledger lists what it may have changed. With a limit it keeps to that many lines, the latest.
func Ledger(s *session.Session, d *widget.Document, detail *model.Detail, limit int, note string) {
	title, entries := "Changed", detail.Ledger
	if detail.State.Live() {
		title = "Changed so far"
	}
	if total := len(entries) + detail.LedgerCut; limit > 0 && total > min(limit, len(entries)) {
		entries = latestEntries(entries, limit)
		note = text.Joined("; ", text.Count(len(entries))+" of "+text.Count(total)+" shown", note)
	}
	d.Line(draw.Styled(theme.Bold, title).Add(theme.Muted, "  "+note))
	switch {
	case limit == 0 && detail.LedgerCut > 0:
		d.Text(theme.Warn, "  The ledger was cut: "+text.Count(detail.LedgerCut)+" more are not listed.")
	case len(entries) == 0:
		d.Item(draw.Styled(theme.Plain, "  "), theme.Muted, whyNoLedger(s, detail))
	}
	for _, entry := range entries {
		b, what := entryBadge(entry), ledgerWords(entry.ToolCall, detail.Withheld)
		lead := draw.Styled(b.Style, "  "+b.Label+" ").Add(theme.Muted, draw.Pad(string(entry.Kind), 8)+" ")
		note := ledgerNote(s, detail, entry)
		if limit > 0 {
			room := d.Width - lead.Width()
			d.Line(lead.Add(theme.Plain, widget.Shortened(what, max(room-len(note), room/2))).Add(b.Style, note)) // a long note is cut in turn
			continue
		}
		d.Item(lead, theme.Plain, what)
		if last := &d.Lines[len(d.Lines)-1]; last.Width()+len(note) <= d.Width {
			*last = last.Add(b.Style, note)
		} else {
			d.Line(draw.Styled(b.Style, draw.Pad("", lead.Width())+strings.TrimSpace(note)))
		}
	}
}

// latestEntries keeps limit of them. Denied calls changed nothing, so they are the first to go.
func latestEntries(entries []wire.LedgerEntry, limit int) []wire.LedgerEntry {
	excess := len(entries) - limit
	entries = slices.DeleteFunc(slices.Clone(entries), func(entry wire.LedgerEntry) bool {
		drop := entry.Denied && excess > 0
		if drop {
			excess--
		}
		return drop
	})
	return entries[max(excess, 0):]
}

// entryBadge gives no tick to a call whose effect is not known.
func entryBadge(entry wire.LedgerEntry) Badge {
	if text.ExitUnknown(entry) || entry.Kind == wire.ToolSubagent && entry.Status == wire.StepCompleted {
		return Badge{Style: theme.Muted, Label: "?"}
	}
	return StepBadge(entry.Status)
}

func ledgerNote(s *session.Session, detail *model.Detail, entry wire.LedgerEntry) string {
	switch outcome := text.CallOutcome(entry, detail.State.Live()); {
	case outcome != "":
		return "  " + outcome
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
	return "  for " + text.Span(s.Now().Sub(entry.Started.Time))
}

func ledgerWords(call wire.ToolCall, withheld bool) string {
	paths := slices.DeleteFunc(slices.Clone(call.Paths), func(path string) bool { return strings.Contains(call.Title, path) })
	switch {
	case withheld && call.Title == "":
		return "(withheld)"
	case len(call.Paths) > 0 && call.Kind != wire.ToolExecute && call.Kind != wire.ToolOther:
		return strings.Join(call.Paths, ", ")
	}
	return text.Joined("  ", call.Title, strings.Join(paths, ", "))
}

// whyNoLedger never says that nothing changed unless a worker has said so.
func whyNoLedger(s *session.Session, detail *model.Detail) string {
	switch {
	case s.Fleet.Link().Stock:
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
