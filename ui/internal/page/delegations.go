package page

import (
	"regexp"
	"strings"
	"time"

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

// IdleCursorReturns is how long a cursor left on the top row follows a row that is over, or pushed off the
// first screen, before it goes back to the top. Otherwise a dashboard left alone would scroll away after its first row.
const IdleCursorReturns = 5 * time.Second

// Delegations is the kind of [NewDelegations], and of an agent's work.
var Delegations = session.Kind{Name: "Delegations", Traits: session.List | session.OnWork | session.MarksWork}

// workPage lists delegations.
type workPage struct {
	list[wire.Ref, model.Delegation]
	title string
	tree  bool

	overSince time.Time // when the cursor's row was first seen to have ended, gone or sunk
	liveRow   wire.Ref  // the cursor's row, while that is live
	liveAt    int
}

func refOf(d *model.Delegation) wire.Ref { return d.Ref }

func newWorkPage(s *session.Session) *workPage {
	p := &workPage{title: "Delegations"}
	p.s, p.noun, p.fileName, p.Columns = s, "delegation", "delegations", workColumns(s)
	p.keyOf, p.open, p.clips, p.complete = refOf, openDetail, workClips(s), completer[model.Delegation](s)
	p.marked = func(d *model.Delegation) bool { return s.Marks[d.Ref] }
	p.query = func(filter string, by widget.Ordering) (rows[wire.Ref, model.Delegation], error) {
		if p.tree {
			return fleetQuery(s.Fleet.DelegationTree)(filter, by)
		}
		return fleetQuery(s.Fleet.Delegations)(filter, by)
	}
	p.reload()
	return p
}

func (p *workPage) Kind() session.Kind { return Delegations }

func (p *workPage) Settle(session.Host) tea.Cmd {
	d, why := p.selected()
	if why == "" && d.State.Live() {
		p.liveRow, p.liveAt = d.Ref, p.at
	} else if why == "" && d.Ref == p.liveRow {
		p.sank, p.sankFrom, p.liveRow = p.at >= p.top+p.height, p.liveAt, wire.Ref{}
	}
	switch now := p.s.Clock.Now(); {
	case p.moved, p.state == unplaced, why == "" && p.top == 0 && (d.State.Live() || d.Stop == wire.StopRequested):
		p.overSince = time.Time{}
	case why != "" && p.s.Player != nil: // a seek took it away
		p.place(0)
	case p.overSince.IsZero():
		p.overSince = now
	case now.Sub(p.overSince) >= IdleCursorReturns:
		p.place(0)
		p.top, p.overSince = 0, time.Time{}
	}
	return nil
}

// adopt gives an untouched cursor to work that was just started, so that it is there on the way back from its details.
func (p *workPage) adopt(ref wire.Ref) {
	if !p.moved && p.filter == "" && ref.Admission != 0 && ref.Boot != "" {
		p.cursor, p.state, p.moved = ref, holding, true
	}
}

func (p *workPage) Work() (model.Delegation, string) { return p.selected() }

func (p *workPage) Draw(host session.Host, area draw.Area) {
	look := listLook{Frame: widget.Titled(p.title), empty: "Nothing is in flight", advice: "Work appears here as soon as the hub admits it."}
	if p.s.WhyReadOnly() == "" {
		look.advice = "Press " + host.Keys().Key("new") + " to start a delegation."
	}
	if earlier := p.s.Fleet.Counts().Earlier; earlier > 0 {
		phrase := text.Count(earlier) + " earlier, details unavailable"
		look.Foot, look.empty = draw.Styled(theme.Warn, phrase), phrase
		look.advice = "A stock hub does not list work that began before this dashboard connected; inflight hub does."
	}
	if len(p.s.Marks) > 0 {
		look.Foot = draw.Styled(theme.Accent|theme.Bold, text.Count(len(p.s.Marks))+" marked")
		if hidden := p.HiddenMarks(); hidden > 0 {
			look.Foot = look.Foot.Add(theme.Warn, ", "+text.Count(hidden)+" hidden by the filter")
		}
	}
	p.show(host, area, look)
}

func (p *workPage) HiddenMarks() (hidden int) {
	if p.filter == "" {
		return 0
	}
	for ref := range p.s.Marks {
		if _, listed := p.rows.Index(ref); !listed {
			hidden++
		}
	}
	return hidden
}

// workListOf returns the list of a page with the trait MarksWork.
func workListOf(host session.Host) *workPage {
	if o, ok := host.Page().(*overview); ok {
		return o.workPage
	}
	return host.Page().(*workPage)
}

// ToggleTree switches between children under their parents and a flat list.
func ToggleTree(host session.Host) tea.Cmd {
	p := workListOf(host)
	p.tree = !p.tree
	p.reload()
	if p.tree {
		return host.Inform("Children are shown under their parents.")
	}
	return host.Inform("The list is flat.")
}

// WhyNotMark allows only live work to be marked.
func WhyNotMark(host session.Host) string {
	d, why := session.SelectedWork(host)
	if why == "" && !d.State.Live() && !host.Session().Marks[d.Ref] {
		return d.Label() + " has ended; marks are for live work"
	}
	return why
}

// ToggleMark marks or unmarks the selected row.
func ToggleMark(host session.Host) tea.Cmd {
	d, _ := session.SelectedWork(host)
	if marks := host.Session().Marks; marks[d.Ref] {
		delete(marks, d.Ref)
	} else {
		marks[d.Ref] = true
	}
	return nil
}

// MarkAll replaces the marks with every live row that the filter matches.
func MarkAll(host session.Host) tea.Cmd {
	s := host.Session()
	clear(s.Marks)
	for _, d := range workListOf(host).all() {
		if d.State.Live() {
			s.Marks[d.Ref] = true
		}
	}
	if len(s.Marks) == 0 {
		return host.Warn("there is no live delegation here to mark")
	}
	return nil
}

type workColumn = widget.Column[*model.Delegation]

func workColumns(s *session.Session) []workColumn {
	return []workColumn{
		stateColumn(s),
		taskColumn("id"),
		{Title: "ID", SortBy: "id", Width: 8, Share: 20, From: promptApart, Text: treeID},
		{Title: "FROM", SortBy: "from", Width: 4, Share: 12, From: 130, Text: func(d *model.Delegation) (theme.Style, string) {
			return theme.Muted, string(d.From.In(d.Namespace))
		}},
		{Title: "TO", SortBy: "to", Width: 4, Share: 14, Text: workerCell},
		{Title: "AGE", SortBy: "duration", Width: 6, Right: true, Text: cell(s, durationCell)},
		{Title: "LEFT", SortBy: "left", Width: 7, From: 88, Until: 118, Paint: painter(s, paintDeadline)},
		{Title: "DEADLINE", SortBy: "left", Width: 16, From: 118, Paint: painter(s, paintDeadline)},
		{Title: "CHANGES", SortBy: "changes", Width: 7, From: 150, Right: true, Text: changesCell},
		{Title: "MODE", Width: 4, Share: 14, From: 120, Text: describe.Mode},
		{Title: "CONTEXT", Width: 7, From: 170, Right: true, Text: describe.ContextShare},
		{Title: "TOKENS", SortBy: "tokens", Width: 6, From: 170, Right: true, Text: tokensCell},
		{Title: "PROMPT", SortBy: "prompt", Width: 24, Share: 20, From: promptApart, Text: promptCell},
		{Title: "NOW", SortBy: "activity", Until: roomForBranch, Text: cell(s, nowWithoutBranch)},
		{Title: "NOW", SortBy: "activity", From: roomForBranch, Text: cell(s, describe.Now)},
	}
}

// roomForBranch is the narrowest table whose last column can hold a branch's name. Cut short, it would only hide the result.
const roomForBranch = 96

func nowWithoutBranch(s *session.Session, d *model.Delegation) (theme.Style, string) {
	row := *d
	row.Branch = ""
	return describe.Now(s, &row)
}

func stateColumn(s *session.Session) workColumn {
	return workColumn{Title: "STATE", SortBy: "state", Width: 9, Share: 25, Text: func(d *model.Delegation) (theme.Style, string) {
		b := describe.BadgeOf(s, d)
		return b.Style, b.Label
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

// promptApart is the narrowest table with room for the id and the prompt in columns of their own.
const promptApart = 180

var randomID = regexp.MustCompile(`^(?:d-([[:xdigit:]]{4})[[:xdigit:]]{8}|([[:xdigit:]]{4})[[:xdigit:]]{4}-[[:xdigit:]-]{27})$`)

// taskColumn has the id and the prompt together. A random id says nothing, so its first digits are enough.
func taskColumn(sortBy string) workColumn {
	line := func(d *model.Delegation) draw.Line {
		style, id := treeID(d)
		if digits := randomID.FindStringSubmatch(string(d.ID)); digits != nil && d.Summary != "" {
			return draw.Styled(theme.Muted, strings.TrimSuffix(id, string(d.ID))+digits[1]+digits[2]+" ").Add(style, d.Summary)
		}
		return draw.Styled(style, id).Add(theme.Muted, text.Prefixed(" ", d.Summary))
	}
	return workColumn{
		Title: "TASK", SortBy: sortBy, Width: 8, Share: 31, Until: promptApart,
		Text:  func(d *model.Delegation) (theme.Style, string) { return theme.Plain, line(d).String() },
		Paint: func(cell draw.Area, d *model.Delegation) { cell.Line(0, line(d)) },
	}
}

func workerCell(d *model.Delegation) (theme.Style, string) {
	if d.To == "" {
		return theme.Muted, d.Target.String()
	}
	return quietIfEnded(d), string(d.To.In(d.Namespace))
}

func promptCell(d *model.Delegation) (theme.Style, string) { return theme.Muted, d.Summary }

func tokensCell(d *model.Delegation) (theme.Style, string) {
	return theme.Muted, widget.Tokens(d.Usage.Tokens)
}

func changesCell(d *model.Delegation) (theme.Style, string) {
	if d.Changes == 0 {
		return theme.Muted, ""
	}
	return quietIfEnded(d), text.Count(d.Changes)
}

func durationCell(s *session.Session, d *model.Delegation) (theme.Style, string) {
	if length, known := d.Duration(s.Now()); known {
		return quietIfEnded(d), text.Span(length)
	}
	return theme.Muted, "?"
}

func paintDeadline(s *session.Session, cell draw.Area, d *model.Delegation) {
	left, whole, known := d.TimeLeft(s.Now())
	if !known {
		return
	}
	used := 0.0
	if whole > 0 {
		used = 1 - float64(left)/float64(whole)
	}
	style, phrase := theme.Active, draw.Styled(theme.Muted, text.Span(left))
	switch {
	case left <= 0:
		style, phrase = theme.Bad, draw.Styled(theme.Bad, "over")
	case used >= 0.8:
		style, phrase[0].Style = theme.Warn, theme.Warn
	}
	cell.Right(phrase)
	if cell.W > 8 {
		widget.Bar(cell.Sub(0, 0, cell.W-7, 1), used, style, '━', '─')
	} else { // the bar stands upright, to leave room for the reason
		cell.Text(0, style, widget.SparkLevels[int(min(max(used, 0), 1)*float64(len(widget.SparkLevels)-1))])
	}
}

// NewDelegations returns the Delegations view.
func NewDelegations(s *session.Session) session.Page { return newWorkPage(s) }

// PinCursor keeps a list's cursor on its row from now on, because the user is working on that row.
func PinCursor(host session.Host) {
	if host.Page().Kind().Has(session.MarksWork) {
		workListOf(host).moved = true
	}
}

// ShowStarted opens the details of new work, and leaves the list's cursor on it for the way back.
func ShowStarted(host session.Host, row model.Delegation) {
	if host.Page().Kind().Has(session.MarksWork) {
		workListOf(host).adopt(row.Ref)
	}
	openDetail(host, row)
}
