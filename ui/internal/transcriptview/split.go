package transcriptview

import (
	"strings"

	"inflight/internal/text"
	"inflight/model/wire"
	"inflight/ui/internal/widget"
)

const (
	pieceBytes      = 4 << 10
	foldedLineBytes = 400 // what a folded text may have for each of its lines
)

// splitText cuts s at line ends into parts of at most pieceBytes. A longer line is cut too.
func splitText(s string) (parts []string) {
	for len(s) > pieceBytes {
		part := wire.Clip(s, pieceBytes)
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

type markdownPart struct {
	source   string
	afterGap bool
}

// splitMarkdown cuts s between paragraphs. Where it finds no such place it cuts at a line's end,
// and a code fence that was open is opened again. Adding to s changes only its last parts.
func splitMarkdown(s string) (parts []markdownPart) {
	var fence, reopen string // the line that opened the fence that is open now, and at start
	start, afterGap, blankBefore := 0, false, false
	for at := 0; at < len(s); {
		line, _, _ := strings.Cut(wire.Clip(s[at:], pieceBytes), "\n")
		between := blankBefore && fence == "" && line != "" && line[0] != ' '
		if size := at - start; size >= pieceBytes && between || size >= 3*pieceBytes {
			parts = append(parts, markdownPart{reopen + s[start:at], afterGap})
			start, afterGap, reopen = at, between, ""
			if fence != "" {
				reopen = wire.Clip(fence, 40) + "\n"
			}
		}
		trimmed := strings.TrimSpace(line)
		if marks := fenceMarks(trimmed); fence == "" && marks != "" && !strings.Contains(trimmed[len(marks):], "`") {
			fence = trimmed
		} else if fence != "" && marks == trimmed && strings.HasPrefix(marks, fenceMarks(fence)) {
			fence = ""
		}
		blankBefore = trimmed == ""
		if at += len(line); at < len(s) && s[at] == '\n' {
			at++
		}
	}
	return append(parts, markdownPart{reopen + s[start:], afterGap})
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
