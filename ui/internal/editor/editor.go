// Package editor edits a prompt. Unlike a Bubbles textarea it keeps every byte that it is given,
// tabs and control characters included, and has no limit on lines.
package editor

import (
	"slices"
	"strings"
	"unicode"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// MaxBytes is the most that an editor holds: well over any prompt, so that one too long can be trimmed.
const MaxBytes = 2 << 20

// Editor is a text and a caret. The zero Editor is empty and ready.
type Editor struct {
	text          string
	caret         int // a byte offset between graphemes
	width, height int
	top           int
	rows          []draw.Range // nil after a change
}

// Text returns exactly what was typed, pasted or set.
func (e *Editor) Text() string { return e.text }

// Set replaces the text. It reports false, and changes nothing, when s is over [MaxBytes].
func (e *Editor) Set(s string) bool { return e.replace(0, len(e.text), s) }

// Insert adds s at the caret. It reports false, and changes nothing, past [MaxBytes].
func (e *Editor) Insert(s string) bool { return e.replace(e.caret, e.caret, s) }

func (e *Editor) replace(from, to int, s string) bool {
	if len(e.text)-(to-from)+len(s) > MaxBytes {
		return false
	}
	e.text, e.caret, e.rows = e.text[:from]+s+e.text[to:], from+len(s), nil
	return true
}

// Key applies one key press.
func (e *Editor) Key(key tea.KeyMsg) {
	if (key.Type == tea.KeyRunes || key.Type == tea.KeySpace) && !key.Alt {
		e.Insert(string(key.Runes))
		return
	}
	switch key.String() {
	case "enter", "alt+enter", "ctrl+j":
		e.Insert("\n")
	case "backspace", "ctrl+h":
		e.replace(e.before(), e.caret, "")
	case "delete":
		e.replace(e.caret, e.after(), "")
	case "ctrl+w", "alt+backspace":
		e.replace(e.wordBefore(), e.caret, "")
	case "ctrl+u":
		e.replace(strings.LastIndexByte(e.text[:e.caret], '\n')+1, e.caret, "")
	default:
		e.move(key.String())
	}
}

func (e *Editor) move(key string) {
	switch key {
	case "left":
		e.caret = e.before()
	case "right":
		e.caret = e.after()
	case "ctrl+left", "alt+left", "alt+b":
		e.caret = e.wordBefore()
	case "ctrl+right", "alt+right", "alt+f":
		e.caret = len(e.text) - len(strings.TrimLeftFunc(strings.TrimLeftFunc(e.text[e.caret:], unicode.IsSpace), inWord))
	case "home", "ctrl+a":
		e.caret = strings.LastIndexByte(e.text[:e.caret], '\n') + 1
	case "end", "ctrl+e":
		line, _, _ := strings.Cut(e.text[e.caret:], "\n")
		e.caret += len(strings.TrimSuffix(line, "\r"))
	case "ctrl+home":
		e.caret = 0
	case "ctrl+end":
		e.caret = len(e.text)
	case "up":
		e.moveRows(-1)
	case "down":
		e.moveRows(1)
	case "pgup":
		e.moveRows(-max(e.height, 1))
	case "pgdown":
		e.moveRows(max(e.height, 1))
	}
}

func inWord(r rune) bool { return !unicode.IsSpace(r) }

func (e *Editor) wordBefore() int {
	return len(strings.TrimRightFunc(strings.TrimRightFunc(e.text[:e.caret], unicode.IsSpace), inWord))
}

func (e *Editor) after() int {
	size, _ := draw.Next(e.text[e.caret:])
	return e.caret + size
}

func (e *Editor) before() int {
	at := e.layout()[e.rowOf(max(e.caret-1, 0))].Start
	for at < e.caret {
		size, _ := draw.Next(e.text[at:])
		if at+size >= e.caret {
			break
		}
		at += size
	}
	return at
}

func (e *Editor) layout() []draw.Range {
	if e.rows == nil {
		width := e.width
		if width <= 0 {
			width = 80 // not drawn yet
		}
		e.rows = draw.Breaks(e.text, width)
	}
	return e.rows
}

func (e *Editor) rowOf(offset int) int {
	after, _ := slices.BinarySearchFunc(e.layout(), offset+1, func(r draw.Range, target int) int { return r.Start - target })
	return after - 1
}

func (e *Editor) column(row int) int {
	return draw.Width(text.Block(e.text[e.layout()[row].Start:e.caret]))
}

func (e *Editor) moveRows(by int) {
	from := e.rowOf(e.caret)
	to := min(max(from+by, 0), len(e.rows)-1)
	if to == from {
		return
	}
	left, row := e.column(from), e.rows[to]
	wrapped := to+1 < len(e.rows) && e.rows[to+1].Start == row.End
	for e.caret = row.Start; e.caret < row.End; {
		size, width := draw.Next(e.text[e.caret:])
		left -= width
		if left < 0 || (wrapped && e.caret+size >= row.End) {
			break
		}
		e.caret += size
	}
}

// Draw shows the lines around the caret, and returns the first one shown and how many there are.
func (e *Editor) Draw(area draw.Area, focused bool) (top, total int) {
	if width := area.W - 2; width != e.width { // a trailing space and the caret may follow a full line
		e.width, e.rows = width, nil
	}
	e.height = area.H
	rows, current := e.layout(), e.rowOf(e.caret)
	e.top = max(min(max(e.top, current-area.H+1), current, len(rows)-area.H), 0)
	for y, row := range rows[e.top:min(e.top+area.H, len(rows))] {
		area.Row(y).Text(0, theme.Plain, text.Block(e.text[row.Start:row.End]))
	}
	if focused {
		area.Row(current-e.top).Sub(e.column(current), 0, 1, 1).Restyle(func(theme.Style) theme.Style { return theme.Inverse })
	}
	return e.top, len(rows)
}
