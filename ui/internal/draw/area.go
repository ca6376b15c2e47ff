package draw

import (
	"unicode/utf8"

	"github.com/charmbracelet/lipgloss"

	"inflight/internal/text"
	"inflight/theme"
)

// Area is a rectangle of a canvas. Its methods take coordinates from its own corner.
type Area struct {
	canvas     *Canvas
	X, Y, W, H int
}

// Sub returns the part of a rectangle that lies within a.
func (a Area) Sub(x, y, w, h int) Area {
	x, y = min(max(x, 0), a.W), min(max(y, 0), a.H)
	return Area{a.canvas, a.X + x, a.Y + y, max(min(w, a.W-x), 0), max(min(h, a.H-y), 0)}
}

// Row returns line y, which is empty when a has no such line.
func (a Area) Row(y int) Area {
	if y < 0 {
		return Area{}
	}
	return a.Sub(0, y, a.W, 1)
}

// Pad returns a without x columns at each side.
func (a Area) Pad(x int) Area { return a.Sub(x, 0, a.W-2*x, a.H) }

// Centre returns a rectangle in the middle of a.
func (a Area) Centre(w, h int) Area { return a.Sub((a.W-w)/2, (a.H-h)/2, w, h) }

// CutTop removes n lines from the top of a and returns them.
func (a *Area) CutTop(n int) Area {
	top := a.Sub(0, 0, a.W, n)
	*a = a.Sub(0, top.H, a.W, a.H)
	return top
}

// CutBottom removes n lines from the bottom of a and returns them.
func (a *Area) CutBottom(n int) Area {
	bottom := a.Sub(0, a.H-n, a.W, n)
	a.H -= bottom.H
	return bottom
}

// CutLeft removes n columns from the left of a and returns them.
func (a *Area) CutLeft(n int) Area {
	left := a.Sub(0, 0, n, a.H)
	*a = a.Sub(left.W, 0, a.W, a.H)
	return left
}

// Contains reports whether a point of the canvas lies in a.
func (a Area) Contains(x, y int) bool { return x >= a.X && x < a.X+a.W && y >= a.Y && y < a.Y+a.H }

func (a Area) canvasRow(y int) []cell {
	start := (a.Y + y) * a.canvas.width
	return a.canvas.cells[start : start+a.canvas.width]
}

// Text writes s on the first line from column x, ending in an ellipsis if it does not fit,
// and returns the column after it.
func (a Area) Text(x int, style theme.Style, s string) int {
	if a.H == 0 || x < 0 || x >= a.W || s == "" {
		return x
	}
	row, at, end := a.canvasRow(0), a.X+x, a.X+a.W
	detach(row, at)
	for s = text.Line(s); s != ""; {
		size, width := 1, 1
		glyph := rune(s[0])
		if glyph >= utf8.RuneSelf || (len(s) > 1 && s[1] >= utf8.RuneSelf) {
			glyph, size, width = a.canvas.glyph(s)
		}
		if at+width > end {
			at = min(at, end-1)
			detach(row, at)
			detach(row, at+1)
			row[at] = cell{'…', style}
			return a.W
		}
		s = s[size:]
		if width == 0 {
			continue
		}
		detach(row, at+width)
		row[at] = cell{glyph, style}
		for at++; width > 1; width-- {
			row[at] = cell{covered, style}
			at++
		}
	}
	return at - a.X
}

func (c *Canvas) glyph(s string) (glyph rune, size, width int) {
	size, width = Next(s)
	glyph, runeSize := utf8.DecodeRuneInString(s)
	switch {
	case width == 0:
	case size == runeSize && simpleWidth(glyph) > 0:
	case !standsAlone(s[:size]):
		glyph, width = utf8.RuneError, 1
	default:
		c.clusters = append(c.clusters, s[:size])
		glyph = ^rune(len(c.clusters) - 1)
	}
	return glyph, size, width
}

// Line writes l on the first line from column x, and returns the column after it.
func (a Area) Line(x int, l Line) int {
	for _, span := range l {
		x = a.Text(x, span.Style, span.Text)
	}
	return x
}

// Right writes l against the right edge, and returns the column where it starts.
func (a Area) Right(l Line) int {
	x := max(a.W-l.Width(), 0)
	a.Line(x, l)
	return x
}

// Lines writes as many of lines as fit.
func (a Area) Lines(lines []Line) {
	for y, l := range lines[:min(len(lines), a.H)] {
		a.Row(y).Line(0, l)
	}
}

// Fill covers a with a glyph that is one cell wide.
func (a Area) Fill(glyph rune, style theme.Style) {
	if a.W == 0 {
		return
	}
	for y := range a.H {
		row := a.canvasRow(y)
		detach(row, a.X)
		detach(row, a.X+a.W)
		for x := a.X; x < a.X+a.W; x++ {
			row[x] = cell{glyph, style}
		}
	}
}

// Restyle changes the style of what is already drawn.
func (a Area) Restyle(change func(theme.Style) theme.Style) {
	for y := range a.H {
		row := a.canvasRow(y)
		for x := a.X; x < a.X+a.W; x++ {
			row[x].style = change(row[x].style)
		}
	}
}

// Frame is the decoration of a box.
type Frame struct {
	Style       theme.Style
	Title, Note Line // in the top border, left and right
	Foot        Line // in the bottom border, right
}

// Box draws a border around a and returns its inside.
func (a Area) Box(f Frame) Area {
	if a.W < 2 || a.H < 2 {
		return Area{}
	}
	border := lipgloss.RoundedBorder()
	side, _ := utf8.DecodeRuneInString(border.Left)
	a.Sub(0, 1, 1, a.H-2).Fill(side, f.Style)
	a.Sub(a.W-1, 1, 1, a.H-2).Fill(side, f.Style)
	top, bottom := a.Row(0), a.Row(a.H-1)
	top.edge(border.TopLeft, border.Top, border.TopRight, f.Style)
	bottom.edge(border.BottomLeft, border.Bottom, border.BottomRight, f.Style)
	top, bottom = top.Pad(2), bottom.Pad(2)
	if used := top.Line(0, f.Title.padded()); used+f.Note.Width()+3 <= top.W {
		top.Right(f.Note.padded())
	}
	bottom.Right(f.Foot.padded())
	return a.Sub(1, 1, a.W-2, a.H-2)
}

func (a Area) edge(left, middle, right string, style theme.Style) {
	glyph, _ := utf8.DecodeRuneInString(middle)
	a.Fill(glyph, style)
	a.Text(0, style, left)
	a.Text(a.W-1, style, right)
}

// Scrollbar marks on a box's right border which part of total lines is shown from top.
func (a Area) Scrollbar(top, shown, total int) {
	track := a.Sub(a.W-1, 1, 1, a.H-2)
	if total <= shown || shown <= 0 {
		return
	}
	size := max(track.H*shown/total, 1)
	track.Sub(0, (track.H-size)*min(top, total-shown)/(total-shown), 1, size).Fill('┃', theme.Muted)
}

// CanvasHeight is the height of the whole screen that a is part of.
func (a Area) CanvasHeight() int { return a.canvas.height }
