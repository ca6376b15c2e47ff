package ui

import (
	"time"

	"inflight/theme"
	"inflight/ui/internal/draw"
)

// column is one column of a table of R.
type column[R any] struct {
	title  string
	sortBy string // the filter field with its value; empty when it cannot be sorted
	width  int    // the least; 0 takes whatever is left
	share  int    // when set, it grows with its text, up to this percentage of the table
	from   int    // the narrowest table that shows it
	until  int    // when set, the table width at which it gives way to others
	right  bool
	text   func(R) (theme.Style, string)
	paint  func(draw.Area, R) // in place of text
}

const (
	columnGap    = 2
	gutter       = 2 // the cursor and the mark
	narrowsAfter = 10 * time.Second
)

// table lays columns out and draws the rows in view. A column widens at once and narrows
// late, so that rows coming and going do not make it jump.
type table[R any] struct {
	columns []column[R]
	widths  []int       // 0 hides a column
	filled  []time.Time // when each last needed all of its width
	laidFor int
}

func (t *table[R]) layout(width int, visible []R, now time.Time) {
	if width != t.laidFor || len(t.widths) != len(t.columns) {
		t.laidFor, t.widths, t.filled = width, make([]int, len(t.columns)), make([]time.Time, len(t.columns))
	}
	left, rest := width-gutter-1, -1
	for i, c := range t.columns {
		switch {
		case width < c.from || (c.until > 0 && width >= c.until):
			continue
		case c.width == 0:
			rest = i
			continue
		}
		needed := c.width
		for j, most := 0, width*c.share/100; j < len(visible) && needed < most; j++ {
			if _, s := c.text(visible[j]); len(s) > needed {
				needed = max(needed, min(draw.Width(s), most))
			}
		}
		if needed >= t.widths[i] || now.Sub(t.filled[i]) >= narrowsAfter {
			t.widths[i], t.filled[i] = needed, now
		}
		left -= t.widths[i] + columnGap
	}
	if rest >= 0 {
		t.widths[rest] = max(left, 0)
	}
}

// cells calls visit with each shown column's part of row.
func (t *table[R]) cells(row draw.Area, visit func(c *column[R], cell draw.Area)) {
	x := gutter
	for i, width := range t.widths {
		if width > 0 {
			visit(&t.columns[i], row.Sub(x, 0, width, 1))
			x += width + columnGap
		}
	}
}

func (t *table[R]) drawHeader(row draw.Area, sorted ordering) {
	t.cells(row, func(c *column[R], cell draw.Area) {
		style, x := theme.Muted, 0
		if c.right {
			x = max(cell.W-draw.Width(c.title), 0)
		}
		if c.sortBy != "" && c.sortBy == sorted.field {
			style = theme.Accent | theme.Bold
			row.Text(cell.X-row.X+x+draw.Width(c.title), style, sorted.arrow())
		}
		cell.Text(x, style, c.title)
	})
}

func (t *table[R]) drawRow(row draw.Area, value R) {
	t.cells(row, func(c *column[R], cell draw.Area) {
		if c.paint != nil {
			c.paint(cell, value)
			return
		}
		style, s := c.text(value)
		x := 0
		if c.right {
			x = max(cell.W-draw.Width(s), 0)
		}
		cell.Text(x, style, s)
	})
}

func selectRow(row draw.Area) {
	row.Text(0, theme.Accent, "▌")
	row.Restyle(func(s theme.Style) theme.Style { return s | theme.Selected })
}

// fade takes the colour out of what may be stale, or lies behind a dialog.
func fade(area draw.Area) {
	area.Restyle(func(s theme.Style) theme.Style {
		if s.WithRole(theme.Border) == s {
			return s
		}
		return s.WithRole(theme.Muted) &^ theme.Bold
	})
}

// placeholder says, in the middle of area, why there is nothing to show and what to do.
func placeholder(area draw.Area, style theme.Style, what, advice string) {
	width := min(area.W-4, 76)
	lines := draw.Wrap(nil, style|theme.Bold, what, width)
	if advice != "" {
		lines = append(lines, draw.Wrap(nil, theme.Muted, advice, width)...)
	}
	top := max(area.H-len(lines), 0) / 2
	for y, line := range lines {
		area.Row(top+y).Line(max(area.W-line.Width(), 0)/2, line)
	}
}
