package export

import (
	"cmp"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"inflight/internal/text"
)

const (
	gutter = 2
	// A longer cell is written whole, and pushes only its own line out: an id must stay fit to copy.
	maxColumnWidth = 48
)

func (w *Writer[R]) writeTable(rows []R, now time.Time) {
	var header []string
	lines := make([][]string, len(rows))
	for _, c := range w.columns {
		header = append(header, c.heading)
		for r := range rows {
			lines[r] = append(lines[r], cmp.Or(text.Line(c.cell(&rows[r], now).shown), "-"))
		}
	}
	if !w.started {
		lines, w.widths = append([][]string{header}, lines...), make([]int, len(header))
	}
	for _, line := range lines {
		for i, cell := range line {
			w.widths[i] = max(w.widths[i], min(ansi.StringWidth(cell), maxColumnWidth))
		}
	}
	for _, line := range lines {
		last := len(line) - 1
		for i, cell := range line[:last] {
			w.print(cell + strings.Repeat(" ", max(w.widths[i]-ansi.StringWidth(cell), 0)+gutter))
		}
		w.print(line[last] + "\n")
	}
}
