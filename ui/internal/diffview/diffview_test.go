package diffview

import (
	"slices"
	"strings"
	"testing"

	"inflight/internal/rules/transcript/diff"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

func plain(lines []draw.Line) string {
	var out strings.Builder
	for _, line := range lines {
		out.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return out.String()
}

func TestHunksAreNumberedWrappedAndMarked(t *testing.T) {
	f := diff.Between("a.py", "import os\nrate = price * 19\nend\n", "import os\nrate = price * 21\nend\none two three four five\n")
	var lines []draw.Line
	for _, row := range Rows(f, true) {
		lines = append(lines, row.Lines(24)...)
	}
	want := `  1   import os
  2 - rate = price * 19
  2 + rate = price * 21
  3   end
  4 + one two three four
      five
`
	if got := plain(lines); got != want {
		t.Errorf("got:\n%s", got)
	}
	if !slices.Contains(lines[2], draw.Span{Style: theme.Good | theme.Inverse, Text: "21"}) {
		t.Errorf("the changed word is not marked: %v", lines[2])
	}
}

func TestAPatchThatWasCutIsStillShown(t *testing.T) {
	patch := diff.Created("a.txt", "one\ntwo\nthree\n").Unified()
	if got := plain(Patch(patch, 40)); got != "a.txt  +3  new\n+ one\n+ two\n+ three\n" {
		t.Errorf("whole:\n%s", got)
	}
	cut := strings.TrimSuffix(patch, "+three\n")
	if got := plain(Patch(cut, 40)); got != cut {
		t.Errorf("cut:\n%s", got)
	}
}

func FuzzLinesFitAndStayText(f *testing.F) {
	f.Add("x\x1b[2J é\tb\n", "x\x1b]0;t\a è\tb\n\u202e")
	f.Fuzz(func(t *testing.T, before, after string) {
		for _, line := range Patch(diff.Between("p\x1b", before, after).Unified(), 20) {
			if strings.ContainsAny(line.String(), "\x1b\a\n\u202e") || line.Width() > 20 {
				t.Fatalf("unsafe or too wide: %q", line.String())
			}
		}
	})
}
