package page

import (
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

// Plugins is the kind of [NewPlugins].
var Plugins = session.Kind{Name: "Plugins", Traits: session.List | session.OnAgent}

// pluginsPage lists each location of each worker, above the plugins of the selected one.
type pluginsPage struct {
	list[model.PluginKey, model.PluginRow]
	preview widget.Document
}

// NewPlugins returns the Plugins view.
func NewPlugins(s *session.Session) session.Page {
	p := &pluginsPage{}
	p.s, p.noun, p.fileName, p.Columns = s, "location", "plugins", pluginColumns()
	p.keyOf, p.open, p.clips = (*model.PluginRow).Key, p.openLocation, locationClips
	p.query, p.complete = fleetQuery(s.Fleet.Plugins), completer[model.PluginRow](s)
	p.reload()
	return p
}

func (p *pluginsPage) Kind() session.Kind { return Plugins }

func (p *pluginsPage) Agent() (model.Agent, string) {
	row, why := p.selected()
	agent, _ := p.s.Fleet.Agent(row.Key().Agent)
	return agent, why
}

func locationClips(row model.PluginRow) []Clip {
	clips := []Clip{textClip("name", string(row.Agent))}
	for _, plugin := range row.Plugins {
		if plugin.Error != "" {
			clips = append(clips, textClip("error of "+string(plugin.Name), plugin.Error))
		}
	}
	return append(clips, jsonClip(row))
}

func locationTitle(row *model.PluginRow) string { return string(row.Agent) + " · " + string(row.Name) }

func (p *pluginsPage) openLocation(host session.Host, row model.PluginRow) tea.Cmd {
	clips := locationClips(row)
	return host.Push(&sheet{title: locationTitle(&row), clips: func() []Clip { return clips }, write: func(d *widget.Document) {
		if current, found := p.s.Fleet.PluginRow(row.Key()); found {
			p.writeRow(d, &current)
		} else {
			d.Text(theme.Warn, "This worker's connection has gone.")
		}
	}})
}

func (p *pluginsPage) Draw(host session.Host, area draw.Area) {
	if row, why := p.selected(); why == "" && area.H >= 15 {
		lower, frame := area.CutBottom(area.H*9/20), widget.Titled(locationTitle(&row))
		p.preview.Reset(lower.W - 4)
		p.writeRow(&p.preview, &row)
		if len(p.preview.Lines) > lower.H-2 {
			frame.Foot = draw.Styled(theme.Muted, host.Keys().Key("open")+" shows the rest")
		}
		lower.Box(frame).Pad(1).Lines(p.preview.Lines)
	}
	p.show(host, area, listLook{
		Frame: widget.Titled("Plugins"), empty: "No worker is connected", advice: "Each worker reports its locations and plugins once it connects.",
	})
}

func (p *pluginsPage) writeRow(d *widget.Document, row *model.PluginRow) {
	describe.Location(p.s, d, &row.Location)
	var waiters []model.Delegation
	for _, ref := range row.Waiting {
		if waiter, found := p.s.Fleet.Delegation(ref); found {
			waiters = append(waiters, waiter)
		}
	}
	if len(waiters) > 0 {
		d.Line(draw.Styled(theme.Bold, "Waiting on it"))
		describe.Work(p.s, d, waiters)
	}
}

func pluginColumns() []widget.Column[*model.PluginRow] {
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
	return []widget.Column[row]{
		{Title: "STATE", SortBy: "state", Width: 9, Share: 25, Text: func(r row) (theme.Style, string) {
			if r.Unverified {
				return describe.Unverified.Style, describe.Unverified.Label
			}
			b := describe.ReadinessBadge(r.State)
			return b.Style, b.Label
		}},
		{Title: "WORKER", SortBy: "agent", Width: 6, Share: 18, Text: widget.Plain(func(r row) string { return string(r.Agent) })},
		{Title: "INSTANCE", SortBy: "instance", Width: 8, Share: 10, From: 140, Text: widget.Muted(func(r row) string { return string(r.InstanceID) })},
		{Title: "LOCATION", SortBy: "location", Width: 8, Share: 14, Text: widget.Plain(func(r row) string { return string(r.Name) })},
		{Title: "REV", SortBy: "applied", Width: 3, Share: 10, Until: 110, Text: func(r row) (theme.Style, string) {
			style, have := applied(r)
			_, want := requested(r)
			return style, text.Joined("/", have, want)
		}},
		{Title: "APPLIED", SortBy: "applied", Width: 7, From: 110, Right: true, Text: applied},
		{Title: "REQUESTED", SortBy: "requested", Width: 9, From: 110, Right: true, Text: requested},
		{Title: "WAITING", SortBy: "waiting", Width: 7, From: 70, Right: true, Text: func(r row) (theme.Style, string) {
			return theme.Warn, widget.IfAny(len(r.Waiting))
		}},
		{Title: "PLUGINS", SortBy: "plugin", Paint: paintPlugins},
	}
}

func paintPlugins(cell draw.Area, row *model.PluginRow) {
	if len(row.Plugins) == 0 && row.State == wire.LocationReady {
		cell.Text(0, theme.Muted, "none")
	}
	x := 0
	if check := row.AgentCheck; check != nil && check.State != wire.PluginReady {
		b := describe.ReadinessBadge(check.State)
		x = cell.Text(cell.Text(x, b.Style, string([]rune(b.Label)[:2])), theme.Plain, "its agent") + 2
	}
	for _, ready := range []bool{false, true} { // those that hold it up come first
		for _, plugin := range row.Plugins {
			if (plugin.State == wire.PluginReady) == ready {
				b := describe.ReadinessBadge(plugin.State)
				x = cell.Text(cell.Text(x, b.Style, string([]rune(b.Label)[:2])), theme.Plain, string(plugin.Name)) + 2
			}
		}
	}
}
