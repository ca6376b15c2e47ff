// Empty is a Bubble Tea program that does nothing, to compare an idle dashboard's CPU with.
package main

import (
	"log"

	tea "github.com/charmbracelet/bubbletea"

	_ "inflight/internal/termquiet"
)

const frameRate = 50 // the dashboard's, in ui/terminal.go

type empty struct{}

func (empty) Init() tea.Cmd                         { return nil }
func (e empty) Update(tea.Msg) (tea.Model, tea.Cmd) { return e, nil }
func (empty) View() string                          { return "empty" }

func main() {
	if _, err := tea.NewProgram(empty{}, tea.WithAltScreen(), tea.WithFPS(frameRate)).Run(); err != nil {
		log.Fatal(err)
	}
}
