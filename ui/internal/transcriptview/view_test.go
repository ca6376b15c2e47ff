package transcriptview

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"inflight/internal/rules/transcript"
	"inflight/internal/testkit"
	_ "inflight/internal/testkit/seedtest"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/widget"
)

// page is a transcript on a canvas.
type page struct {
	fold transcript.Fold
	view View
	widget.Pager
	canvas draw.Canvas
	theme  *theme.Theme
}

func newPage(unfolded bool) *page {
	p := &page{theme: theme.New(testkit.Value(theme.Builtin("dark")).For(true), theme.TrueColor, false)}
	p.view.Show(&p.fold, unfolded)
	p.Content, p.Following = &p.view, true
	return p
}

func (p *page) add(format string, s string) {
	p.fold.Add(wire.Entry{Seq: p.fold.Last + 1, Kind: wire.EntryUpdate, Update: fmt.Appendf(nil, format, testkit.Value(wire.Marshal(s)))})
}

func (p *page) say(s string) {
	p.add(`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":%s}}`, s)
}

func (p *page) run(output string) {
	p.add(`{"sessionUpdate":"tool_call","kind":"execute","title":"make","status":"completed","rawOutput":%s}`, output)
}

func (p *page) frame(width, height int) string {
	p.Show(p.canvas.Reset(width, height), draw.Frame{})
	return p.canvas.Render(p.theme)
}

func TestScrollingPassesEveryLineOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, count := newPage(true), 0
		for range rapid.IntRange(1, 3).Draw(t, "blocks") {
			var s strings.Builder
			kind := rapid.SampledFrom([]string{"output", "paragraphs", "code"}).Draw(t, "kind")
			for range rapid.IntRange(1, 150).Draw(t, "lines") {
				count++
				fmt.Fprintf(&s, "<%d> %s\n%s", count, strings.Repeat("word ", 19), map[string]string{"paragraphs": "\n"}[kind])
			}
			switch kind {
			case "output":
				p.run(s.String())
			case "code":
				p.say("```\n" + s.String() + "```\n")
			default:
				p.say(s.String())
			}
		}
		p.frame(140, 12)
		p.Move(widget.Motion{Ends: -1})
		next := 1
		for before := (widget.Place{Item: -1}); before != p.Top; p.Move(widget.Motion{HalfPages: 2}) {
			screen := p.frame(140, 12)
			for before = p.Top; strings.Contains(screen, fmt.Sprintf("<%d>", next)); next++ {
				_, screen, _ = strings.Cut(screen, fmt.Sprintf("<%d>", next))
			}
		}
		if next != count+1 {
			t.Fatalf("line %d of %d was never shown in its turn", next, count)
		}
	})
}

func TestCodeThatIsCutIntoPiecesStaysCode(t *testing.T) {
	parts := splitMarkdown("```go\n"+strings.Repeat("# not a heading\n\n", 2000)+"```\n\n"+strings.Repeat("prose\n\n", 2000), markdownCut{})
	for _, part := range parts {
		if strings.Contains(part.source, "# not") != strings.HasPrefix(part.source, "```go\n") || len(part.source) > 4*pieceBytes {
			t.Errorf("a part of %d bytes starts %.20q", len(part.source), part.source)
		}
	}
}

func TestFoldingSaysWhatItHides(t *testing.T) {
	p := newPage(false)
	p.run(strings.Repeat("line\n", 30))
	p.run(strings.Repeat("é", 50_000))
	if screen := p.frame(100, 50); !strings.Contains(screen, "25 earlier lines") || !strings.Contains(screen, "KiB earlier") {
		t.Error(screen)
	}
}

func TestAPlanIsShownWholeOnlyWhenItsStepsChange(t *testing.T) {
	p := newPage(false)
	for _, status := range []string{"pending", "pending", "completed"} {
		p.add(`{"sessionUpdate":"plan","entries":[{"content":"Reproduce","status":%s},{"content":"Fix","status":"in_progress"}]}`, status)
		p.run("ok")
	}
	if screen := p.frame(100, 50); strings.Count(screen, "Plan") != 2 || strings.Count(screen, "Reproduce") != 1 || !strings.Contains(screen, "Plan: 1 of 2 done › Fix") {
		t.Error(screen)
	}
}

func TestACommandWithNoExitCodeGetsNoTick(t *testing.T) {
	p := newPage(false)
	p.run("ok")
	if screen := p.frame(100, 10); strings.Contains(screen, "✓") || !strings.Contains(screen, "not\u00a0reported") {
		t.Error(screen)
	}
}

func TestAFailedCallLooksTheSameWhetherOrNotItWasWatched(t *testing.T) {
	watched, later := newPage(false), newPage(false)
	for _, status := range []string{"in_progress", "failed"} {
		for _, p := range []*page{watched, later} {
			p.add(`{"sessionUpdate":"tool_call_update","toolCallId":"1","title":"make","rawOutput":"no rule","status":%s}`, status)
		}
		watched.frame(80, 10)
	}
	if got, want := watched.frame(80, 10), later.frame(80, 10); got != want {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestALongMessageLooksTheSameHoweverItArrived(t *testing.T) {
	message := strings.Repeat("Some prose.\n\n", 700) + "```go\n" + strings.Repeat("x := 1\n\n", 2000) + "```\nThe end."
	whole, chunked := newPage(false), newPage(false)
	whole.say(message)
	for chunk := range slices.Chunk([]byte(message), 997) {
		chunked.say(string(chunk))
		chunked.frame(80, 10)
	}
	if whole.frame(80, 6000) != chunked.frame(80, 6000) {
		t.Error("the frames differ")
	}
}

func FuzzSplittingEndsAndLosesNothing(f *testing.F) {
	f.Add("\x80", uint16(20_000))
	f.Add("```\né\n\n", uint16(3000))
	f.Fuzz(func(t *testing.T, unit string, times uint16) {
		s := strings.Repeat(unit, min(int(times), (64<<10)/max(len(unit), 1)))
		if got := strings.Join(splitText(s), ""); strings.ReplaceAll(got, "\n", "") != strings.ReplaceAll(s, "\n", "") {
			t.Error("plain text was changed")
		}
		end := len(s)
		for _, part := range slices.Backward(splitMarkdown(s, markdownCut{})) {
			if !strings.HasSuffix(part.source, s[part.at:end]) {
				t.Errorf("the part at %d lacks some of its text", part.at)
			}
			end = part.at
		}
		if end != 0 {
			t.Errorf("the first part starts at %d", end)
		}
	})
}

// BenchmarkFrame draws 200x50 at the end of a transcript, at rest and with a chunk arriving before each frame.
func BenchmarkFrame(b *testing.B) {
	const answer = "The **cause** is in `lexer.go`:\n\n```go\nreturn l.source[l.start+1 : end]\n```\n\n- Fixed the slice\n- Added a test\n\n"
	for _, shape := range []struct {
		name  string
		bytes int
		calls bool
	}{{"short", 16 << 10, true}, {"16MiB", 16 << 20, true}, {"one-short-message", 16 << 10, false}, {"one-16MiB-message", 16 << 20, false}} {
		for _, streaming := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/streaming=%v", shape.name, streaming), func(b *testing.B) {
				p := newPage(false)
				turn := func() {
					if p.say(answer); shape.calls {
						p.run(strings.Repeat("ok      shop/parser     0.318s\n", 20))
					}
				}
				for p.fold.Bytes < shape.bytes {
					turn()
				}
				p.frame(200, 50)
				for b.Loop() {
					if streaming {
						turn()
					}
					p.frame(200, 50)
				}
			})
		}
	}
}
