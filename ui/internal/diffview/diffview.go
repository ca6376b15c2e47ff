// Package diffview lays out changes to files as coloured lines. Long lines wrap, so nothing is hidden.
package diffview

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"inflight/internal/rules/transcript/diff"
	"inflight/internal/text"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// Patch lays out a unified diff, each file under its title. What does not parse, such as a patch
// that was cut short, is shown line by line.
func Patch(patch string, width int) []draw.Line {
	files, err := diff.Parse(patch)
	if err != nil || len(files) == 0 {
		return unparsed(patch, width)
	}
	var lines []draw.Line
	for _, f := range files {
		lines = append(lines, draw.Flow(nil, nil, Title(f), width)...)
		for _, row := range Rows(f, false) {
			lines = append(lines, row.Lines(width)...)
		}
	}
	return lines
}

func unparsed(patch string, width int) (lines []draw.Line) {
	for line := range strings.Lines(patch) {
		style := map[byte]theme.Style{'+': theme.Good, '-': theme.Bad, '@': theme.Muted}[line[0]]
		lines = append(lines, draw.Wrap(nil, style, strings.TrimSuffix(line, "\n"), width)...)
	}
	return lines
}

// Title returns a file's path, its counts and what else happened to it.
func Title(f diff.File) draw.Line {
	title := append(draw.Styled(theme.Bold, text.Line(f.Path())), Counts(diff.Counts(f))...)
	return title.Add(theme.Muted, text.Prefixed("  ", f.Note()))
}

// Counts returns "  +3 -1", without a side that is zero.
func Counts(added, removed int) (counts draw.Line) {
	if added+removed > 0 {
		counts = counts.Add(theme.Plain, " ")
	}
	if added > 0 {
		counts = counts.Add(theme.Good, " +"+text.Count(added))
	}
	if removed > 0 {
		counts = counts.Add(theme.Bad, " -"+text.Count(removed))
	}
	return counts
}

// Row is one line of a diff before it is wrapped.
type Row struct {
	Gutter, Content draw.Line
}

// Lines wraps the row under its gutter.
func (r Row) Lines(width int) []draw.Line {
	return draw.Flow(r.Gutter, r.Gutter.Blank(), r.Content, width)
}

// Rows returns a file's hunks, to be wrapped as they come into view. Ask for line numbers only when
// the diff is of the whole file: an agent often gives just the passage that it replaced.
func Rows(f diff.File, numbered bool) (rows []Row) {
	digits := 0
	if last := len(f.TextFragments) - 1; numbered && last >= 0 {
		end := f.TextFragments[last]
		digits = max(len(strconv.FormatInt(max(end.OldPosition+end.OldLines, end.NewPosition+end.NewLines), 10)), 3)
	}
	for i, hunk := range f.TextFragments {
		if i > 0 || numbered && hunk.Comment != "" {
			rows = append(rows, Row{draw.Styled(theme.Muted, fmt.Sprintf("%*s ", digits, "…")), draw.Styled(theme.Muted, hunk.Comment)})
		}
		rows = append(rows, hunkRows(hunk, digits)...)
	}
	return rows
}

func hunkRows(hunk *gitdiff.TextFragment, digits int) []Row {
	rows := make([]Row, len(hunk.Lines))
	before, after := hunk.OldPosition, hunk.NewPosition
	for i, line := range hunk.Lines {
		number, style := after, theme.Muted
		switch line.Op {
		case gitdiff.OpAdd:
			style = theme.Good
		case gitdiff.OpDelete:
			number, style = before, theme.Bad
		case gitdiff.OpContext:
		}
		if line.Old() {
			before++
		}
		if line.New() {
			after++
		}
		if digits > 0 {
			rows[i].Gutter = draw.Styled(theme.Muted, fmt.Sprintf("%*d ", digits, number))
		}
		rows[i].Gutter = rows[i].Gutter.Add(style|theme.Bold, line.Op.String()+" ")
		rows[i].Content = draw.Styled(style, strings.TrimSuffix(strings.TrimSuffix(line.Line, "\n"), "\r"))
	}
	markReplacements(hunk.Lines, rows)
	return rows
}

// markReplacements emphasises the part that differs, where lines were replaced one for one.
func markReplacements(lines []gitdiff.Line, rows []Row) {
	run := func(from int, op gitdiff.LineOp) int {
		if n := slices.IndexFunc(lines[from:], func(l gitdiff.Line) bool { return l.Op != op }); n >= 0 {
			return n
		}
		return len(lines) - from
	}
	for at := 0; at < len(lines); {
		removed := run(at, gitdiff.OpDelete)
		added := run(at+removed, gitdiff.OpAdd)
		for i := at; removed == added && i < at+removed; i++ {
			markDifference(&rows[i].Content, &rows[i+removed].Content)
		}
		at += max(removed+added, 1)
	}
}

func markDifference(before, after *draw.Line) {
	a, b := before.String(), after.String()
	shorter := min(len(a), len(b))
	head, tail := 0, 0
	for head < shorter && a[head] == b[head] {
		head++
	}
	for head > 0 && withinWord(a[head-1]) {
		head--
	}
	for tail < shorter-head && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	for tail > 0 && withinWord(a[len(a)-tail]) {
		tail--
	}
	if 2*(head+tail) < max(len(a), len(b)) { // mostly rewritten: emphasis would cover it all
		return
	}
	for _, line := range []*draw.Line{before, after} {
		style, s := (*line)[0].Style, line.String()
		*line = draw.Styled(style, s[:head]).Add(style|theme.Inverse, s[head:len(s)-tail]).Add(style, s[len(s)-tail:])
	}
}

// withinWord counts every byte of a multi-byte character, so that emphasis never splits one.
func withinWord(b byte) bool {
	return b >= utf8.RuneSelf || b == '_' || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'
}
