package sqlite

import (
	"slices"

	"inflight/internal/query"
	"inflight/model/wire"
)

// could builds a test of whether node could come out as want for some row of a T, from the same
// test for single terms. A test may answer true whenever it does not know.
func could[T any](node query.Node, want bool, term func(query.Node, bool) func(T) bool) func(T) bool {
	var parts []query.Node
	var needsAll bool
	switch node := node.(type) {
	case query.Not:
		return could(node.Operand, !want, term)
	case query.And:
		parts, needsAll = node, want
	case query.Or:
		parts, needsAll = node, !want
	default:
		return term(node, want)
	}
	tests := make([]func(T) bool, len(parts))
	for i, part := range parts {
		tests[i] = could(part, want, term)
	}
	return func(value T) bool {
		for _, test := range tests {
			if test(value) != needsAll {
				return !needsAll
			}
		}
		return needsAll
	}
}

// admitsState reports whether a row in this state could match.
func admitsState(filter query.Node, state wire.State) bool {
	return could(filter, true, func(node query.Node, want bool) func(wire.State) bool {
		text, ok := node.(query.Text)
		return func(state wire.State) bool {
			return !ok || text.Field != query.State || text.Pattern.Match(string(state)) == want
		}
	})(state)
}

// sieve returns a test that is false only for a block in which no row matches.
func sieve(filter query.Node, now int64) func(*block) bool {
	test := could(filter, true, func(node query.Node, want bool) func(*block) bool {
		switch node := node.(type) {
		case query.Text:
			return sieveText(node, want)
		case query.Label:
			if want {
				return holding(wordBits(labelField(node.Key), node.Pattern))
			}
		case query.Compare:
			if want {
				return sieveNumber(node, float64(now))
			}
		}
		return holding(nil)
	})
	return func(b *block) bool { return b.hasUnsettled() || test(b) }
}

func holding(bits []bit) func(*block) bool {
	return func(b *block) bool {
		for _, at := range bits {
			if !b.has(at) {
				return false
			}
		}
		return true
	}
}

func sieveText(text query.Text, want bool) func(*block) bool {
	column, stored := textColumnOf(text.Field)
	matchesEmpty := text.Pattern.Match("")
	switch {
	case !stored:
		return func(*block) bool { return matchesEmpty == want }
	case matchesEmpty == want:
		return holding(nil)
	}
	// What is left needs a row with the field set; "not empty" needs no more than that.
	pattern := text.Pattern
	if !want {
		pattern = query.Pattern{"", ""}
	}
	var grams []bit
	for _, part := range pattern {
		if column.grams {
			gramBits(part, func(at bit) { grams = append(grams, at) })
		}
	}
	test := holding(slices.Concat(grams, wordBits(text.Field, pattern)))
	if text.Field != query.Activity {
		return test
	}
	asResult := holding(slices.Concat(grams, wordBits(query.Result, pattern)))
	return func(b *block) bool { return test(b) || asResult(b) }
}

// wordBits is what a block holds when a row has the field set to something that fits the pattern.
func wordBits(field query.Name, pattern query.Pattern) (bits []bit) {
	collect := func(at bit) { bits = append(bits, at) }
	presenceBits(field, collect)
	if len(pattern) == 1 {
		valueBits(field, pattern[0], collect)
	}
	return bits
}

func sieveNumber(c query.Compare, now float64) func(*block) bool {
	return func(b *block) bool {
		var least, greatest float64
		switch c.Field {
		case query.Admission:
			least, greatest = float64(b.id.first().admission()), float64(b.id.last().admission())
		case query.Age:
			first, last := b.bounds(measureStarted)
			least, greatest = now-last, now-first
		case query.Took:
			least, greatest = b.bounds(measureDuration)
		case query.Changes:
			least, greatest = b.bounds(measureChanges)
		case query.Tokens:
			least, greatest = b.bounds(measureTokens)
		case query.Cost:
			least, greatest = b.bounds(measureCost)
		case query.Left, query.Idle:
			return false // only live rows have these
		default:
			return true
		}
		switch c.Op {
		case query.Less:
			return least < c.Value
		case query.Greater:
			return greatest > c.Value
		}
		return (c.Op == query.AtLeast || least <= c.Value) && (c.Op == query.AtMost || greatest >= c.Value)
	}
}
