// Package text prepares text for people. [Line] and [Block] make remote text safe to show: nothing
// that they return holds a control character, a bidi override or invalid UTF-8, so it cannot steer a
// terminal or forge a log line. The other functions write quantities and names, so that the dashboard,
// the command line and the hub say each the same way; they do not make their arguments safe.
package text

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s on one line. Line breaks and tabs become spaces; other controls become visible.
func Line(s string) string { return clean(s, " ", " ") }

// Block returns s with its line breaks kept and its tabs expanded.
func Block(s string) string { return clean(s, "\n", "    ") }

// Unsafe reports whether r could act on a terminal, or reorder what it shows.
func Unsafe(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return r <= 0x9f || r == '\u2028' || r == '\u2029' || unicode.Is(unicode.Bidi_Control, r)
}

func clean(s, newline, tab string) string {
	if !strings.ContainsFunc(s, Unsafe) && utf8.ValidString(s) {
		return s
	}
	var out strings.Builder
	out.Grow(len(s))
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		switch {
		case r == '\n':
			out.WriteString(newline)
		case r == '\t':
			out.WriteString(tab)
		case r < ' ':
			out.WriteRune('␀' + r) // Unicode's picture of that control
		case Unsafe(r):
			out.WriteRune(utf8.RuneError)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}
