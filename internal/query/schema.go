package query

import (
	"slices"

	"github.com/agnivade/levenshtein"
)

// Name names a field.
type Name string

// Kind says how a field's value is written and compared.
type Kind uint8

// The kinds of field.
const (
	Word     Kind = iota // the whole text; * stands for anything
	Prose                // any part of the text
	Enum                 // one of Values or Macros
	Number               // compared by value
	Duration             // compared in whole milliseconds
	Labels               // key=value, or key
)

// Field describes one thing that a filter can test, and a list can be sorted by.
type Field struct {
	Name   Name
	Kind   Kind
	Help   string
	Values []string // of an Enum, in sorting order
	Macros []Macro  // further values of an Enum
	Search bool     // free text looks here
	Hidden bool     // not offered by completion
	// Any makes the field a shorthand for these. It never appears in a [Node].
	Any []Name
	// Qualified is the field with "namespace/name", also tried for a value with a slash.
	Qualified Name
}

// Macro is a value that stands for a filter.
type Macro struct{ Value, Filter string }

// Stored reports whether rows have a value for the field, so that it can appear in a [Node].
func (f Field) Stored() bool { return f.Any == nil && (f.Kind != Enum || f.Values != nil) }

func (f Field) choices() []string {
	choices := slices.Clone(f.Values)
	for _, macro := range f.Macros {
		choices = append(choices, macro.Value)
	}
	return choices
}

// Schema is the fields of one kind of row.
type Schema []Field

// Field returns the field with this name.
func (s Schema) Field(name Name) (Field, bool) {
	for _, f := range s {
		if f.Name == name {
			return f, true
		}
	}
	return Field{}, false
}

func (s Schema) names() (names []string) {
	for _, f := range s {
		if !f.Hidden {
			names = append(names, string(f.Name))
		}
	}
	return names
}

// nearest returns the choice that word is most likely a slip for, or "".
func nearest(word string, choices []string) (best string) {
	least := min(len(word)/2, 2) + 1
	for _, choice := range choices {
		if len(word) > 2 && len(word) < len(choice) && choice[:len(word)] == word {
			return choice
		}
		if distance := levenshtein.ComputeDistance(word, choice); distance < least {
			best, least = choice, distance
		}
	}
	return best
}
