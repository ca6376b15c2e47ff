package config

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

const maxWarnings = 100

// Loader reads one kind of file.
type Loader[T any] func(path string) (T, Warnings, error)

// document is a parsed file, and what has been found wrong with it so far.
// The zero document has no lines.
type document struct {
	file string
	expansion
	tree     map[string]any
	lines    map[string]int
	root     reflect.Type
	used     map[int]bool // the lines whose values were read
	first    *Problem
	warnings Warnings
}

func load[T any](path string, variables *regexp.Regexp, decode func(*document) (T, Warnings, error)) (none T, _ Warnings, _ error) {
	d, err := open(path, variables)
	if err != nil {
		return none, nil, err
	}
	return decode(d)
}

func open(path string, variables *regexp.Regexp) (*document, error) {
	content, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return parse(path, content, variables)
}

func parse(path, content string, variables *regexp.Regexp) (*document, error) {
	d := &document{file: path, expansion: expand(content, variables), used: map[int]bool{}}
	index := indexLines(d.text)
	if index.crowded != 0 {
		return nil, &Problem{File: path, Line: d.fileLine(index.crowded), Cause: fmt.Sprintf("this table passes the limit of %d keys; is this the right file?", maxTableKeys)}
	}
	if err := toml.Unmarshal([]byte(d.text), &d.tree); err != nil {
		return nil, d.syntaxProblem(err)
	}
	d.lines = index.lines
	return d, nil
}

// outcome is what a loader returns: never a part of a value.
func outcome[T any](d *document, value T) (T, Warnings, error) {
	if d.first != nil {
		var none T
		return none, nil, d.first
	}
	for _, v := range d.variables {
		if !v.set && d.used[v.line] {
			d.warnAt(v.line, v.describe()+", so it reads as empty")
		}
	}
	slices.SortStableFunc(d.warnings, func(a, b *Problem) int { return cmp.Compare(a.Line, b.Line) })
	return value, d.warnings, nil
}

// validate runs a file's checks on a value that came from no file.
func validate(check func(*document)) error {
	var d document
	check(&d)
	if d.first == nil {
		return nil
	}
	return d.first
}

func (d *document) has(where place) bool { return d.lines[where.id()] != 0 }

// line returns the line of a place, or of the nearest table around it that the file has.
func (d *document) line(where place) int {
	for ; len(where) > 0; where = where[:len(where)-1] {
		if line := d.lines[where.id()]; line != 0 {
			return d.fileLine(line)
		}
	}
	return 0
}

// fail records the first error only: later ones often follow from it.
func (d *document) fail(where place, format string, args ...any) {
	if d.first != nil {
		return
	}
	line := d.line(where)
	d.first = &Problem{File: d.file, Line: line, Cause: fmt.Sprintf(format, args...) + d.unsetOn(line)}
}

func (d *document) warn(where place, format string, args ...any) {
	d.warnAt(d.line(where), fmt.Sprintf(format, args...))
}

// warnAt says each thing once, at its first line.
func (d *document) warnAt(line int, cause string) {
	if len(d.warnings) == maxWarnings {
		line, cause = 0, "there are more warnings than these"
	}
	if len(d.warnings) <= maxWarnings && !d.warnings.has(cause) {
		d.warnings = append(d.warnings, &Problem{File: d.file, Line: line, Cause: cause})
	}
}

func (d *document) unsetOn(line int) string {
	for _, v := range d.variables {
		if v.line == line && !v.set {
			return ": " + v.describe() + " in the environment"
		}
	}
	return ""
}

// require fails on a blank value.
func require[T ~string](d *document, where place, value T) {
	switch {
	case strings.TrimSpace(string(value)) != "":
	case d.has(where):
		d.fail(where, "%s is empty", where)
	default:
		d.fail(where, "%s is required%s", where, d.misspeltAs(where))
	}
}

func atLeastOne[T ~int | ~uint32 | ~uint64](d *document, where place, value T) {
	if value < 1 {
		d.fail(where, "%s must be at least 1", where)
	}
}
