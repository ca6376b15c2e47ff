package query

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A term that starts with a name and a sign is a test of a field. "age>5m" needs no colon.
var fieldStart = regexp.MustCompile(`^([A-Za-z_][A-Za-z0-9_]*)(:|!=|=|<|>)`)

func (p *parser) term() Node {
	found := fieldStart.FindStringSubmatch(p.source[p.at:])
	if found == nil {
		return p.freeText()
	}
	name, sign := Fold(found[1]), found[2]
	where := span{p.at, p.at + len(name)}
	field, known := p.schema.Field(Name(name))
	if !known {
		return p.unknownField(where, name, sign)
	}
	p.at = where.end
	if sign != "<" && sign != ">" {
		p.at += len(sign)
	}
	if sign == "!=" {
		return Not{p.test(field, where)}
	}
	return p.test(field, where)
}

func (p *parser) unknownField(where span, name, sign string) Node {
	_, labelled := p.schema.Field(LabelSet)
	switch near := nearest(name, p.schema.names()); {
	case labelled && sign == "=":
		return p.fail(where, "no field %q; for a label write label:%s=…, or quote it to search for the text", name, name)
	case near != "":
		return p.fail(where, "no field %q; did you mean %s? To search for the text, quote it", name, near)
	}
	return p.fail(where, "no field %q; quote it to search for the text, or use one of: %s", name, strings.Join(p.schema.names(), " "))
}

func (p *parser) count(where span) {
	p.terms++
	if p.terms > MaxTerms {
		p.fail(where, "a filter may have at most %d terms", MaxTerms)
	}
}

func (p *parser) freeText() Node {
	v := p.value("")
	p.count(v.span)
	if v.String() == "" {
		return p.fail(v.span, "there is nothing between these quotes")
	}
	var parts []Node
	for _, field := range p.schema {
		if field.Search {
			parts = append(parts, Text{field.Name, containing(v)})
		}
	}
	return anyOf(parts)
}

func containing(v value) Pattern { return slices.Concat(Pattern{""}, v.pattern(), Pattern{""}) }

// test reads what follows a field's colon.
func (p *parser) test(field Field, name span) Node {
	if field.Kind == Number || field.Kind == Duration {
		return p.comparison(field, name)
	}
	if p.next('<') || p.next('>') || p.next('=') || p.next('!') {
		return p.fail(p.here(), "%s is text and cannot be compared; write %[1]s:value or -%[1]s:value", field.Name)
	}
	var parts []Node
	for more := true; more; {
		start := p.at
		if field.Kind == Labels {
			parts = append(parts, p.label())
		} else {
			parts = append(parts, p.lower(field, p.fieldValue(field, name)))
		}
		p.count(span{start, p.at})
		more = p.next(',')
		if more {
			p.at++
		}
	}
	if field.Kind == Labels {
		return allOf(parts)
	}
	return anyOf(parts)
}

func (p *parser) fieldValue(field Field, name span) value {
	stops := ","
	if field.Kind == Prose {
		stops = ""
	}
	v := p.value(stops)
	if v.start == v.end {
		p.fail(span{name.start, v.end}, "%s needs a value: %s", field.Name, field.Help)
	}
	return v
}

func (p *parser) label() Node {
	key := p.value("=,")
	if key.start == key.end || len(key.parts) > 1 {
		return p.fail(span{key.start, key.end + 1}, "write label:key=value, or label:key")
	}
	if !p.next('=') {
		return Label{key.String(), Pattern{"", ""}}
	}
	p.at++
	v := p.value(",")
	if v.start == v.end {
		return p.fail(span{key.start, v.end}, "the label needs a value after =")
	}
	return Label{key.String(), v.pattern()}
}

// lower turns one value of a text field into nodes.
func (p *parser) lower(field Field, v value) Node {
	switch {
	case p.err != nil:
		return nil
	case field.Any != nil:
		var parts []Node
		for _, name := range field.Any {
			other, _ := p.schema.Field(name)
			parts = append(parts, p.lower(other, v))
		}
		return anyOf(parts)
	case field.Stored() && slices.Equal(v.parts, []string{"", ""}):
		return Not{Text{field.Name, Pattern{""}}}
	case field.Kind == Enum:
		return p.choice(field, v)
	case field.Kind == Prose && v.String() != "":
		return Text{field.Name, containing(v)}
	case field.Qualified != "" && strings.Contains(v.String(), "/"):
		return Or{Text{field.Name, v.pattern()}, Text{field.Qualified, v.pattern()}}
	case field.Name == ID:
		return reference(v.pattern())
	}
	return Text{field.Name, v.pattern()}
}

// reference reads "id#admission" both ways, since an id may hold a # itself.
func reference(pattern Pattern) Node {
	last := pattern[len(pattern)-1]
	at := strings.LastIndexByte(last, '#')
	admission, err := strconv.ParseUint(last[at+1:], 10, 53)
	if at < 0 || err != nil {
		return Text{ID, pattern}
	}
	id := append(slices.Clone(pattern[:len(pattern)-1]), last[:at])
	return Or{Text{ID, pattern}, And{Text{ID, id}, Compare{Admission, Equal, float64(admission)}}}
}

func (p *parser) choice(field Field, v value) Node {
	word := Fold(v.String())
	for _, macro := range field.Macros {
		if macro.Value == word {
			node, _ := Parse(p.schema, macro.Filter) // a test parses every macro
			return node
		}
	}
	if pattern := v.pattern(); slices.ContainsFunc(field.Values, pattern.Match) {
		return Text{field.Name, pattern}
	}
	if near := nearest(word, field.choices()); near != "" {
		return p.fail(v.span, "%s has no value %q; did you mean %s?", field.Name, word, near)
	}
	return p.fail(v.span, "%s has no value %q; use one of: %s", field.Name, word, strings.Join(field.choices(), " "))
}

func (p *parser) comparison(field Field, name span) Node {
	op := Equal
	for _, candidate := range []Op{AtMost, AtLeast, Less, Greater, Equal} {
		if strings.HasPrefix(p.source[p.at:], string(candidate)) {
			op = candidate
			p.at += len(candidate)
			break
		}
	}
	v := p.value("")
	whole := span{name.start, v.end}
	p.count(whole)
	if field.Kind == Number {
		number, err := strconv.ParseFloat(strings.TrimSuffix(v.String(), "%"), 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return p.fail(whole, "%s needs a number, as in %[1]s:>2", field.Name)
		}
		return Compare{field.Name, op, number}
	}
	length, ok := ParseDuration(v.String())
	switch {
	case !ok:
		return p.fail(whole, "%s needs a duration with a unit (ms, s, m, h, d), as in %[1]s:>5m", field.Name)
	case op == Equal:
		return p.fail(whole, "%s needs > or <, as in %[1]s:>%s", field.Name, v)
	}
	return Compare{field.Name, op, float64(length.Milliseconds())}
}

// ParseDuration reads a Go duration that may start with days, such as "90s", "1h30m" or "2d12h".
func ParseDuration(s string) (time.Duration, bool) {
	const maxDays = 36500
	days, rest, hasDays := strings.Cut(Fold(s), "d")
	if !hasDays {
		length, err := time.ParseDuration(days)
		return length, err == nil
	}
	hours, err := time.ParseDuration(days + "h")
	if err != nil || strings.Trim(days, "0123456789.") != "" || hours > maxDays*time.Hour {
		return 0, false
	}
	if rest == "" {
		return 24 * hours, true
	}
	length, err := time.ParseDuration(rest)
	return 24*hours + length, err == nil && length >= 0 && length < maxDays*24*time.Hour
}
