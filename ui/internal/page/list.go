package page

import (
	"cmp"
	"fmt"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/export"
	"inflight/internal/text"
	"inflight/model"
	"inflight/theme"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// rows is an ordered set of R with identities K, as [model.List] is.
type rows[K comparable, R any] interface {
	Len() int
	Window(from, count int) []R
	Index(key K) (position int, ok bool)
}

// cursorState says what a list's cursor holds.
type cursorState uint8

const (
	unplaced cursorState = iota // it takes the top row when there is one
	holding
	orphaned // its row has left the list; it selects nothing until it is moved
)

// list is a table with a cursor, a filter and a sort. The cursor holds an identity: rows that
// come, go and change places never put it on another one.
type list[K comparable, R export.Row] struct {
	widget.Table[*R]
	s        *session.Session
	rows     rows[K, R]
	noun     string
	fileName string // stands for the list in the name of a saved file
	keyOf    func(*R) K
	open     func(session.Host, R) tea.Cmd
	clips    func(R) []Clip
	marked   func(*R) bool // may be nil
	// query returns the rows for a filter and an order; none, with the error, if it does not parse.
	query    func(filter string, by widget.Ordering) (rows[K, R], error)
	complete func(filter string) []model.Completion

	filter    string
	filterErr error
	order     widget.Ordering

	cursor          K
	state           cursorState
	moved           bool // by the user, other than to the top; or they have acted on its row
	at, top, height int

	// When the cursor's row ends and sinks out of view, the view stays, and the next move starts from where the row was.
	sank     bool
	sankFrom int
}

// fleetQuery adapts one of a fleet's list methods.
func fleetQuery[K comparable, R model.Row](open func(model.Filter[R], model.Sort) *model.List[K, R]) func(string, widget.Ordering) (rows[K, R], error) {
	return func(source string, by widget.Ordering) (rows[K, R], error) {
		filter, err := model.ParseFilter[R](source)
		return open(filter, model.Sort{By: by.Field, Descending: by.Descending}), err
	}
}

func completer[R model.Row](s *session.Session) func(string) []model.Completion {
	return func(source string) []model.Completion { return model.Complete[R](s.Fleet, source) }
}

// reload follows a change that the user made, so the cursor may start again from the top.
func (l *list[K, R]) reload() {
	l.rows, l.filterErr = l.query(l.filter, l.order)
	if _, listed := l.rows.Index(l.cursor); !listed || !l.moved {
		l.state, l.moved = unplaced, false
	}
	l.top, l.sank = 0, false
}

// locate finds the cursor's row again.
func (l *list[K, R]) locate() {
	if l.state == unplaced {
		l.place(0)
	} else if at, listed := l.rows.Index(l.cursor); listed {
		l.at, l.state = at, holding
	} else {
		l.state = orphaned
	}
}

func (l *list[K, R]) place(at int) {
	if row := l.rows.Window(at, 1); len(row) == 1 {
		l.cursor, l.at, l.state = l.keyOf(&row[0]), at, holding
	}
}

func (l *list[K, R]) Settle(session.Host) tea.Cmd {
	l.locate()
	return nil
}

func (l *list[K, R]) Move(m widget.Motion) {
	l.locate()
	if (l.state == orphaned || l.sank) && m.Lines > 0 {
		m.Lines-- // the row that took its place is the next one down
	}
	if l.sank {
		l.at, l.sank = l.sankFrom, false
	}
	l.place(m.From(l.at, l.height, l.rows.Len()))
	l.moved = l.state == holding && m.Ends >= 0
}

// selected returns the row under the cursor, or says why there is none.
func (l *list[K, R]) selected() (row R, why string) {
	l.locate()
	switch {
	case l.state == holding:
		return l.rows.Window(l.at, 1)[0], ""
	case l.state == orphaned && l.rows.Len() > 0:
		return row, fmt.Sprintf("the selected %s has left this list; move to select another", l.noun)
	}
	return row, "no " + l.noun + " is selected"
}

func (l *list[K, R]) WhyNoRow() string {
	_, why := l.selected()
	return why
}

func (l *list[K, R]) all() []R { return l.rows.Window(0, l.rows.Len()) }

func (l *list[K, R]) Open(host session.Host) tea.Cmd {
	row, _ := l.selected()
	return l.open(host, row)
}

func (l *list[K, R]) Copies() []Clip {
	if row, why := l.selected(); why == "" {
		return l.clips(row)
	}
	return nil
}

func (l *list[K, R]) Files() (string, []File) { return l.fileName, rowFiles(l.all(), l.s.Now()) }

func (l *list[K, R]) Filter() string { return l.filter }

func (l *list[K, R]) SetFilter(source string) error {
	l.filter = source
	l.reload()
	return l.filterErr
}

func (l *list[K, R]) Completions(source string) []model.Completion { return l.complete(source) }

func (l *list[K, R]) sorted() widget.Ordering { return l.order }

func (l *list[K, R]) sortBy(order widget.Ordering) {
	l.order = order
	l.reload()
}

func (l *list[K, R]) sortColumns() (columns []sortColumn) {
	for _, c := range l.Columns {
		if c.SortBy != "" {
			columns = append(columns, sortColumn{c.Title, c.SortBy})
		}
	}
	return columns
}

// listLook is what a page adds to its list.
type listLook struct {
	draw.Frame
	empty, advice string // when there are no rows and no filter
}

func (l *list[K, R]) show(host session.Host, area draw.Area, look listLook) {
	l.locate()
	total := l.rows.Len()
	l.height = max(area.H-3, 0)
	l.sank = l.sank && l.at >= l.top+l.height
	if l.state == holding && !l.sank {
		l.top = min(max(l.top, l.at-l.height+1), l.at)
	}
	l.top = max(min(l.top, total-l.height), 0)
	inside := area.Box(l.decorate(look.Frame, total))
	if total == 0 {
		l.explainEmpty(host, inside, look)
		return
	}
	window := l.rows.Window(l.top, l.height)
	visible := make([]*R, len(window))
	for i := range window {
		visible[i] = &window[i]
	}
	l.Layout(inside.W, visible, l.s.Clock.Now())
	header := inside.CutTop(1)
	l.DrawHeader(header, l.order)
	for y, value := range visible {
		row := inside.Row(y)
		l.DrawRow(row, value)
		if l.marked != nil && l.marked(value) {
			row.Text(1, theme.Accent|theme.Bold, "•")
		}
		if l.state == holding && l.top+y == l.at {
			widget.SelectRow(row)
		}
	}
	area.Scrollbar(l.top, l.height, total)
	l.offerClicks(host, header, inside, visible)
}

func (l *list[K, R]) decorate(frame draw.Frame, total int) draw.Frame {
	frame.Title = frame.Title.Add(theme.Muted, " "+text.Count(total))
	if l.filter != "" {
		frame.Title = frame.Title.Add(theme.Accent, "  /"+l.filter)
	}
	if l.order.Field != "" {
		frame.Title = frame.Title.Add(theme.Muted, "  by "+l.order.Field+" "+l.order.Arrow())
	}
	switch {
	case l.state == orphaned && total > 0:
		frame.Foot = draw.Styled(theme.Warn, "the selected "+l.noun+" has left this list")
	case l.sank && l.state == holding:
		frame.Foot = draw.Styled(theme.Warn, "the selected "+l.noun+" has ended, and is now "+text.Count(l.at+1)+" of "+text.Count(total))
	case total > l.height && l.state == holding && frame.Foot == nil:
		frame.Foot = draw.Styled(theme.Muted, text.Count(l.at+1)+" of "+text.Count(total))
	}
	return frame
}

func (l *list[K, R]) explainEmpty(host session.Host, area draw.Area, look listLook) {
	link := l.s.Fleet.Link()
	switch {
	case l.filterErr != nil:
		widget.Placeholder(area, theme.Muted, "Nothing matches until the filter is complete", "")
	case link.State == model.LinkDown:
		widget.Placeholder(area, theme.Bad, "Not connected to the hub", widget.Sentence(link.Cause)+"\n"+widget.Sentence(link.Fix))
	case l.s.Player != nil && link.State != model.LinkLive:
		widget.Placeholder(area, theme.Plain, "At this point the recording had not seen the fleet",
			"Press "+host.Keys().Key("pause")+" to play, or "+host.Keys().Key("step")+" to step.")
	case link.State == model.LinkConnecting:
		widget.Placeholder(area, theme.Muted, "Connecting to "+cmp.Or(link.URL, "the hub")+"…", "")
	case link.State == model.LinkSyncing:
		widget.Placeholder(area, theme.Muted, "Loading the fleet…", "")
	case link.State == model.LinkStale:
		widget.Placeholder(area, theme.Muted, "Nothing to show until the hub is back", "What is there now is not known.")
	case l.filter != "":
		widget.Placeholder(area, theme.Plain, "No "+l.noun+" matches "+l.filter,
			fmt.Sprintf("Press %s to change the filter, or %s to leave it.", host.Keys().Key("filter"), host.Keys().Key("back")))
	default:
		widget.Placeholder(area, theme.Plain, look.empty, look.advice)
	}
}

func (l *list[K, R]) offerClicks(host session.Host, header, body draw.Area, visible []*R) {
	l.EachCell(header, func(c *widget.Column[*R], cell draw.Area) {
		if c.SortBy != "" {
			host.Clickable(cell, func(session.Host) tea.Cmd {
				l.sortBy(l.order.Toggled(c.SortBy))
				return nil
			})
		}
	})
	for y, value := range visible {
		key := l.keyOf(value)
		host.Clickable(body.Row(y), func(host session.Host) tea.Cmd {
			again := l.moved && l.cursor == key
			l.cursor, l.state, l.moved = key, holding, true
			if again && WhyNoRow(host) == "" {
				return OpenRow(host)
			}
			return nil
		})
	}
}

// fixedRows are rows that do not change, such as a page of history.
type fixedRows[K comparable, R any] struct {
	values []R
	key    func(*R) K
}

func (f fixedRows[K, R]) Len() int { return len(f.values) }

func (f fixedRows[K, R]) Window(from, count int) []R {
	from = min(from, len(f.values))
	return f.values[from:min(from+count, len(f.values))]
}

func (f fixedRows[K, R]) Index(key K) (int, bool) {
	for i := range f.values {
		if f.key(&f.values[i]) == key {
			return i, true
		}
	}
	return 0, false
}

// cell, painter and wording adapt functions of a session and a row to a table's column.
func cell[R any](s *session.Session, f func(*session.Session, R) (theme.Style, string)) func(R) (theme.Style, string) {
	return func(row R) (theme.Style, string) { return f(s, row) }
}

func painter[R any](s *session.Session, f func(*session.Session, draw.Area, R)) func(draw.Area, R) {
	return func(area draw.Area, row R) { f(s, area, row) }
}

func wording[R any](s *session.Session, f func(*session.Session, R) string) func(R) string {
	return func(row R) string { return f(s, row) }
}
