package ui

import (
	"fmt"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// pluginsPage lists each location of each worker, above the plugins of the selected one.
type pluginsPage struct {
	list[model.PluginKey, model.PluginRow]
	s       *session
	preview document
}

func newPluginsPage(s *session) *pluginsPage {
	p := &pluginsPage{s: s}
	p.noun, p.key, p.columns = "location", (*model.PluginRow).Key, pluginColumns()
	p.query, p.complete = fleetQuery(s.fleet.Plugins), completer[model.PluginRow](s)
	p.reload()
	return p
}

func (p *pluginsPage) scope() scope { return inPlugins }

func (p *pluginsPage) save() (string, saver) { return "plugins", saveRows(p.all()) }

func (p *pluginsPage) agent() (model.Agent, string) {
	row, why := p.selected()
	agent, _ := p.s.fleet.Agent(row.Key().Agent)
	return agent, why
}

func (p *pluginsPage) copies() []clip {
	row, why := p.selected()
	if why != "" {
		return nil
	}
	clips := []clip{textClip("name", string(row.Agent))}
	for _, plugin := range row.Plugins {
		if plugin.Error != "" {
			clips = append(clips, textClip("error of "+string(plugin.Name), plugin.Error))
		}
	}
	return append(clips, jsonClip(row))
}

func locationTitle(row *model.PluginRow) string { return string(row.Agent) + " · " + string(row.Name) }

func (p *pluginsPage) open(a *app) tea.Cmd {
	row, _ := p.selected()
	clips := p.copies()
	return a.push(&sheet{title: locationTitle(&row), clips: func() []clip { return clips }, write: func(_ *app, d *document) {
		if current, found := p.s.fleet.PluginRow(row.Key()); found {
			p.writeRow(d, &current)
		} else {
			d.text(theme.Warn, "This worker's connection has gone.")
		}
	}})
}

func (p *pluginsPage) draw(a *app, area draw.Area) {
	if row, why := p.selected(); why == "" && area.H >= 15 {
		lower, frame := area.CutBottom(area.H*9/20), titled(locationTitle(&row))
		p.preview.reset(lower.W - 4)
		if p.writeRow(&p.preview, &row); len(p.preview.lines) > lower.H-2 {
			frame.Foot = draw.Styled(theme.Muted, a.keys.key("open")+" shows the rest")
		}
		lower.Box(frame).Pad(1).Lines(p.preview.lines)
	}
	p.show(a, area, listLook[model.PluginRow]{
		Frame: titled("Plugins"), empty: "No worker is connected", advice: "Each worker reports its locations and plugins once it connects.",
	})
}

func (p *pluginsPage) writeRow(d *document, row *model.PluginRow) {
	p.s.writeLocation(d, &row.Location)
	var waiters []model.Delegation
	for _, ref := range row.Waiting {
		if waiter, found := p.s.fleet.Delegation(ref); found {
			waiters = append(waiters, waiter)
		}
	}
	if len(waiters) > 0 {
		d.line(draw.Styled(theme.Bold, "Waiting on it"))
		p.s.writeWork(d, waiters)
	}
}

func (s *session) writeLocation(d *document, location *wire.Location) {
	b := readinessBadge(location.State)
	d.item(draw.Styled(b.style|theme.Bold, b.label+"  "), theme.Muted, s.locationWords(location))
	names := 0
	for _, plugin := range location.Plugins {
		names = max(names, min(draw.Width(string(plugin.Name)), 24))
	}
	for _, plugin := range location.Plugins {
		b, took := readinessBadge(plugin.State), millis(plugin.DurationMS)
		lead := draw.Styled(b.style, "  "+draw.Pad(b.label, 14)).Add(theme.Plain, draw.Pad(string(plugin.Name), names)).
			Add(theme.Muted, fmt.Sprintf("  %-4s %6s  ", plugin.Kind, took))
		d.item(lead, theme.Plain, contribution(plugin))
		if plugin.Error != "" {
			d.item(draw.Styled(theme.Plain, "    "), theme.Bad, plugin.Error)
		}
	}
	if len(location.Profiles) > 0 {
		d.item(draw.Styled(theme.Muted, "Profiles  "), theme.Plain, text.List(location.Profiles))
	}
}

func (s *session) locationWords(location *wire.Location) string {
	revisions := fmt.Sprintf("revision %d applied, %d requested", location.Applied, location.Requested)
	switch {
	case location.State == wire.LocationUnreported && s.fleet.Link().Stock:
		return "A stock hub does not carry readiness; inflight hub does."
	case location.State == wire.LocationUnreported:
		return "This worker does not say whether its plugins have loaded; inflight run does."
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
	return joined(" · ", parts...)
}

func pluginColumns() []column[*model.PluginRow] {
	type row = *model.PluginRow
	revision := func(pick func(row) wire.Revision) func(row) (theme.Style, string) {
		return func(r row) (theme.Style, string) {
			switch {
			case r.State == wire.LocationUnreported:
				return theme.Muted, ""
			case r.Applied != r.Requested && r.State != wire.LocationEvicted:
				return theme.Warn, text.Count(uint64(pick(r)))
			}
			return theme.Muted, text.Count(uint64(pick(r)))
		}
	}
	applied, requested := revision(func(r row) wire.Revision { return r.Applied }), revision(func(r row) wire.Revision { return r.Requested })
	return []column[row]{
		{title: "STATE", sortBy: "state", width: 9, share: 25, text: func(r row) (theme.Style, string) {
			if r.Unverified {
				return unverified.style, unverified.label
			}
			b := readinessBadge(r.State)
			return b.style, b.label
		}},
		{title: "WORKER", sortBy: "agent", width: 6, share: 18, text: plain(func(r row) string { return string(r.Agent) })},
		{title: "INSTANCE", sortBy: "instance", width: 8, share: 10, from: 140, text: muted(func(r row) string { return string(r.InstanceID) })},
		{title: "LOCATION", sortBy: "location", width: 8, share: 14, text: plain(func(r row) string { return string(r.Name) })},
		{title: "REV", sortBy: "applied", width: 3, share: 10, until: 110, text: func(r row) (theme.Style, string) {
			style, have := applied(r)
			_, want := requested(r)
			return style, joined("/", have, want)
		}},
		{title: "APPLIED", sortBy: "applied", width: 7, from: 110, right: true, text: applied},
		{title: "REQUESTED", sortBy: "requested", width: 9, from: 110, right: true, text: requested},
		{title: "WAITING", sortBy: "waiting", width: 7, from: 70, right: true, text: func(r row) (theme.Style, string) {
			return theme.Warn, ifAny(len(r.Waiting))
		}},
		{title: "PLUGINS", sortBy: "plugin", paint: paintPlugins},
	}
}

func paintPlugins(cell draw.Area, row *model.PluginRow) {
	if len(row.Plugins) == 0 && row.State == wire.LocationReady {
		cell.Text(0, theme.Muted, "none")
	}
	x := 0
	for _, ready := range []bool{false, true} { // those that hold it up come first
		for _, plugin := range row.Plugins {
			if (plugin.State == wire.PluginReady) == ready {
				b := readinessBadge(plugin.State)
				x = cell.Text(cell.Text(x, b.style, string([]rune(b.label)[:2])), theme.Plain, string(plugin.Name)) + 2
			}
		}
	}
}
