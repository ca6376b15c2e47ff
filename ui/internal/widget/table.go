package widget

import (
	"time"

	"inflight/theme"
	"inflight/ui/internal/draw"
)

// Column is one column of a table of R.
type Column[R any] struct {
	Title  string
	SortBy string // the filter field with its value; empty when it cannot be sorted
	Width  int    // the least; 0 takes whatever is left
	Share  int    // when set, it grows with its text, up to this percentage of the table
	From   int    // the narrowest table that shows it
	Until  int    // when set, the table width at which it gives way to others
	Right  bool
	Text   func(R) (theme.Style, string)
	Paint  func(draw.Area, R) // in place of text
}

// The spacing of a table, and how long a column keeps width that it no longer needs.
const (
	columnGap    = 2
	gutter       = 2 // the cursor and the mark
	NarrowsAfter = 10 * time.Second
)

// Table lays columns out and draws the rows in view. A column widens at once and narrows
// late, so that rows coming and going do not make it jump.
type Table[R any] struct {
	Columns []Column[R]
	Widths  []int       // 0 hides a column
	filled  []time.Time // when each last needed all of its width
	laidFor int
}

// Layout sets the columns' widths from the rows in view. Call it before drawing.
func (t *Table[R]) Layout(width int, visible []R, now time.Time) {
	if width != t.laidFor || len(t.Widths) != len(t.Columns) {
		t.laidFor, t.Widths, t.filled = width, make([]int, len(t.Columns)), make([]time.Time, len(t.Columns))
	}
	left, rest := width-gutter-1, -1
	for i, c := range t.Columns {
		switch {
		case width < c.From || (c.Until > 0 && width >= c.Until):
			continue
		case c.Width == 0:
			rest = i
			continue
		}
		needed := c.Width
		for j, most := 0, width*c.Share/100; j < len(visible) && needed < most; j++ {
			if _, s := c.Text(visible[j]); len(s) > needed {
				needed = max(needed, min(draw.Width(s), most))
			}
		}
		if needed >= t.Widths[i] || now.Sub(t.filled[i]) >= NarrowsAfter {
			t.Widths[i], t.filled[i] = needed, now
		}
		left -= t.Widths[i] + columnGap
	}
	if rest >= 0 {
		t.Widths[rest] = max(left, 0)
	}
}

// EachCell calls visit with each shown column's part of row.
func (t *Table[R]) EachCell(row draw.Area, visit func(c *Column[R], cell draw.Area)) {
	x := gutter
	for i, width := range t.Widths {
		if width > 0 {
			visit(&t.Columns[i], row.Sub(x, 0, width, 1))
			x += width + columnGap
		}
	}
}

// DrawHeader draws the titles, with an arrow on the sorted one.
func (t *Table[R]) DrawHeader(row draw.Area, sorted Ordering) {
	t.EachCell(row, func(c *Column[R], cell draw.Area) {
		style, x := theme.Muted, 0
		if c.Right {
			x = max(cell.W-draw.Width(c.Title), 0)
		}
		if c.SortBy != "" && c.SortBy == sorted.Field {
			style = theme.Accent | theme.Bold
			row.Text(cell.X-row.X+x+draw.Width(c.Title), style, sorted.Arrow())
		}
		cell.Text(x, style, c.Title)
	})
}

// DrawRow draws one row's cells.
func (t *Table[R]) DrawRow(row draw.Area, value R) {
	t.EachCell(row, func(c *Column[R], cell draw.Area) {
		if c.Paint != nil {
			c.Paint(cell, value)
			return
		}
		style, s := c.Text(value)
		x := 0
		if c.Right {
			x = max(cell.W-draw.Width(s), 0)
		}
		cell.Text(x, style, s)
	})
}

// SelectRow puts the cursor on a row that is already drawn.
func SelectRow(row draw.Area) {
	row.Text(0, theme.Accent, "▌")
	row.Restyle(func(s theme.Style) theme.Style { return s | theme.Selected })
}

// Muted makes a column's Text in the muted style.
func Muted[R any](text func(R) string) func(R) (theme.Style, string) {
	return func(row R) (theme.Style, string) { return theme.Muted, text(row) }
}

// Plain makes a column's Text in the plain style.
func Plain[R any](text func(R) string) func(R) (theme.Style, string) {
	return func(row R) (theme.Style, string) { return theme.Plain, text(row) }
}

// Ordering is how a list is sorted. The zero ordering is the list's default.
type Ordering struct {
	Field      string
	Descending bool
}

// Arrow points the way that values grow.
func (o Ordering) Arrow() string {
	if o.Descending {
		return "↓"
	}
	return "↑"
}

// Toggled sorts by field, the other way round if it already does.
func (o Ordering) Toggled(field string) Ordering {
	return Ordering{field, field != "" && o.Field == field && !o.Descending}
}
