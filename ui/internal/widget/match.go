package widget

import (
	"regexp"
	"slices"
	"strings"

	"inflight/theme"
	"inflight/ui/internal/draw"
)

// searchPattern ignores case. Spaces are optional, so that a match may cross a wrap. It is nil for a blank query.
func searchPattern(query string) *regexp.Regexp {
	var parts []string
	for _, r := range strings.Join(strings.Fields(query), "") {
		parts = append(parts, regexp.QuoteMeta(string(r)))
	}
	if len(parts) == 0 {
		return nil
	}
	return regexp.MustCompile(`(?i)` + strings.Join(parts, ` *`))
}

// matchesIn returns the matches that start in one of lines.
func matchesIn(pattern *regexp.Regexp, lines []draw.Line, line int) [][]int {
	own := lines[line].String()
	both := own
	if line+1 < len(lines) {
		both += strings.TrimLeft(lines[line+1].String(), " │▌")
	}
	return slices.DeleteFunc(pattern.FindAllStringIndex(both, -1), func(at []int) bool { return at[0] >= len(own) })
}

// highlight marks the matches of a line that is drawn in row.
func highlight(row draw.Area, pattern *regexp.Regexp, lines []draw.Line, line int, current bool) {
	style, own := theme.Inverse, lines[line].String()
	if current {
		style = theme.Accent | theme.Inverse | theme.Bold
	}
	for _, at := range matchesIn(pattern, lines, line) {
		row.Sub(draw.Width(own[:at[0]]), 0, draw.Width(own[at[0]:min(at[1], len(own))]), 1).
			Restyle(func(theme.Style) theme.Style { return style })
	}
}
