package widget

import (
	"fmt"
	"regexp"
	"slices"

	"inflight/internal/text"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// Motion moves a cursor or a scroll position.
type Motion struct{ Lines, HalfPages, Ends int }

// From returns the position that m leads to among count, when page of them are in view.
func (m Motion) From(at, page, count int) int {
	at += m.Lines + m.HalfPages*max(page, 2)/2 + m.Ends*count
	return max(min(at, count-1), 0)
}

// Pager scrolls and searches a document.
type Pager struct {
	Document
	Top, height int
	Footer      int  // lines kept free under the document
	atEnd       bool // keep the last line in view as the document grows
	query       string
	pattern     *regexp.Regexp
	match       int // the line of the current match
	matchCount  int
	matchNumber int
}

// Move scrolls. After a move to the end, the pager stays there as the text grows.
func (p *Pager) Move(m Motion) {
	positions := max(len(p.Lines)-p.height, 0) + 1
	p.Top, p.atEnd = m.From(p.Top, p.height, positions), m.Ends > 0
}

// Searching returns the search in force, or "".
func (p *Pager) Searching() string { return p.query }

// Search goes to the first match of query.
func (p *Pager) Search(query string) {
	p.query, p.pattern = query, searchPattern(query)
	if p.pattern != nil {
		p.match = -1
		p.NextMatch(1)
	}
}

// NextMatch goes to the next match (1) or the previous (-1), wrapping round.
func (p *Pager) NextMatch(direction int) {
	var found []int
	for line := range p.Lines {
		if p.pattern != nil && len(matchesIn(p.pattern, p.Lines, line)) > 0 {
			found = append(found, line)
		}
	}
	p.matchCount = len(found)
	if len(found) == 0 {
		return
	}
	at, exact := slices.BinarySearch(found, p.match)
	if exact || direction < 0 {
		at += direction
	}
	p.matchNumber = (at + len(found)) % len(found)
	p.match, p.atEnd = found[p.matchNumber], false
	if p.match < p.Top || p.match >= p.Top+p.height {
		p.Top = max(p.match-p.height/3, 0)
	}
}

// Show draws a box around the document that build writes, and returns the lines kept free.
func (p *Pager) Show(area draw.Area, frame draw.Frame, build func(*Document)) draw.Area {
	p.Reset(area.W - 4)
	build(&p.Document)
	p.height = max(area.H-2-p.Footer, 0)
	if p.atEnd {
		p.Top = len(p.Lines)
	}
	p.Top = max(min(p.Top, len(p.Lines)-p.height), 0)
	frame.Foot = p.position()
	inside := area.Box(frame).Pad(1)
	footer := inside.CutBottom(p.Footer)
	inside.Lines(p.Lines[p.Top:])
	area.Scrollbar(p.Top, p.height, len(p.Lines), theme.Muted)
	for y := 0; p.pattern != nil && y < min(p.height, len(p.Lines)-p.Top); y++ {
		highlight(inside.Row(y), p.pattern, p.Lines, p.Top+y, p.Top+y == p.match)
	}
	return footer
}

func (p *Pager) position() draw.Line {
	switch {
	case p.pattern != nil && p.matchCount == 0:
		return draw.Styled(theme.Warn, "no match for /"+p.query)
	case p.pattern != nil:
		return draw.Styled(theme.Accent, fmt.Sprintf("/%s  match %d of %d", p.query, p.matchNumber+1, p.matchCount))
	case len(p.Lines) > p.height:
		return draw.Styled(theme.Muted, fmt.Sprintf("lines %s–%s of %s", text.Count(p.Top+1), text.Count(p.Top+p.height), text.Count(len(p.Lines))))
	}
	return nil
}
