package draw

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"inflight/internal/text"
	"inflight/theme"
)

// Span is text in one style.
type Span struct {
	Style theme.Style
	Text  string
}

// Line is spans side by side.
type Line []Span

// Styled returns a line of one span.
func Styled(style theme.Style, s string) Line { return Line{{style, s}} }

// Add returns l with one more span.
func (l Line) Add(style theme.Style, s string) Line { return append(l, Span{style, s}) }

// Width returns the columns that l takes.
func (l Line) Width() (width int) {
	for _, span := range l {
		width += Width(span.Text)
	}
	return width
}

// String returns the line without its styles.
func (l Line) String() string {
	if len(l) == 1 {
		return l[0].Text
	}
	var out strings.Builder
	for _, span := range l {
		out.WriteString(span.Text)
	}
	return out.String()
}

// Blank returns spaces as wide as l, to go under it on the following lines.
func (l Line) Blank() Line { return Styled(theme.Plain, strings.Repeat(" ", l.Width())) }

func (l Line) padded() Line {
	if len(l) == 0 {
		return nil
	}
	return append(append(Line{{Text: " "}}, l...), Span{Text: " "})
}

// Width returns the columns that s takes on one line.
func Width(s string) (total int) {
	for s = text.Line(s); s != ""; {
		size, width := Next(s)
		s, total = s[size:], total+width
	}
	return total
}

// Next measures the first grapheme of s, in bytes and in columns as [text.Block] would show it.
func Next(s string) (size, width int) {
	r, size := utf8.DecodeRuneInString(s)
	switch {
	case r == '\t':
		return 1, 4
	case strings.HasPrefix(s, "\r\n"):
		return 2, 1
	case r == utf8.RuneError && size <= 1, text.Unsafe(r):
		return size, size / max(size, 1)
	}
	if width := simpleWidth(r); width > 0 {
		if after, _ := utf8.DecodeRuneInString(s[size:]); size == len(s) || after < utf8.RuneSelf || simpleWidth(after) > 0 {
			return size, width
		}
	}
	cluster, width := ansi.FirstGraphemeCluster(s, ansi.GraphemeWidth)
	return len(cluster), width
}

// simpleWidth knows the common runes that never join their neighbours, and returns 0 for the rest.
func simpleWidth(r rune) int {
	switch {
	case r >= ' ' && r <= '~', r >= 0xb0 && r <= 0x2ff, r >= 0x400 && r <= 0x482,
		r >= 0x2010 && r <= 0x2027, r >= 0x2190 && r <= 0x2193, r >= 0x2500 && r <= 0x25fc,
		r == '✓', r == '✗', r == '›', r == utf8.RuneError:
		return 1
	case r >= 0x4e00 && r <= 0x9fff:
		return 2
	}
	return 0
}

// standsAlone reports whether a grapheme keeps its width whatever is drawn beside it. A stray
// modifier or half a flag would merge with a neighbour and pull the rest of the line out of place.
func standsAlone(cluster string) bool {
	before, _ := ansi.FirstGraphemeCluster(" "+cluster, ansi.GraphemeWidth)
	twice, width := ansi.FirstGraphemeCluster(cluster+cluster, ansi.GraphemeWidth)
	return before == " " && twice == cluster && width == ansi.StringWidth(cluster)
}

// Range is the bytes of a text that one screen line shows.
type Range struct{ Start, End int }

// Breaks wraps s at its line ends, then after spaces, then between graphemes. Nothing but line
// ends falls between the ranges, and there is always at least one.
func Breaks(s string, width int) []Range {
	var rows []Range
	start, used, afterSpace, usedAtSpace := 0, 0, 0, 0
	for at := 0; at < len(s); {
		size, w := Next(s[at:])
		space := s[at:at+size] == " "
		switch {
		case s[at+size-1] == '\n':
			rows = append(rows, Range{start, at})
			start, used = at+size, 0
		case used+w > width && afterSpace > start && !space:
			rows = append(rows, Range{start, afterSpace})
			start, used = afterSpace, used-usedAtSpace
			continue
		case used+w > width && at > start && (!space || used > width):
			rows = append(rows, Range{start, at})
			start, used = at, w
		default:
			used += w
		}
		at += size
		if space {
			afterSpace, usedAtSpace = at, used
		}
	}
	return append(rows, Range{start, len(s)})
}

// Wrap returns s as lines of at most width columns. The first follows lead; the rest line up under it.
func Wrap(lead Line, style theme.Style, s string, width int) []Line {
	s = text.Block(s)
	hang, rows := lead.Blank(), Breaks(s, max(width-lead.Width(), 1))
	lines := make([]Line, len(rows))
	for i, row := range rows {
		lines[i] = append(slices.Clip(lead), Span{style, strings.TrimRight(s[row.Start:row.End], " ")})
		lead = hang
	}
	return lines
}

// Pad returns s with spaces after it, up to width columns.
func Pad(s string, width int) string { return s + strings.Repeat(" ", max(width-Width(s), 0)) }
