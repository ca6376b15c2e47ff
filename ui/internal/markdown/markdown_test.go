package markdown

import (
	"slices"
	"strings"
	"testing"

	"inflight/internal/text"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

func plain(source string, width int) string {
	var out []string
	for _, line := range Lines(source, theme.Plain, width) {
		out = append(out, strings.TrimRight(line.String(), " "))
	}
	return strings.Join(out, "\n")
}

func TestLayout(t *testing.T) {
	for name, c := range map[string]struct{ source, want string }{
		"paragraphs": {"# Title\nOne **two** `three` four five six seven\nnext\n\n---", "Title\n\nOne two three four five six\nseven\nnext\n\n" + strings.Repeat("─", 30)},
		"lists":      {"9. nine\n10. ten is long enough to wrap around\n    - [x] done\n    - [ ] not", "9.  nine\n10. ten is long enough to wrap\n    around\n    • ✓ done\n    • ○ not"},
		"quote":      {"> a\n>\n> b", "▌ a\n▌\n▌ b"},
		"open fence": {"```go\nif x {\n\ty()", "│ if x {\n│     y()"},
		"link":       {"[docs](http://a.test) <http://b.test>", "docs (http://a.test)\nhttp://b.test"},
		"html":       {"a <T> &lt; \\*b\\*\n\n<script>\nx\n</script>", "a <T> < *b*\n\n<script>\nx\n</script>"},
		"table":      {"a|n\n-|-:\nsome words that are far too long for it|1,200", "a                            n\n───────────────────────  ─────\nsome words that are far  1,200\ntoo long for it"},
		"wide table": {"first|second|third|fourth|fifth\n-|-|-|-|-\n1|2|3|4|5", "first: 1\nsecond: 2\nthird: 3\nfourth: 4\nfifth: 5"},
		"escapes":    {"&#27;[2J \x1b[31m &#x202e;", "␛[2J ␛[31m �"},
	} {
		if got := plain(c.source, 30); got != c.want {
			t.Errorf("%s:\n%s\nwant:\n%s", name, got, c.want)
		}
	}
}

func TestStyles(t *testing.T) {
	const source = "**bold** `code`"
	if got := Lines(source, theme.Plain, 40)[0]; !slices.Contains(got, draw.Span{Style: theme.Bold, Text: "bold"}) || !slices.Contains(got, draw.Span{Style: theme.Active, Text: "code"}) {
		t.Errorf("got %v", got)
	}
	if got := Lines(source, theme.Muted, 40)[0]; !slices.Contains(got, draw.Span{Style: theme.Muted, Text: "code"}) {
		t.Errorf("a thought is not dim throughout: %v", got)
	}
}

func FuzzLinesFitAndStayText(f *testing.F) {
	f.Add("[a](&#27;]8;;x) ```\x1b\n\n```sh\n\x9b'x\n```\n" + strings.Repeat("> - ", 40) + "deep\n\na|b\n-|-\n\t世界|&#10;")
	f.Fuzz(func(t *testing.T, source string) {
		for _, line := range Lines(source, theme.Plain, 40) {
			if strings.ContainsFunc(line.String(), text.Unsafe) || line.Width() > 40 {
				t.Fatalf("unsafe or too wide: %q", line.String())
			}
		}
	})
}
