package ui

import (
	"context"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// cancelKind says how a cancel that has not come to its end was sent.
type cancelKind uint8

const (
	notCancelling cancelKind = iota
	cancelledAlone
	cancelledInBulk
)

const dialogLedgerLines = 8

func (s *session) whyNotAct(act wire.Act) string {
	if why := s.whyReadOnly(); why != "" {
		return why
	}
	return why(s.fleet.CanAct(s.access, act))
}

func (s *session) whyNotCancel(target model.Delegation) string {
	if why := s.whyNotAct(wire.Act{Kind: wire.ActCancel, Ref: target.Ref}); why != "" {
		return why
	}
	switch _, listed := s.fleet.Delegation(target.Ref); {
	case !listed && !target.State.Live():
		return target.Label() + " has already ended"
	case s.cancelling[target.Ref] != notCancelling:
		return target.Label() + " is already being cancelled"
	}
	return ""
}

func (a *app) hasMarks() bool { return a.page().scope() == inDelegations && len(a.session.marks) > 0 }

func (a *app) whyNotCancel() string {
	if a.hasMarks() {
		return a.session.whyNotAct(wire.Act{Kind: wire.ActCancel})
	}
	target, why := a.selectedWork()
	if why != "" {
		return why
	}
	return a.session.whyNotCancel(target)
}

func (a *app) cancel() tea.Cmd {
	if a.hasMarks() {
		return a.cancelMarked()
	}
	s := a.session
	target, _ := a.selectedWork()
	return a.ask(&confirmation{
		title: "Cancel " + target.Label() + "?", verb: "cancel it", about: target.Ref, reason: reasonField(),
		blocked: func() string { return s.whyNotCancel(target) },
		write: func(d *document) {
			detail := s.writeTarget(d, target)
			s.writeChildren(d, &detail)
			d.gap()
			s.writeLedger(d, &detail, dialogLedgerLines, "a cancel undoes nothing")
		},
		confirm: func(_ *app, reason string) tea.Cmd { return s.sendCancel(target.Ref, reason) },
	})
}

// writeTarget says which delegation a dialog is about, as it is now.
func (s *session) writeTarget(d *document, target model.Delegation) model.Detail {
	detail, found := s.fleet.Detail(target.Ref)
	if found {
		target.Delegation, target.Standing = detail.Delegation, detail.Standing
	}
	detail.Delegation = target.Delegation
	s.writeStanding(d, &target)
	age := ""
	if length, known := target.Duration(s.now()); known {
		age = text.Span(length)
	}
	d.fact("Route", theme.Plain, joined(", ", route(&target.Delegation), text.Prefixed("for ", age)))
	d.fact("Prompt", theme.Plain, target.Summary)
	return detail
}

func (s *session) writeChildren(d *document, detail *model.Detail) {
	children := s.fleet.Descendants(detail.Ref)
	if len(children) == 0 {
		return
	}
	title := "Ends with it"
	if !s.access.Info.Operator {
		title = "Its children, which end only if its worker cancels them"
	}
	d.heading(title, text.Plural(len(children), "child delegation"))
	s.writeWork(d, children)
}

func (s *session) sendCancel(ref wire.Ref, reason string) tea.Cmd {
	s.cancelling[ref] = cancelledAlone
	return s.call(func(ctx context.Context) step {
		_, err := s.Commands.Act(ctx, wire.Act{Kind: wire.ActCancel, Ref: ref, Reason: reason})
		return func(a *app) tea.Cmd {
			if err == nil {
				return nil
			}
			delete(s.cancelling, ref)
			a.notices.latest = nil // someone else's cancel may have been reported as ours
			err = unanswered(err)
			return a.fail(wasNot(ref.Label(), "cancelled", err), err)
		}
	})
}

// followCancels reports a cancel only once the hub has shown how it came out.
func (s *session) followCancels(a *app) {
	for ref, kind := range s.cancelling {
		d, listed := s.fleet.Delegation(ref)
		if listed && (d.State.Live() || d.Stop == wire.StopRequested) {
			continue
		}
		if delete(s.cancelling, ref); !listed || kind == cancelledInBulk {
			continue
		}
		switch {
		case d.State == wire.StateLost:
			a.say(theme.Warn, ref.Label()+" is lost, and it may not have stopped: check "+s.short(d.To)+".")
		case d.State != wire.StateCancelled:
			a.say(theme.Warn, ref.Label()+" ended before the cancel reached it: "+string(d.State)+".")
		case d.Stop == wire.StopConfirmed:
			a.succeed(ref.Label() + " has stopped: no process of it is left.")
		default:
			a.say(theme.Warn, ref.Label()+" is cancelled, but its stop is unconfirmed: check "+s.short(d.To)+".")
		}
	}
}

func (a *app) cancelMarked() tea.Cmd {
	s, hidden := a.session, a.workList().hiddenMarks()
	var targets []model.Delegation
	for ref := range s.marks {
		if d, listed := s.fleet.Delegation(ref); listed && d.State.Live() {
			targets = append(targets, d)
		}
	}
	over := len(s.marks) - len(targets)
	if len(targets) == 0 {
		clear(s.marks)
		return a.refuse("everything that was marked has ended; the marks are cleared")
	}
	// Children go first: each then has an outcome of its own.
	slices.SortFunc(targets, func(a, b model.Delegation) int { return int(int64(b.Admission - a.Admission)) })
	var listing document
	s.writeBulkTargets(&listing, targets)
	return a.ask(&confirmation{
		title: "Cancel " + text.Plural(len(targets), "delegation") + "?", verb: "cancel " + text.Count(len(targets)), reason: reasonField(),
		blocked: func() string { return s.whyNotAct(wire.Act{Kind: wire.ActCancel}) },
		write: func(d *document) {
			if hidden > 0 {
				d.text(theme.Warn, text.Count(hidden)+" of the marked are hidden by the filter.")
			}
			if over > 0 {
				d.text(theme.Muted, text.Count(over)+" of the marked have ended, and are left out.")
			}
			d.lines = append(d.lines, listing.lines...)
		},
		confirm: func(a *app, reason string) tea.Cmd {
			clear(s.marks)
			return a.startBulk(targets, reason)
		},
	})
}

func (s *session) writeBulkTargets(d *document, targets []model.Delegation) {
	changed, unmarked := 0, map[wire.Ref]bool{}
	var children []model.Delegation
	for _, target := range targets {
		changed += min(target.Changes, 1)
		for _, child := range s.fleet.Descendants(target.Ref) {
			if !s.marks[child.Ref] && !unmarked[child.Ref] {
				unmarked[child.Ref], children = true, append(children, child)
			}
		}
	}
	if changed > 0 {
		d.line(draw.Styled(theme.Plain, text.Count(changed)+" may have made changes, which a cancel leaves."))
	}
	if len(children) > 0 {
		d.heading("Ends with them", text.Plural(len(children), "unmarked child delegation"))
		s.writeWork(d, children)
	}
	d.heading("Marked", "")
	s.writeWork(d, targets)
}
