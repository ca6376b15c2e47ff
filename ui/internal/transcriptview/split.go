package transcriptview

import (
	"cmp"
	"strings"

	"inflight/internal/text"
	"inflight/model/wire"
	"inflight/ui/internal/widget"
)

const (
	pieceBytes      = 4 << 10
	foldedLineBytes = 400 // what a folded text may have for each of its lines
)

// nextPiece returns the start of s, which is never empty unless s is: text that is not UTF-8 may
// have no boundary to clip at.
func nextPiece(s string) string {
	return cmp.Or(wire.Clip(s, pieceBytes), s[:min(len(s), pieceBytes)])
}

// splitText cuts s at line ends into parts of at most pieceBytes. A longer line is cut too.
func splitText(s string) (parts []string) {
	for len(s) > pieceBytes {
		part := nextPiece(s)
		if end := strings.LastIndexByte(part, '\n'); end >= 0 {
			part, s = part[:end], s[end+1:]
		} else {
			s = s[len(part):]
		}
		parts = append(parts, part)
	}
	if s == "" {
		return parts
	}
	return append(parts, s)
}

// markdownCut is where a part of a text starts.
type markdownCut struct {
	at       int
	fence    string // the line that opened the code fence that is open there
	afterGap bool
}

type markdownPart struct {
	markdownCut
	source string
}

// splitMarkdown cuts s between paragraphs, from an earlier cut on. Where it finds no such place it cuts at
// a line's end, and a code fence that was open is opened again. Adding to s changes only its last part.
func splitMarkdown(s string, from markdownCut) (parts []markdownPart) {
	partUntil := func(end int) markdownPart {
		return markdownPart{from, widget.Suffixed(wire.Clip(from.fence, 40), "\n") + s[from.at:end]}
	}
	fence, blankBefore := from.fence, false
	for at := from.at; at < len(s); {
		line, _, _ := strings.Cut(nextPiece(s[at:]), "\n")
		between := blankBefore && fence == "" && line != "" && line[0] != ' '
		if size := at - from.at; size >= pieceBytes && between || size >= 3*pieceBytes {
			parts = append(parts, partUntil(at))
			from = markdownCut{at, fence, between}
		}
		trimmed := strings.TrimSpace(line)
		if marks := fenceMarks(trimmed); fence == "" && marks != "" && !strings.Contains(trimmed[len(marks):], "`") {
			fence = trimmed
		} else if fence != "" && marks == trimmed && strings.HasPrefix(marks, fenceMarks(fence)) {
			fence = ""
		}
		blankBefore = trimmed == ""
		at += len(line)
		if at < len(s) && s[at] == '\n' {
			at++
		}
	}
	return append(parts, partUntil(len(s)))
}

// fenceMarks returns the run of three or more backticks or tildes that line starts with.
func fenceMarks(line string) string {
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return ""
	}
	return line[:len(line)-len(strings.TrimLeft(line, line[:1]))]
}

// firstLines returns the start of s, and words for what that leaves out. A single line is never left out.
func firstLines(s string, limit int) (shown, hidden string) {
	lines := strings.SplitN(wire.Clip(s, limit*foldedLineBytes), "\n", limit+2)
	if len(lines) > limit+1 {
		lines = lines[:limit]
	}
	shown = strings.Join(lines, "\n")
	rest := s[len(shown):]
	if strings.HasPrefix(rest, "\n") {
		return shown, text.Plural(strings.Count(rest, "\n"), "more line")
	}
	return shown, sizeOf(rest, " more")
}

// lastLines is firstLines for the end of s.
func lastLines(s string, limit int) (shown, hidden string) {
	lines := strings.Split(s[len(wire.Clip(s, len(s)-limit*foldedLineBytes)):], "\n")
	if len(lines) > limit+1 {
		lines = lines[len(lines)-limit:]
	}
	shown = strings.Join(lines, "\n")
	rest := s[:len(s)-len(shown)]
	if strings.HasSuffix(rest, "\n") {
		return shown, text.Plural(strings.Count(rest, "\n"), "earlier line")
	}
	return shown, sizeOf(rest, " earlier")
}

func sizeOf(s, suffix string) string {
	if s == "" {
		return ""
	}
	return widget.ByteSize(len(s)) + suffix
}
