package ui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// span returns a duration in at most two units: 9s, 3m11s, 10h04m, 5d03h.
func span(d time.Duration) string {
	secs := int64(max(d, 0) / time.Second)
	two := func(major int64, majorUnit byte, minor int64, minorUnit byte) string {
		out := strconv.AppendInt(make([]byte, 0, 16), major, 10)
		return string(append(out, majorUnit, byte('0'+minor/10), byte('0'+minor%10), minorUnit))
	}
	switch {
	case secs < 60:
		return strconv.FormatInt(secs, 10) + "s"
	case secs < 3600:
		return two(secs/60, 'm', secs%60, 's')
	case secs < 86400:
		return two(secs/3600, 'h', secs/60%60, 'm')
	}
	return two(secs/86400, 'd', secs/3600%24, 'h')
}

// latency is span with the precision that short durations need.
func latency(d time.Duration) string {
	switch {
	case d < time.Second:
		return strconv.FormatInt(max(d.Milliseconds(), 0), 10) + "ms"
	case d < 10*time.Second:
		return strconv.FormatFloat(d.Seconds(), 'f', 1, 64) + "s"
	}
	return span(d)
}

func clockTime(t time.Time) string { return t.Local().Format(time.TimeOnly) }

func dateTime(t time.Time) string { return t.Local().Format("Jan 02 15:04:05") }

// count returns n with thousands separated.
func count[N int | uint32 | uint64](n N) string {
	digits := strconv.FormatUint(uint64(max(n, 0)), 10)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

func percent(share float64) string {
	if share > 0 && share < 0.01 {
		return "<1%"
	}
	return strconv.Itoa(int(share*100+0.5)) + "%"
}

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
		return count(n)
	}
	value, unit := float64(n)/1e3, "k"
	if value >= 999.5 {
		value, unit = value/1e3, "M"
	}
	if value < 9.95 {
		return strconv.FormatFloat(value, 'f', 1, 64) + unit
	}
	return count(uint64(value+0.5)) + unit
}

func cost(u wire.Usage) string {
	switch {
	case u.Cost == 0:
		return ""
	case u.Cost < 0.01:
		return strings.TrimSpace(fmt.Sprintf("%.4f %s", u.Cost, u.Currency))
	}
	return strings.TrimSpace(fmt.Sprintf("%.2f %s", u.Cost, u.Currency))
}

// joined separates the parts that are not empty.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
}

func listed[S ~string](names []S) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = string(name)
	}
	return strings.Join(parts, ", ")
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
