package ui

import (
	"cmp"
	"fmt"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// agentsPage lists every connection, and the configured identities that have none.
type agentsPage struct {
	list[wire.AgentKey, model.Agent]
	s *session
}

func newAgentsPage(s *session) *agentsPage {
	p := &agentsPage{s: s}
	p.noun, p.columns = "agent", s.agentColumns()
	p.key = func(agent *model.Agent) wire.AgentKey { return agent.AgentKey }
	p.query, p.complete = fleetQuery(s.fleet.Agents), completer[model.Agent](s)
	p.reload()
	return p
}

func (p *agentsPage) scope() scope { return inAgents }

func (p *agentsPage) agent() (model.Agent, string) { return p.selected() }

func (p *agentsPage) save() (string, saver) { return "agents", saveRows(p.all()) }

func (p *agentsPage) copies() []clip { return agentClips(p.selected()) }

func agentClips(agent model.Agent, why string) []clip {
	if why != "" {
		return nil
	}
	return []clip{textClip("name", string(agent.Name)), textClip("instance", string(agent.InstanceID)), jsonClip(agent)}
}

func (p *agentsPage) draw(a *app, area draw.Area) {
	frame := titled("Agents")
	frame.Note = draw.Styled(theme.Muted, fmt.Sprintf("figures cover %d minutes", int(model.StatsWindow.Minutes())))
	p.show(a, area, listLook[model.Agent]{Frame: frame, empty: "No agent is connected", advice: "Start one with inflight run -c FILE."})
}

func (p *agentsPage) open(a *app) tea.Cmd {
	agent, _ := p.selected()
	return a.push(&sheet{
		title: string(agent.Name),
		clips: func() []clip { return agentClips(agent, "") },
		write: func(_ *app, d *document) {
			current, found := p.s.fleet.Agent(agent.AgentKey)
			if !found {
				d.text(theme.Warn, "This connection has gone.")
				return
			}
			agent = current
			p.s.writeAgent(d, &agent)
		},
	})
}

func (a *app) openWork() tea.Cmd {
	agent, _ := a.selectedAgent()
	work, filter := newWorkPage(a.session), "agent:"+model.Quote(string(agent.Name))
	if agent.Type == wire.Worker {
		filter = "to:" + model.Quote(string(agent.Name))
		if agent.Replicas > 1 && !a.session.fleet.Link().Stock {
			filter += " instance:" + model.Quote(string(agent.InstanceID))
		}
	}
	if err := work.setFilter(filter); err != nil {
		return a.fail("Its work cannot be listed", err)
	}
	work.title = "Work of " + string(agent.Name)
	return a.push(work)
}

func load(agent *model.Agent) string {
	switch {
	case !agent.Online || agent.Type != wire.Worker:
		return ""
	case agent.Unsized:
		return text.Count(agent.Active) + "/?"
	}
	return text.Count(agent.Active) + "/" + text.Count(agent.MaxSessions)
}

// paintSlots draws a cell for each slot where they fit, and otherwise their share.
func paintSlots(cell draw.Area, agent *model.Agent) {
	if agent.Online && agent.Type == wire.Worker && agent.MaxSessions > 0 {
		cell.W = int(min(uint32(cell.W), agent.MaxSessions))
		bar(cell, float64(agent.Active)/float64(agent.MaxSessions), theme.Active, '■', '·')
	}
}

func millis(ms int64) string {
	if ms == 0 {
		return ""
	}
	return text.Latency(time.Duration(ms) * time.Millisecond)
}

func failureCell(failed, ended int) (theme.Style, string) {
	switch {
	case ended == 0:
		return theme.Muted, ""
	case failed == 0:
		return theme.Muted, "0%"
	}
	return theme.Bad, text.Percent(float64(failed) / float64(ended))
}

func muted[R any](text func(R) string) func(R) (theme.Style, string) {
	return func(row R) (theme.Style, string) { return theme.Muted, text(row) }
}

func plain[R any](text func(R) string) func(R) (theme.Style, string) {
	return func(row R) (theme.Style, string) { return theme.Plain, text(row) }
}

func ifAny(n int) string {
	if n == 0 {
		return ""
	}
	return text.Count(n)
}

func (s *session) agentColumns() []column[*model.Agent] {
	type agent = *model.Agent
	paintLoad := func(cell draw.Area, a agent) {
		cell.CutLeft(cell.Text(0, theme.Plain, draw.Pad(load(a), 3)) + 1)
		paintSlots(cell, a)
	}
	return []column[agent]{
		{title: "STATE", sortBy: "state", width: 9, share: 25, text: func(a agent) (theme.Style, string) {
			b := agentBadge(a)
			return b.style, b.label
		}},
		{title: "NAME", sortBy: "agent", width: 6, share: 20, text: func(a agent) (theme.Style, string) {
			if a.Replicas > 1 {
				return theme.Plain, string(a.Name) + " ×" + text.Count(a.Replicas)
			}
			return theme.Plain, string(a.Name)
		}},
		{title: "TYPE", sortBy: "type", width: 8, from: 110, text: muted(func(a agent) string { return string(a.Type) })},
		{title: "INSTANCE", sortBy: "instance", width: 8, share: 9, from: 150, text: muted(func(a agent) string { return string(a.InstanceID) })},
		{title: "SLOTS", sortBy: "active", width: 8, until: 130, paint: paintLoad},
		{title: "SLOTS", sortBy: "active", width: 12, from: 130, paint: paintLoad},
		{title: "ENDED", sortBy: "ended", width: 5, from: 130, right: true, text: plain(func(a agent) string { return ifAny(a.Recent.Ended) })},
		{title: "FAIL", sortBy: "failure", width: 4, right: true, text: func(a agent) (theme.Style, string) {
			return failureCell(a.Recent.Failed, a.Recent.Ended)
		}},
		{title: "P50", sortBy: "p50", width: 6, from: 130, right: true, text: plain(func(a agent) string { return millis(a.Recent.P50MS) })},
		{title: "P95", sortBy: "p95", width: 6, from: 70, right: true, text: plain(func(a agent) string { return millis(a.Recent.P95MS) })},
		{title: "TREND", sortBy: "ended", width: 6, from: 76, until: 150, paint: s.paintTrend},
		{title: "TREND", sortBy: "ended", width: 18, from: 150, paint: s.paintTrend},
		{title: "BEAT", sortBy: "heartbeat", width: 6, from: 96, right: true, text: muted(s.heartbeatAge)},
		{title: "LABELS", sortBy: "label", width: 6, share: 18, from: 120, text: muted(func(a agent) string { return a.Labels.String() })},
		{title: "NOTE", sortBy: "attention", paint: s.paintAgentNote},
	}
}

func (s *session) paintTrend(cell draw.Area, agent *model.Agent) {
	if agent.Recent.Ended > 0 {
		cell.Line(0, sparkline(s.fleet.AgentSparkline(agent.Name, cell.W)))
	}
}

func (s *session) heartbeatAge(agent *model.Agent) string {
	if !agent.Online || agent.LastHeartbeat.IsZero() {
		return ""
	}
	return text.Span(s.now().Sub(agent.LastHeartbeat.Time))
}

func (s *session) paintAgentNote(cell draw.Area, agent *model.Agent) {
	style, note := s.agentNote(agent)
	if note == "" && cell.W < 36 { // too narrow for the columns that have these
		note = agent.Labels.String()
		if agent.Type != wire.Worker {
			note = string(agent.Type)
		}
	}
	cell.Text(0, style, note)
}

func (s *session) agentNote(agent *model.Agent) (theme.Style, string) {
	switch {
	case agent.Attention != "":
		return theme.Warn, agent.Attention
	case agent.Cordon != nil:
		return theme.Plain, "by " + s.actorWords(*agent.Cordon)
	case agent.Earlier > 0:
		return theme.Muted, text.Count(agent.Earlier) + " earlier, details unavailable"
	case !agent.Online && !agent.Since.IsZero():
		return theme.Muted, "last seen " + text.Span(s.now().Sub(agent.Since.Time)) + " ago"
	}
	return theme.Muted, agent.Note
}

func (s *session) writeAgent(d *document, agent *model.Agent) {
	b := agentBadge(agent)
	style, note := s.agentNote(agent)
	d.item(draw.Styled(b.style|theme.Bold, draw.Pad(b.label+"  ", labelWidth)), style, note)
	d.gap()
	role := string(agent.Type)
	if agent.Operator {
		role += ", with the operator grant"
	}
	d.fact("Type", theme.Plain, role)
	d.fact("Instance", theme.Plain, string(agent.InstanceID))
	d.fact("Replicas", theme.Plain, ifAny(agent.Replicas))
	d.fact("Slots", theme.Plain, load(agent))
	d.fact("Labels", theme.Plain, agent.Labels.String())
	if agent.Online && !agent.Since.IsZero() {
		d.fact("Connected", theme.Plain, dateTime(agent.Since.Time))
	}
	if age := s.heartbeatAge(agent); age != "" {
		d.fact("Heartbeat", theme.Plain, age+" ago")
	}
	d.fact("Features", theme.Plain, text.List(agent.Features))
	if recent := agent.Recent; recent.Ended > 0 {
		d.fact("Recently", theme.Plain, fmt.Sprintf("%s ended, %s failed, p50 %s, p95 %s", text.Count(recent.Ended), text.Count(recent.Failed),
			cmp.Or(millis(recent.P50MS), "?"), cmp.Or(millis(recent.P95MS), "?")))
	}
	if work := s.fleet.Work(agent.AgentKey); len(work) > 0 {
		d.heading("Work", "")
		s.writeWork(d, work)
	}
	if agent.Readiness != nil {
		for _, location := range agent.Readiness.Locations {
			d.heading("Location "+string(location.Name), "")
			s.writeLocation(d, &location)
		}
	}
}

// writeWork lists delegations, a line each.
func (s *session) writeWork(d *document, work []model.Delegation) {
	states, names := 0, 0
	for i := range work {
		states, names = max(states, draw.Width(s.badgeOf(&work[i]).label)), max(names, draw.Width(work[i].Label()))
	}
	for i := range work {
		row := &work[i]
		b := s.badgeOf(row)
		d.line(draw.Styled(b.style, "  "+draw.Pad(b.label, states+2)).Add(theme.Plain, draw.Pad(row.Label(), min(names, 32))).
			Add(theme.Muted, "  "+joined("  ", route(&row.Delegation), row.Summary)))
	}
}
