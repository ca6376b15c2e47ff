// Package draw paints frames on a grid of cells.
//
// It promises that a frame is exactly as large as its canvas, that no grapheme is split, and that
// no text drawn on it reaches the terminal as a control sequence. Drawing outside an area, or on
// an empty one, does nothing.
package draw

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"inflight/theme"
)

// A cell's glyph is a rune, covered, or the complement of an index into Canvas.clusters.
type cell struct {
	glyph rune
	style theme.Style
}

const covered = 0 // by the wide glyph to its left

var blank = cell{glyph: ' '}

// Canvas is one frame. The zero Canvas is ready for Reset, and is reused between frames.
type Canvas struct {
	width, height int
	cells         []cell
	clusters      []string
	out           []byte
}

// Reset blanks the canvas at this size and returns all of it.
func (c *Canvas) Reset(width, height int) Area {
	c.width, c.height = max(width, 0), max(height, 0)
	if size := c.width * c.height; size != len(c.cells) {
		c.cells = make([]cell, size)
	}
	for i := range c.cells {
		c.cells[i] = blank
	}
	clear(c.clusters)
	c.clusters = c.clusters[:0]
	return Area{canvas: c, W: c.width, H: c.height}
}

// Render returns the frame's lines, joined by line feeds.
func (c *Canvas) Render(t *theme.Theme) string {
	c.out = c.out[:0]
	for y := range c.height {
		if y > 0 {
			c.out = append(c.out, '\n')
		}
		c.out = c.appendRow(c.out, c.cells[y*c.width:(y+1)*c.width], t)
	}
	return string(c.out)
}

func (c *Canvas) appendRow(out []byte, row []cell, t *theme.Theme) []byte {
	const paintsSpaces = theme.Selected | theme.Inverse
	for len(row) > 0 && row[len(row)-1] == blank {
		row = row[:len(row)-1]
	}
	current := theme.Plain
	for x, cell := range row {
		if cell.style != current && (cell.glyph != ' ' || (cell.style|current)&paintsSpaces != 0) {
			current = cell.style
			out = append(out, t.Sequence(current)...)
		}
		switch {
		case cell.glyph > covered:
			out = utf8.AppendRune(out, t.Glyph(cell.glyph))
		case cell.glyph < covered:
			out = appendCluster(out, c.clusters[^cell.glyph], x)
		}
	}
	if current != theme.Plain {
		out = append(out, t.Sequence(theme.Plain)...)
	}
	return out
}

// appendCluster writes a grapheme at column x. Terminals disagree on the width of an emoji made of several
// code points, so its cells are erased first and the cursor is put where the next cell is.
func appendCluster(out []byte, cluster string, x int) []byte {
	if !strings.ContainsFunc(cluster, joinsEmoji) {
		return append(out, cluster...)
	}
	_, width := Next(cluster)
	return append(out, ansi.EraseCharacter(width)+cluster+ansi.CursorHorizontalAbsolute(x+width+1)...)
}

func joinsEmoji(r rune) bool {
	const joiner, emojiStyle, lightestSkin, darkestSkin = '\u200D', '\uFE0F', '\U0001F3FB', '\U0001F3FF'
	return r == joiner || r == emojiStyle || (r >= lightestSkin && r <= darkestSkin)
}

// detach blanks a wide glyph that straddles the boundary before row[x].
func detach(row []cell, x int) {
	if x >= len(row) || row[x].glyph != covered {
		return
	}
	for left := x - 1; left >= 0; left-- {
		was := row[left].glyph
		row[left].glyph = ' '
		if was != covered {
			break
		}
	}
	for ; x < len(row) && row[x].glyph == covered; x++ {
		row[x].glyph = ' '
	}
}
