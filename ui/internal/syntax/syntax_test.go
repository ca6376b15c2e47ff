package syntax

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"inflight/theme"
	"inflight/ui/internal/draw"
)

func TestColours(t *testing.T) {
	for _, c := range []struct {
		name, code string
		want       draw.Span
	}{
		{"go", `return "a // b" // c`, draw.Span{Style: theme.Active, Text: `"a // b"`}},
		{"src/Billing.PY", "def total(x): # sum", draw.Span{Style: theme.Accent, Text: "total"}},
		{"sql", "SELECT 1", draw.Span{Style: theme.Held, Text: "SELECT"}},
		{"Makefile", "x=$#  # note", draw.Span{Style: theme.Muted, Text: " # note"}},
		{"yaml", "a-b: 1", draw.Span{Style: theme.Accent, Text: "a-b"}},
		{"unknown", "if x", draw.Span{Style: theme.Plain, Text: "if x"}},
	} {
		if got := Lines(c.name, c.code)[0]; !slices.Contains(got, c.want) {
			t.Errorf("%s: %v lacks %v", c.name, got, c.want)
		}
	}
}

func FuzzTextIsUnchanged(f *testing.F) {
	f.Add("a /* b\n\n'c\r\n\"\"\" `d\x1b[2J é\n")
	f.Fuzz(func(t *testing.T, code string) {
		if !utf8.ValidString(code) { // JSON carries none
			return
		}
		for _, l := range languages {
			var got []string
			for _, line := range Lines(strings.Fields(l.names)[0], code) {
				got = append(got, line.String())
			}
			if strings.Join(got, "\n") != code {
				t.Fatalf("%s changed %q into %q", l.names, code, got)
			}
		}
	})
}
