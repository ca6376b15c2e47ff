package draw

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	_ "inflight/internal/testkit/seedtest"
	"inflight/internal/text"
	"inflight/theme"
)

var awkward = rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{
	"a", "word", " ", "\n", "\r\n", "\t", "審查員", "\U0001F399\uFE0F", "👨‍👩‍👧‍👦", "e\u0301", "\u0301", "\u200d", "🇩", "🇩🇪",
	"\U0001F3FD", "\u0600", "\u0903", "ᄀ", "ᅡ", "\x1b[2J", "\x1b", "\u009b", "\u202e", "\xff", "▶\uFE0F", "1\uFE0F\u20e3", "✓",
})), func(parts []string) string { return strings.Join(parts, "") })

func plainTheme() *theme.Theme { return theme.New(theme.Palette{}, theme.NoColor, false) }

func TestOverlappingTextNeverMovesABorder(t *testing.T) {
	look := plainTheme()
	rapid.Check(t, func(t *rapid.T) {
		var canvas Canvas
		width := rapid.IntRange(2, 60).Draw(t, "width")
		inside := canvas.Reset(width, 3).Box(Frame{Title: Styled(theme.Bold, awkward.Draw(t, "title"))})
		for range 4 {
			part := inside.Sub(rapid.IntRange(-2, 60).Draw(t, "x"), 0, rapid.IntRange(-2, 60).Draw(t, "w"), 1)
			part.Text(0, theme.Plain, awkward.Draw(t, "text"))
		}
		for line := range strings.SplitSeq(ansi.Strip(canvas.Render(look)), "\n") {
			if ansi.StringWidth(line) != width || strings.ContainsFunc(line, text.Unsafe) {
				t.Fatalf("%+q is %d wide, want %d and no controls", line, ansi.StringWidth(line), width)
			}
		}
	})
}

func TestTextIsCutBetweenGraphemes(t *testing.T) {
	for width, want := range []string{"", "…", "a…", "a…", "a👨‍👩‍👧‍👦…", "a👨‍👩‍👧‍👦e\u0301…", "a👨‍👩‍👧‍👦e\u0301審"} {
		var canvas Canvas
		canvas.Reset(width, 1).Text(0, theme.Plain, "a👨‍👩‍👧‍👦e\u0301審")
		if got := strings.ReplaceAll(ansi.Strip(canvas.Render(plainTheme())), " ", ""); got != want {
			t.Errorf("width %d: %q, want %q", width, got, want)
		}
	}
}

func TestBreaksLoseNothingButLineEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, width := awkward.Draw(t, "text"), rapid.IntRange(4, 30).Draw(t, "width")
		at := 0
		for _, row := range Breaks(s, width) {
			if between := s[at:row.Start]; between != "" && between != "\n" && between != "\r\n" {
				t.Fatalf("%q fell between two rows", between)
			}
			at = row.End
		}
		if at != len(s) {
			t.Fatalf("rows end at %d of %d", at, len(s))
		}
		for _, line := range Wrap(nil, theme.Plain, s, width) {
			if line.Width() > width {
				t.Fatalf("%+q is wider than %d", line.String(), width)
			}
		}
	})
}

func TestWrapPrefersSpacesAndHangs(t *testing.T) {
	var got []string
	for _, line := range Wrap(Styled(theme.Muted, "> "), theme.Plain, "one two three\nabcdefghij", 9) {
		got = append(got, line.String())
	}
	if want := "> one two|  three|  abcdefg|  hij"; strings.Join(got, "|") != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestWhatFollowsAJoinedEmojiKeepsItsColumnOnAnyTerminal(t *testing.T) {
	for _, emoji := range []string{"\U0001F399\uFE0F", "👨\u200D👩\u200D👧", "👍\U0001F3FD"} {
		var canvas Canvas
		canvas.Reset(10, 1).Text(0, theme.Plain, "審"+emoji+"|")
		if got, want := canvas.Render(plainTheme()), "審\x1b[2X"+emoji+"\x1b[5G|"; got != want {
			t.Errorf("got %+q, want %+q", got, want)
		}
	}
}
