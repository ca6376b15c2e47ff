package widget

import (
	"fmt"
	"strings"
	"testing"

	"inflight/theme"
	"inflight/ui/internal/draw"
)

// expect shows a document of numbered lines, five at a time.
func expect(t *testing.T, p *DocumentPager, lines int, want string) {
	t.Helper()
	var canvas draw.Canvas
	p.Reset(56)
	for n := range lines {
		p.Text(theme.Plain, fmt.Sprint("item ", n+1))
	}
	p.Show(canvas.Reset(60, 7), draw.Frame{})
	if screen := canvas.Render(theme.New(theme.Palette{}, theme.NoColor, false)); !strings.Contains(screen, want) {
		t.Errorf("no %q on:\n%s", want, screen)
	}
}

func TestADocumentFollowsItsEndOnlyAfterAMoveToTheEnd(t *testing.T) {
	var p DocumentPager
	p.Move(Motion{Ends: 1}) // before its first frame
	expect(t, &p, 20, "lines 16–20 of 20")
	expect(t, &p, 30, "lines 26–30 of 30")
	p.Move(Motion{Lines: 1})
	expect(t, &p, 40, "lines 26–30 of 40")
	expect(t, &p, 10, "lines 6–10 of 10")
}

func TestADocumentIsSearchedFromItsFirstLine(t *testing.T) {
	var p DocumentPager
	p.Move(Motion{Ends: 1})
	expect(t, &p, 12, "item 12")
	p.Search("ITEM1")
	expect(t, &p, 12, "match 1 of 4")
	p.NextMatch(-1)
	expect(t, &p, 12, "match 4 of 4")
}

func TestTheMatchBeforeOneThatHasGoneMayBeOnTheLastLine(t *testing.T) {
	var p DocumentPager
	expect(t, &p, 15, "item 1")
	p.Search("item 1")
	p.NextMatch(-1)
	expect(t, &p, 15, "match 7 of 7")
	expect(t, &p, 12, "item 8")
	p.NextMatch(-1)
	expect(t, &p, 12, "match 4 of 4")
}
