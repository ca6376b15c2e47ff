package query

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits of a filter.
const (
	MaxBytes = 2048
	MaxDepth = 16  // of parentheses and negations
	MaxTerms = 100 // a list counts once for each value
)

// Parse reads a filter on the rows that schema describes. Its error is an [*Error], and comes with no node.
func Parse(schema Schema, source string) (Node, error) {
	p := parser{schema: schema, source: source}
	node := p.filter()
	if p.err != nil {
		return nil, p.err
	}
	return node, nil
}

type span struct{ start, end int }

// parser keeps its first error, and from then on acts as if it were at the end.
type parser struct {
	schema    Schema
	source    string
	at, terms int
	err       *Error
}

func (p *parser) fail(where span, format string, args ...any) Node {
	if p.err == nil {
		column := utf8.RuneCountInString(p.source[:where.start]) + 1
		p.err = &Error{where.start, min(where.end, len(p.source)), column, fmt.Sprintf(format, args...)}
	}
	p.at = len(p.source)
	return nil
}

func (p *parser) here() span { return span{p.at, p.at + 1} }

func (p *parser) filter() Node {
	if len(p.source) > MaxBytes {
		return p.fail(span{MaxBytes, len(p.source)}, "a filter may have at most %d bytes", MaxBytes)
	}
	for i, r := range p.source {
		if r == utf8.RuneError && !strings.HasPrefix(p.source[i:], string(r)) || unicode.IsControl(r) && !isSpace(r) {
			return p.fail(span{i, i + 1}, "a filter cannot hold the character %U", r)
		}
	}
	p.skipSpace()
	if p.done() {
		return And{}
	}
	node := p.or(0)
	if !p.done() {
		return p.fail(p.here(), "this ) has no (")
	}
	return node
}

func isSpace(r rune) bool { return r == ' ' || r == '\t' || r == '\n' || r == '\r' }

func endsWord(c byte) bool { return isSpace(rune(c)) || c == '(' || c == ')' }

func (p *parser) done() bool { return p.at >= len(p.source) }

func (p *parser) next(c byte) bool { return !p.done() && p.source[p.at] == c }

func (p *parser) skipSpace() {
	for !p.done() && isSpace(rune(p.source[p.at])) {
		p.at++
	}
}

func (p *parser) atKeyword(word string) bool {
	rest, ok := strings.CutPrefix(p.source[p.at:], word)
	return ok && (rest == "" || endsWord(rest[0]))
}

func (p *parser) atOperand() bool {
	return !p.done() && !p.next(')') && !p.atKeyword("OR") && !p.atKeyword("AND")
}

// keyword consumes word if it is next, and insists on an operand after it.
func (p *parser) keyword(word string) bool {
	if !p.atKeyword(word) {
		return false
	}
	where := span{p.at, p.at + len(word)}
	p.at = where.end
	p.skipSpace()
	if !p.atOperand() {
		p.fail(where, "%s needs something after it", word)
	}
	return p.err == nil
}

func (p *parser) or(depth int) Node {
	parts := []Node{p.and(depth)}
	for p.keyword("OR") {
		parts = append(parts, p.and(depth))
	}
	return anyOf(parts)
}

func (p *parser) and(depth int) Node {
	if !p.atOperand() {
		return p.fail(p.here(), "expected text or field:value here")
	}
	var parts []Node
	for p.keyword("AND") || p.atOperand() {
		parts = append(parts, p.unary(depth))
		p.skipSpace()
	}
	return allOf(parts)
}

func (p *parser) unary(depth int) Node {
	opening := p.here()
	switch {
	case depth > MaxDepth:
		return p.fail(opening, "a filter may nest at most %d deep", MaxDepth)
	case p.keyword("NOT"):
		return Not{p.unary(depth + 1)}
	case p.next('-'), p.next('!'):
		p.at++
		if !p.atOperand() || isSpace(rune(p.source[p.at])) {
			return p.fail(opening, "put what to leave out right after this sign, as in -to:w1")
		}
		return Not{p.unary(depth + 1)}
	case p.next('('):
		p.at++
		p.skipSpace()
		node := p.or(depth + 1)
		if !p.next(')') {
			return p.fail(opening, "this ( is never closed")
		}
		p.at++
		return node
	}
	return p.term()
}

func anyOf(parts []Node) Node {
	if len(parts) == 1 {
		return parts[0]
	}
	return Or(parts)
}

func allOf(parts []Node) Node {
	if len(parts) == 1 {
		return parts[0]
	}
	return And(parts)
}

// value is a word without its quotes, split at each * that was outside them.
type value struct {
	span
	parts []string
}

func (v value) String() string { return strings.Join(v.parts, "*") }

func (v value) pattern() Pattern {
	pattern := make(Pattern, len(v.parts))
	for i, part := range v.parts {
		pattern[i] = Fold(part)
	}
	return pattern
}

// value reads up to the end of the word, or to one of the characters in stops.
func (p *parser) value(stops string) value {
	v := value{span: span{start: p.at}}
	var part []byte
	for !p.done() && !endsWord(p.source[p.at]) && strings.IndexByte(stops, p.source[p.at]) < 0 {
		switch c := p.source[p.at]; {
		case c == '"', c == '\'' && p.at == v.start: // an apostrophe inside a word is a letter
			part = p.quoted(part, c)
		case c == '*':
			v.parts, part = append(v.parts, string(part)), nil
			p.at++
		default:
			part = append(part, c)
			p.at++
		}
	}
	v.parts, v.end = append(v.parts, string(part)), p.at
	return v
}

func (p *parser) quoted(into []byte, quote byte) []byte {
	opening := p.at
	for p.at++; !p.done(); p.at++ {
		c := p.source[p.at]
		switch rest := p.source[p.at+1:]; {
		case c == quote:
			p.at++
			return into
		case c < ' ':
			c = ' '
		case c == '\\' && rest != "" && (rest[0] == quote || rest[0] == '\\'):
			c = rest[0]
			p.at++
		}
		into = append(into, c)
	}
	p.fail(span{opening, p.at}, "this quote is never closed")
	return into
}

// Quote returns s as a value that matches s itself, whatever it holds.
// No filter can hold a control character, so each becomes a wildcard.
func Quote(s string) string {
	plain := func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-_./@", r)
	}
	if s != "" && s[0] != '-' && !strings.ContainsFunc(s, func(r rune) bool { return !plain(r) }) {
		return s
	}
	var out strings.Builder
	out.WriteByte('"')
	for _, r := range s {
		switch {
		case unicode.IsControl(r):
			out.WriteString(`"*"`)
		case r == '"', r == '\\':
			out.WriteString(`\` + string(r))
		default:
			out.WriteRune(r)
		}
	}
	return out.String() + `"`
}
