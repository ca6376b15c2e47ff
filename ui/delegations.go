package ui

import (
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// A cursor that the user left on the top row goes back to the top once its row has been over, or pushed
// off the first screen, for this long. Otherwise a dashboard left alone would scroll away after the first row that it showed.
const idleCursorReturns = 5 * time.Second

// workPage lists delegations.
type workPage struct {
	list[wire.Ref, model.Delegation]
	s     *session
	title string
	tree  bool

	overSince time.Time // when the cursor's row was first seen to have ended, gone or sunk
}

func refOf(d *model.Delegation) wire.Ref { return d.Ref }

func newWorkPage(s *session) *workPage {
	p := &workPage{s: s, title: "Delegations"}
	p.noun, p.key, p.columns, p.complete = "delegation", refOf, s.workColumns(), completer[model.Delegation](s)
	p.query = func(filter string, by ordering) (rows[wire.Ref, model.Delegation], error) {
		if p.tree {
			return fleetQuery(s.fleet.DelegationTree)(filter, by)
		}
		return fleetQuery(s.fleet.Delegations)(filter, by)
	}
	p.reload()
	return p
}

func (p *workPage) scope() scope { return inDelegations }

func (p *workPage) settle(*app) tea.Cmd {
	d, why := p.selected()
	switch now := p.s.clock.Now(); {
	case p.moved, p.state == unplaced, why == "" && p.top == 0 && (d.State.Live() || d.Stop == wire.StopRequested):
		p.overSince = time.Time{}
	case why != "" && p.s.Player != nil: // a seek took it away
		p.place(0)
	case p.overSince.IsZero():
		p.overSince = now
	case now.Sub(p.overSince) >= idleCursorReturns:
		p.place(0)
		p.top, p.overSince = 0, time.Time{}
	}
	return nil
}

// adopt gives an untouched cursor to work that was just started, so that it is there on the way back from its details.
func (p *workPage) adopt(ref wire.Ref) {
	if !p.moved && p.source == "" && ref.Admission != 0 && ref.Boot == p.s.fleet.Link().Boot {
		p.cursor, p.state, p.moved = ref, holding, true
	}
}

func (p *workPage) work() (model.Delegation, string) { return p.selected() }

func (p *workPage) open(a *app) tea.Cmd {
	d, _ := p.selected()
	return a.push(newDetailPage(p.s, d))
}

func (p *workPage) copies() []clip { return p.s.workClips(p.selected()) }

func (p *workPage) save() (string, saver) { return "delegations", saveRows(p.all()) }

func (p *workPage) draw(a *app, area draw.Area) {
	look := listLook[model.Delegation]{Frame: titled(p.title), empty: "Nothing is in flight", advice: "Work appears here as soon as the hub admits it."}
	if p.s.whyReadOnly() == "" {
		look.advice = "Press " + a.keys.key("new") + " to start a delegation."
	}
	if earlier := p.s.fleet.Counts().Earlier; earlier > 0 {
		phrase := text.Count(earlier) + " earlier, details unavailable"
		look.Foot, look.empty = draw.Styled(theme.Warn, phrase), phrase
		look.advice = "A stock hub does not list work that began before this dashboard connected; inflight hub does."
	}
	if len(p.s.marks) > 0 {
		look.marked = func(d *model.Delegation) bool { return p.s.marks[d.Ref] }
		look.Foot = draw.Styled(theme.Accent|theme.Bold, text.Count(len(p.s.marks))+" marked")
		if hidden := p.hiddenMarks(); hidden > 0 {
			look.Foot = look.Foot.Add(theme.Warn, ", "+text.Count(hidden)+" hidden by the filter")
		}
	}
	p.show(a, area, look)
}

func (p *workPage) hiddenMarks() (hidden int) {
	if p.source == "" {
		return 0
	}
	for ref := range p.s.marks {
		if _, listed := p.rows.Index(ref); !listed {
			hidden++
		}
	}
	return hidden
}

// workList returns the list of a page in scope inDelegations.
func (a *app) workList() *workPage {
	if o, ok := a.page().(*overview); ok {
		return o.workPage
	}
	return a.page().(*workPage)
}

func (a *app) toggleTree() tea.Cmd {
	p := a.workList()
	p.tree = !p.tree
	if p.reload(); p.tree {
		return a.inform("Children are shown under their parents.")
	}
	return a.inform("The list is flat.")
}

func (a *app) whyNotMark() string {
	d, why := a.selectedWork()
	if why == "" && !d.State.Live() && !a.session.marks[d.Ref] {
		return d.Label() + " has ended; marks are for live work"
	}
	return why
}

func (a *app) toggleMark() tea.Cmd {
	d, _ := a.selectedWork()
	if marks := a.session.marks; marks[d.Ref] {
		delete(marks, d.Ref)
	} else {
		marks[d.Ref] = true
	}
	return nil
}

func (a *app) markAll() tea.Cmd {
	s := a.session
	clear(s.marks)
	for _, d := range a.workList().all() {
		if d.State.Live() {
			s.marks[d.Ref] = true
		}
	}
	if len(s.marks) == 0 {
		return a.refuse("there is no live delegation here to mark")
	}
	return nil
}

type workColumn = column[*model.Delegation]

func (s *session) workColumns() []workColumn {
	return []workColumn{
		s.stateColumn(),
		{title: "ID", sortBy: "id", width: 8, share: 20, text: treeID},
		{title: "FROM", sortBy: "from", width: 4, share: 12, from: 108, text: func(d *model.Delegation) (theme.Style, string) {
			return theme.Muted, string(d.From.In(d.Namespace))
		}},
		{title: "TO", sortBy: "to", width: 4, share: 14, text: workerCell},
		{title: "AGE", sortBy: "duration", width: 6, right: true, text: s.durationCell},
		{title: "LEFT", sortBy: "left", width: 7, from: 72, until: 96, paint: s.paintDeadline},
		{title: "DEADLINE", sortBy: "left", width: 16, from: 96, paint: s.paintDeadline},
		{title: "CHANGES", sortBy: "changes", width: 7, from: 140, right: true, text: changesCell},
		{title: "TOKENS", sortBy: "tokens", width: 6, from: 160, right: true, text: tokensCell},
		{title: "PROMPT", sortBy: "prompt", width: 24, share: 20, from: 180, text: promptCell},
		{title: "NOW", sortBy: "activity", text: s.nowOf},
	}
}

func (s *session) stateColumn() workColumn {
	return workColumn{title: "STATE", sortBy: "state", width: 9, share: 25, text: func(d *model.Delegation) (theme.Style, string) {
		b := s.badgeOf(d)
		return b.style, b.label
	}}
}

func quietIfEnded(d *model.Delegation) theme.Style {
	if d.State.Live() {
		return theme.Plain
	}
	return theme.Muted
}

func treeID(d *model.Delegation) (theme.Style, string) {
	if d.Depth == 0 {
		return quietIfEnded(d), string(d.ID)
	}
	branch := "├ "
	if d.Last {
		branch = "└ "
	}
	return quietIfEnded(d), strings.Repeat("  ", min(d.Depth-1, 8)) + branch + string(d.ID)
}

func workerCell(d *model.Delegation) (theme.Style, string) {
	return quietIfEnded(d), string(d.To.In(d.Namespace))
}

func promptCell(d *model.Delegation) (theme.Style, string) { return theme.Muted, d.Summary }

func tokensCell(d *model.Delegation) (theme.Style, string) {
	return theme.Muted, tokens(d.Usage.Tokens)
}

func changesCell(d *model.Delegation) (theme.Style, string) {
	if d.Changes == 0 {
		return theme.Muted, ""
	}
	return quietIfEnded(d), text.Count(d.Changes)
}

func (s *session) durationCell(d *model.Delegation) (theme.Style, string) {
	if length, known := d.Duration(s.now()); known {
		return quietIfEnded(d), text.Span(length)
	}
	return theme.Muted, "?"
}

func (s *session) paintDeadline(cell draw.Area, d *model.Delegation) {
	if !d.State.Live() || d.Deadline.IsZero() {
		return
	}
	left, used := d.Deadline.Sub(s.now()), 0.0
	if whole := d.Deadline.Sub(d.Started.Time); !d.Started.IsZero() && whole > 0 {
		used = 1 - float64(left)/float64(whole)
	}
	style, phrase := theme.Active, draw.Styled(theme.Muted, text.Span(left))
	switch {
	case left <= 0:
		style, phrase = theme.Bad, draw.Styled(theme.Bad, "over")
	case used >= 0.8:
		style, phrase[0].Style = theme.Warn, theme.Warn
	}
	if cell.Right(phrase); cell.W > 8 {
		bar(cell.Sub(0, 0, cell.W-7, 1), used, style, '━', '─')
	} else { // the bar stands upright, to leave room for the reason
		cell.Text(0, style, sparkLevels[int(min(max(used, 0), 1)*float64(len(sparkLevels)-1))])
	}
}
