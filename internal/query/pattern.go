package query

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Pattern is a whole-text match: its parts in order, with any text between two parts.
// ["a"] equals a, ["a", ""] starts with a, and ["", "a", ""] contains a.
// It has at least one part, and parts are folded and hold no control character.
type Pattern []string

var (
	caseFolder = cases.Fold()
	// Unicode's folding keeps Turkish İ and ı apart from i, because it cannot know the language.
	// For a search, finding too much is the smaller harm.
	turkishI = strings.NewReplacer("i\u0307", "i", "ı", "i")
)

// Fold returns the form in which texts are compared: case folded in every script, so that Ü is ü
// and ß is ss, with accents composed (NFC). Its length may differ from that of s.
// History stores folded text, so a change here needs a migration there.
func Fold(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(s)
	}
	// Folding turns Cherokee's capitals into small letters and back, so lowering settles on one of them.
	return norm.NFC.String(turkishI.Replace(strings.ToLower(caseFolder.String(s))))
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

// Match reports whether the whole of s, once folded, fits the pattern.
func (p Pattern) Match(s string) bool {
	s = Fold(s)
	if len(p) == 1 {
		return s == p[0]
	}
	s, found := strings.CutPrefix(s, p[0])
	for _, part := range p[1 : len(p)-1] {
		if found {
			_, s, found = strings.Cut(s, part)
		}
	}
	return found && strings.HasSuffix(s, p[len(p)-1])
}
