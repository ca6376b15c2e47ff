package widget

import (
	"strconv"
	"strings"
	"time"

	"inflight/internal/text"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// ClockTime is the local time of day.
func ClockTime(t time.Time) string { return t.Local().Format(time.TimeOnly) }

// DateTime is the local day and time, without the year.
func DateTime(t time.Time) string { return t.Local().Format("Jan 02 15:04:05") }

// ByteSize is a size in B, KiB or MiB.
func ByteSize(n int) string {
	if n < 1<<10 {
		return strconv.Itoa(n) + " B"
	}
	size, unit := float64(n)/(1<<10), " KiB"
	if n >= 1<<20 {
		size, unit = size/(1<<10), " MiB"
	}
	return strings.TrimSuffix(strconv.FormatFloat(size, 'f', 1, 64), ".0") + unit
}

// Tokens is a count to two or three figures, such as 1.2k; empty for 0.
func Tokens(n uint64) string {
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

// Bar fills area with share of it lit. Glyphs that fill a cell would run together from row to row.
func Bar(area draw.Area, share float64, style theme.Style, lit, unlit rune) {
	cells := int(min(max(share, 0), 1)*float64(area.W) + 0.5)
	if share > 0 {
		cells = max(cells, 1)
	}
	area.CutLeft(cells).Fill(lit, style)
	area.Fill(unlit, theme.Border)
}

// SparkLevels are the bars of a sparkline, lowest first.
var SparkLevels = []string{"▁", "▂", "▃", "▄", "▅", "▆", "▇"}

// Sparkline scales values to the largest of them.
func Sparkline(values []int) draw.Line {
	line, peak := make(draw.Line, len(values)), 1
	for _, value := range values {
		peak = max(peak, value)
	}
	for i, value := range values {
		line[i] = draw.Span{Style: theme.Border, Text: SparkLevels[0]}
		if value > 0 {
			line[i] = draw.Span{Style: theme.Active, Text: SparkLevels[(value*(len(SparkLevels)-1)+peak-1)/peak]}
		}
	}
	return line
}

// Millis is a latency; empty for 0.
func Millis(ms int64) string {
	if ms == 0 {
		return ""
	}
	return text.Latency(time.Duration(ms) * time.Millisecond)
}

// IfAny is a count; empty for 0.
func IfAny(n int) string {
	if n == 0 {
		return ""
	}
	return text.Count(n)
}

// Suffixed adds suffix, unless s is empty.
func Suffixed(s, suffix string) string {
	if s == "" {
		return ""
	}
	return s + suffix
}

// Sentence dresses a clause, as errors are written, to stand alone.
func Sentence(s string) string {
	if s == "" {
		return ""
	}
	if first, _, _ := strings.Cut(s, " "); strings.Trim(first, "abcdefghijklmnopqrstuvwxyz") == "" && first != "inflight" {
		s = strings.ToUpper(s[:1]) + s[1:]
	}
	if !strings.ContainsAny(s[len(s)-1:], ".?!") {
		s += "."
	}
	return s
}

// ErrorText is empty for nil.
func ErrorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
