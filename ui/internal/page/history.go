package page

import (
	"context"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// How many rows are read at once.
const (
	HistoryPageRows = 200
	maxStatsRows    = 10_000
)

// History is the kind of [NewHistory].
var History = session.Kind{Name: "History", Traits: session.List | session.OnWork}

// historyPage shows one page of the hub's history: delegations, statistics by agent, or notes.
type historyPage struct {
	historyList // the one of its three lists that view selects

	s      *session.Session
	view   wire.HistoryView
	period period
	// Delegations and their statistics share a filter; notes have other fields.
	workFilter, noteFilter string

	query      wire.HistoryQuery // of the page on screen
	newer      []wire.Cursor     // of the pages before it
	answer     wire.HistoryPage
	problem    error
	needsRead  bool
	cancelRead context.CancelFunc // set while a read is under way
	readAt     time.Time

	delegations list[wire.Ref, model.Delegation]
	stats       list[wire.AgentID, wire.AgentStats]
	notes       list[model.EventSeq, model.Event]
}

// historyList is what the page's lists have in common.
type historyList interface {
	opener
	copier
	Saver
	Move(widget.Motion)
	show(session.Host, draw.Area, listLook)
}

func newHistoryPage(s *session.Session) *historyPage {
	p := &historyPage{s: s, period: periods[0]}
	p.buildLists()
	p.historyList = &p.delegations
	return p
}

func (p *historyPage) Kind() session.Kind { return History }

func (p *historyPage) sortable() sortable {
	if p.view == wire.HistoryStats {
		return &p.stats
	}
	return nil
}

func (p *historyPage) Filter() string {
	if p.view == wire.HistoryNotes {
		return p.noteFilter
	}
	return p.workFilter
}

func (p *historyPage) SetFilter(source string) (err error) {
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

func (p *historyPage) Completions(source string) []model.Completion {
	if p.view == wire.HistoryNotes {
		return model.Complete[model.Event](p.s.Fleet, source)
	}
	return model.Complete[model.Delegation](p.s.Fleet, source)
}

// restart goes back to the first page of a new question. The old answer no longer applies.
func (p *historyPage) restart() {
	p.newer = nil
	p.turnTo("")
}

func (p *historyPage) turnTo(cursor wire.Cursor) {
	if p.cancelRead != nil {
		p.cancelRead()
	}
	p.query.Cursor, p.needsRead, p.cancelRead = cursor, true, nil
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
	case p.s.Fleet.Link().Stock:
		return "A stock hub keeps no history", "inflight hub does, and reads the same config file. Delegations has what this dashboard saw."
	}
	return "", ""
}

func (p *historyPage) Settle(host session.Host) tea.Cmd {
	if what, _ := p.whyUnavailable(); what != "" || !p.needsRead || p.cancelRead != nil || host.ReadingLine() || !p.s.Live() {
		return nil
	}
	if p.query.Cursor == "" { // later pages keep the first one's range
		since, until := p.period.bounds(p.s.Now())
		p.query = wire.HistoryQuery{View: p.view, Filter: p.Filter(), Since: since, Until: until, Limit: HistoryPageRows}
	}
	readCtx, cancel := context.WithCancel(p.s.Ctx)
	query := p.query
	p.needsRead, p.cancelRead = false, cancel
	return p.s.Background(func() session.Step {
		ctx, stop := context.WithTimeout(readCtx, session.CallTimeout)
		defer stop()
		answer, err := readHistory(ctx, p.s, query)
		return func(session.Host) tea.Cmd {
			if readCtx.Err() == nil {
				cancel()
				p.cancelRead, p.readAt = nil, p.s.Clock.Now()
				p.take(answer, err)
			}
			return nil
		}
	})
}

// readHistory reads on past pages that came back empty. Statistics are read whole, to be sorted.
func readHistory(ctx context.Context, s *session.Session, query wire.HistoryQuery) (wire.HistoryPage, error) {
	var stats []wire.AgentStats
	for {
		page, err := s.Source.History(ctx, query)
		stats = append(stats, page.Stats...)
		page.Stats = stats
		if err != nil || page.Next == "" || page.Next == query.Cursor || len(page.Delegations)+len(page.Notes) > 0 || len(stats) >= maxStatsRows {
			return page, err
		}
		query.Cursor = page.Next
	}
}

func historyOf(host session.Host) *historyPage { return host.Page().(*historyPage) }

// NextHistoryView cycles through delegations, statistics and notes.
func NextHistoryView(host session.Host) tea.Cmd {
	p := historyOf(host)
	switch p.view {
	case wire.HistoryStats:
		p.view, p.historyList = wire.HistoryNotes, &p.notes
	case wire.HistoryNotes:
		p.view, p.historyList = "", &p.delegations
	default:
		p.view, p.historyList = wire.HistoryStats, &p.stats
	}
	p.restart()
	return nil
}

// WhyNoOlder guards turning to an older page.
func WhyNoOlder(host session.Host) string {
	if historyOf(host).answer.Next == "" {
		return "there is no older page"
	}
	return ""
}

// WhyNoNewer guards turning to a newer page.
func WhyNoNewer(host session.Host) string {
	if len(historyOf(host).newer) == 0 {
		return "this is the newest page; " + host.Keys().Key("refresh") + " reads it again"
	}
	return ""
}

// TurnPage goes to the older page (1) or the newer (-1).
func TurnPage(direction int) func(session.Host) tea.Cmd {
	return func(host session.Host) tea.Cmd {
		p := historyOf(host)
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

func (p *historyPage) Work() (model.Delegation, string) {
	if p.view != "" {
		return model.Delegation{}, "no delegation is selected"
	}
	return p.delegations.selected()
}

// openWorkOf drills down from an agent's statistics to the delegations that they count.
func (p *historyPage) openWorkOf(host session.Host, stats wire.AgentStats) tea.Cmd {
	work, filter := newHistoryPage(p.s), "to:"+model.Quote(p.s.Short(stats.Agent))
	if p.workFilter != "" {
		filter += " (" + p.workFilter + ")"
	}
	work.period = p.period
	if work.SetFilter(filter) != nil {
		return host.Warn("the filter cannot be narrowed to this agent; shorten it")
	}
	return host.Push(work)
}

func (p *historyPage) Draw(host session.Host, area draw.Area) {
	frame := p.frame(host)
	what, advice := p.whyUnavailable()
	empty := "Nothing in history for " + p.period.label
	hint := "Press " + host.Keys().Key("range") + " for another range, or " + host.Keys().Key("filter") + " to change the filter."
	switch {
	case what != "":
		widget.Placeholder(area.Box(widget.Titled("History")), theme.Plain, what, advice)
	case p.problem != nil:
		widget.Placeholder(area.Box(frame), theme.Bad, "History could not be read", widget.Sentence(p.problem.Error())+"\nPress "+host.Keys().Key("refresh")+" to try again.")
	case (p.needsRead || p.cancelRead != nil) && p.WhyNoRow() != "":
		widget.Placeholder(area.Box(frame), theme.Muted, p.waitingFor(host), "")
	default:
		p.show(host, area, listLook{Frame: frame, empty: empty, advice: hint})
	}
}

func (p *historyPage) waitingFor(host session.Host) string {
	switch {
	case host.ReadingLine():
		return "Press enter to search history"
	case !p.s.Live():
		return "History is read from the hub, once it is connected"
	}
	return "Reading history…"
}

func (p *historyPage) frame(host session.Host) draw.Frame {
	frame := widget.Titled(map[wire.HistoryView]string{"": "History", wire.HistoryStats: "History by agent", wire.HistoryNotes: "History notes"}[p.view])
	frame.Note = draw.Styled(theme.Accent, text.Joined("  ", text.Prefixed("/", p.Filter()), p.period.label))
	var facts []string
	if !p.s.Fleet.Status().History.Persistent && p.s.Live() {
		facts = append(facts, "in memory only: set [history] path")
	}
	if !p.readAt.IsZero() {
		facts = append(facts, "as of "+widget.ClockTime(p.readAt))
	}
	if len(p.newer) > 0 || p.answer.Next != "" {
		facts = append(facts, "page "+text.Count(len(p.newer)+1))
	}
	if p.answer.Next != "" {
		facts = append(facts, host.Keys().Key("older")+" for more")
	}
	if len(facts) > 0 {
		frame.Foot = draw.Styled(theme.Muted, text.Joined(" · ", facts...))
	}
	return frame
}

func (p *historyPage) Reread() { p.needsRead = true }

func (p *historyPage) Returned() { p.needsRead = p.needsRead || len(p.newer) == 0 }

// NewHistory returns the History view.
func NewHistory(s *session.Session) session.Page { return newHistoryPage(s) }
