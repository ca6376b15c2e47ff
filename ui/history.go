package ui

import (
	"context"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

const (
	historyPageRows = 200
	maxStatsRows    = 10_000
)

// historyPage shows one page of the hub's history: delegations, statistics by agent, or notes.
type historyPage struct {
	s      *session
	view   wire.HistoryView
	period period
	// Delegations and their statistics share a filter; notes have other fields.
	workFilter, noteFilter string

	query   wire.HistoryQuery // of the page on screen
	newer   []wire.Cursor     // of the pages before it
	answer  wire.HistoryPage
	problem error
	wanted  bool // it should be read again
	asking  context.CancelFunc
	readAt  time.Time

	delegations list[wire.Ref, model.Delegation]
	stats       list[wire.AgentID, wire.AgentStats]
	notes       list[model.EventSeq, model.Event]
}

func newHistoryPage(s *session) *historyPage {
	p := &historyPage{s: s, period: periods[0]}
	p.buildLists()
	return p
}

func (p *historyPage) scope() scope { return inHistory }

func (p *historyPage) current() interface {
	move(motion)
	whyNoRow() string
} {
	switch p.view {
	case wire.HistoryStats:
		return &p.stats
	case wire.HistoryNotes:
		return &p.notes
	}
	return &p.delegations
}

func (p *historyPage) move(m motion) { p.current().move(m) }

func (p *historyPage) whyNoRow() string { return p.current().whyNoRow() }

func (p *historyPage) sortable() sortable {
	if p.view == wire.HistoryStats {
		return &p.stats
	}
	return nil
}

func (p *historyPage) filter() string {
	if p.view == wire.HistoryNotes {
		return p.noteFilter
	}
	return p.workFilter
}

func (p *historyPage) setFilter(source string) (err error) {
	if p.view == wire.HistoryNotes {
		p.noteFilter = source
		_, err = model.ParseFilter[model.Event](source)
	} else {
		p.workFilter = source
		_, err = model.ParseFilter[model.Delegation](source)
	}
	p.restart()
	return err
}

func (p *historyPage) completions(source string) []model.Completion {
	if p.view == wire.HistoryNotes {
		return model.Complete[model.Event](p.s.fleet, source)
	}
	return model.Complete[model.Delegation](p.s.fleet, source)
}

// restart goes back to the first page of a new question. The old answer no longer applies.
func (p *historyPage) restart() {
	p.newer = nil
	p.turnTo("")
}

func (p *historyPage) turnTo(cursor wire.Cursor) {
	if p.asking != nil {
		p.asking()
	}
	p.query.Cursor, p.wanted, p.asking = cursor, true, nil
	p.take(wire.HistoryPage{}, nil)
}

func (p *historyPage) take(answer wire.HistoryPage, err error) {
	p.answer, p.problem = answer, err
	p.delegations.reload()
	p.stats.reload()
	p.notes.reload()
}

func (p *historyPage) whyUnavailable() (what, advice string) {
	switch {
	case p.s.Player != nil:
		return "A recording has no history", "Seek along the timeline, or look in Events."
	case p.s.fleet.Link().Stock:
		return "A stock hub keeps no history", "inflight hub does, and reads the same config file. Delegations has what this dashboard saw."
	}
	return "", ""
}

func (p *historyPage) settle(a *app) tea.Cmd {
	if what, _ := p.whyUnavailable(); what != "" || !p.wanted || p.asking != nil || a.input != nil || !p.s.live() {
		return nil
	}
	if p.query.Cursor == "" { // later pages keep the first one's range
		since, until := p.period.bounds(p.s.now())
		p.query = wire.HistoryQuery{View: p.view, Filter: p.filter(), Since: since, Until: until, Limit: historyPageRows}
	}
	asking, cancel := context.WithCancel(p.s.ctx)
	query := p.query
	p.wanted, p.asking = false, cancel
	return p.s.background(func() step {
		ctx, stop := context.WithTimeout(asking, callTimeout)
		defer stop()
		answer, err := readHistory(ctx, p.s.Source, query)
		return func(*app) tea.Cmd {
			if asking.Err() == nil {
				cancel()
				p.asking, p.readAt = nil, p.s.clock.Now()
				p.take(answer, err)
			}
			return nil
		}
	})
}

// readHistory reads on past pages that came back empty. Statistics are read whole, to be sorted.
func readHistory(ctx context.Context, source Source, query wire.HistoryQuery) (wire.HistoryPage, error) {
	var stats []wire.AgentStats
	for {
		page, err := source.History(ctx, query)
		stats = append(stats, page.Stats...)
		page.Stats = stats
		if err != nil || page.Next == "" || page.Next == query.Cursor || len(page.Delegations)+len(page.Notes) > 0 || len(stats) >= maxStatsRows {
			return page, err
		}
		query.Cursor = page.Next
	}
}

func (a *app) history() *historyPage { return a.page().(*historyPage) }

func (a *app) nextHistoryView() tea.Cmd {
	p := a.history()
	p.view = map[wire.HistoryView]wire.HistoryView{"": wire.HistoryStats, wire.HistoryStats: wire.HistoryNotes}[p.view]
	p.restart()
	return nil
}

func (a *app) whyNoOlder() string {
	if a.history().answer.Next == "" {
		return "there is no older page"
	}
	return ""
}

func (a *app) outsideHistory() bool { return a.page().scope() != inHistory }

func (a *app) hasNewer() bool { return len(a.history().newer) > 0 }

func (a *app) whyNoNewer() string {
	if !a.hasNewer() {
		return "this is the newest page; " + a.keys.key("refresh") + " reads it again"
	}
	return ""
}

func turnPage(direction int) func(*app) tea.Cmd {
	return func(a *app) tea.Cmd {
		p := a.history()
		cursor := p.answer.Next
		if direction > 0 {
			p.newer = append(p.newer, p.query.Cursor)
		} else {
			cursor, p.newer = p.newer[len(p.newer)-1], p.newer[:len(p.newer)-1]
		}
		p.turnTo(cursor)
		return nil
	}
}

func (p *historyPage) work() (model.Delegation, string) {
	if p.view != "" {
		return model.Delegation{}, "no delegation is selected"
	}
	return p.delegations.selected()
}

func (p *historyPage) open(a *app) tea.Cmd {
	switch p.view {
	case wire.HistoryNotes:
		note, _ := p.notes.selected()
		return a.openEvent(note)
	case wire.HistoryStats:
		stats, _ := p.stats.selected()
		work, filter := newHistoryPage(p.s), "to:"+model.Quote(p.s.short(stats.Agent))
		if p.workFilter != "" {
			filter += " (" + p.workFilter + ")"
		}
		if work.period = p.period; work.setFilter(filter) != nil {
			return a.refuse("the filter cannot be narrowed to this agent; shorten it")
		}
		return a.push(work)
	}
	row, _ := p.delegations.selected()
	return a.push(newDetailPage(p.s, row))
}

func (p *historyPage) copies() []clip {
	switch p.view {
	case wire.HistoryNotes:
		return eventClips(p.notes.selected())
	case wire.HistoryStats:
		if stats, why := p.stats.selected(); why == "" {
			return []clip{textClip("name", p.s.short(stats.Agent)), jsonClip(stats)}
		}
		return nil
	}
	return p.s.workClips(p.delegations.selected())
}

func (p *historyPage) save() (string, saver) {
	switch p.view {
	case wire.HistoryNotes:
		return "history-notes", saveRows(p.notes.all())
	case wire.HistoryStats:
		return "history-stats", saveRows(p.stats.all())
	}
	return "history-page", saveRows(p.delegations.all())
}

func (p *historyPage) draw(a *app, area draw.Area) {
	frame := p.frame(a)
	what, advice := p.whyUnavailable()
	empty := "Nothing in history for " + p.period.label
	hint := "Press " + a.keys.key("range") + " for another range, or " + a.keys.key("filter") + " to change the filter."
	switch {
	case what != "":
		placeholder(area.Box(titled("History")), theme.Plain, what, advice)
	case p.problem != nil:
		placeholder(area.Box(frame), theme.Bad, "History could not be read", sentence(p.problem.Error())+"\nPress "+a.keys.key("refresh")+" to try again.")
	case (p.wanted || p.asking != nil) && p.whyNoRow() != "":
		placeholder(area.Box(frame), theme.Muted, p.waitingFor(a), "")
	case p.view == wire.HistoryStats:
		p.stats.show(a, area, listLook[wire.AgentStats]{Frame: frame, empty: empty, advice: hint})
	case p.view == wire.HistoryNotes:
		p.notes.show(a, area, listLook[model.Event]{Frame: frame, empty: empty, advice: hint})
	default:
		p.delegations.show(a, area, listLook[model.Delegation]{Frame: frame, empty: empty, advice: hint})
	}
}

func (p *historyPage) waitingFor(a *app) string {
	switch {
	case a.input != nil:
		return "Press enter to search history"
	case !p.s.live():
		return "History is read from the hub, once it is connected"
	}
	return "Reading history…"
}

func (p *historyPage) frame(a *app) draw.Frame {
	frame := titled(map[wire.HistoryView]string{"": "History", wire.HistoryStats: "History by agent", wire.HistoryNotes: "History notes"}[p.view])
	frame.Note = draw.Styled(theme.Accent, joined("  ", text.Prefixed("/", p.filter()), p.period.label))
	var facts []string
	if !p.s.fleet.Status().History.Persistent && p.s.live() {
		facts = append(facts, "in memory only: set [history] path")
	}
	if !p.readAt.IsZero() {
		facts = append(facts, "as of "+clockTime(p.readAt))
	}
	if len(p.newer) > 0 || p.answer.Next != "" {
		facts = append(facts, "page "+text.Count(len(p.newer)+1))
	}
	if p.answer.Next != "" {
		facts = append(facts, a.keys.key("older")+" for more")
	}
	if len(facts) > 0 {
		frame.Foot = draw.Styled(theme.Muted, joined(" · ", facts...))
	}
	return frame
}
