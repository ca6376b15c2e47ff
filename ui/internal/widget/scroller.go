package widget

import (
	"cmp"

	"inflight/theme"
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

// Scroller is a [Pager] for a [Content]. A frame costs what is in view, however long the content is.
type Scroller struct {
	Content   Content
	Top       Place
	Following bool // the end stays in view
	Sticky    bool // scrolling to the end starts following

	width, height int
	laidOut       []*Piece
	search
}

// lines lays a piece out if need be. It returns at least one line.
func (s *Scroller) lines(at Place) []draw.Line {
	piece := s.Content.Pieces(at.Item)[at.Piece]
	if piece.lines != nil && piece.width == s.width {
		return piece.lines
	}
	if len(s.laidOut) >= maxLaidOut {
		s.laidOut[0].lines = nil
		s.laidOut[0], s.laidOut = nil, s.laidOut[1:]
	}
	piece.lines, piece.width = piece.Layout(s.width), s.width
	if len(piece.lines) == 0 {
		piece.lines = []draw.Line{nil}
	}
	s.laidOut = append(s.laidOut, piece)
	return piece.lines
}

// neighbour returns the first line of the next piece (1) or of the one before (-1).
func (s *Scroller) neighbour(at Place, direction int) (_ Place, found bool) {
	switch piece, item := at.Piece+direction, at.Item+direction; {
	case piece >= 0 && piece < len(s.Content.Pieces(at.Item)):
		return Place{Item: at.Item, Piece: piece}, true
	case item < 0 || item >= s.Content.Len():
		return at, false
	case direction > 0:
		return Place{Item: item}, true
	default:
		return Place{Item: item, Piece: len(s.Content.Pieces(item)) - 1}, true
	}
}

// advance moves by lines, and stops at either end.
func (s *Scroller) advance(at Place, lines int) Place {
	for at.Line += lines; at.Line < 0; {
		before, found := s.neighbour(at, -1)
		if !found {
			return Place{}
		}
		before.Line = at.Line + len(s.lines(before))
		at = before
	}
	for count := len(s.lines(at)); at.Line >= count; count = len(s.lines(at)) {
		after, found := s.neighbour(at, 1)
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
func (s *Scroller) valid(at Place) Place {
	at.Item = min(at.Item, s.Content.Len()-1)
	at.Piece = min(at.Piece, len(s.Content.Pieces(at.Item))-1)
	at.Line = min(at.Line, len(s.lines(at))-1)
	return at
}

// lastTop is the top of the view when the end is at its bottom.
func (s *Scroller) lastTop() Place {
	const far = 1 << 30
	return s.advance(s.valid(Place{far, far, far}), 1-max(s.height, 1))
}

func (s *Scroller) empty() bool { return s.Content == nil || s.Content.Len() == 0 || s.width <= 0 }

func (s *Scroller) settle() {
	last := s.lastTop()
	s.Top = s.valid(s.Top)
	if s.Following || s.Top.compare(last) > 0 {
		s.Top = last
	}
}

// Move scrolls. A move up stops following.
func (s *Scroller) Move(m Motion) {
	if s.empty() {
		return
	}
	s.settle()
	s.origin = nil
	lines := m.Lines + m.HalfPages*max(s.height, 2)/2
	switch {
	case m.Ends < 0:
		s.Top = Place{}
	case m.Ends > 0:
		s.Top = s.lastTop()
	default:
		s.Top = s.advance(s.Top, lines)
	}
	s.Following = s.Sticky && m.Ends+lines > 0 && s.Top.compare(s.lastTop()) >= 0
	s.settle()
}

// Show draws a box around the content. A search's status replaces the frame's Foot.
func (s *Scroller) Show(area draw.Area, frame draw.Frame) (inside draw.Area) {
	s.width, s.height = area.W-4, max(area.H-2, 0)
	if s.pattern != nil {
		frame.Foot = s.searchStatus()
	}
	inside = area.Box(frame).Pad(1)
	if s.empty() {
		return inside
	}
	s.settle()
	at, more := s.Top, true
	for y := 0; y < s.height && more; y++ {
		lines := s.lines(at)
		inside.Row(y).Line(0, lines[at.Line])
		if s.pattern != nil {
			highlight(inside.Row(y), s.pattern, lines, at.Line, s.found && at == s.match)
		}
		at.Line++
		if at.Line == len(lines) {
			at, more = s.neighbour(at, 1)
		}
	}
	if more || s.Top != (Place{}) {
		s.scrollbar(area, more)
	}
	return inside
}

// scrollbar counts in items, since the number of lines is not known.
func (s *Scroller) scrollbar(area draw.Area, more bool) {
	const steps, thumb = 1000, 100
	top, last := steps, s.lastTop()
	if more {
		top = int(steps * s.share(s.Top) / max(s.share(last), 1e-9))
	}
	area.Scrollbar(top, thumb, steps+thumb, theme.Muted)
}

func (s *Scroller) share(at Place) float64 {
	return float64(at.Item) + (float64(at.Piece)+float64(at.Line)/float64(len(s.lines(at))))/float64(len(s.Content.Pieces(at.Item)))
}
