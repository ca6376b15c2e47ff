package wire

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Limits that both ends of a connection must agree on.
const (
	ProtocolVersion     = 1
	MaxFrameBytes       = 1 << 20 // a hub frame at a runtime or an observer, and a socket line
	MaxPromptBytes      = 256 << 10
	MaxDeadlineSecs     = 1800
	DefaultDeadlineSecs = 300
	MaxLineBytes        = 160 // a one-line text in a row
	MaxLedgerEntries    = 200
	MaxOutputBytes      = 4096 // the tail of an agent's output in a report
)

// Clip returns the longest head of text within limit bytes that splits no character.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	limit = max(limit, 0)
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}

// Truncate caps text as a v1 hub does: the head and a marker, all within limit bytes.
func Truncate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	marker := "\n…[truncated by control plane: " + strconv.Itoa(len(text)) + " bytes total]"
	return Clip(text, limit-len(marker)) + Clip(marker, limit)
}

// Headline returns the first line of text that is not blank, within [MaxLineBytes].
// The result is a copy, so a row does not keep a whole prompt alive.
func Headline(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if line = strings.TrimSpace(line); len(line) > MaxLineBytes {
		return Clip(line, MaxLineBytes-len("…")) + "…"
	}
	return strings.Clone(line)
}

// Text returns an optional text, or "" when it is absent.
func Text(optional *string) string {
	if optional == nil {
		return ""
	}
	return *optional
}
