package theme

import (
	"io"
	"strconv"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"
)

// Style is one role, with any of the attributes added by |.
type Style uint8

// The roles. Colour means state, so most of a screen is Plain or Muted.
const (
	Plain Style = iota
	Muted
	Border
	Accent
	Active
	Good
	Warn
	Bad
	Held
	roleMask Style = 1<<4 - 1
)

// The attributes.
const (
	Bold     Style = 1 << (4 + iota)
	Selected       // on the cursor's row
	Inverse        // a badge, a caret or a match
)

// WithRole returns s with its attributes and another role.
func (s Style) WithRole(role Style) Style { return s&^roleMask | role&roleMask }

// Depth is how many colours a terminal shows.
type Depth int

// The depths.
const (
	NoColor Depth = iota
	Colors16
	Colors256
	TrueColor
)

// DetectDepth reads the environment; it never asks the terminal.
func DetectDepth(getenv func(string) string) Depth {
	term, colorTerm := getenv("TERM"), getenv("COLORTERM")
	switch {
	case getenv("NO_COLOR") != "", term == "dumb":
		return NoColor
	case colorTerm == "truecolor", colorTerm == "24bit", strings.HasSuffix(term, "-direct"),
		term == "xterm-kitty", term == "xterm-ghostty", term == "alacritty", term == "wezterm":
		return TrueColor
	case strings.Contains(term, "256color"):
		return Colors256
	}
	return Colors16
}

// Theme is a palette prepared for one terminal. Styling a cell costs one look-up.
type Theme struct {
	sequences [Inverse << 1]string
	ascii     bool
}

// New prepares p for a terminal of this depth, with ASCII glyphs if asked.
func New(p Palette, depth Depth, ascii bool) *Theme {
	renderer := lipgloss.NewRenderer(io.Discard)
	renderer.SetColorProfile(termenv.TrueColor) // colours are already reduced; NoColor keeps attributes
	t := &Theme{ascii: ascii}
	colors, selection := p.reduce(depth)
	for role, color := range colors {
		for attributes := Style(0); attributes < Inverse<<1; attributes += Bold {
			style := renderer.NewStyle().Bold(attributes&Bold != 0).Reverse(attributes&Inverse != 0)
			switch {
			case attributes&Selected == 0 && Style(role) == Plain:
			case attributes&Selected == 0:
				style = style.Foreground(color)
			case depth < Colors256:
				style = style.Reverse(attributes&Inverse == 0)
			default:
				style = style.Foreground(color).Background(selection)
			}
			prefix, _, _ := strings.Cut(style.Render("x"), "x")
			t.sequences[Style(role)|attributes] = "\x1b[0m"
			if prefix != "" {
				t.sequences[Style(role)|attributes] = "\x1b[0;" + strings.TrimPrefix(prefix, "\x1b[")
			}
		}
	}
	return t
}

// Sequence returns the escape sequence that switches from any style to s. Bits that name nothing are ignored.
func (t *Theme) Sequence(s Style) string { return t.sequences[int(s)%len(t.sequences)] }

func (p Palette) roles() []Color {
	return []Color{
		Plain: p.Text, Muted: p.Muted, Border: p.Border, Accent: p.Accent, Active: p.Active,
		Good: p.Good, Warn: p.Warn, Bad: p.Bad, Held: p.Held,
	}
}

func (p Palette) reduce(depth Depth) (roles []lipgloss.Color, selection lipgloss.Color) {
	number := func(n int) lipgloss.Color { return lipgloss.Color(strconv.Itoa(n)) }
	behind := nearest256(p.Selection)
	selection = lipgloss.Color(p.Selection.hex())
	if depth == Colors256 {
		selection = number(behind)
	}
	for role, color := range p.roles() {
		var reduced lipgloss.Color
		switch {
		case depth == TrueColor:
			reduced = lipgloss.Color(color.hex())
		case depth == Colors256 && Style(role) == Border:
			reduced = number(nearest256(color))
		case depth == Colors256:
			reduced = number(nearest256(color, p.Background, indexed(behind)))
		case depth == Colors16:
			if n, ok := nearest16(color, p.Background); ok {
				reduced = number(n)
			}
		}
		roles = append(roles, reduced)
	}
	return roles, selection
}
