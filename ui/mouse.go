package ui

import (
	tea "github.com/charmbracelet/bubbletea"

	"inflight/ui/internal/draw"
)

// zone is a part of the last frame that answers a click. No click writes.
type zone struct {
	area  draw.Area
	click func(a *app) tea.Cmd
}

const wheelLines = 3

func (a *app) clickable(area draw.Area, click func(a *app) tea.Cmd) {
	a.zones = append(a.zones, zone{area, click})
}

// enableMouse is also needed after a suspension or an editor, which turn reporting off.
func (a *app) enableMouse() tea.Cmd {
	if !a.opts.Mouse {
		return nil
	}
	return tea.EnableMouseCellMotion
}

func (a *app) onMouse(event tea.MouseMsg) tea.Cmd {
	if !a.opts.Mouse || event.Action != tea.MouseActionPress || a.input != nil {
		return nil
	}
	var target interface{ move(motion) } = a.page()
	if a.dialog != nil {
		target, _ = a.dialog.(interface{ move(motion) })
	}
	switch {
	case event.Button == tea.MouseButtonWheelUp && target != nil:
		target.move(motion{lines: -wheelLines})
	case event.Button == tea.MouseButtonWheelDown && target != nil:
		target.move(motion{lines: wheelLines})
	case event.Button == tea.MouseButtonLeft && a.dialog == nil:
		for _, z := range a.zones {
			if z.area.Contains(event.X, event.Y) {
				return z.click(a)
			}
		}
	}
	return nil
}
