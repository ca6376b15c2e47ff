package widget

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"inflight/internal/query"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// maxCountedBytes bounds the text that is laid out just to number the matches, since that is done for each key.
const maxCountedBytes = 256 << 10

type search struct {
	text    string
	pattern *regexp.Regexp
	words   []string // a piece whose source lacks one is not laid out
	match   Place
	found   bool
	number  int
	count   int // 0 when there are too many to count
	origin  *searchOrigin
}

// searchOrigin is where the view was before a query was typed. Each key searches from there afresh.
type searchOrigin struct {
	top       Place
	following bool
}

// Searching returns the search in force, or "".
func (p *Pager) Searching() string { return p.text }

// Search goes to the first match in view or after it. While following it goes to the latest.
func (p *Pager) Search(text string) {
	origin := p.origin
	p.search = search{text: text, pattern: searchPattern(text), words: strings.Fields(query.Fold(text))}
	if p.pattern == nil || p.empty() {
		return
	}
	if origin != nil {
		p.Top, p.Following = origin.top, origin.following
	}
	p.settle()
	p.origin = &searchOrigin{p.Top, p.Following}
	if p.Following {
		p.seek(Place{}, -1)
	} else {
		p.seek(Place{p.Top.Item, p.Top.Piece, p.Top.Line - 1}, 1)
	}
}

// NextMatch goes to the next match (1) or the previous (-1), wrapping round.
func (p *Pager) NextMatch(direction int) {
	p.origin = nil
	if p.pattern != nil && !p.empty() {
		p.seek(p.match, direction)
	}
}

func (p *Pager) mayMatch(piece *Piece) bool {
	if piece.folded == "" {
		piece.folded = query.Fold(piece.Source)
	}
	return !slices.ContainsFunc(p.words, func(word string) bool { return !strings.Contains(piece.folded, word) })
}

// matchesAt returns the lines of a piece that match.
func (p *Pager) matchesAt(at Place) (found []Place) {
	if !p.mayMatch(p.Content.Pieces(at.Item)[at.Piece]) {
		return nil
	}
	lines := p.lines(at)
	for at.Line = range lines {
		if len(matchesIn(p.pattern, lines, at.Line)) > 0 {
			found = append(found, at)
		}
	}
	return found
}

// seek goes to the nearest match beyond from, which may be past the end if the content has shrunk.
func (p *Pager) seek(from Place, direction int) {
	p.found = false
	for at, wrapped := p.valid(from), false; !p.found; {
		matches := p.matchesAt(at)
		if direction < 0 {
			slices.Reverse(matches)
		}
		if i := slices.IndexFunc(matches, func(m Place) bool { return wrapped || m.compare(from)*direction > 0 }); i >= 0 {
			p.match, p.found = matches[i], true
		}
		var more bool
		at, more = p.neighbour(at, direction)
		if !more && wrapped {
			break
		} else if !more {
			at, wrapped = p.edge(-direction), true
		}
	}
	if !p.found {
		return
	}
	p.Following = false
	p.Top = p.valid(p.Top)
	if p.match.compare(p.Top) < 0 || p.match.compare(p.advance(p.Top, p.height-1)) > 0 {
		p.Top = p.advance(p.match, -p.height/3)
	}
	p.countMatches()
}

// edge returns the last piece (1) or the first (-1).
func (p *Pager) edge(direction int) Place {
	if last := p.Content.Len() - 1; direction > 0 {
		return Place{Item: last, Piece: len(p.Content.Pieces(last)) - 1}
	}
	return Place{}
}

func (p *Pager) countMatches() {
	p.count = 0
	for at, more, size := (Place{}), true, 0; more; at, more = p.neighbour(at, 1) {
		if piece := p.Content.Pieces(at.Item)[at.Piece]; p.mayMatch(piece) {
			size += len(piece.Source)
		}
		if size > maxCountedBytes {
			p.count = 0
			return
		}
		for _, match := range p.matchesAt(at) {
			p.count++
			if match == p.match {
				p.number = p.count
			}
		}
	}
}

func (p *Pager) searchStatus() draw.Line {
	switch {
	case !p.found:
		return draw.Styled(theme.Warn, "no match for /"+p.text)
	case p.count == 0:
		return draw.Styled(theme.Accent, "/"+p.text+"  one of many matches")
	}
	return draw.Styled(theme.Accent, fmt.Sprintf("/%s  match %d of %d", p.text, p.number, p.count))
}
