// Empty is a Bubble Tea program that only shows its argument, to compare an idle dashboard's CPU with.
package main

import (
	"log"
	"os"

	tea "github.com/charmbracelet/bubbletea"

	_ "inflight/internal/termquiet"
)

const frameRate = 50 // the dashboard's, in ui/terminal.go

type empty struct{ view string }

func (empty) Init() tea.Cmd                         { return nil }
func (e empty) Update(tea.Msg) (tea.Model, tea.Cmd) { return e, nil }
func (e empty) View() string                        { return e.view }

func main() {
	if _, err := tea.NewProgram(empty{os.Args[1]}, tea.WithAltScreen(), tea.WithFPS(frameRate)).Run(); err != nil {
		log.Fatal(err)
	}
}
