// Package theme turns a palette into the escape sequences and glyphs of one terminal.
//
// It promises that text in a built-in palette has a contrast of at least 4.5:1 at every colour
// depth, and that the cursor stays visible with no colour at all. It does no I/O.
package theme

import (
	"fmt"
	"strings"
)

// Palette gives each role a colour. The dashboard does not paint the background: Background is
// what the other colours were chosen against.
type Palette struct {
	Background Color
	Selection  Color // behind the cursor's row
	Text       Color // on Selection; elsewhere text keeps the terminal's colour
	Muted      Color
	Border     Color
	Accent     Color
	Active     Color
	Good       Color
	Warn       Color
	Bad        Color
	Held       Color
}

// Scheme holds a palette for each kind of terminal background.
type Scheme struct{ Dark, Light Palette }

// For returns the palette for a dark or a light background.
func (s Scheme) For(dark bool) Palette {
	if dark {
		return s.Dark
	}
	return s.Light
}

var (
	dark = Palette{
		Background: 0x121419, Selection: 0x2a3040, Text: 0xe6e9ef, Muted: 0x98a1b3, Border: 0x4a5263,
		Accent: 0x8ab4ff, Active: 0x62c9dc, Good: 0x7fd18b, Warn: 0xf0c05a, Bad: 0xff8585, Held: 0xd7a1f9,
	}
	light = Palette{
		Background: 0xffffff, Selection: 0xe2e9f7, Text: 0x1c2230, Muted: 0x596273, Border: 0xa9b1c0,
		Accent: 0x1f57c3, Active: 0x056b80, Good: 0x17702f, Warn: 0x8a5700, Bad: 0xbc1f2b, Held: 0x8133b8,
	}
	highContrast = Scheme{
		Dark: Palette{
			Background: 0x000000, Selection: 0x262e52, Text: 0xffffff, Muted: 0xdadada, Border: 0xbcbcbc,
			Accent: 0xafd0ff, Active: 0x5fffff, Good: 0x6fff7f, Warn: 0xffee55, Bad: 0xffadad, Held: 0xffb3ff,
		},
		Light: Palette{
			Background: 0xffffff, Selection: 0xdbe4ff, Text: 0x000000, Muted: 0x303030, Border: 0x444444,
			Accent: 0x0030a0, Active: 0x004757, Good: 0x004d14, Warn: 0x5f3a00, Bad: 0x8f0010, Held: 0x62008f,
		},
	}
	// Good and bad differ along blue and orange, which red-green colour blindness keeps apart.
	colourBlind = Scheme{
		Dark: Palette{
			Background: 0x121419, Selection: 0x2a3040, Text: 0xe6e9ef, Muted: 0x98a1b3, Border: 0x4a5263,
			Accent: 0xc4c9ff, Active: 0xa8e4ee, Good: 0x56b4e9, Warn: 0xf0e442, Bad: 0xff8c42, Held: 0xe3a0c6,
		},
		Light: Palette{
			Background: 0xffffff, Selection: 0xe2e9f7, Text: 0x1c2230, Muted: 0x596273, Border: 0xa9b1c0,
			Accent: 0x3b3f9e, Active: 0x1d5863, Good: 0x0064a8, Warn: 0x6b6200, Bad: 0xa63d00, Held: 0x963a72,
		},
	}
)

var builtins = []struct {
	name   string
	scheme Scheme
}{
	{"auto", Scheme{dark, light}},
	{"dark", Scheme{dark, dark}},
	{"light", Scheme{light, light}},
	{"high-contrast", highContrast},
	{"colour-blind", colourBlind},
}

// Names lists the built-in schemes.
func Names() []string {
	names := make([]string, len(builtins))
	for i, builtin := range builtins {
		names[i] = builtin.name
	}
	return names
}

// Builtin returns the scheme with this name. The empty name means "auto".
func Builtin(name string) (Scheme, error) {
	spelt := strings.TrimSuffix(strings.Replace(name, "color", "colour", 1), "-safe")
	for _, builtin := range builtins {
		if builtin.name == spelt || name == "" {
			return builtin.scheme, nil
		}
	}
	return Scheme{}, fmt.Errorf("unknown theme %q: use one of %s", name, strings.Join(Names(), ", "))
}
