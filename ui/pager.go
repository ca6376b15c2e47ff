package ui

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"inflight/internal/text"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// motion moves a cursor or a scroll position.
type motion struct{ lines, halfPages, ends int }

// from returns the position that m leads to among count, when page of them are in view.
func (m motion) from(at, page, count int) int {
	at += m.lines + m.halfPages*max(page, 2)/2 + m.ends*count
	return max(min(at, count-1), 0)
}

// document builds wrapped lines. It remembers how it wrapped long texts in the previous frame.
type document struct {
	width         int
	lines         []draw.Line
	wrapped, kept map[string][]draw.Line
}

const labelWidth = 11

func (d *document) reset(width int) {
	if d.kept, d.wrapped = d.wrapped, nil; width != d.width {
		d.kept = nil
	}
	d.width, d.lines = width, d.lines[:0]
}

func (d *document) line(l draw.Line) { d.lines = append(d.lines, l) }

func (d *document) gap() {
	if len(d.lines) > 0 && len(d.lines[len(d.lines)-1]) > 0 {
		d.line(nil)
	}
}

func (d *document) heading(title, note string) {
	d.gap()
	d.line(draw.Styled(theme.Bold, title).Add(theme.Muted, "  "+note))
}

func (d *document) text(style theme.Style, s string) { d.item(nil, style, s) }

func (d *document) item(lead draw.Line, style theme.Style, s string) {
	d.lines = append(d.lines, draw.Wrap(lead, style, s, d.width)...)
}

// fact adds a labelled value, unless it is empty.
func (d *document) fact(label string, style theme.Style, value string) {
	if value != "" {
		d.item(draw.Styled(theme.Muted, draw.Pad(label, labelWidth)), style, value)
	}
}

// excerpt adds at most limit lines from the start of s, run together.
func (d *document) excerpt(lead draw.Line, s string, limit int) {
	if s = strings.Join(strings.Fields(wire.Clip(s, 4*d.width*(limit+1))), " "); s != "" {
		d.lines = append(d.lines, clipped(draw.Wrap(lead, theme.Plain, s, d.width-2), limit)...)
	}
}

// titled adds a text that may be very long under a heading, unless it is empty.
func (d *document) titled(title, note, s string) {
	if s == "" {
		return
	}
	d.heading(title, note)
	lines, ok := d.kept[s]
	if !ok {
		lines = draw.Wrap(draw.Styled(theme.Plain, "  "), theme.Plain, strings.TrimRight(s, "\r\n"), d.width)
	}
	if d.wrapped == nil {
		d.wrapped = map[string][]draw.Line{}
	}
	d.wrapped[s] = lines
	d.lines = append(d.lines, lines...)
}

// pager scrolls and searches a document.
type pager struct {
	document
	top, height int
	footer      int  // lines kept free under the document
	atEnd       bool // keep the last line in view as the document grows
	query       string
	pattern     *regexp.Regexp
	match       int // the line of the current match
	matchCount  int
	matchNumber int
}

func (p *pager) move(m motion) {
	positions := max(len(p.lines)-p.height, 0) + 1
	p.top, p.atEnd = m.from(p.top, p.height, positions), m.ends > 0
}

func (p *pager) searching() string { return p.query }

// search goes to the first match of query. Spaces are optional, so that a match may cross a wrap.
func (p *pager) search(query string) {
	p.query, p.pattern = query, nil
	var parts []string
	for _, r := range strings.Join(strings.Fields(query), "") {
		parts = append(parts, regexp.QuoteMeta(string(r)))
	}
	if len(parts) > 0 {
		p.pattern = regexp.MustCompile(`(?i)` + strings.Join(parts, ` *`))
		p.match = -1
		p.nextMatch(1)
	}
}

func (p *pager) matchesIn(line int) [][]int {
	own := p.lines[line].String()
	both := own
	if line+1 < len(p.lines) {
		both += p.lines[line+1].String()
	}
	return slices.DeleteFunc(p.pattern.FindAllStringIndex(both, -1), func(at []int) bool { return at[0] >= len(own) })
}

func (p *pager) nextMatch(direction int) {
	var found []int
	for line := range p.lines {
		if p.pattern != nil && len(p.matchesIn(line)) > 0 {
			found = append(found, line)
		}
	}
	if p.matchCount = len(found); len(found) == 0 {
		return
	}
	at, exact := slices.BinarySearch(found, p.match)
	if exact || direction < 0 {
		at += direction
	}
	p.matchNumber = (at + len(found)) % len(found)
	p.match, p.atEnd = found[p.matchNumber], false
	if p.match < p.top || p.match >= p.top+p.height {
		p.top = max(p.match-p.height/3, 0)
	}
}

// show draws a box around the document that build writes, and returns the lines kept free.
func (p *pager) show(area draw.Area, frame draw.Frame, build func(*document)) draw.Area {
	p.reset(area.W - 4)
	build(&p.document)
	p.height = max(area.H-2-p.footer, 0)
	if p.atEnd {
		p.top = len(p.lines)
	}
	p.top = max(min(p.top, len(p.lines)-p.height), 0)
	frame.Foot = p.position()
	inside := area.Box(frame).Pad(1)
	footer := inside.CutBottom(p.footer)
	inside.Lines(p.lines[p.top:])
	area.Scrollbar(p.top, p.height, len(p.lines), theme.Muted)
	for y := 0; p.pattern != nil && y < min(p.height, len(p.lines)-p.top); y++ {
		p.highlight(inside.Row(y), p.top+y)
	}
	return footer
}

func (p *pager) highlight(row draw.Area, line int) {
	style, own := theme.Inverse, p.lines[line].String()
	if line == p.match {
		style = theme.Accent | theme.Inverse | theme.Bold
	}
	for _, at := range p.matchesIn(line) {
		row.Sub(draw.Width(own[:at[0]]), 0, draw.Width(own[at[0]:min(at[1], len(own))]), 1).
			Restyle(func(theme.Style) theme.Style { return style })
	}
}

func (p *pager) position() draw.Line {
	switch {
	case p.pattern != nil && p.matchCount == 0:
		return draw.Styled(theme.Warn, "no match for /"+p.query)
	case p.pattern != nil:
		return draw.Styled(theme.Accent, fmt.Sprintf("/%s  match %d of %d", p.query, p.matchNumber+1, p.matchCount))
	case len(p.lines) > p.height:
		return draw.Styled(theme.Muted, fmt.Sprintf("lines %s–%s of %s", text.Count(p.top+1), text.Count(p.top+p.height), text.Count(len(p.lines))))
	}
	return nil
}
