package ui

import (
	"cmp"
	"fmt"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/model"
	"inflight/theme"
	"inflight/ui/internal/draw"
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
type list[K comparable, R any] struct {
	table[*R]
	rows rows[K, R]
	noun string
	key  func(*R) K
	// query returns the rows for a filter and an order; none, with the error, if it does not parse.
	query    func(filter string, by ordering) (rows[K, R], error)
	complete func(filter string) []model.Completion

	source string
	broken error
	order  ordering

	cursor          K
	state           cursorState
	moved           bool // by the user, other than to the top; or they have acted on its row
	at, top, height int
}

// fleetQuery adapts one of a fleet's list methods.
func fleetQuery[K comparable, R model.Row](open func(model.Filter[R], model.Sort) *model.List[K, R]) func(string, ordering) (rows[K, R], error) {
	return func(source string, by ordering) (rows[K, R], error) {
		filter, err := model.ParseFilter[R](source)
		return open(filter, model.Sort{By: by.field, Descending: by.descending}), err
	}
}

func completer[R model.Row](s *session) func(string) []model.Completion {
	return func(source string) []model.Completion { return model.Complete[R](s.fleet, source) }
}

// reload follows a change that the user made, so the cursor may start again from the top.
func (l *list[K, R]) reload() {
	l.rows, l.broken = l.query(l.source, l.order)
	if _, listed := l.rows.Index(l.cursor); !listed || !l.moved {
		l.state, l.moved = unplaced, false
	}
	l.top = 0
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
		l.cursor, l.at, l.state = l.key(&row[0]), at, holding
	}
}

func (l *list[K, R]) settle(*app) tea.Cmd {
	l.locate()
	return nil
}

func (l *list[K, R]) move(m motion) {
	if l.locate(); l.state == orphaned && m.lines > 0 {
		m.lines-- // the row that took its place is the next one down
	}
	l.place(m.from(l.at, l.height, l.rows.Len()))
	l.moved = l.state == holding && m.ends >= 0
}

// selected returns the row under the cursor, or says why there is none.
func (l *list[K, R]) selected() (row R, why string) {
	switch l.locate(); {
	case l.state == holding:
		return l.rows.Window(l.at, 1)[0], ""
	case l.state == orphaned && l.rows.Len() > 0:
		return row, fmt.Sprintf("the selected %s has left this list; move to select another", l.noun)
	}
	return row, "no " + l.noun + " is selected"
}

func (l *list[K, R]) whyNoRow() string {
	_, why := l.selected()
	return why
}

func (l *list[K, R]) all() []R { return l.rows.Window(0, l.rows.Len()) }

func (l *list[K, R]) filter() string { return l.source }

func (l *list[K, R]) setFilter(source string) error {
	l.source = source
	l.reload()
	return l.broken
}

func (l *list[K, R]) completions(source string) []model.Completion { return l.complete(source) }

func (l *list[K, R]) sorted() ordering { return l.order }

func (l *list[K, R]) sortBy(order ordering) {
	l.order = order
	l.reload()
}

func (l *list[K, R]) sortColumns() (columns []sortColumn) {
	for _, c := range l.columns {
		if c.sortBy != "" {
			columns = append(columns, sortColumn{c.title, c.sortBy})
		}
	}
	return columns
}

// listLook is what a page adds to its list.
type listLook[R any] struct {
	draw.Frame
	empty, advice string // when there are no rows and no filter
	marked        func(*R) bool
}

func (l *list[K, R]) show(a *app, area draw.Area, look listLook[R]) {
	l.locate()
	total := l.rows.Len()
	l.height = max(area.H-3, 0)
	if l.state == holding {
		l.top = min(max(l.top, l.at-l.height+1), l.at)
	}
	l.top = max(min(l.top, total-l.height), 0)
	inside := area.Box(l.decorate(look.Frame, total))
	if total == 0 {
		l.explainEmpty(a, inside, look)
		return
	}
	window := l.rows.Window(l.top, l.height)
	visible := make([]*R, len(window))
	for i := range window {
		visible[i] = &window[i]
	}
	l.layout(inside.W, visible, a.clock.Now())
	header := inside.CutTop(1)
	l.drawHeader(header, l.order)
	for y, value := range visible {
		row := inside.Row(y)
		l.drawRow(row, value)
		if look.marked != nil && look.marked(value) {
			row.Text(1, theme.Accent|theme.Bold, "•")
		}
		if l.state == holding && l.top+y == l.at {
			selectRow(row)
		}
	}
	area.Scrollbar(l.top, l.height, total, theme.Muted)
	if a.opts.Mouse {
		l.offerClicks(a, header, inside, visible)
	}
}

func (l *list[K, R]) decorate(frame draw.Frame, total int) draw.Frame {
	frame.Title = frame.Title.Add(theme.Muted, " "+text.Count(total))
	if l.source != "" {
		frame.Title = frame.Title.Add(theme.Accent, "  /"+l.source)
	}
	if l.order.field != "" {
		frame.Title = frame.Title.Add(theme.Muted, "  by "+l.order.field+" "+l.order.arrow())
	}
	switch {
	case l.state == orphaned && total > 0:
		frame.Foot = draw.Styled(theme.Warn, "the selected "+l.noun+" has left this list")
	case total > l.height && l.state == holding && frame.Foot == nil:
		frame.Foot = draw.Styled(theme.Muted, text.Count(l.at+1)+" of "+text.Count(total))
	}
	return frame
}

func (l *list[K, R]) explainEmpty(a *app, area draw.Area, look listLook[R]) {
	link := a.session.fleet.Link()
	switch {
	case l.broken != nil:
		placeholder(area, theme.Muted, "Nothing matches until the filter is complete", "")
	case link.State == model.LinkDown:
		placeholder(area, theme.Bad, "Not connected to the hub", sentence(link.Cause)+"\n"+sentence(link.Fix))
	case a.session.Player != nil && link.State != model.LinkLive:
		placeholder(area, theme.Plain, "At this point the recording had not seen the fleet",
			"Press "+a.keys.key("pause")+" to play, or "+a.keys.key("step")+" to step.")
	case link.State == model.LinkConnecting:
		placeholder(area, theme.Muted, "Connecting to "+cmp.Or(link.URL, "the hub")+"…", "")
	case link.State == model.LinkSyncing:
		placeholder(area, theme.Muted, "Loading the fleet…", "")
	case link.State == model.LinkStale:
		placeholder(area, theme.Muted, "Nothing to show until the hub is back", "What is there now is not known.")
	case l.source != "":
		placeholder(area, theme.Plain, "No "+l.noun+" matches "+l.source,
			fmt.Sprintf("Press %s to change the filter, or %s to leave it.", a.keys.key("filter"), a.keys.key("back")))
	default:
		placeholder(area, theme.Plain, look.empty, look.advice)
	}
}

func (l *list[K, R]) offerClicks(a *app, header, body draw.Area, visible []*R) {
	l.cells(header, func(c *column[*R], cell draw.Area) {
		if c.sortBy != "" {
			a.clickable(cell, func(*app) tea.Cmd {
				l.sortBy(l.order.toggled(c.sortBy))
				return nil
			})
		}
	})
	for y, value := range visible {
		key := l.key(value)
		a.clickable(body.Row(y), func(a *app) tea.Cmd {
			again := l.moved && l.cursor == key
			l.cursor, l.state, l.moved = key, holding, true
			if again && a.whyNoRow() == "" {
				return a.openRow()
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
