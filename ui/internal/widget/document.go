package widget

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"inflight/internal/text"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// lastLines returns the last lines of s that are not blank.
func lastLines(s string, lines int) string {
	all := slices.DeleteFunc(strings.Split(s, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	return strings.Join(all[max(len(all)-lines, 0):], "\n")
}

// Shortened cuts s to a width, so that what follows it on the line stays in view.
func Shortened(s string, width int) string { return ansi.Truncate(text.Line(s), max(width, 1), "…") }

// Clipped keeps at most limit lines, and shows that there were more.
func Clipped(lines []draw.Line, limit int) []draw.Line {
	if len(lines) <= limit {
		return lines
	}
	lines = lines[:max(limit, 0):max(limit, 0)]
	if limit > 0 {
		lines[limit-1] = lines[limit-1].Add(theme.Muted, " …")
	}
	return lines
}

// Remark wraps a message after its glyph, in at most limit lines. An empty message has none.
func Remark(style theme.Style, glyph, message string, width, limit int) []draw.Line {
	if message == "" {
		return nil
	}
	return Clipped(draw.Wrap(draw.Styled(style, glyph+" "), style, message, width), limit)
}

// Document builds wrapped lines. It remembers how it wrapped long texts in the previous frame.
type Document struct {
	Width         int
	Lines         []draw.Line
	wrapped, kept map[string][]draw.Line
}

// LabelWidth is the column at which the values of facts begin.
const LabelWidth = 11

// Reset empties the document for another frame.
func (d *Document) Reset(width int) {
	d.kept, d.wrapped = d.wrapped, nil
	if width != d.Width {
		d.kept = nil
	}
	d.Width, d.Lines = width, d.Lines[:0]
}

// Line adds a line as it is, unwrapped.
func (d *Document) Line(l draw.Line) { d.Lines = append(d.Lines, l) }

// Gap adds a blank line, but never two, and none at the top.
func (d *Document) Gap() {
	if len(d.Lines) > 0 && len(d.Lines[len(d.Lines)-1]) > 0 {
		d.Line(nil)
	}
}

// Heading starts a section.
func (d *Document) Heading(title, note string) {
	d.Gap()
	d.Line(draw.Styled(theme.Bold, title).Add(theme.Muted, "  "+note))
}

// Text adds wrapped text.
func (d *Document) Text(style theme.Style, s string) { d.Item(nil, style, s) }

// Item adds wrapped text that hangs beside lead.
func (d *Document) Item(lead draw.Line, style theme.Style, s string) {
	d.Lines = append(d.Lines, draw.Wrap(lead, style, s, d.Width)...)
}

// Fact adds a labelled value, unless it is empty.
func (d *Document) Fact(label string, style theme.Style, value string) {
	if value != "" {
		d.Item(draw.Styled(theme.Muted, draw.Pad(label, LabelWidth)), style, value)
	}
}

// Excerpt adds at most limit lines from the start of s, run together.
func (d *Document) Excerpt(lead draw.Line, s string, limit int) {
	s = strings.Join(strings.Fields(wire.Clip(s, 4*d.Width*(limit+1))), " ")
	if s != "" {
		d.Lines = append(d.Lines, Clipped(draw.Wrap(lead, theme.Plain, s, d.Width-2), limit)...)
	}
}

// Section adds a text that may be very long under a heading, unless it is empty.
func (d *Document) Section(title, note, s string) {
	if s == "" {
		return
	}
	d.Heading(title, note)
	d.Remembered(s, func() []draw.Line {
		return draw.Wrap(draw.Styled(theme.Plain, "  "), theme.Plain, strings.TrimRight(s, "\r\n"), d.Width)
	})
}

// Remembered adds the lines that layOut returns, and calls it only if the previous frame had no such key.
func (d *Document) Remembered(key string, layOut func() []draw.Line) {
	lines, ok := d.kept[key]
	if !ok {
		lines = layOut()
	}
	if d.wrapped == nil {
		d.wrapped = map[string][]draw.Line{}
	}
	d.wrapped[key] = lines
	d.Lines = append(d.Lines, lines...)
}

// Tail adds at most limit lines from the end of s, the first of them beside lead.
func (d *Document) Tail(lead draw.Line, s string, limit int) {
	s = strings.TrimSpace(s)
	if s == "" || limit <= 0 {
		return
	}
	lines := draw.Wrap(nil, theme.Plain, lastLines(s, limit), d.Width-lead.Width())
	if last := text.Line(lastLines(s, 1)); limit == 1 && len(lines) > 1 { // the last wrapped line may be one word
		lines = []draw.Line{draw.Styled(theme.Plain, ansi.TruncateLeft(last, draw.Width(last)-(d.Width-lead.Width())+2, "…"))}
	}
	for _, line := range lines[max(len(lines)-limit, 0):] {
		d.Line(slices.Concat(lead, line))
		lead = lead.Blank()
	}
}
