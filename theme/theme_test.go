package theme

import (
	"strconv"
	"strings"
	"testing"
)

// shown decodes a sequence as xterm would, on a terminal with these default colours.
func shown(t *testing.T, sequence string, text, ground Color) (fg, bg Color) {
	t.Helper()
	var codes []int
	for code := range strings.SplitSeq(strings.Trim(sequence, "\x1b[m"), ";") {
		n, err := strconv.Atoi(code)
		if err != nil {
			t.Fatalf("%q is not one SGR sequence", sequence)
		}
		codes = append(codes, n)
	}
	colors, reverse := map[int]Color{38: text, 48: ground}, false
	for i := 0; i < len(codes); i++ {
		switch code := codes[i]; {
		case code == 7:
			reverse = true
		case code >= 30 && code <= 37:
			colors[38] = indexed(code - 30)
		case code >= 90 && code <= 97:
			colors[38] = indexed(code - 82)
		case (code == 38 || code == 48) && codes[i+1] == 5:
			colors[code], i = indexed(codes[i+2]), i+2
		case code == 38 || code == 48:
			colors[code], i = Color(codes[i+2]<<16|codes[i+3]<<8|codes[i+4]), i+4
		}
	}
	if reverse {
		return colors[48], colors[38]
	}
	return colors[38], colors[48]
}

func TestEveryTextStyleIsReadable(t *testing.T) {
	for _, builtin := range builtins {
		for _, p := range []Palette{builtin.scheme.Dark, builtin.scheme.Light} {
			for depth := NoColor; depth <= TrueColor; depth++ {
				theme := New(p, depth, false)
				want := minContrast
				if builtin.name == "high-contrast" && depth == TrueColor {
					want = 7
				}
				for _, role := range []Style{Plain, Muted, Accent, Active, Good, Warn, Bad, Held} {
					for _, attributes := range []Style{0, Bold, Selected, Inverse, Selected | Inverse} {
						fg, bg := shown(t, theme.Sequence(role|attributes), p.Text, p.Background)
						if got := contrast(fg, bg); got < want {
							t.Errorf("%s on %s, depth %d, style %#x: contrast %.2f, want %.1f",
								builtin.name, p.Background.hex(), depth, role|attributes, got, want)
						}
					}
				}
			}
		}
	}
}

func TestTheCursorShowsAtEveryDepth(t *testing.T) {
	for _, p := range []Palette{dark, light} {
		for depth := NoColor; depth <= TrueColor; depth++ {
			if _, bg := shown(t, New(p, depth, false).Sequence(Selected), p.Text, p.Background); bg == p.Background {
				t.Errorf("depth %d on %s: the selected row has no background", depth, p.Background.hex())
			}
		}
	}
}

func TestNoColorUsesOnlyAttributes(t *testing.T) {
	for _, sequence := range New(dark, NoColor, false).sequences {
		if rest := strings.Trim(sequence, "\x1b[m017;"); rest != "" {
			t.Errorf("%q sets a colour", sequence)
		}
	}
}

func TestSixteenColoursKeepStatesApartOnDark(t *testing.T) {
	theme, seen := New(dark, Colors16, false), map[string]Style{}
	for _, role := range []Style{Plain, Active, Good, Warn, Bad, Held} {
		if other, ok := seen[theme.Sequence(role)]; ok {
			t.Errorf("roles %d and %d look the same", other, role)
		}
		seen[theme.Sequence(role)] = role
	}
}

func TestDetectDepth(t *testing.T) {
	for want, env := range map[Depth]map[string]string{
		NoColor:   {"NO_COLOR": "1", "COLORTERM": "truecolor"},
		Colors16:  {"TERM": "linux"},
		Colors256: {"TERM": "tmux-256color"},
		TrueColor: {"TERM": "xterm-256color", "COLORTERM": "truecolor"},
	} {
		if got := DetectDepth(func(name string) string { return env[name] }); got != want {
			t.Errorf("%v: depth %d, want %d", env, got, want)
		}
	}
}

func TestParseReplacesColoursOfItsBase(t *testing.T) {
	got, err := Parse([]byte("version = 1\nbase = \"color-blind-safe\"\n[colors]\naccent = \"#FF00aa\"\n"))
	want := colourBlind
	want.Dark.Accent, want.Light.Accent = 0xff00aa, 0xff00aa
	if err != nil || got != want {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for file, want := range map[string]string{
		"version = 2":                     "version 2 is not supported",
		"base = \"neon\"":                 "use one of auto, dark",
		"\nacent = \"#ffffff\"":           `line 2: unknown key "acent"`,
		"[colors]\nacent = \"#ffffff\"":   "colors.acent: no such colour",
		"[colors]\naccent = \"red\"":      `write it as "#rrggbb"`,
		"version = \"1\"":                 "line 1: wrong kind of value",
		"[colors\n":                       "line 1",
		strings.Repeat("#", 64<<10) + "#": "64 KiB",
	} {
		if _, err := Parse([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", file, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("version = 1\nbase = \"dark\"\n[colors]\ngood = \"#00ff00\"\n")
	f.Fuzz(func(t *testing.T, file string) {
		if scheme, err := Parse([]byte(file)); err == nil && New(scheme.Light, Colors256, false).Sequence(Good) == "" {
			t.Fatal("a theme that parsed has no sequence")
		}
	})
}

func TestANewerFileIsRefusedForItsVersionNotItsKeys(t *testing.T) {
	if _, err := Parse([]byte("version = 2\nglyphs = true\n")); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
}

func TestUnknownBitsOfAStyleAreIgnored(t *testing.T) {
	if theme := New(Palette{}, TrueColor, false); theme.Sequence(Bad|Inverse<<1) != theme.Sequence(Bad) {
		t.Error("the sequence differs")
	}
}
