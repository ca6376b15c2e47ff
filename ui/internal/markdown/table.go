package markdown

import (
	"slices"
	"strings"

	east "github.com/yuin/goldmark/extension/ast"

	"inflight/theme"
	"inflight/ui/internal/draw"
)

const (
	columnGap       = 2
	narrowestColumn = 6
)

// table wraps the widest columns until the table fits. One that cannot fit becomes a list of its cells.
func (r renderer) table(table *east.Table, width int) (lines []draw.Line) {
	var rows [][]draw.Line
	widths := make([]int, len(table.Alignments))
	for row := table.FirstChild(); row != nil; row = row.NextSibling() {
		style, cells := r.base, make([]draw.Line, len(widths))
		if len(rows) == 0 {
			style |= theme.Bold
		}
		for i, cell := 0, row.FirstChild(); cell != nil && i < len(cells); i, cell = i+1, cell.NextSibling() {
			cells[i] = r.inline(nil, cell, style)
			for _, line := range draw.Flow(nil, nil, cells[i], width) {
				widths[i] = max(widths[i], line.Width(), 1)
			}
		}
		rows = append(rows, cells)
	}
	if !shrink(widths, width) {
		return records(rows, width)
	}
	for i, cells := range rows {
		lines = append(lines, tableRow(cells, widths, table.Alignments)...)
		if i == 0 {
			var rule draw.Line
			for column, w := range widths {
				rule = rule.Add(theme.Border, draw.Pad("", min(column, 1)*columnGap)+strings.Repeat("─", w))
			}
			lines = append(lines, rule)
		}
	}
	return lines
}

func shrink(widths []int, room int) (fits bool) {
	total := columnGap * (len(widths) - 1)
	for _, w := range widths {
		total += w
	}
	for ; total > room; total-- {
		widest := slices.Index(widths, slices.Max(widths))
		if widths[widest] <= narrowestColumn {
			return false
		}
		widths[widest]--
	}
	return true
}

func tableRow(cells []draw.Line, widths []int, alignments []east.Alignment) (lines []draw.Line) {
	start := 0
	for column, cell := range cells {
		for y, piece := range draw.Flow(nil, nil, cell, widths[column]) {
			if y == len(lines) {
				lines = append(lines, nil)
			}
			x := start
			if alignments[column] == east.AlignRight {
				x += widths[column] - piece.Width()
			}
			if len(piece) > 0 {
				lines[y] = append(lines[y].Add(theme.Plain, draw.Pad("", x-lines[y].Width())), piece...)
			}
		}
		start += widths[column] + columnGap
	}
	return lines
}

func records(rows [][]draw.Line, width int) (lines []draw.Line) {
	header := rows[0]
	if len(rows) == 1 {
		rows = append(rows, make([]draw.Line, len(header)))
	}
	for i, cells := range rows[1:] {
		if i > 0 {
			lines = append(lines, nil)
		}
		for column, cell := range cells {
			lines = append(lines, draw.Flow(nil, nil, slices.Concat(header[column], draw.Styled(theme.Muted, ": "), cell), width)...)
		}
	}
	return lines
}
