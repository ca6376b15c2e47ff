package query

import (
	"math"
	"slices"
)

// Quantity is a number that may move with the clock: Base + Rate × now, with now in Unix milliseconds.
// The zero Quantity is a value that the row lacks.
type Quantity struct {
	Base float64
	Rate int8 // -1, 0 or 1
	Set  bool
}

// Reader reads the stored fields of a schema from rows of type R.
type Reader[R any] struct {
	Text     map[Name]func(*R) string
	Quantity map[Name]func(*R) Quantity
	Labels   func(*R) map[string]string
}

// Never is the time of a change that will not come.
const Never int64 = math.MaxInt64

// Matcher is a filter ready to run on rows of type R. Its times are Unix milliseconds.
type Matcher[R any] struct {
	match  func(row *R, now int64) bool
	limits []limit[R]
}

type limit[R any] struct {
	read  func(*R) Quantity
	value float64
}

// Compile binds a parsed filter to a reader of the same schema.
func Compile[R any](node Node, reader Reader[R]) *Matcher[R] {
	m := &Matcher[R]{}
	m.match = m.compile(node, reader)
	return m
}

// Match reports whether the row passes at now.
func (m *Matcher[R]) Match(row *R, now int64) bool { return m.match(row, now) }

// Until returns the first time after now at which the clock alone could change the answer, or [Never].
func (m *Matcher[R]) Until(row *R, now int64) int64 {
	until := Never
	for _, l := range m.limits {
		if q := l.read(row); q.Set && q.Rate != 0 {
			// A strict comparison flips a millisecond after the value is reached.
			if reached := int64((l.value - q.Base) * float64(q.Rate)); reached >= now {
				until = min(until, max(reached, now+1))
			}
		}
	}
	return until
}

// Timed reports whether the filter compares a quantity, so that it may depend on the clock.
func (m *Matcher[R]) Timed() bool { return len(m.limits) > 0 }

func (m *Matcher[R]) compile(node Node, reader Reader[R]) func(*R, int64) bool {
	switch n := node.(type) {
	case And:
		return m.junction(false, n, reader)
	case Or:
		return m.junction(true, n, reader)
	case Not:
		operand := m.compile(n.Operand, reader)
		return func(row *R, now int64) bool { return !operand(row, now) }
	case Text:
		read := reader.Text[n.Field]
		return func(row *R, _ int64) bool { return n.Pattern.Match(read(row)) }
	case Label:
		return func(row *R, _ int64) bool {
			value, ok := reader.Labels(row)[n.Key]
			return ok && n.Pattern.Match(value)
		}
	case Compare:
		read := reader.Quantity[n.Field]
		m.limits = append(m.limits, limit[R]{read, n.Value})
		return func(row *R, now int64) bool {
			q := read(row)
			return q.Set && n.Op.holds(q.Base+float64(int64(q.Rate)*now), n.Value)
		}
	}
	return func(*R, int64) bool { return false }
}

// junction returns a test that answers decisive as soon as one of nodes does.
func (m *Matcher[R]) junction(decisive bool, nodes []Node, reader Reader[R]) func(*R, int64) bool {
	tests := make([]func(*R, int64) bool, len(nodes))
	for i, node := range nodes {
		tests[i] = m.compile(node, reader)
	}
	return func(row *R, now int64) bool {
		return decisive == slices.ContainsFunc(tests, func(test func(*R, int64) bool) bool { return test(row, now) == decisive })
	}
}
