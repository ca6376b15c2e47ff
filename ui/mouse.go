package ui

import (
	tea "github.com/charmbracelet/bubbletea"

	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// zone is a part of the last frame that answers a click. No click writes.
type zone struct {
	area  draw.Area
	click session.Step
}

const wheelLines = 3

func (a *app) Clickable(area draw.Area, click session.Step) {
	if a.opts.Mouse {
		a.zones = append(a.zones, zone{area, click})
	}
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
	var target interface{ Move(widget.Motion) } = a.Page()
	if a.dialog != nil {
		target, _ = a.dialog.(interface{ Move(widget.Motion) })
	}
	switch {
	case event.Button == tea.MouseButtonWheelUp && target != nil:
		target.Move(widget.Motion{Lines: -wheelLines})
	case event.Button == tea.MouseButtonWheelDown && target != nil:
		target.Move(widget.Motion{Lines: wheelLines})
	case event.Button == tea.MouseButtonLeft && a.dialog == nil:
		for _, z := range a.zones {
			if z.area.Contains(event.X, event.Y) {
				return z.click(a)
			}
		}
	}
	return nil
}
