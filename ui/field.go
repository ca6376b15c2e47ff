package ui

import (
	"strings"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"

	"inflight/theme"
	"inflight/ui/internal/draw"
)

const maxFieldRunes = 1024

// field is a one-line input. Bubbles edits it; it is drawn here, so that it takes the theme.
type field struct {
	input       textinput.Model
	placeholder string
}

func newField(value, placeholder string) *field {
	f := &field{input: textinput.New(), placeholder: placeholder}
	f.input.CharLimit = maxFieldRunes
	f.input.KeyMap.Paste.SetEnabled(false) // it would run a clipboard program
	f.input.Cursor.SetMode(cursor.CursorStatic)
	f.input.Focus()
	f.set(value)
	return f
}

func (f *field) value() string { return f.input.Value() }

func (f *field) set(value string) {
	f.input.SetValue(value)
	f.input.CursorEnd()
}

func (f *field) atEnd() bool { return f.input.Position() == len([]rune(f.value())) }

// key applies a key or a paste, and reports whether the value changed.
func (f *field) key(key tea.KeyMsg) bool {
	if key.Paste {
		key.Runes = []rune(strings.TrimSpace(pasted(key)))
	}
	before := f.value()
	f.input, _ = f.input.Update(key)
	return f.value() != before
}

// draw shows the value, scrolled to the caret, with ghost as what completion would add.
func (f *field) draw(area draw.Area, focused bool, ghost string) {
	runes := []rune(f.value())
	if len(runes) == 0 && ghost == "" {
		ghost = f.placeholder
	}
	caret, start := f.input.Position(), 0
	if focused {
		for start = max(caret-area.W, 0); start < caret && draw.Width(string(runes[start:caret])) > area.W-2; {
			start++
		}
	}
	area.Text(area.Text(0, theme.Plain, string(runes[start:])), theme.Muted, ghost)
	if focused {
		area.Sub(draw.Width(string(runes[start:caret])), 0, 1, 1).Restyle(func(theme.Style) theme.Style { return theme.Inverse })
	}
}
