package ui

import (
	"cmp"
	"context"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// detailPage shows everything about one attempt, live or from history.
type detailPage struct {
	pager
	s       *session
	known   model.Detail // the latest seen; it outlasts the fleet's row
	problem error        // why it could not be described
	whole   *wire.Whole  // recalled through the socket
	asked   wire.State   // the state in which it was last asked for
	mine    *spawned     // set when this session started it
}

func newDetailPage(s *session, row model.Delegation) *detailPage {
	p := &detailPage{s: s}
	p.known.Delegation, p.known.Standing = row.Delegation, row.Standing
	p.mine = s.spawnedAs(row.Ref)
	return p
}

func (p *detailPage) scope() scope { return p.scopeOr(inDetail) }

func (p *detailPage) follows() wire.Ref {
	if p.known.Admission == 0 {
		return wire.Ref{}
	}
	return p.known.Ref
}

func (p *detailPage) work() (model.Delegation, string) {
	if p.known.Admission == 0 {
		return p.known.Row(), "the hub has not reported this delegation yet"
	}
	return p.known.Row(), ""
}

func (p *detailPage) settle(*app) tea.Cmd {
	if p.known.Admission == 0 { // a stock socket told only the id
		row, found := p.s.fleet.Find(p.known.Ref)
		if !found {
			return nil
		}
		p.known.Ref = row.Ref
	}
	if detail, found := p.s.fleet.Detail(p.known.Ref); found && (detail.Loaded || !p.known.Loaded) {
		p.known = detail
	} else if found {
		p.known.Delegation, p.known.Standing = detail.Delegation, detail.Standing
	}
	if p.asked != "" && p.asked.Live() == p.known.State.Live() {
		return nil
	}
	p.asked = cmp.Or(p.known.State, wire.StateLost)
	return tea.Batch(p.describe(), p.recall())
}

// describe is for the error, which following a row does not give.
func (p *detailPage) describe() tea.Cmd {
	if p.known.Loaded {
		return nil
	}
	ref := p.known.Ref
	return p.s.call(func(ctx context.Context) step {
		detail, err := p.s.Source.Describe(ctx, ref)
		return func(*app) tea.Cmd {
			if p.problem = err; err == nil && !p.known.Loaded {
				p.known.Detail, p.known.Loaded = detail, true
			}
			return nil
		}
	})
}

func (p *detailPage) recall() tea.Cmd {
	if p.mine != nil || p.s.whyNoWrites() != "" || p.s.access.Socket != model.SocketOurs {
		return nil
	}
	ref := p.known.Ref
	return p.s.call(func(ctx context.Context) step {
		whole, err := p.s.Commands.Recall(ctx, ref)
		if err != nil {
			return nil // the excerpts stay, and are labelled as such
		}
		return func(*app) tea.Cmd {
			if p.whole == nil || whole.Outcome != nil {
				p.whole = &whole
			}
			return nil
		}
	})
}

// detail is what is known, with whole texts in place of excerpts where they could be had.
func (p *detailPage) detail() model.Detail {
	detail, whole := p.known, p.whole
	if p.mine != nil {
		whole = &p.mine.Whole
	}
	if whole == nil {
		return detail
	}
	if prompt := whole.Request.Prompt; prompt != "" {
		detail.Prompt, detail.PromptBytes = prompt, len(prompt)
	}
	if outcome := whole.Outcome; outcome != nil {
		detail.Result, detail.Error = wire.Text(outcome.Result), cmp.Or(wire.Text(outcome.Error), detail.Error)
		if detail.State.Live() {
			detail.State, detail.Standing = wire.State(outcome.Status), model.Standing{}
		}
	}
	return detail
}

func (p *detailPage) copies() []clip {
	detail := p.detail()
	return append(textClips(&detail), nameClips(detail.Ref, jsonClip(detail))...)
}

func (p *detailPage) save() (string, saver) {
	return "delegation", saveDetail(p.detail())
}

func (p *detailPage) draw(_ *app, area draw.Area) {
	detail := p.detail()
	frame := draw.Frame{Style: theme.Border, Title: refTitle(detail.Ref)}
	p.show(area, frame, func(d *document) {
		if _, found := p.s.fleet.Delegation(detail.Ref); p.s.Player != nil && !found {
			d.text(theme.Warn, "It is not in the recording at this point.")
			return
		}
		p.s.writeDetail(d, &detail)
		if p.problem != nil && !detail.Loaded {
			d.gap()
			d.text(theme.Warn, "Details could not be read: "+p.problem.Error())
		}
		if p.mine != nil && p.mine.problem != nil {
			d.gap()
			d.text(theme.Warn, "The whole result could not be read: "+p.mine.problem.Error())
		}
	})
}

func (a *app) parentRef() wire.Ref {
	d, _ := a.selectedWork()
	return cmp.Or(d.Parent, d.RetryOf)
}

func (a *app) hasParent() bool { return a.parentRef() != wire.Ref{} }

func (a *app) whyNoParent() string {
	if !a.hasParent() {
		return "this delegation has no parent"
	}
	return ""
}

func (a *app) openParent() tea.Cmd { return a.openRef(a.parentRef()) }

// openRef opens an attempt whether or not the fleet still has its row.
func (a *app) openRef(ref wire.Ref) tea.Cmd {
	row, found := a.session.fleet.Delegation(ref)
	if !found {
		row.Ref = ref
	}
	return a.push(newDetailPage(a.session, row))
}
