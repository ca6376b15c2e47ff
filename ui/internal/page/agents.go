package page

import (
	"fmt"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/describe"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// Agents is the kind of [NewAgents].
var Agents = session.Kind{Name: "Agents", Traits: session.List | session.OnAgent}

// agentsPage lists every connection, and the configured identities that have none.
type agentsPage struct {
	list[wire.AgentKey, model.Agent]
}

// NewAgents returns the Agents view.
func NewAgents(s *session.Session) session.Page {
	p := &agentsPage{}
	p.s, p.noun, p.fileName, p.Columns = s, "agent", "agents", agentColumns(s)
	p.open, p.clips = openAgent, agentClips
	p.keyOf = func(agent *model.Agent) wire.AgentKey { return agent.AgentKey }
	p.query, p.complete = fleetQuery(s.Fleet.Agents), completer[model.Agent](s)
	p.reload()
	return p
}

func (p *agentsPage) Kind() session.Kind { return Agents }

func (p *agentsPage) Agent() (model.Agent, string) { return p.selected() }

func agentClips(agent model.Agent) []Clip {
	return []Clip{textClip("name", string(agent.Name)), textClip("instance", string(agent.InstanceID)), jsonClip(agent)}
}

func (p *agentsPage) Draw(host session.Host, area draw.Area) {
	frame := widget.Titled("Agents")
	frame.Note = draw.Styled(theme.Muted, fmt.Sprintf("figures cover %d minutes; spent, all listed work", int(model.StatsWindow.Minutes())))
	p.show(host, area, listLook{Frame: frame, empty: "No agent is connected", advice: "Start one with inflight run -c FILE."})
}

func openAgent(host session.Host, agent model.Agent) tea.Cmd {
	return host.Push(&sheet{
		title: string(agent.Name),
		clips: func() []Clip { return agentClips(agent) },
		write: func(d *widget.Document) {
			current, found := host.Session().Fleet.Agent(agent.AgentKey)
			if !found {
				d.Text(theme.Warn, "This connection has gone.")
				return
			}
			agent = current
			describe.Agent(host.Session(), d, &agent)
		},
	})
}

// OpenWork lists the selected agent's delegations.
func OpenWork(host session.Host) tea.Cmd {
	agent, _ := session.SelectedAgent(host)
	work, filter := newWorkPage(host.Session()), "agent:"+model.Quote(string(agent.Name))
	if agent.Type == wire.Worker {
		filter = "to:" + model.Quote(string(agent.Name))
		if agent.Replicas > 1 && !host.Session().Fleet.Link().Stock {
			filter += " instance:" + model.Quote(string(agent.InstanceID))
		}
	}
	if err := work.SetFilter(filter); err != nil {
		return host.Fail("Its work cannot be listed", err)
	}
	work.title = "Work of " + string(agent.Name)
	return host.Push(work)
}

// paintSlots draws a cell for each slot where they fit, and otherwise their share.
func paintSlots(cell draw.Area, agent *model.Agent) {
	if agent.Online && agent.Type == wire.Worker && agent.MaxSessions > 0 {
		cell.W = int(min(uint32(cell.W), agent.MaxSessions))
		widget.Bar(cell, float64(agent.Active)/float64(agent.MaxSessions), theme.Active, '■', '·')
	}
}

func failureCell(a *model.Agent) (theme.Style, string) {
	switch {
	case a.Recent.Ended == 0:
		return theme.Muted, ""
	case a.Recent.Failed == 0:
		return theme.Muted, "0%"
	}
	return theme.Bad, text.Percent(a.Recent.FailureRate())
}

func spendCell(a *model.Agent) (theme.Style, string) {
	return totalCell(describe.Spend(a.Spend), len(a.Spend.Costs) > 0)
}

func agentColumns(s *session.Session) []widget.Column[*model.Agent] {
	type agent = *model.Agent
	paintLoad := func(cell draw.Area, a agent) {
		cell.CutLeft(cell.Text(0, theme.Plain, draw.Pad(describe.Slots(a), 3)) + 1)
		paintSlots(cell, a)
	}
	return []widget.Column[agent]{
		{Title: "STATE", SortBy: "state", Width: 9, Share: 25, Text: func(a agent) (theme.Style, string) {
			b := describe.AgentBadge(a)
			return b.Style, b.Label
		}},
		{Title: "NAME", SortBy: "agent", Width: 6, Share: 20, Text: func(a agent) (theme.Style, string) {
			if a.Replicas > 1 {
				return theme.Plain, string(a.Name) + " ×" + text.Count(a.Replicas)
			}
			return theme.Plain, string(a.Name)
		}},
		{Title: "TYPE", SortBy: "type", Width: 8, From: 110, Text: widget.Muted(func(a agent) string { return string(a.Type) })},
		{Title: "INSTANCE", SortBy: "instance", Width: 8, Share: 9, From: 150, Text: widget.Muted(func(a agent) string { return string(a.InstanceID) })},
		{Title: "SLOTS", SortBy: "active", Width: 8, Until: 130, Paint: paintLoad},
		{Title: "SLOTS", SortBy: "active", Width: 12, From: 130, Paint: paintLoad},
		{Title: "ENDED", SortBy: "ended", Width: 5, From: 130, Right: true, Text: widget.Plain(func(a agent) string { return widget.IfAny(a.Recent.Ended) })},
		{Title: "FAIL", SortBy: "failure", Width: 4, Right: true, Text: failureCell},
		{Title: "P50", SortBy: "p50", Width: 6, From: 130, Right: true, Text: widget.Plain(func(a agent) string { return widget.Millis(a.Recent.P50MS) })},
		{Title: "P95", SortBy: "p95", Width: 6, From: 70, Right: true, Text: widget.Plain(func(a agent) string { return widget.Millis(a.Recent.P95MS) })},
		{Title: "SPENT", SortBy: "cost", Width: 7, Share: 14, From: 76, Right: true, Text: spendCell},
		{Title: "TREND", SortBy: "ended", Width: 6, From: 90, Until: 150, Paint: painter(s, paintTrend)},
		{Title: "TREND", SortBy: "ended", Width: 18, From: 150, Paint: painter(s, paintTrend)},
		{Title: "BEAT", SortBy: "heartbeat", Width: 6, From: 96, Right: true, Text: widget.Muted(wording(s, describe.HeartbeatAge))},
		{Title: "LABELS", SortBy: "label", Width: 6, Share: 18, From: 120, Text: widget.Muted(func(a agent) string { return a.Labels.String() })},
		{Title: "NOTE", SortBy: "attention", Paint: painter(s, paintAgentNote)},
	}
}

func paintTrend(s *session.Session, cell draw.Area, agent *model.Agent) {
	if agent.Recent.Ended > 0 {
		cell.Line(0, widget.Sparkline(s.Fleet.AgentSparkline(agent.Name, cell.W)))
	}
}

func paintAgentNote(s *session.Session, cell draw.Area, agent *model.Agent) {
	style, note := describe.AgentNote(s, agent)
	if note == "" && cell.W < 36 { // too narrow for the columns that have these
		note = agent.Labels.String()
		if agent.Type != wire.Worker {
			note = string(agent.Type)
		}
	}
	cell.Text(0, style, note)
}
