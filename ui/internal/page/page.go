// Package page has the pages that fill the body of the screen, and the actions that only look.
// A cursor holds a row's identity, so rows that come and go never put it on another.
package page

import (
	tea "github.com/charmbracelet/bubbletea"

	"inflight/model"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// Filterable is a page whose rows a filter selects.
type Filterable interface {
	Filter() string
	SetFilter(source string) error
	Completions(source string) []model.Completion
}

// Search stands in for the kind of any page of text while a search is in force.
var Search = session.Kind{Name: "a search", Traits: session.Text}

// KindOf returns the kind whose actions apply to p now.
func KindOf(p session.Page) session.Kind {
	if text, ok := p.(Searcher); ok && text.Searching() != "" {
		return Search
	}
	return p.Kind()
}

// WhyNoRow guards [OpenRow].
func WhyNoRow(host session.Host) string { return host.Page().(opener).WhyNoRow() }

// OpenRow drills down from the selected row.
func OpenRow(host session.Host) tea.Cmd { return host.Page().(opener).Open(host) }

// NextMatch is the action that goes to the next match (1) or the previous (-1).
func NextMatch(direction int) func(session.Host) tea.Cmd {
	return func(host session.Host) tea.Cmd {
		host.Page().(Searcher).NextMatch(direction)
		return nil
	}
}

// Sheet is the kind of [NewSheet].
var Sheet = session.Kind{Name: "other details", Traits: session.Text}

// NewSheet returns a page of text that write fills afresh for each frame.
func NewSheet(title string, write func(*widget.Document)) session.Page {
	return &sheet{title: title, write: write}
}

type sheet struct {
	widget.DocumentPager
	title string
	write func(d *widget.Document)
	clips func() []Clip
}

func (p *sheet) Kind() session.Kind { return Sheet }

func (p *sheet) Settle(session.Host) tea.Cmd { return nil }

func (p *sheet) Copies() []Clip {
	if p.clips == nil {
		return nil
	}
	return p.clips()
}

func (p *sheet) Draw(_ session.Host, area draw.Area) {
	p.Reset(area.W - 4)
	p.write(&p.Document)
	p.Show(area, widget.Titled(p.title))
}

// What a page may be besides. The actions of its kind rely on these.
type (
	opener interface {
		WhyNoRow() string
		Open(host session.Host) tea.Cmd
	}
	// Searcher is a page of text. Embedding a widget.Pager makes one.
	Searcher interface {
		Searching() string
		Search(query string)
		NextMatch(direction int)
	}
	// Rereader is a page that shows what it read once, and not the live fleet.
	Rereader interface {
		Reread()   // the user asked
		Returned() // the user came back to it
	}
)
