package page

import (
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/ui/internal/dialog"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// sortable is a list that can be put in the order of a column.
type sortable interface {
	sorted() widget.Ordering
	sortBy(order widget.Ordering)
	sortColumns() []sortColumn
}

type sortColumn struct{ title, field string }

func sortableOf(host session.Host) sortable {
	if h, ok := host.Page().(*historyPage); ok {
		return h.sortable()
	}
	list, _ := host.Page().(sortable)
	return list
}

// WhyNoSort guards [PickSort] and [ReverseSort].
func WhyNoSort(host session.Host) string {
	if sortableOf(host) == nil {
		return "history comes newest first; narrow it with a filter such as duration:>5m"
	}
	return ""
}

// PickSort offers the list's columns.
func PickSort(host session.Host) tea.Cmd {
	list := sortableOf(host)
	p := &dialog.Picker{Title: "Sort by"}
	offered := map[string]bool{}
	for _, c := range append([]sortColumn{{"default order", ""}}, list.sortColumns()...) {
		current, note := c.field == list.sorted().Field, ""
		if current && c.field != "" {
			note = list.sorted().Arrow() + " choose again to reverse"
		}
		if !offered[c.field] {
			p.Add(strings.ToLower(c.title), note, current, func(session.Host) tea.Cmd {
				list.sortBy(list.sorted().Toggled(c.field))
				return nil
			})
		}
		offered[c.field] = true
	}
	return host.Open(p)
}

// ReverseSort turns the order round.
func ReverseSort(host session.Host) tea.Cmd {
	list := sortableOf(host)
	if list.sorted().Field == "" {
		return host.Warn("the default order has no reverse; press " + host.Keys().Key("sort") + " to choose a column")
	}
	list.sortBy(list.sorted().Toggled(list.sorted().Field))
	return nil
}
