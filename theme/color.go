package theme

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/lucasb-eyer/go-colorful"
)

// Color is 0xRRGGBB.
type Color uint32

const minContrast = 4.5

func parseColor(text string) (Color, error) {
	digits, ok := strings.CutPrefix(text, "#")
	value, err := strconv.ParseUint(digits, 16, 24)
	if !ok || len(digits) != 6 || err != nil {
		return 0, fmt.Errorf("%q is not a colour: write it as \"#rrggbb\"", text)
	}
	return Color(value), nil
}

// Dark reports whether white text reads better on c than black text does.
func (c Color) Dark() bool { return contrast(c, 0xffffff) > contrast(c, 0) }

func (c Color) hex() string { return fmt.Sprintf("#%06x", uint32(c)) }

func (c Color) rgb() (r, g, b float64) {
	return float64(c>>16&0xff) / 255, float64(c>>8&0xff) / 255, float64(c&0xff) / 255
}

// luminance and contrast follow WCAG 2.
func (c Color) luminance() float64 {
	r, g, b := c.rgb()
	r, g, b = colorful.Color{R: r, G: g, B: b}.LinearRgb()
	return 0.2126*r + 0.7152*g + 0.0722*b
}

func contrast(a, b Color) float64 {
	x, y := a.luminance()+0.05, b.luminance()+0.05
	return max(x, y) / min(x, y)
}

func distance(a, b Color) float64 {
	ar, ag, ab := a.rgb()
	br, bg, bb := b.rgb()
	return 2*(ar-br)*(ar-br) + 4*(ag-bg)*(ag-bg) + 3*(ab-bb)*(ab-bb)
}

var xterm16 = [16]Color{
	0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd, 0x00cdcd, 0xe5e5e5,
	0x7f7f7f, 0xff0000, 0x00ff00, 0xffff00, 0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff,
}

// indexed returns xterm's colour number n.
func indexed(n int) Color {
	switch {
	case n < 16:
		return xterm16[n]
	case n >= 232:
		return Color(8+10*(n-232)) * 0x010101
	}
	levels := [6]Color{0, 0x5f, 0x87, 0xaf, 0xd7, 0xff}
	n -= 16
	return levels[n/36]<<16 | levels[n/6%6]<<8 | levels[n%6]
}

// nearest256 returns the closest of the fixed 240 colours that is readable on every one of
// grounds; the closest of all when none is.
func nearest256(c Color, grounds ...Color) int {
	best, bestScore := 16, math.Inf(1)
	for n := 16; n < 256; n++ {
		score := distance(c, indexed(n))
		if score < bestScore && !readable(indexed(n), grounds...) {
			score += 100
		}
		if score < bestScore {
			best, bestScore = n, score
		}
	}
	return best
}

// nearest16 keeps the hue, which is what carries meaning. It reports false for a grey, and when
// neither shade of the hue is readable: the terminal's own text colour then serves.
func nearest16(c, ground Color) (int, bool) {
	r, g, b := c.rgb()
	low, high := min(r, g, b), max(r, g, b)
	if high-low < 0.2 {
		return 0, false
	}
	hue := 0
	for bit, channel := range []float64{r, g, b} {
		if channel > (low+high)/2 {
			hue |= 1 << bit
		}
	}
	for _, n := range []int{hue, hue + 8} {
		if readable(xterm16[n], ground) {
			return n, true
		}
	}
	return 0, false
}

func readable(c Color, grounds ...Color) bool {
	for _, ground := range grounds {
		if contrast(c, ground) < minContrast {
			return false
		}
	}
	return true
}
