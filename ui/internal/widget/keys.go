package widget

import (
	"strings"
	"unicode/utf8"

	tea "github.com/charmbracelet/bubbletea"
)

// Bubble Tea drops U+FFFD from input. It crosses as a noncharacter that differs in the last byte.
const replacementInTransit = '\uFFFE'

// Pasted returns what was on the clipboard. Terminals send its line feeds as carriage returns.
func Pasted(key tea.KeyMsg) string {
	s := strings.ReplaceAll(string(key.Runes), string(replacementInTransit), string(utf8.RuneError))
	if strings.Contains(s, "\n") {
		return s
	}
	return strings.ReplaceAll(s, "\r", "\n")
}

// KeyName is a key as the config file spells it.
func KeyName(key tea.KeyMsg) string {
	if name := key.String(); name != " " {
		return name
	}
	return "space"
}
