package config

import (
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"inflight/internal/text"
)

// Problem is something wrong with a file.
type Problem struct {
	File  string
	Line  int // 0 when the cause has no one line
	Cause string
	Err   error // the I/O error, when the file could not be read
}

func (p *Problem) Error() string {
	switch {
	case p.File == "":
		return text.Line(p.Cause)
	case p.Line == 0:
		return text.Line(p.File + ": " + p.Cause)
	}
	return text.Line(fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Cause))
}

func (p *Problem) Unwrap() error { return p.Err }

// Warnings are problems that did not stop a file from loading, in the order of their lines.
type Warnings []*Problem

// Log writes each warning to log.
func (w Warnings) Log(log *slog.Logger) {
	for _, warning := range w {
		log.Warn(warning.Error())
	}
}

// without leaves out what was said before, even if it has since moved to another line.
func (w Warnings) without(said Warnings) Warnings {
	return slices.DeleteFunc(slices.Clone(w), func(p *Problem) bool { return said.has(p.Cause) })
}

func (w Warnings) has(cause string) bool {
	return slices.ContainsFunc(w, func(p *Problem) bool { return p.Cause == cause })
}

// place is the path to a value: table and key names, and positions in arrays.
type place []string

const indexMark = "\x00"

func at(names ...string) place { return names }

func (p place) key(name string) place { return append(slices.Clip(p), name) }

func (p place) index(i int) place { return p.key(indexMark + strconv.Itoa(i)) }

func (p place) id() string { return strings.Join(p, "\x01") }

// String leaves positions out: the line number says which element is meant.
func (p place) String() string {
	names := slices.DeleteFunc(slices.Clone(p), func(name string) bool { return strings.HasPrefix(name, indexMark) })
	return strings.Join(names, ".")
}
