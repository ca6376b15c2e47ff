package query

import "strings"

// Pattern is a whole-text match: its parts in order, with any text between two parts.
// ["a"] equals a, ["a", ""] starts with a, and ["", "a", ""] contains a.
// It has at least one part, and parts are folded and hold no control character.
type Pattern []string

// Fold lowers ASCII letters and leaves every other byte alone.
func Fold(s string) string {
	folded := []byte(s)
	for i, c := range folded {
		folded[i] = foldByte(c)
	}
	return string(folded)
}

func foldByte(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// Like returns the pattern for SQL's LIKE … ESCAPE '\'. SQLite's LIKE stops reading at a NUL,
// so a column must store another control character in its place.
func (p Pattern) Like() string {
	parts := make([]string, len(p))
	for i, part := range p {
		parts[i] = likeEscaper.Replace(part)
	}
	return strings.Join(parts, "%")
}

// Match reports whether the whole of s fits the pattern. It does not allocate.
func (p Pattern) Match(s string) bool {
	first, last := p[0], p[len(p)-1]
	if len(p) == 1 {
		return len(s) == len(first) && startsWith(s, first)
	}
	if len(s) < len(first)+len(last) || !startsWith(s, first) || !startsWith(s[len(s)-len(last):], last) {
		return false
	}
	s = s[len(first) : len(s)-len(last)]
	for _, part := range p[1 : len(p)-1] {
		at := index(s, part)
		if at < 0 {
			return false
		}
		s = s[at+len(part):]
	}
	return true
}

func startsWith(s, folded string) bool {
	for i := range len(folded) {
		if foldByte(s[i]) != folded[i] {
			return false
		}
	}
	return true
}

func index(s, folded string) int {
	for at := 0; at+len(folded) <= len(s); at++ {
		if startsWith(s[at:], folded) {
			return at
		}
	}
	return -1
}
