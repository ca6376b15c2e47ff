// Package query is the one filter language: its parser, its fields and their completion.
//
// [Parse] lowers every shorthand (free text, is:, lists, id#admission) to the six kinds of [Node],
// so that a filter run in memory by [Compile] and one translated to SQL share one meaning.
// Logic has two values: a test on a value that a row lacks is false, and its negation is true.
// Text is compared after [Fold], so case does not matter in any script.
package query

import "fmt"

// Node is an [And], [Or], [Not], [Text], [Compare] or [Label].
type Node interface{ node() }

type (
	// And holds when every part does. The empty filter is the empty And.
	And []Node
	// Or holds when any part does. It is never empty.
	Or []Node
	// Not holds when its operand does not.
	Not struct{ Operand Node }
	// Text tests a text field. An unset text is "".
	Text struct {
		Field   Name
		Pattern Pattern
	}
	// Compare tests a number, or a duration in milliseconds.
	Compare struct {
		Field Name
		Op    Op
		Value float64
	}
	// Label holds when the row has a label with exactly this key, whose value fits the pattern.
	Label struct {
		Key     string
		Pattern Pattern
	}
)

func (And) node()     {}
func (Or) node()      {}
func (Not) node()     {}
func (Text) node()    {}
func (Compare) node() {}
func (Label) node()   {}

// Op is a comparison, spelt as in SQL.
type Op string

// The comparisons.
const (
	Less    Op = "<"
	AtMost  Op = "<="
	Equal   Op = "="
	AtLeast Op = ">="
	Greater Op = ">"
)

func (op Op) holds(a, b float64) bool {
	switch op {
	case Less:
		return a < b
	case AtMost:
		return a <= b
	case AtLeast:
		return a >= b
	case Greater:
		return a > b
	}
	return a == b
}

// Error says what is wrong with a filter, and where. Start and End are byte offsets.
type Error struct {
	Start, End int
	Column     int // of Start, in characters, from 1
	Message    string
}

func (e *Error) Error() string { return fmt.Sprintf("filter, column %d: %s", e.Column, e.Message) }
