package ui

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"inflight/internal/text"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

func clockTime(t time.Time) string { return t.Local().Format(time.TimeOnly) }

func dateTime(t time.Time) string { return t.Local().Format("Jan 02 15:04:05") }

func byteSize(n int) string {
	if n < 1<<10 {
		return strconv.Itoa(n) + " B"
	}
	return strings.TrimSuffix(strconv.FormatFloat(float64(n)/(1<<10), 'f', 1, 64), ".0") + " KiB"
}

func tokens(n uint64) string {
	switch {
	case n == 0:
		return ""
	case n < 1000:
		return text.Count(n)
	}
	value, unit := float64(n)/1e3, "k"
	if value >= 999.5 {
		value, unit = value/1e3, "M"
	}
	if value < 9.95 {
		return strconv.FormatFloat(value, 'f', 1, 64) + unit
	}
	return text.Count(uint64(value+0.5)) + unit
}

// joined separates the parts that are not empty.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
}

// bar fills area with share of it lit. Glyphs that fill a cell would run together from row to row.
func bar(area draw.Area, share float64, style theme.Style, lit, unlit rune) {
	cells := int(min(max(share, 0), 1)*float64(area.W) + 0.5)
	if share > 0 {
		cells = max(cells, 1)
	}
	area.CutLeft(cells).Fill(lit, style)
	area.Fill(unlit, theme.Border)
}

var sparkLevels = []string{"▁", "▂", "▃", "▄", "▅", "▆", "▇"}

// sparkline scales values to the largest of them.
func sparkline(values []int) draw.Line {
	line, peak := make(draw.Line, len(values)), 1
	for _, value := range values {
		peak = max(peak, value)
	}
	for i, value := range values {
		line[i] = draw.Span{Style: theme.Border, Text: sparkLevels[0]}
		if value > 0 {
			line[i] = draw.Span{Style: theme.Active, Text: sparkLevels[(value*(len(sparkLevels)-1)+peak-1)/peak]}
		}
	}
	return line
}
