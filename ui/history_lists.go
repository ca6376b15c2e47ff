package ui

import (
	"cmp"
	"slices"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
)

// buildLists makes three lists over whatever answer the page holds.
func (p *historyPage) buildLists() {
	p.delegations.noun, p.delegations.key, p.delegations.columns = "delegation", refOf, p.s.historyColumns()
	p.delegations.query = func(string, ordering) (rows[wire.Ref, model.Delegation], error) {
		values := make([]model.Delegation, len(p.answer.Delegations))
		for i, d := range p.answer.Delegations {
			values[i].Delegation = d
		}
		return freshRows{fixedRows[wire.Ref, model.Delegation]{values, refOf}, p.s.fleet}, nil
	}

	p.notes.noun, p.notes.key, p.notes.columns = "note", seqOf, p.s.eventColumns(true)
	p.notes.query = func(string, ordering) (rows[model.EventSeq, model.Event], error) {
		values := make([]model.Event, len(p.answer.Notes))
		for i, note := range p.answer.Notes {
			values[i] = model.EventOf(note)
			values[i].Seq = model.EventSeq(i + 1)
		}
		return fixedRows[model.EventSeq, model.Event]{values, seqOf}, nil
	}

	p.stats.noun, p.stats.columns = "agent", p.s.statsColumns()
	p.stats.key = func(s *wire.AgentStats) wire.AgentID { return s.Agent }
	p.stats.query = func(_ string, by ordering) (rows[wire.AgentID, wire.AgentStats], error) {
		return fixedRows[wire.AgentID, wire.AgentStats]{sortedStats(p.answer.Stats, by), p.stats.key}, nil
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

func sortedStats(stats []wire.AgentStats, by ordering) []wire.AgentStats {
	value := func(s *wire.AgentStats) float64 {
		return map[string]float64{
			"ended": float64(s.Ended), "success": successRate(s), "failed": float64(s.Failed),
			"p50": float64(s.P50MS), "p95": float64(s.P95MS), "tokens": float64(s.Tokens), "cost": s.Cost,
		}[by.field]
	}
	return slices.SortedStableFunc(slices.Values(stats), func(a, b wire.AgentStats) int {
		order := cmp.Compare(value(&a), value(&b))
		if by.field == "agent" {
			order = cmp.Compare(a.Agent, b.Agent)
		}
		if by.descending {
			return -order
		}
		return order
	})
}

func (s *session) historyColumns() []workColumn {
	type row = *model.Delegation
	return []workColumn{
		{title: "STARTED", width: 15, from: 72, text: muted(func(d row) string { return dateTime(d.Started.Time) })},
		{title: "STARTED", width: 8, until: 72, text: muted(func(d row) string { return clockTime(d.Started.Time) })},
		{title: "STATE", width: 9, share: 25, text: s.stateColumn().text},
		{title: "ID", width: 8, share: 18, text: plain(func(d row) string { return string(d.ID) })},
		{title: "FROM", width: 4, share: 12, from: 116, text: muted(func(d row) string { return string(d.From.In(d.Namespace)) })},
		{title: "TO", width: 4, share: 14, text: plain(func(d row) string { return string(d.To.In(d.Namespace)) })},
		{title: "TOOK", width: 6, from: 72, right: true, text: s.durationCell},
		{title: "CHANGES", width: 7, from: 130, right: true, text: changesCell},
		{title: "TOKENS", width: 6, from: 150, right: true, text: tokensCell},
		{title: "PROMPT", width: 24, share: 20, from: 170, text: promptCell},
		{title: "OUTCOME", text: s.nowOf},
	}
}

func (s *session) statsColumns() []column[*wire.AgentStats] {
	type row = *wire.AgentStats
	return []column[row]{
		{title: "AGENT", sortBy: "agent", width: 6, share: 20, text: plain(func(r row) string { return s.short(r.Agent) })},
		{title: "ENDED", sortBy: "ended", width: 7, right: true, text: plain(func(r row) string { return text.Count(r.Ended) })},
		{title: "SUCCESS", sortBy: "success", width: 7, right: true, text: func(r row) (theme.Style, string) {
			switch {
			case r.Completed+r.Failed == 0:
				return theme.Muted, ""
			case r.Failed > 0:
				return theme.Warn, text.Percent(min(successRate(r), 0.99))
			}
			return theme.Good, "100%"
		}},
		{title: "FAILED", sortBy: "failed", width: 6, from: 84, right: true, text: plain(func(r row) string { return text.Count(r.Failed) })},
		{title: "P50", sortBy: "p50", width: 6, right: true, text: plain(func(r row) string { return millis(r.P50MS) })},
		{title: "P95", sortBy: "p95", width: 6, right: true, text: plain(func(r row) string { return millis(r.P95MS) })},
		{title: "TOKENS", sortBy: "tokens", width: 6, from: 64, right: true, text: plain(func(r row) string { return tokens(r.Tokens) })},
		{title: "COST", sortBy: "cost", width: 11, from: 76, right: true, text: plain(func(r row) string { return text.Cost(r.Usage) })},
	}
}
