package ui

import (
	tea "github.com/charmbracelet/bubbletea"

	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

var viewNames = [...]string{"Overview", "Delegations", "Agents", "Plugins", "Events", "History"}

const (
	agentsView = 2
	maxDepth   = 32 // of drilling down; past it the oldest step back is forgotten
)

// page fills the body of the screen: one of the six views, or something drilled into from one.
type page interface {
	scope() scope
	settle(a *app) tea.Cmd // after every message
	move(m motion)
	draw(a *app, area draw.Area)
	copies() []clip // the first is what the copy key takes
}

// What some pages can do besides.
type (
	opener interface {
		whyNoRow() string
		open(a *app) tea.Cmd
	}
	follower interface{ follows() wire.Ref }
	// workSelector gives the delegation that an act would be about, or says why there is none.
	workSelector interface {
		work() (d model.Delegation, why string)
	}
	agentSelector interface {
		agent() (found model.Agent, why string)
	}
	searcher interface {
		searching() string
		search(query string)
		nextMatch(direction int)
	}
)

func (a *app) page() page {
	s := a.session
	if len(s.stack) > 0 {
		return s.stack[len(s.stack)-1]
	}
	return s.views[s.view]
}

func (a *app) push(p page) tea.Cmd {
	s := a.session
	s.stack = append(s.stack[max(len(s.stack)+1-maxDepth, 0):], p)
	return nil
}

func (a *app) showView(view int) tea.Cmd {
	a.session.view, a.session.stack = view%len(viewNames), nil
	if h, ok := a.page().(*historyPage); ok && len(h.newer) == 0 {
		h.wanted = true
	}
	return nil
}

// undo returns what the back key would do now, or nil. It undoes the most recent kind of thing first.
func (a *app) undo() func() {
	s := a.session
	text, isText := a.page().(searcher)
	list, isList := a.page().(filterable)
	switch {
	case a.notices.failure != nil:
		return func() { a.notices.failure = nil }
	case isText && text.searching() != "":
		return func() { text.search("") }
	case a.page().scope() == inDelegations && len(s.marks) > 0:
		return func() { clear(s.marks) }
	case len(s.stack) > 0:
		return func() { s.stack = s.stack[:len(s.stack)-1] }
	case isList && list.filter() != "":
		return func() { _ = list.setFilter("") } // the empty filter always parses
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

func (a *app) whyNoRow() string { return a.page().(opener).whyNoRow() }

func (a *app) openRow() tea.Cmd { return a.page().(opener).open(a) }

func (a *app) selectedWork() (model.Delegation, string) { return a.page().(workSelector).work() }

func (a *app) selectedAgent() (model.Agent, string) { return a.page().(agentSelector).agent() }

func nextMatch(direction int) func(*app) tea.Cmd {
	return func(a *app) tea.Cmd {
		a.page().(searcher).nextMatch(direction)
		return nil
	}
}

func (a *app) refresh() tea.Cmd {
	s := a.session
	if h, ok := a.page().(*historyPage); ok && s.live() {
		h.wanted = true
		return nil
	}
	if s.live() {
		a.inform("The link is live; there is nothing to refresh.")
	} else {
		s.Source.Redial()
		a.inform("Reconnecting now.")
	}
	return s.checkAccess(0)
}

// sheet is a page of text that is written afresh for each frame.
type sheet struct {
	pager
	title string
	write func(a *app, d *document)
	clips func() []clip
}

func (p *sheet) scope() scope { return p.scopeOr(inSheet) }

func (p *pager) scopeOr(plain scope) scope {
	if p.query != "" {
		return inSearch
	}
	return plain
}

func (p *sheet) settle(*app) tea.Cmd { return nil }

func (p *sheet) copies() []clip {
	if p.clips == nil {
		return nil
	}
	return p.clips()
}

func (p *sheet) draw(a *app, area draw.Area) {
	p.show(area, titled(p.title), func(d *document) { p.write(a, d) })
}

func titled(title string) draw.Frame {
	return draw.Frame{Style: theme.Border, Title: draw.Styled(theme.Bold, title)}
}
