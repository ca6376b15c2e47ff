package config

import (
	"errors"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

var (
	// The parser quotes what it choked on, which may be part of a key.
	quotedInput = regexp.MustCompile(`:? ?(strconv\..*|U\+[0-9A-F]{4,}.*|".*"|'\\?.')`)
	bareValue   = regexp.MustCompile(`^\s*[\w.-]+\s*=\s*[^\s"'\[{]`)
	yamlPair    = regexp.MustCompile(`^\s*[\w-]+:(\s|$)`)
)

// syntaxProblem explains a parser's error without showing any of the line.
func (d *document) syntaxProblem(err error) *Problem {
	problem := &Problem{File: d.file}
	problem.Cause = "invalid TOML: " + quotedInput.ReplaceAllString(strings.TrimPrefix(err.Error(), "toml: "), "")
	if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
		row, _ := decodeErr.Position()
		lines := strings.Split(d.text, "\n")
		problem.Line = d.fileLine(row)
		problem.Cause += d.syntaxHint(lines[min(row, len(lines))-1], problem.Line, problem.Cause)
	}
	return problem
}

func (d *document) syntaxHint(line string, number int, cause string) string {
	if unset := d.unsetOn(number); unset != "" {
		return unset
	}
	for _, v := range d.variables {
		if v.line == number {
			return "; ${" + v.name + "} is put in as it is, so check its value for quotes, backslashes and line breaks"
		}
	}
	line = line[:commentStart(line)]
	switch {
	case strings.Contains(cause, "already"):
		return ""
	case strings.HasPrefix(strings.TrimSpace(line), "```"):
		return "; remove the ``` lines that were copied with it"
	case strings.ContainsAny(line, "“”‘’„"):
		return "; replace the curly quotes with straight ones"
	case strings.ContainsAny(line, "\u00a0\u200b\u202f\u3000"):
		return "; the line has a non-breaking or invisible space: type it again"
	case strings.Contains(cause, "escape"):
		return "; put text that has backslashes in single quotes"
	case strings.HasPrefix(strings.TrimSpace(line), "{"), yamlPair.MatchString(line):
		return "; this looks like JSON or YAML, and the file must be TOML: name = \"value\""
	case strings.HasPrefix(strings.TrimSpace(line), "//"), strings.HasPrefix(strings.TrimSpace(line), ";"):
		return "; a comment starts with #"
	case bareValue.MatchString(line):
		return "; text needs quotes, a number has no unit or separator, and true and false are lower case"
	}
	return ""
}
