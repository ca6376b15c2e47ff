package ui

import (
	"time"

	tea "github.com/charmbracelet/bubbletea"
)

const alertEvery = 5 * time.Second

// alerts remembers what the terminal has been told about attention.
type alerts struct {
	raised uint64 // the fleet's count of the times that something came to need attention
	rang   time.Time
}

// alert rings if something has come to need attention.
func (a *app) alert() tea.Cmd {
	now, raised := a.clock.Now(), a.session.Fleet.Raised()
	fresh := raised > a.alerts.raised
	a.alerts.raised = raised
	if !fresh || !a.opts.Bell || now.Sub(a.alerts.rang) < alertEvery {
		return nil
	}
	a.alerts.rang = now
	return a.terminal.send("\a")
}
