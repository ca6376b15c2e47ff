package widget

import (
	"strings"

	tea "github.com/charmbracelet/bubbletea"
)

// Pasted returns what was on the clipboard. Terminals send its line feeds as carriage returns.
func Pasted(key tea.KeyMsg) string {
	s := string(key.Runes)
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
