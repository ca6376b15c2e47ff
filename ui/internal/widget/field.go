package widget

import (
	"strings"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"

	"inflight/theme"
	"inflight/ui/internal/draw"
)

// MaxFieldRunes is the most that a field holds.
const MaxFieldRunes = 1024

// Field is a one-line input. Bubbles edits it; it is drawn here, so that it takes the theme.
type Field struct {
	input       textinput.Model
	placeholder string
}

// NewField returns a field with the caret at its end.
func NewField(value, placeholder string) *Field {
	f := &Field{input: textinput.New(), placeholder: placeholder}
	f.input.CharLimit = MaxFieldRunes
	f.input.KeyMap.Paste.SetEnabled(false) // it would run a clipboard program
	f.input.Cursor.SetMode(cursor.CursorStatic)
	f.input.Focus()
	f.Set(value)
	return f
}

// Value returns what the field holds.
func (f *Field) Value() string { return f.input.Value() }

// Set replaces the value, and puts the caret at its end.
func (f *Field) Set(value string) {
	f.input.SetValue(value)
	f.input.CursorEnd()
}

// AtEnd reports whether the caret is after the last character.
func (f *Field) AtEnd() bool { return f.input.Position() == len([]rune(f.Value())) }

// Key applies a key or a paste, and reports whether the value changed.
func (f *Field) Key(key tea.KeyMsg) bool {
	if key.Paste {
		key.Runes = []rune(strings.TrimSpace(Pasted(key)))
	}
	before := f.Value()
	f.input, _ = f.input.Update(key)
	return f.Value() != before
}

// Draw shows the value, scrolled to the caret, with ghost as what completion would add.
func (f *Field) Draw(area draw.Area, focused bool, ghost string) {
	runes := []rune(f.Value())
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

// NextChoice steps through count choices, wrapping round. chosen is -1 before the first step.
func NextChoice(chosen, count int, backwards bool) int {
	if backwards {
		return (max(chosen, 0) - 1 + count) % count
	}
	return (chosen + 1) % count
}

// ChoicesLine lays choices side by side, scrolled so that the chosen one is in view.
func ChoicesLine(choices []string, chosen, width int) (line draw.Line) {
	first, used := max(chosen, 0), 0
	for ; first > 0; first-- {
		used += draw.Width(choices[first]) + 2
		if used+draw.Width(choices[first-1])+2 > width {
			break
		}
	}
	for i := first; i < len(choices) && i <= first+width/3; i++ {
		style := theme.Muted
		if i == chosen {
			style = theme.Accent | theme.Inverse
		}
		line = line.Add(theme.Plain, " ").Add(style, choices[i]).Add(theme.Plain, " ")
	}
	return line
}
