package widget

import (
	"fmt"

	"inflight/internal/text"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// DocumentPager is a [Pager] whose content is one [Document], written afresh for each frame.
// All of its lines are known, so it can say which of them are in view.
type DocumentPager struct {
	Pager
	Document
	Footer int // lines kept free under the document
}

// onePiece is a [Content] of a single piece.
type onePiece [1]*Piece

func (onePiece) Len() int              { return 1 }
func (c onePiece) Pieces(int) []*Piece { return c[:] }

// Move scrolls. After a move to the end, the pager stays there as the text grows.
func (p *DocumentPager) Move(m Motion) {
	p.Pager.Move(m)
	p.Following = m.Ends > 0
}

// Search goes to the first match in the document, wherever the view is.
func (p *DocumentPager) Search(query string) {
	p.search = search{text: query, pattern: searchPattern(query), match: Place{Line: -1}}
	p.NextMatch(1)
}

// Show draws a box around the document, which must be 4 columns narrower than area. It returns the lines kept free.
func (p *DocumentPager) Show(area draw.Area, frame draw.Frame) (footer draw.Area) {
	p.Content, p.laidOut = onePiece{{Layout: func(int) []draw.Line { return p.Lines }}}, nil
	p.resize(area.W-4, area.H-2-p.Footer)
	top, total := p.Top.Line, len(p.Lines)
	if total > p.height {
		frame.Foot = draw.Styled(theme.Muted, fmt.Sprintf("lines %s–%s of %s", text.Count(top+1), text.Count(top+p.height), text.Count(total)))
	}
	inside := p.paint(area, frame)
	area.Scrollbar(top, p.height, total)
	return inside.CutBottom(p.Footer)
}
