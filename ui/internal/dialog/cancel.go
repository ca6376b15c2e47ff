package dialog

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/describe"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

const dialogLedgerLines = 8

func hasMarks(host session.Host) bool {
	return host.Page().Kind().Has(session.MarksWork) && len(host.Session().Marks) > 0
}

// WhyNotCancel guards [Cancel].
func WhyNotCancel(host session.Host) string {
	if hasMarks(host) {
		return host.Session().WhyNotAct(wire.Act{Kind: wire.ActCancel})
	}
	target, why := session.SelectedWork(host)
	if why != "" {
		return why
	}
	return host.Session().WhyNotCancel(target)
}

// Cancel asks about the marked delegations, or else the selected one.
func Cancel(host session.Host) tea.Cmd {
	if hasMarks(host) {
		return cancelMarked(host)
	}
	s := host.Session()
	target, _ := session.SelectedWork(host)
	return host.Open(&Confirmation{
		Title: "Cancel " + target.Label() + "?", Verb: "cancel it", About: target.Ref, reason: reasonField(),
		blocked: func() string { return s.WhyNotCancel(target) },
		Write: func(d *widget.Document) {
			detail := writeTarget(s, d, target)
			writeChildren(s, d, &detail)
			d.Gap()
			if detail.Queued {
				d.Text(theme.Muted, "It has not started, so it has changed nothing.")
				return
			}
			if !detail.WorkerAwayUntil.IsZero() {
				d.Text(theme.Warn, "The cancel will be "+text.Stored(detail.WorkerAwayUntil)+".")
			}
			describe.Ledger(s, d, &detail, dialogLedgerLines, "a cancel undoes nothing")
		},
		Confirm: func(_ session.Host, reason string) tea.Cmd { return s.SendCancel(target.Ref, reason) },
	})
}

// writeTarget says which delegation a dialog is about, as it is now.
func writeTarget(s *session.Session, d *widget.Document, target model.Delegation) model.Detail {
	detail, found := s.Fleet.Detail(target.Ref)
	if found {
		target.Delegation, target.Standing = detail.Delegation, detail.Standing
	}
	detail.Delegation = target.Delegation
	describe.Standing(s, d, &target)
	age := ""
	if length, known := target.Duration(s.Now()); known {
		age = text.Span(length)
	}
	d.Fact("Route", theme.Plain, text.Joined(", ", describe.Route(&target.Delegation), text.Prefixed("for ", age)))
	d.Fact("Prompt", theme.Plain, target.Summary)
	return detail
}

func writeChildren(s *session.Session, d *widget.Document, detail *model.Detail) {
	children := s.Fleet.Descendants(detail.Ref)
	if len(children) == 0 {
		return
	}
	title := "Ends with it"
	if !s.Access.Info.Operator {
		title = "Its children, which end only if its worker cancels them"
	}
	d.Heading(title, text.Plural(len(children), "child delegation"))
	describe.Work(s, d, children)
}

func cancelMarked(host session.Host) tea.Cmd {
	s, hidden := host.Session(), host.Page().(session.MarkLister).HiddenMarks()
	var targets []model.Delegation
	for ref := range s.Marks {
		if d, listed := s.Fleet.Delegation(ref); listed && d.State.Live() {
			targets = append(targets, d)
		}
	}
	over := len(s.Marks) - len(targets)
	if len(targets) == 0 {
		clear(s.Marks)
		return host.Warn("everything that was marked has ended; the marks are cleared")
	}
	slices.SortFunc(targets, func(a, b model.Delegation) int { return int(int64(b.Admission - a.Admission)) })
	var listing widget.Document
	writeBulkTargets(s, &listing, targets)
	return host.Open(&Confirmation{
		Title: "Cancel " + text.Plural(len(targets), "delegation") + "?", Verb: "cancel " + text.Count(len(targets)), reason: reasonField(),
		blocked: func() string { return s.WhyNotAct(wire.Act{Kind: wire.ActCancel}) },
		Write: func(d *widget.Document) {
			if hidden > 0 {
				d.Text(theme.Warn, text.Count(hidden)+" of the marked are hidden by the filter.")
			}
			if over > 0 {
				d.Text(theme.Muted, text.Count(over)+" of the marked have ended, and are left out.")
			}
			d.Lines = append(d.Lines, listing.Lines...)
		},
		Confirm: func(host session.Host, reason string) tea.Cmd {
			clear(s.Marks)
			return startBulk(host, targets, reason)
		},
	})
}

func writeBulkTargets(s *session.Session, d *widget.Document, targets []model.Delegation) {
	changed, unmarked := 0, map[wire.Ref]bool{}
	var children []model.Delegation
	for _, target := range targets {
		changed += min(target.Changes, 1)
		for _, child := range s.Fleet.Descendants(target.Ref) {
			if !s.Marks[child.Ref] && !unmarked[child.Ref] {
				unmarked[child.Ref], children = true, append(children, child)
			}
		}
	}
	if changed > 0 {
		d.Line(draw.Styled(theme.Plain, text.Count(changed)+" may have made changes, which a cancel leaves."))
	}
	if len(children) > 0 {
		d.Heading("Ends with them", text.Plural(len(children), "unmarked child delegation"))
		describe.Work(s, d, children)
	}
	d.Heading("Marked", "")
	describe.Work(s, d, targets)
}

// OffersCancel reports whether there is live work to cancel: the marked rows, or the selected one.
func OffersCancel(host session.Host) bool {
	d, why := session.SelectedWork(host)
	return hasMarks(host) || why == "" && d.State.Live()
}
