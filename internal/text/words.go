package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"inflight/model/wire"
)

// Span returns a duration in at most two units: 9s, 3m11s, 10h04m, 5d03h. A negative one is 0s.
func Span(d time.Duration) string {
	switch secs := int64(max(d, 0) / time.Second); {
	case secs < 60:
		return fmt.Sprintf("%ds", secs)
	case secs < 3600:
		return fmt.Sprintf("%dm%02ds", secs/60, secs%60)
	case secs < 86400:
		return fmt.Sprintf("%dh%02dm", secs/3600, secs/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", secs/86400, secs/3600%24)
	}
}

// Latency is [Span] with the precision that short durations need: 40ms, 2.5s.
func Latency(d time.Duration) string {
	switch {
	case d < time.Second:
		return strconv.FormatInt(max(d.Milliseconds(), 0), 10) + "ms"
	case d < 10*time.Second:
		return strconv.FormatFloat(d.Seconds(), 'f', 1, 64) + "s"
	}
	return Span(d)
}

type integer interface{ int | uint32 | uint64 }

// Count returns n with its thousands separated.
func Count[N integer](n N) string {
	digits := strconv.FormatUint(uint64(max(n, 0)), 10)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Plural returns "1 event" or "1,024 events".
func Plural[N integer](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Percent returns a share of 1 as a whole percentage. A little is never shown as none.
func Percent(share float64) string {
	if share > 0 && share < 0.01 {
		return "<1%"
	}
	return strconv.Itoa(int(share*100+0.5)) + "%"
}

// Cost returns what was spent, with its currency, or "" for nothing.
func Cost(u wire.Usage) string {
	switch {
	case u.Cost == 0:
		return ""
	case u.Cost < 0.01:
		return fmt.Sprintf("%.4f%s", u.Cost, Prefixed(" ", u.Currency))
	}
	return fmt.Sprintf("%.2f%s", u.Cost, Prefixed(" ", u.Currency))
}

// Actor returns "agent (user): reason", without the parts that are not set.
func Actor(a wire.Actor) string {
	who := string(a.By)
	if a.User != "" {
		who += " (" + a.User + ")"
	}
	return who + Prefixed(": ", a.Reason)
}

// Prefixed returns prefix and text, or "" when text is empty.
func Prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

// Joined separates the parts that are not empty.
func Joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// List joins names with commas.
func List[S ~string](names []S) string {
	return ListFunc(names, ", ", func(name S) string { return string(name) })
}

// ListFunc joins the names of items with a separator.
func ListFunc[T any](items []T, separator string, name func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = name(item)
	}
	return strings.Join(parts, separator)
}
