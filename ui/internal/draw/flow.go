package draw

import (
	"slices"
	"strings"

	"inflight/internal/text"
)

// Flow is [Wrap] for text in several styles. The first line follows lead, and the others follow hang.
func Flow(lead, hang, content Line, width int) []Line {
	safe := make(Line, len(content))
	for i, span := range content {
		safe[i] = Span{span.Style, text.Block(span.Text)}
	}
	whole := safe.String()
	rows := Breaks(whole, max(width-lead.Width(), 1))
	lines := make([]Line, len(rows))
	spanStart := 0
	for i, row := range rows {
		line := slices.Clip(lead)
		end := row.Start + len(strings.TrimRight(whole[row.Start:row.End], " "))
		for at := row.Start; at < end; {
			for spanStart+len(safe[0].Text) <= at {
				spanStart, safe = spanStart+len(safe[0].Text), safe[1:]
			}
			stop := min(end, spanStart+len(safe[0].Text))
			line, at = line.Add(safe[0].Style, whole[at:stop]), stop
		}
		lines[i], lead = line, hang
	}
	return lines
}

// Indent returns lines with lead before each.
func Indent(lead Line, lines []Line) []Line {
	indented := make([]Line, len(lines))
	for i, line := range lines {
		indented[i] = slices.Concat(lead, line)
	}
	return indented
}
