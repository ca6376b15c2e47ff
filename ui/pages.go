package ui

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/model"
	"inflight/ui/internal/page"
	"inflight/ui/internal/session"
)

// pages is where the user is within one session.
type pages struct {
	views []session.Page
	view  int
	stack []session.Page // drilled into from the view
}

// enter makes opened the session on screen, in the same view as the last.
func (a *app) enter(name string, opened Session) {
	a.session = session.New(a.ctx, a.clock, name, opened.config())
	a.pages, a.alerts.raised = pages{view: a.pages.view}, 0
	for _, view := range a.keys.views() {
		a.pages.views = append(a.pages.views, view.newView(a.session))
	}
	a.showView(a.pages.view)
}

func (a *app) ShowStarted(row model.Delegation) { page.ShowStarted(a, row) }

const (
	agentsView = 2
	maxDepth   = 32 // of drilling down; past it the oldest step back is forgotten
)

func (a *app) Page() session.Page {
	s := &a.pages
	if len(s.stack) > 0 {
		return s.stack[len(s.stack)-1]
	}
	return s.views[s.view]
}

func (a *app) Push(p session.Page) tea.Cmd {
	s := &a.pages
	s.stack = append(s.stack[max(len(s.stack)+1-maxDepth, 0):], p)
	return nil
}

func (a *app) showKind(kind session.Kind) tea.Cmd {
	return a.showView(slices.IndexFunc(a.pages.views, func(view session.Page) bool { return view.Kind() == kind }))
}

func (a *app) showView(view int) tea.Cmd {
	a.pages.view, a.pages.stack = view%len(a.pages.views), nil
	if h, ok := a.Page().(page.Rereader); ok {
		h.Returned()
	}
	return nil
}

// undo returns what the back key would do now, or nil. It undoes the most recent kind of thing first.
func (a *app) undo() func() {
	s, marks := &a.pages, a.session.Marks
	text, isText := a.Page().(page.Searcher)
	list, isList := a.Page().(page.Filterable)
	switch {
	case a.notices.failure != nil:
		return func() { a.notices.failure = nil }
	case isText && text.Searching() != "":
		return func() { text.Search("") }
	case a.Page().Kind().Has(session.MarksWork) && len(marks) > 0:
		return func() { clear(marks) }
	case len(s.stack) > 0:
		return func() { s.stack = s.stack[:len(s.stack)-1] }
	case isList && list.Filter() != "":
		return func() { _ = list.SetFilter("") } // the empty filter always parses
	}
	return nil
}

func (a *app) canGoBack() bool { return a.undo() != nil }

func (a *app) back() tea.Cmd {
	if undo := a.undo(); undo != nil {
		undo()
	}
	return nil
}

func (a *app) refresh() tea.Cmd {
	s := a.session
	if h, ok := a.Page().(page.Rereader); ok && s.Live() {
		h.Reread()
		return nil
	}
	if s.Live() {
		a.Inform("The link is live; there is nothing to refresh.")
	} else {
		s.Source.Redial()
		a.Inform("Reconnecting now.")
	}
	return s.CheckAccess(0)
}
