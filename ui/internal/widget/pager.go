package widget

import (
	"cmp"

	"inflight/ui/internal/draw"
)

// Content is text too long to lay out at once: items, each of which is a few pieces.
type Content interface {
	Len() int
	Pieces(item int) []*Piece // at least one
}

// Piece is some screenfuls of text at most. It is laid out when it comes into view.
type Piece struct {
	Source string // all the words that it shows, for a search to go by
	Layout func(width int) []draw.Line

	width  int
	lines  []draw.Line
	folded string // Source, as a search compares it
}

// Place is a line of a [Content]. It stays on the same text as later items are added.
type Place struct{ Item, Piece, Line int }

func (p Place) compare(q Place) int {
	return cmp.Or(p.Item-q.Item, p.Piece-q.Piece, p.Line-q.Line)
}

// maxLaidOut is how many pieces keep their lines.
const maxLaidOut = 1000

// Pager scrolls and searches a [Content]. A frame costs what is in view, however long the content is.
type Pager struct {
	Content   Content
	Top       Place
	Following bool // the end stays in view
	Sticky    bool // scrolling to the end starts following

	width, height int
	laidOut       []*Piece
	search
}

// lines lays a piece out if need be. It returns at least one line.
func (p *Pager) lines(at Place) []draw.Line {
	piece := p.Content.Pieces(at.Item)[at.Piece]
	if piece.lines != nil && piece.width == p.width {
		return piece.lines
	}
	if len(p.laidOut) >= maxLaidOut {
		p.laidOut[0].lines = nil
		p.laidOut[0], p.laidOut = nil, p.laidOut[1:]
	}
	piece.lines, piece.width = piece.Layout(p.width), p.width
	if len(piece.lines) == 0 {
		piece.lines = []draw.Line{nil}
	}
	p.laidOut = append(p.laidOut, piece)
	return piece.lines
}

// neighbour returns the first line of the next piece (1) or of the one before (-1).
func (p *Pager) neighbour(at Place, direction int) (_ Place, found bool) {
	switch piece, item := at.Piece+direction, at.Item+direction; {
	case piece >= 0 && piece < len(p.Content.Pieces(at.Item)):
		return Place{Item: at.Item, Piece: piece}, true
	case item < 0 || item >= p.Content.Len():
		return at, false
	case direction > 0:
		return Place{Item: item}, true
	default:
		return Place{Item: item, Piece: len(p.Content.Pieces(item)) - 1}, true
	}
}

// advance moves by lines, and stops at either end.
func (p *Pager) advance(at Place, lines int) Place {
	for at.Line += lines; at.Line < 0; {
		before, found := p.neighbour(at, -1)
		if !found {
			return Place{}
		}
		before.Line = at.Line + len(p.lines(before))
		at = before
	}
	for count := len(p.lines(at)); at.Line >= count; count = len(p.lines(at)) {
		after, found := p.neighbour(at, 1)
		if !found {
			at.Line = count - 1
			break
		}
		after.Line = at.Line - count
		at = after
	}
	return at
}

// valid returns the nearest place that exists. The content or the width may have changed.
func (p *Pager) valid(at Place) Place {
	at.Item = min(at.Item, p.Content.Len()-1)
	at.Piece = min(at.Piece, len(p.Content.Pieces(at.Item))-1)
	at.Line = min(at.Line, len(p.lines(at))-1)
	return at
}

// lastTop is the top of the view when the end is at its bottom.
func (p *Pager) lastTop() Place {
	const far = 1 << 30
	return p.advance(p.valid(Place{far, far, far}), 1-max(p.height, 1))
}

func (p *Pager) empty() bool { return p.Content == nil || p.Content.Len() == 0 || p.width <= 0 }

// settle keeps the view within the content, and at its end while following.
func (p *Pager) settle() {
	last := p.lastTop()
	p.Top = p.valid(p.Top)
	if p.Following || p.Top.compare(last) > 0 {
		p.Top = last
	}
}

// Move scrolls. A move up stops following.
func (p *Pager) Move(m Motion) {
	if p.empty() {
		return
	}
	p.settle()
	p.origin = nil
	lines := m.distance(p.height)
	switch {
	case m.Ends < 0:
		p.Top = Place{}
	case m.Ends > 0:
		p.Top = p.lastTop()
	default:
		p.Top = p.advance(p.Top, lines)
	}
	p.Following = p.Sticky && m.Ends+lines > 0 && p.Top.compare(p.lastTop()) >= 0
	p.settle()
}

// Show draws a box around the content. A search's status replaces the frame's Foot.
func (p *Pager) Show(area draw.Area, frame draw.Frame) (inside draw.Area) {
	p.resize(area.W-4, area.H-2)
	inside = p.paint(area, frame)
	p.scrollbar(area)
	return inside
}

func (p *Pager) resize(width, height int) {
	p.width, p.height = width, max(height, 0)
	if !p.empty() {
		p.settle()
	}
}

func (p *Pager) paint(area draw.Area, frame draw.Frame) (inside draw.Area) {
	if p.pattern != nil {
		frame.Foot = p.searchStatus()
	}
	inside = area.Box(frame).Pad(1)
	at, more := p.Top, !p.empty()
	for y := 0; y < p.height && more; y++ {
		lines := p.lines(at)
		inside.Row(y).Line(0, lines[at.Line])
		if p.pattern != nil {
			highlight(inside.Row(y), p.pattern, lines, at.Line, p.found && at == p.match)
		}
		at.Line++
		if at.Line == len(lines) {
			at, more = p.neighbour(at, 1)
		}
	}
	return inside
}

// scrollbar counts in items, since the number of lines is not known.
func (p *Pager) scrollbar(area draw.Area) {
	const steps, thumb = 1000, 100
	if p.empty() {
		return
	}
	if last := p.lastTop(); last != (Place{}) {
		area.Scrollbar(int(steps*(p.share(p.Top)/p.share(last))), thumb, steps+thumb)
	}
}

// share is how many items come before a place, with a fraction of its own.
func (p *Pager) share(at Place) float64 {
	return float64(at.Item) + (float64(at.Piece)+float64(at.Line)/float64(len(p.lines(at))))/float64(len(p.Content.Pieces(at.Item)))
}
