package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/model"
	"inflight/theme"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/page"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// openStatus shows in full what banners and messages have to cut short.
func (a *app) openStatus() tea.Cmd {
	a.notices.failure = nil
	return a.Push(page.NewSheet("Status", func(d *widget.Document) {
		s := a.session
		if s.LastBulk != nil {
			d.Heading("Last bulk cancel", s.LastBulk.Summary())
			s.LastBulk.Write(d)
		}
		a.writeLink(d)
		writeHub(s, d)
		writeAccess(s, d)
		if len(a.notices.log) > 0 {
			d.Heading("Messages", "newest first")
		}
		for _, n := range slices.Backward(a.notices.log) {
			d.Item(draw.Styled(theme.Muted, draw.Pad(widget.ClockTime(n.at), widget.LabelWidth)), n.style, n.text)
		}
	}))
}

func (a *app) writeLink(d *widget.Document) {
	s := a.session
	link, state := s.Fleet.Link(), linkState(s)[0]
	d.Heading("Link", "")
	d.Fact("State", state.Style, state.Text)
	d.Fact("Cause", theme.Plain, link.Cause)
	d.Fact("Fix", theme.Plain, link.Fix)
	d.Fact("Context", theme.Plain, s.Name)
	d.Fact("URL", theme.Plain, link.URL)
	d.Fact("Namespace", theme.Plain, string(link.Namespace))
	d.Fact("Settings", theme.Plain, strings.Join(s.Settings, "\n"))
	d.Fact("Theme", theme.Warn, a.look.problem)
	d.Fact("Problem", theme.Warn, s.Trouble())
}

func writeHub(s *session.Session, d *widget.Document) {
	link, status := s.Fleet.Link(), s.Fleet.Status()
	if !s.Live() && !s.Stale() {
		return
	}
	d.Heading("Hub", "")
	if link.Stock {
		d.Fact("Kind", theme.Plain, "stock: it reports no readiness, progress, ledger or history, and no work that began before "+
			"this dashboard connected. inflight hub does, and reads the same config file.")
		return
	}
	d.Fact("Version", theme.Plain, link.Version)
	d.Fact("Boot", theme.Plain, string(link.Boot))
	d.Fact("Limits", theme.Plain, fmt.Sprintf("stuck after %ds, heartbeat %ds, lease %ds, deadline up to %ds",
		status.StuckAfterSecs, status.HeartbeatSecs, status.LeaseSecs, status.MaxDeadlineSecs))
	if status.ReattachSecs > 0 {
		d.Fact("Reattach", theme.Plain, fmt.Sprintf("work waits %ds for a dropped link", status.ReattachSecs))
	}
	if status.MaxQueued > 0 {
		d.Fact("Queue", theme.Plain, text.Count(s.Fleet.Counts().Queued)+" of at most "+text.Count(status.MaxQueued))
	}
	d.Fact("Config", theme.Warn, status.ConfigError)
	d.Fact("Notify", theme.Bad, status.NotifyError)
	history := "recent endings in memory; set [history] path to keep them"
	if h := status.History; h.ActiveHub != "" {
		history = "in PostgreSQL"
		d.Fact("Active", theme.Plain, text.ActiveHub(h.ActiveHub, h.ActiveSince))
	} else if h.Persistent {
		history = "on disk"
	}
	d.Fact("History", theme.Plain, cmp.Or(historyTrouble(status.History), history))
}

func writeAccess(s *session.Session, d *widget.Document) {
	d.Heading("Writes", "")
	d.Fact("Blocked", theme.Warn, s.WhyNoWrites())
	switch info := s.Access.Info; {
	case s.Access.Socket == model.SocketStock:
		d.Fact("Socket", theme.Plain, "stock: it can spawn, and cancel what this user's dashboard spawned")
	case s.Access.Socket == model.SocketOurs && info.Operator:
		d.Fact("Socket", theme.Plain, string(info.Name)+", an operator: it can act on anything in "+string(info.Namespace))
	case s.Access.Socket == model.SocketOurs:
		d.Fact("Socket", theme.Plain, string(info.Name)+", not an operator: it can act on its own delegations")
	}
}
