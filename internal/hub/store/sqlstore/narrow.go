package sqlstore

import (
	"fmt"
	"slices"
	"strings"

	"inflight/internal/query"
	"inflight/model/wire"
)

// Condition is a filter as far as the columns can test it: an [All], [Any], [None], [Has] or [Bound].
// Every row that passes the filter passes its condition, and the filter then decides in Go.
type Condition interface{ condition() }

type (
	// All holds when each part does, and so always when it is empty.
	All []Condition
	// Any holds when one of its parts does. It has at least two.
	Any []Condition
	// None holds when its part does not.
	None struct{ Part Condition }
	// Has holds when the words column contains this text.
	Has string
	// Bound compares a column of numbers.
	Bound struct {
		Column string
		Op     query.Op
		Value  float64
	}
)

func (All) condition()   {}
func (Any) condition()   {}
func (None) condition()  {}
func (Has) condition()   {}
func (Bound) condition() {}

// The columns that a [Bound] names, beside those that have the name of a filter's field.
const (
	started   = "started"
	admission = "(key & 17592186044415)" // the low admissionBits
)

// narrow turns a filter into a condition. That may let through rows that the filter rejects, but never
// drops one that it accepts. It is exact if it lets no such settled row through; with strict, no such
// open row either. Only a condition that is strictly exact can be negated.
func narrow(node query.Node, now int64, strict bool) (c Condition, exact bool) {
	switch node := node.(type) {
	case query.And:
		all, exact := All{}, true
		for _, operand := range node {
			part, partExact := narrow(operand, now, strict)
			all, exact = append(all, Parts(part)...), exact && partExact
		}
		return all, exact
	case query.Or:
		return narrowOr(node, now, strict)
	case query.Not:
		if part, exact := narrow(node.Operand, now, true); exact {
			return negate(part), true
		}
	case query.Text:
		return narrowText(node)
	case query.Label:
		return fragments(labelStart(node.Key), node.Pattern), false // the key's case is not in the words
	case query.Compare:
		return narrowCompare(node, now, strict)
	}
	return All{}, false
}

func negate(c Condition) Condition {
	if none, ok := c.(None); ok {
		return none.Part
	}
	return None{c}
}

// Parts returns the conditions that must each hold for c to.
func Parts(c Condition) All {
	if all, ok := c.(All); ok {
		return all
	}
	return All{c}
}

// BoundsOn returns the bounds on a column that every row of a condition must pass.
func BoundsOn(column string, c Condition) (bounds All) {
	for _, part := range Parts(c) {
		if bound, ok := part.(Bound); ok && bound.Column == column {
			bounds = append(bounds, bound)
		}
	}
	return bounds
}

func narrowOr(node query.Or, now int64, strict bool) (Condition, bool) {
	var parts Any
	var seen []string // free text asks the same of each field
	exact := true
	for _, operand := range node {
		part, partExact := narrow(operand, now, strict)
		if len(Parts(part)) == 0 {
			return All{}, partExact
		}
		exact = exact && partExact
		if spelt := fmt.Sprintf("%#v", part); !slices.Contains(seen, spelt) {
			parts, seen = append(parts, part), append(seen, spelt)
		}
	}
	if len(parts) == 1 {
		return parts[0], exact
	}
	return parts, exact
}

func narrowText(text query.Text) (Condition, bool) {
	p := text.Pattern
	switch text.Field {
	case query.Attention, query.Unverified: // no stored row has one
		if p.Match("") {
			return All{}, true
		}
		return None{All{}}, true
	case query.Result: // an activity is the result, if there is one
		if mark, _ := markOf(query.Activity); !p.Match("") {
			return fragments(mark, p), false
		}
	case query.FromID, query.ToID: // the words have the name without its namespace
		last := p[len(p)-1]
		return fragments("", query.Pattern{"", last[strings.LastIndexByte(last, '/')+1:]}), false
	}
	mark, stored := markOf(text.Field)
	switch {
	case !stored:
		return All{}, false
	case len(p) == 1 && p[0] == "":
		return None{Has(mark)}, true
	}
	return fragments(mark, p), len(p) == 1 || len(p) == 2 && p[1] == ""
}

// fragments returns what the words must contain, if the line that begins with start fits a pattern.
func fragments(start string, pattern query.Pattern) All {
	var all All
	for i, part := range pattern {
		if part == "" {
			continue
		}
		if i == 0 {
			part = start + part
		}
		if i == len(pattern)-1 {
			part += "\n"
		}
		all = append(all, Has(plain(part)))
	}
	if len(all) == 0 && strings.HasPrefix(start, labelMark) {
		return All{Has(start)}
	}
	return all
}

var mirrored = map[query.Op]query.Op{
	query.Less: query.Greater, query.AtMost: query.AtLeast, query.Equal: query.Equal, query.AtLeast: query.AtMost, query.Greater: query.Less,
}

func narrowCompare(c query.Compare, now int64, strict bool) (Condition, bool) {
	switch c.Field {
	case query.Age:
		return Bound{started, mirrored[c.Op], float64(now) - c.Value}, true
	case query.Admission:
		return Bound{admission, c.Op, c.Value}, true
	case query.Changes, query.Tokens, query.Cost:
		return Bound{string(c.Field), c.Op, c.Value}, true
	case query.Took:
		return Bound{string(c.Field), c.Op, c.Value}, !strict
	case query.Left, query.Idle:
		return liveStates(), false
	}
	return All{}, false
}

func liveStates() (live Any) {
	mark, _ := markOf(query.State)
	for _, state := range []wire.State{wire.StateWaiting, wire.StateRunning, wire.StateHeld} {
		live = append(live, Has(mark+string(state)+"\n"))
	}
	return live
}

// Where returns a condition as SQL for the rows of one stage. contains spells a [Has].
func (s *Statement) Where(c Condition, stage Stage, contains func(s *Statement, text string) string) string {
	join := func(parts []Condition, operator string) string {
		spelt := make([]string, len(parts))
		for i, part := range parts {
			spelt[i] = s.Where(part, stage, contains)
		}
		return "(" + strings.Join(spelt, operator) + ")"
	}
	switch c := c.(type) {
	case All:
		if len(c) > 0 {
			return join(c, " AND ")
		}
	case Any:
		return join(c, " OR ")
	case None: // a missing number makes a test NULL, and its negation must be true
		return "((" + s.Where(c.Part, stage, contains) + ") IS NOT TRUE)"
	case Has:
		return contains(s, string(c))
	case Bound:
		test := fmt.Sprintf("%s %s CAST(%s AS double precision)", c.Column, c.Op, s.Bind(c.Value))
		if c.Column == string(query.Took) && stage == Open { // live work has yet to have one
			return "(ended IS NULL OR " + test + ")"
		}
		return test
	}
	return "TRUE"
}
