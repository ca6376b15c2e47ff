package load

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// figure is one measured number, and its target if it has one.
type figure struct {
	what            string
	value           float64
	unit            string
	atMost, atLeast float64
}

func (f figure) missed() bool {
	return f.atMost > 0 && f.value > f.atMost || f.value < f.atLeast || math.IsNaN(f.value)
}

func (f figure) String() string {
	target, verdict := "", ""
	if f.atMost > 0 {
		target, verdict = fmt.Sprintf("at most %.10g", f.atMost), "holds"
	} else if f.atLeast > 0 {
		target, verdict = fmt.Sprintf("at least %.10g", f.atLeast), "holds"
	}
	if f.missed() {
		verdict = "MISS"
	}
	digits := 2
	if f.value >= 100 {
		digits = 0
	}
	return strings.TrimSpace(fmt.Sprintf("%-62s %10.*f %-9s %-17s %s", f.what, digits, f.value, f.unit, target, verdict))
}

// quantile returns the nearest-rank quantile q of values.
func quantile[T cmp.Ordered](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[max(0, int(math.Ceil(q*float64(len(values))))-1)]
}

func median[T any](items []T, measure func(T) float64) float64 {
	values := make([]float64, len(items))
	for i, item := range items {
		values[i] = measure(item)
	}
	return quantile(values, 0.5)
}
