package page

import (
	"cmp"
	"slices"
	"time"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/describe"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// buildLists makes three lists over whatever answer the page holds.
func (p *historyPage) buildLists() {
	p.delegations = list[wire.Ref, model.Delegation]{s: p.s, noun: "delegation", fileName: "history-page", keyOf: refOf, open: openDetail, clips: workClips(p.s)}
	p.delegations.Columns = historyColumns(p.s)
	p.delegations.query = func(string, widget.Ordering) (rows[wire.Ref, model.Delegation], error) {
		values := make([]model.Delegation, len(p.answer.Delegations))
		for i, d := range p.answer.Delegations {
			values[i].Delegation = d
		}
		return freshRows{fixedRows[wire.Ref, model.Delegation]{values, refOf}, p.s.Fleet}, nil
	}

	p.notes = list[model.EventSeq, model.Event]{s: p.s, noun: "note", fileName: "history-notes", keyOf: seqOf, open: openEvent, clips: eventClips}
	p.notes.Columns = eventColumns(p.s, true)
	p.notes.query = func(string, widget.Ordering) (rows[model.EventSeq, model.Event], error) {
		values := make([]model.Event, len(p.answer.Notes))
		for i, note := range p.answer.Notes {
			values[i] = model.EventOf(note)
			values[i].Seq = model.EventSeq(i + 1)
		}
		return fixedRows[model.EventSeq, model.Event]{values, seqOf}, nil
	}

	p.stats = list[wire.AgentID, wire.AgentStats]{s: p.s, noun: "agent", fileName: "history-stats", open: p.openWorkOf}
	p.stats.Columns = statsColumns(p.s)
	p.stats.clips = func(row wire.AgentStats) []Clip { return []Clip{textClip("name", p.s.Short(row.Agent)), jsonClip(row)} }
	p.stats.keyOf = func(s *wire.AgentStats) wire.AgentID { return s.Agent }
	p.stats.query = func(_ string, by widget.Ordering) (rows[wire.AgentID, wire.AgentStats], error) {
		return fixedRows[wire.AgentID, wire.AgentStats]{sortedStats(p.answer.Stats, by), p.stats.keyOf}, nil
	}
	p.take(wire.HistoryPage{}, nil)
}

// freshRows is a page of history in which work that was live when it was read keeps up with the fleet.
type freshRows struct {
	fixedRows[wire.Ref, model.Delegation]
	fleet *model.Fleet
}

func (f freshRows) Window(from, count int) []model.Delegation {
	window := slices.Clone(f.fixedRows.Window(from, count))
	for i, read := range window {
		if current, listed := f.fleet.Delegation(read.Ref); listed {
			window[i] = current
		} else {
			window[i].Unverified = read.State.Live()
		}
	}
	return window
}

// successRate leaves cancelled work out: it neither succeeded nor failed.
func successRate(s *wire.AgentStats) float64 {
	return float64(s.Completed) / float64(max(s.Completed+s.Failed, 1))
}

func sortedStats(stats []wire.AgentStats, by widget.Ordering) []wire.AgentStats {
	value := func(s *wire.AgentStats) float64 {
		return map[string]float64{
			"ended": float64(s.Ended), "success": successRate(s), "failed": float64(s.Failed),
			"p50": float64(s.P50MS), "p95": float64(s.P95MS), "tokens": float64(s.Tokens), "cost": s.Cost,
		}[by.Field]
	}
	return slices.SortedStableFunc(slices.Values(stats), func(a, b wire.AgentStats) int {
		order := cmp.Compare(value(&a), value(&b))
		if by.Field == "agent" {
			order = cmp.Compare(a.Agent, b.Agent)
		}
		if by.Descending {
			return -order
		}
		return order
	})
}

func historyColumns(s *session.Session) []workColumn {
	type row = *model.Delegation
	return []workColumn{
		{Title: "STARTED", Width: 15, From: 100, Text: widget.Muted(func(d row) string { return widget.DateTime(d.Started.Time) })},
		{Title: "STARTED", Width: 8, Until: 100, Text: widget.Muted(func(d row) string { return timeOrDay(d.Started.Time, s.Now()) })},
		{Title: "STATE", Width: 9, Share: 25, Text: stateColumn(s).Text},
		taskColumn(""),
		{Title: "ID", Width: 8, Share: 18, From: promptApart, Text: widget.Plain(func(d row) string { return string(d.ID) })},
		{Title: "FROM", Width: 4, Share: 12, From: 116, Text: widget.Muted(func(d row) string { return string(d.From.In(d.Namespace)) })},
		{Title: "TO", Width: 4, Share: 14, Text: workerCell},
		{Title: "TOOK", Width: 6, From: 88, Right: true, Text: cell(s, durationCell)},
		{Title: "CHANGES", Width: 7, From: 130, Right: true, Text: changesCell},
		{Title: "TOKENS", Width: 6, From: 150, Right: true, Text: tokensCell},
		{Title: "PROMPT", Width: 24, Share: 20, From: promptApart, Text: promptCell},
		{Title: "OUTCOME", Text: cell(s, describe.Now)},
	}
}

func statsColumns(s *session.Session) []widget.Column[*wire.AgentStats] {
	type row = *wire.AgentStats
	return []widget.Column[row]{
		{Title: "AGENT", SortBy: "agent", Width: 6, Share: 20, Text: widget.Plain(func(r row) string { return s.Short(r.Agent) })},
		{Title: "ENDED", SortBy: "ended", Width: 7, Right: true, Text: widget.Plain(func(r row) string { return text.Count(r.Ended) })},
		{Title: "SUCCESS", SortBy: "success", Width: 7, Right: true, Text: func(r row) (theme.Style, string) {
			switch {
			case r.Completed+r.Failed == 0:
				return theme.Muted, ""
			case r.Failed > 0:
				return theme.Warn, text.Percent(min(successRate(r), 0.99))
			}
			return theme.Good, "100%"
		}},
		{Title: "FAILED", SortBy: "failed", Width: 6, From: 84, Right: true, Text: widget.Plain(func(r row) string { return text.Count(r.Failed) })},
		{Title: "P50", SortBy: "p50", Width: 6, Right: true, Text: widget.Plain(func(r row) string { return widget.Millis(r.P50MS) })},
		{Title: "P95", SortBy: "p95", Width: 6, Right: true, Text: widget.Plain(func(r row) string { return widget.Millis(r.P95MS) })},
		{Title: "TOKENS", SortBy: "tokens", Width: 12, From: 70, Right: true, Text: func(r row) (theme.Style, string) {
			return totalCell(text.Total(widget.Tokens(r.Tokens), r.NoTokens), r.Tokens > 0)
		}},
		{Title: "COST", SortBy: "cost", Width: 12, From: 76, Right: true, Text: func(r row) (theme.Style, string) {
			return totalCell(text.TotalCost(r), r.Cost > 0)
		}},
	}
}

func totalCell(total string, known bool) (theme.Style, string) {
	if known {
		return theme.Plain, total
	}
	return theme.Muted, total
}

// timeOrDay fits a moment in eight cells: its time if it was today, and otherwise its date.
func timeOrDay(t, now time.Time) string {
	if t.Local().Format(time.DateOnly) == now.Local().Format(time.DateOnly) {
		return widget.ClockTime(t)
	}
	return t.Local().Format("Jan 02")
}
