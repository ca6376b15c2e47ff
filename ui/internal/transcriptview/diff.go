package transcriptview

import (
	"strings"

	"inflight/internal/rules/transcript"
	"inflight/internal/rules/transcript/diff"
	"inflight/internal/text"
	"inflight/theme"
	"inflight/ui/internal/diffview"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/widget"
)

const (
	rowsPerPiece = 64
	widestPath   = 60
	widestBar    = 20
)

// Diff is a delegation's changes: first the files with their counts, and then an item for each file.
type Diff struct {
	changes transcript.Changes
	items   [][]*widget.Piece
}

// NewDiff lays nothing out yet.
func NewDiff(changes transcript.Changes) *Diff {
	return &Diff{changes, make([][]*widget.Piece, 1+len(changes.Files))}
}

// Len implements [widget.Content].
func (d *Diff) Len() int { return len(d.items) }

// Pieces implements [widget.Content].
func (d *Diff) Pieces(item int) []*widget.Piece {
	switch {
	case d.items[item] != nil:
	case item == 0:
		d.items[item] = d.summary()
	default:
		d.items[item] = d.file(d.changes.Files[item-1])
	}
	return d.items[item]
}

func (d *Diff) summary() []*widget.Piece {
	c := d.changes
	rows := []diffview.Row{{Content: append(draw.Styled(theme.Bold, text.Plural(len(c.Files), "file")+" changed"), diffview.Counts(c.Counts())...)}}
	rows = append(rows, diffview.Row{Content: draw.Styled(theme.Muted, c.Source())})
	for _, caveat := range c.Caveats {
		rows = append(rows, diffview.Row{Content: draw.Styled(theme.Warn, caveat)})
	}
	rows = append(rows, diffview.Row{})
	pathWidth, countWidth, most := 0, 0, widestBar
	for _, file := range c.Files {
		added, removed := diff.Counts(file.Diffs...)
		pathWidth, countWidth = max(pathWidth, draw.Width(file.Path)), max(countWidth, diffview.Counts(added, removed).Width())
		most = max(most, added+removed)
	}
	bar := func(lines int) string { return strings.Repeat("■", (lines*widestBar+most-1)/most) }
	for _, file := range c.Files {
		added, removed := diff.Counts(file.Diffs...)
		counts := diffview.Counts(added, removed)
		line := append(draw.Styled(theme.Plain, draw.Pad(text.Line(file.Path), min(pathWidth, widestPath))), counts...)
		line = line.Add(theme.Plain, draw.Pad("", countWidth-counts.Width()+2)).Add(theme.Good, bar(added)).Add(theme.Bad, bar(removed))
		rows = append(rows, diffview.Row{Gutter: indent, Content: line.Add(theme.Muted, text.Prefixed("  ", noteOf(file)))})
	}
	return rowPieces(rows, nil)
}

func noteOf(file transcript.File) (note string) {
	if len(file.Diffs) > 0 {
		note = text.Line(file.Diffs[0].Note())
	}
	if file.Omitted {
		return text.Joined(", ", note, "too large to show")
	}
	return note
}

func (d *Diff) file(file transcript.File) []*widget.Piece {
	title := append(draw.Styled(theme.Accent|theme.Bold, text.Line(file.Path)), diffview.Counts(diff.Counts(file.Diffs...))...)
	title = title.Add(theme.Muted, text.Prefixed("  ", noteOf(file)))
	heading := &widget.Piece{Source: title.String(), Layout: func(width int) []draw.Line {
		rule := draw.Styled(theme.Border, "── ")
		lines := draw.Flow(rule, rule.Blank(), title, width)
		last := &lines[len(lines)-1]
		*last = last.Add(theme.Border, text.Prefixed(" ", strings.Repeat("─", max(width-last.Width()-1, 0))))
		return append([]draw.Line{nil}, lines...)
	}}
	var rows []diffview.Row
	for i, change := range file.Diffs {
		if i > 0 {
			rows = append(rows, diffview.Row{Content: draw.Styled(theme.Muted, "… and then")})
		}
		rows = append(rows, diffview.Rows(change, d.changes.Branch != "")...)
	}
	return append([]*widget.Piece{heading}, rowPieces(rows, nil)...)
}

func rowPieces(rows []diffview.Row, lead draw.Line) (pieces []*widget.Piece) {
	for len(rows) > 0 {
		var source strings.Builder
		n := 0
		for ; n < min(len(rows), rowsPerPiece) && source.Len() < pieceBytes; n++ {
			source.WriteString(rows[n].Gutter.String() + rows[n].Content.String() + "\n")
		}
		own := rows[:n]
		rows = rows[n:]
		pieces = append(pieces, &widget.Piece{Source: source.String(), Layout: func(width int) (lines []draw.Line) {
			for _, row := range own {
				lines = append(lines, draw.Indent(lead, row.Lines(width-lead.Width()))...)
			}
			return lines
		}})
	}
	return pieces
}
