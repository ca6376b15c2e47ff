package describe

import (
	"cmp"
	"fmt"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// Slots is a worker's load, such as 3/4.
func Slots(agent *model.Agent) string {
	switch {
	case !agent.Online || agent.Type != wire.Worker:
		return ""
	case agent.Unsized:
		return text.Count(agent.Active) + "/?"
	}
	return text.Count(agent.Active) + "/" + text.Count(agent.MaxSessions)
}

// HeartbeatAge is empty for an agent that is offline.
func HeartbeatAge(s *session.Session, agent *model.Agent) string {
	if !agent.Online || agent.LastHeartbeat.IsZero() {
		return ""
	}
	return text.Span(s.Now().Sub(agent.LastHeartbeat.Time))
}

// AgentNote is the one thing most worth saying about an agent.
func AgentNote(s *session.Session, agent *model.Agent) (theme.Style, string) {
	switch {
	case agent.Attention != "":
		return theme.Warn, agent.Attention
	case agent.Cordon != nil:
		return theme.Plain, "by " + Actor(s, *agent.Cordon)
	case agent.Earlier > 0:
		return theme.Muted, text.Count(agent.Earlier) + " earlier, details unavailable"
	case !agent.Online && agent.Note == "" && !agent.Since.IsZero():
		return theme.Muted, "last seen " + text.Span(s.Now().Sub(agent.Since.Time)) + " ago"
	}
	return theme.Muted, agent.Note
}

// Agent writes an agent's details.
func Agent(s *session.Session, d *widget.Document, agent *model.Agent) {
	b := AgentBadge(agent)
	style, note := AgentNote(s, agent)
	d.Item(draw.Styled(b.Style|theme.Bold, draw.Pad(b.Label+"  ", widget.LabelWidth)), style, note)
	d.Gap()
	role := string(agent.Type)
	if agent.Operator {
		role += ", with the operator grant"
	}
	d.Fact("Type", theme.Plain, role)
	d.Fact("Instance", theme.Plain, string(agent.InstanceID))
	d.Fact("Replicas", theme.Plain, widget.IfAny(agent.Replicas))
	d.Fact("Slots", theme.Plain, Slots(agent))
	d.Fact("Labels", theme.Plain, agent.Labels.String())
	if agent.Online && !agent.Since.IsZero() {
		d.Fact("Connected", theme.Plain, widget.DateTime(agent.Since.Time))
	}
	if age := HeartbeatAge(s, agent); age != "" {
		d.Fact("Heartbeat", theme.Plain, age+" ago")
	}
	d.Fact("Features", theme.Plain, text.List(agent.Features))
	if recent := agent.Recent; recent.Ended > 0 {
		d.Fact("Recently", theme.Plain, fmt.Sprintf("%s ended, %s failed, p50 %s, p95 %s", text.Count(recent.Ended), text.Count(recent.Failed),
			cmp.Or(widget.Millis(recent.P50MS), "?"), cmp.Or(widget.Millis(recent.P95MS), "?")))
	}
	if work := s.Fleet.Work(agent.AgentKey); len(work) > 0 {
		d.Heading("Work", "")
		Work(s, d, work)
	}
	if agent.Readiness != nil {
		for _, location := range agent.Readiness.Locations {
			d.Heading("Location "+string(location.Name), "")
			Location(s, d, &location)
		}
	}
}

// Location writes a location's state and its plugins.
func Location(s *session.Session, d *widget.Document, location *wire.Location) {
	b := ReadinessBadge(location.State)
	d.Item(draw.Styled(b.Style|theme.Bold, b.Label+"  "), theme.Muted, locationWords(s, location))
	names := 0
	for _, plugin := range location.Plugins {
		names = max(names, min(draw.Width(string(plugin.Name)), 24))
	}
	for _, plugin := range location.Plugins {
		b, took := ReadinessBadge(plugin.State), widget.Millis(plugin.DurationMS)
		lead := draw.Styled(b.Style, "  "+draw.Pad(b.Label, 14)).Add(theme.Plain, draw.Pad(string(plugin.Name), names)).
			Add(theme.Muted, fmt.Sprintf("  %-4s %6s  ", plugin.Kind, took))
		d.Item(lead, theme.Plain, contribution(plugin))
		if plugin.Error != "" {
			d.Item(draw.Styled(theme.Plain, "    "), theme.Bad, plugin.Error)
		}
	}
	writeAgentCheck(d, location.AgentCheck)
	if len(location.Profiles) > 0 {
		d.Item(draw.Styled(theme.Muted, "Profiles  "), theme.Plain, text.List(location.Profiles))
	}
}

func writeAgentCheck(d *widget.Document, check *wire.AgentCheck) {
	if check == nil {
		return
	}
	b, indent := ReadinessBadge(check.State), draw.Styled(theme.Plain, "    ")
	lead := draw.Styled(b.Style, "  "+draw.Pad(b.Label, 14)).Add(theme.Plain, "agent  ")
	d.Item(lead, theme.Muted, text.Joined(" · ", text.Joined(" ", check.Name, check.Version), text.Prefixed("mode ", string(check.Mode))))
	if check.NotEnforced {
		d.Item(indent, theme.Warn, widget.Sentence(text.NotEnforced(check.Permissions)))
	}
	if check.Error != "" {
		d.Item(indent, theme.Bad, check.Error)
	}
	if check.Fix != "" {
		d.Item(indent.Add(theme.Bold, "Fix: "), theme.Plain, check.Fix)
	}
}

func locationWords(s *session.Session, location *wire.Location) string {
	revisions := fmt.Sprintf("revision %d applied, %d requested", location.Applied, location.Requested)
	switch {
	case location.State == wire.LocationUnreported && s.Fleet.Link().Stock:
		return "A stock hub does not carry readiness; inflight hub does."
	case location.State == wire.LocationUnreported:
		return "This worker does not say whether its plugins have loaded; inflight run does."
	case location.AgentCheck != nil && location.AgentCheck.State == wire.PluginActivating:
		return "opening a session, to check its agent"
	case location.AgentCheck != nil && location.AgentCheck.State == wire.PluginFailed:
		return "its agent cannot open a session; the worker keeps trying"
	case location.State == wire.LocationActivating:
		return revisions + "; work waits until it is ready"
	case location.State == wire.LocationFailed:
		return revisions + "; work fails at once"
	case location.State == wire.LocationDegraded:
		return revisions + "; the last good one serves"
	case location.State == wire.LocationEvicted:
		return "closed while idle; the next delegation loads its plugins again"
	}
	return revisions
}

func contribution(plugin wire.Plugin) string {
	c := plugin.Contributed
	parts := []string{text.Prefixed("profiles ", text.List(c.Profiles)), text.Prefixed("MCP ", text.List(c.MCPServers)), text.Prefixed("env ", text.List(c.Env))}
	if c.Tools > 0 {
		parts = append(parts, text.Plural(c.Tools, "tool"))
	}
	if c.Instructions {
		parts = append(parts, "instructions")
	}
	if plugin.Optional {
		parts = append(parts, "(optional)")
	}
	return text.Joined(" · ", parts...)
}
