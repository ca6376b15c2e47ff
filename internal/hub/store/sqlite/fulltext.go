package sqlite

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"inflight/internal/hub/store/sqlstore"
)

const (
	// maxTrigrams are enough to find a text; the rows that they find are tested in full.
	maxTrigrams = 8
	// maxCompletions is how many trigrams may stand for a shorter text. One that begins more of them is
	// common, so reading rows newest first soon fills a page.
	maxCompletions = 64
)

// fullText returns an SQL expression for an FTS5 query that finds every row that meets a condition,
// or "" if there is no such query.
func fullText(s *sqlstore.Statement, c sqlstore.Condition) string {
	if !searchable(c) {
		return ""
	}
	join := func(parts []sqlstore.Condition, operator string) string {
		var terms []string
		for _, part := range parts {
			if term := fullText(s, part); term != "" {
				terms = append(terms, term)
			}
		}
		return fmt.Sprintf("concat('(', concat_ws(' %s ', %s), ')')", operator, strings.Join(terms, ", "))
	}
	switch c := c.(type) {
	case sqlstore.All:
		return join(c, "AND")
	case sqlstore.Any:
		return join(c, "OR")
	case sqlstore.Has:
		if utf8.RuneCountInString(string(c)) < 3 {
			return completions(s, string(c))
		}
		return s.Bind("(" + strings.Join(trigrams(string(c)), " AND ") + ")")
	}
	return ""
}

// searchable reports whether every row that meets a condition must contain some text.
func searchable(c sqlstore.Condition) bool {
	switch c := c.(type) {
	case sqlstore.Has:
		return true
	case sqlstore.All:
		return slices.ContainsFunc(c, searchable)
	case sqlstore.Any:
		return !slices.ContainsFunc(c, func(part sqlstore.Condition) bool { return !searchable(part) })
	}
	return false
}

// trigrams returns runs of three characters that cover a text, or the end of a long one, quoted for
// FTS5. Overlapping ones would narrow the search little, and each costs a list of rows to read.
func trigrams(text string) (quoted []string) {
	letters := []rune(text)
	if len(letters) >= 6 && letters[0] == '\n' {
		letters = letters[3:] // nearly every row has a field's mark
	}
	for end := len(letters); end > 0 && len(quoted) < maxTrigrams; end -= 3 {
		at := max(end-3, 0)
		quoted = append(quoted, `"`+strings.ReplaceAll(string(letters[at:at+3]), `"`, `""`)+`"`)
	}
	return quoted
}

// completions finds a text that is shorter than a trigram, by any of the indexed trigrams that begin
// with it. They are looked up in the statement that uses them, since indexing adds to them meanwhile.
// If there are too many, it uses the mark of the state, which every row has; if none, a trigram that no row has.
func completions(s *sqlstore.Statement, text string) string {
	return fmt.Sprintf(`(WITH RECURSIVE found (term) AS (
			SELECT (SELECT term FROM trigrams WHERE term >= %[1]s LIMIT 1)
			UNION ALL SELECT (SELECT term FROM trigrams WHERE term >= found.term || char(1) LIMIT 1) FROM found WHERE instr(term, %[1]s) = 1
			LIMIT %[2]d + 1)
		SELECT CASE WHEN count(*) > %[2]d THEN '"' || char(10) || 'S="'
			ELSE '(' || coalesce(group_concat('"' || replace(term, '"', '""') || '"', ' OR '), '"XXX"') || ')' END
		FROM found WHERE instr(term, %[1]s) = 1)`, s.Bind(text), maxCompletions)
}
