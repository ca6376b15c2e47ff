package ui

import (
	"strings"

	tea "github.com/charmbracelet/bubbletea"
)

// sortable is a list that can be put in the order of a column.
type sortable interface {
	sorted() ordering
	sortBy(order ordering)
	sortColumns() []sortColumn
}

type sortColumn struct{ title, field string }

// ordering is how a list is sorted. The zero ordering is the list's default.
type ordering struct {
	field      string
	descending bool
}

func (o ordering) arrow() string {
	if o.descending {
		return "↓"
	}
	return "↑"
}

// toggled sorts by field, the other way round if it already does.
func (o ordering) toggled(field string) ordering {
	return ordering{field, field != "" && o.field == field && !o.descending}
}

func (a *app) sortable() sortable {
	if h, ok := a.page().(*historyPage); ok {
		return h.sortable()
	}
	list, _ := a.page().(sortable)
	return list
}

func (a *app) whyNoSort() string {
	if a.sortable() == nil {
		return "history comes newest first; narrow it with a filter such as duration:>5m"
	}
	return ""
}

func (a *app) pickSort() tea.Cmd {
	list := a.sortable()
	p := &picker{title: "Sort by"}
	offered := map[string]bool{}
	for _, c := range append([]sortColumn{{"default order", ""}}, list.sortColumns()...) {
		current, note := c.field == list.sorted().field, ""
		if current && c.field != "" {
			note = list.sorted().arrow() + " choose again to reverse"
		}
		if !offered[c.field] {
			p.add(strings.ToLower(c.title), note, current, func(*app) tea.Cmd {
				list.sortBy(list.sorted().toggled(c.field))
				return nil
			})
		}
		offered[c.field] = true
	}
	return a.open(p)
}

func (a *app) reverseSort() tea.Cmd {
	list := a.sortable()
	if list.sorted().field == "" {
		return a.refuse("the default order has no reverse; press " + a.keys.key("sort") + " to choose a column")
	}
	list.sortBy(list.sorted().toggled(list.sorted().field))
	return nil
}
