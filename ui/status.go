package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/model"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// openStatus shows in full what banners and messages have to cut short.
func (a *app) openStatus() tea.Cmd {
	a.notices.failure = nil
	return a.push(&sheet{title: "Status", write: func(a *app, d *document) {
		s := a.session
		if s.lastBulk != nil {
			d.heading("Last bulk cancel", s.lastBulk.summary())
			s.lastBulk.write(d, 0, 0)
		}
		a.writeLink(d)
		s.writeHub(d)
		s.writeAccess(d)
		if len(a.notices.log) > 0 {
			d.heading("Messages", "newest first")
		}
		for _, n := range slices.Backward(a.notices.log) {
			d.item(draw.Styled(theme.Muted, draw.Pad(clockTime(n.at), labelWidth)), n.style, n.text)
		}
	}})
}

func (a *app) writeLink(d *document) {
	s := a.session
	link, state := s.fleet.Link(), s.linkState()[0]
	d.heading("Link", "")
	d.fact("State", state.Style, state.Text)
	d.fact("Cause", theme.Plain, link.Cause)
	d.fact("Fix", theme.Plain, link.Fix)
	d.fact("Context", theme.Plain, s.name)
	d.fact("URL", theme.Plain, link.URL)
	d.fact("Namespace", theme.Plain, string(link.Namespace))
	d.fact("Settings", theme.Plain, strings.Join(s.Settings, "\n"))
	d.fact("Theme", theme.Warn, a.look.problem)
	d.fact("Problem", theme.Warn, s.problem())
}

func (s *session) writeHub(d *document) {
	link, status := s.fleet.Link(), s.fleet.Status()
	if !s.live() && !s.stale() {
		return
	}
	d.heading("Hub", "")
	if link.Stock {
		d.fact("Kind", theme.Plain, "stock: it reports no readiness, progress, ledger or history, and no work that began before "+
			"this dashboard connected. inflight hub does, and reads the same config file.")
		return
	}
	d.fact("Version", theme.Plain, link.Version)
	d.fact("Boot", theme.Plain, string(link.Boot))
	d.fact("Limits", theme.Plain, fmt.Sprintf("stuck after %ds, heartbeat %ds, lease %ds, deadline up to %ds",
		status.StuckAfterSecs, status.HeartbeatSecs, status.LeaseSecs, status.MaxDeadlineSecs))
	d.fact("Config", theme.Warn, status.ConfigError)
	history := "recent endings in memory; set [history] path to keep them"
	if status.History.Persistent {
		history = "on disk"
	}
	d.fact("History", theme.Plain, cmp.Or(historyTrouble(status.History), history))
}

func (s *session) writeAccess(d *document) {
	d.heading("Writes", "")
	d.fact("Blocked", theme.Warn, s.whyNoWrites())
	switch info := s.access.Info; {
	case s.access.Socket == model.SocketStock:
		d.fact("Socket", theme.Plain, "stock: it can spawn, and cancel what this user's dashboard spawned")
	case s.access.Socket == model.SocketOurs && info.Operator:
		d.fact("Socket", theme.Plain, string(info.Name)+", an operator: it can act on anything in "+string(info.Namespace))
	case s.access.Socket == model.SocketOurs:
		d.fact("Socket", theme.Plain, string(info.Name)+", not an operator: it can act on its own delegations")
	}
}
