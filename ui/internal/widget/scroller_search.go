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
func (s *Scroller) Searching() string { return s.text }

// Search goes to the first match in view or after it. While following it goes to the latest.
func (s *Scroller) Search(text string) {
	origin := s.origin
	s.search = search{text: text, pattern: searchPattern(text), words: strings.Fields(query.Fold(text))}
	if s.pattern == nil || s.empty() {
		return
	}
	if origin != nil {
		s.Top, s.Following = origin.top, origin.following
	}
	s.settle()
	s.origin = &searchOrigin{s.Top, s.Following}
	if s.Following {
		s.seek(Place{}, -1)
	} else {
		s.seek(Place{s.Top.Item, s.Top.Piece, s.Top.Line - 1}, 1)
	}
}

// NextMatch goes to the next match (1) or the previous (-1), wrapping round.
func (s *Scroller) NextMatch(direction int) {
	s.origin = nil
	if s.pattern != nil && !s.empty() {
		s.seek(s.valid(s.match), direction)
	}
}

func (s *Scroller) mayMatch(piece *Piece) bool {
	if piece.folded == "" {
		piece.folded = query.Fold(piece.Source)
	}
	return !slices.ContainsFunc(s.words, func(word string) bool { return !strings.Contains(piece.folded, word) })
}

// matchesAt returns the lines of a piece that match.
func (s *Scroller) matchesAt(at Place) (found []Place) {
	if !s.mayMatch(s.Content.Pieces(at.Item)[at.Piece]) {
		return nil
	}
	lines := s.lines(at)
	for at.Line = range lines {
		if len(matchesIn(s.pattern, lines, at.Line)) > 0 {
			found = append(found, at)
		}
	}
	return found
}

func (s *Scroller) seek(from Place, direction int) {
	s.found = false
	for at, wrapped := from, false; !s.found; {
		matches := s.matchesAt(at)
		if direction < 0 {
			slices.Reverse(matches)
		}
		if i := slices.IndexFunc(matches, func(m Place) bool { return wrapped || m.compare(from)*direction > 0 }); i >= 0 {
			s.match, s.found = matches[i], true
		}
		var more bool
		at, more = s.neighbour(at, direction)
		if !more && wrapped {
			break
		} else if !more {
			at, wrapped = s.edge(-direction), true
		}
	}
	if !s.found {
		return
	}
	s.Following = false
	s.Top = s.valid(s.Top)
	if s.match.compare(s.Top) < 0 || s.match.compare(s.advance(s.Top, s.height-1)) > 0 {
		s.Top = s.advance(s.match, -s.height/3)
	}
	s.countMatches()
}

// edge returns the last piece (1) or the first (-1).
func (s *Scroller) edge(direction int) Place {
	if last := s.Content.Len() - 1; direction > 0 {
		return Place{Item: last, Piece: len(s.Content.Pieces(last)) - 1}
	}
	return Place{}
}

func (s *Scroller) countMatches() {
	s.count = 0
	for at, more, size := (Place{}), true, 0; more; at, more = s.neighbour(at, 1) {
		if piece := s.Content.Pieces(at.Item)[at.Piece]; s.mayMatch(piece) {
			size += len(piece.Source)
		}
		if size > maxCountedBytes {
			s.count = 0
			return
		}
		for _, match := range s.matchesAt(at) {
			s.count++
			if match == s.match {
				s.number = s.count
			}
		}
	}
}

func (s *Scroller) searchStatus() draw.Line {
	switch {
	case !s.found:
		return draw.Styled(theme.Warn, "no match for /"+s.text)
	case s.count == 0:
		return draw.Styled(theme.Accent, "/"+s.text+"  one of many matches")
	}
	return draw.Styled(theme.Accent, fmt.Sprintf("/%s  match %d of %d", s.text, s.number, s.count))
}
