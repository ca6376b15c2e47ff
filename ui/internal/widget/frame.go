// Package widget has the parts that pages and dialogs are built from: tables, scrolling text,
// fields and formats. It knows nothing of sessions.
package widget

import (
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// Hint is a key and what it does, in the footer.
type Hint struct {
	Key, Does string
	Off       bool
}

// Window clears a place for a dialog in the middle of body.
func Window(body draw.Area, width, height int) draw.Area {
	area := body.Centre(WindowWidth(body, width), height)
	cleared := body.Sub(area.X-body.X-1, area.Y-body.Y, area.W+2, area.H)
	if area.W == body.W && body.H-area.H < 8 { // scraps of the page above and below would only be noise
		cleared = body
	}
	cleared.Fill(' ', theme.Plain)
	return area
}

// WindowWidth is how wide [Window] makes a dialog that asks for width.
func WindowWidth(body draw.Area, width int) int {
	if body.W-width < 12 { // slivers of the page at each side would only be noise
		return body.W
	}
	return width
}

// Titled is the frame of an ordinary panel.
func Titled(title string) draw.Frame {
	return draw.Frame{Style: theme.Border, Title: draw.Styled(theme.Bold, title)}
}

// HintLine lays hints side by side.
func HintLine(hints []Hint) (line draw.Line) {
	for i, h := range hints {
		keyStyle, style := theme.Accent|theme.Bold, theme.Plain
		if h.Off {
			keyStyle, style = theme.Muted, theme.Muted
		}
		if i > 0 {
			line = line.Add(theme.Plain, "  ")
		}
		line = line.Add(keyStyle, h.Key).Add(theme.Plain, " ").Add(style, h.Does)
	}
	return line
}

// Fade takes the colour out of what may be stale, or lies behind a dialog.
func Fade(area draw.Area) {
	area.Restyle(func(s theme.Style) theme.Style {
		if s.WithRole(theme.Border) == s {
			return s
		}
		return s.WithRole(theme.Muted) &^ theme.Bold
	})
}

// Placeholder says, in the middle of area, why there is nothing to show and what to do.
func Placeholder(area draw.Area, style theme.Style, what, advice string) {
	width := min(area.W-4, 76)
	lines := draw.Wrap(nil, style|theme.Bold, what, width)
	if advice != "" {
		lines = append(lines, draw.Wrap(nil, theme.Muted, advice, width)...)
	}
	top := max(area.H-len(lines), 0) / 2
	for y, line := range lines {
		area.Row(top+y).Line(max(area.W-line.Width(), 0)/2, line)
	}
}
