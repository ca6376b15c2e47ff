package ui

import (
	"slices"
	"time"

	"github.com/charmbracelet/x/ansi"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/ui/internal/widget"
)

const (
	alertEvery  = 5 * time.Second
	maxNotified = 100
)

// alerts remembers what the terminal has been told about attention.
type alerts struct {
	title     string
	raised    uint64 // the fleet's count of the times that something came to need attention
	alertedAt time.Time
	notified  []wire.Ref // what needed attention at the last notification
}

// alert keeps the window's title true, and rings or notifies if something has come to need attention.
func (a *app) alert() {
	if title := a.windowTitle(); title != a.alerts.title {
		a.alerts.title = title
		a.terminal.write(ansi.SetWindowTitle(title))
	}
	now, raised := a.clock.Now(), a.session.Fleet.Raised()
	if raised > a.alerts.raised && now.Sub(a.alerts.alertedAt) < alertEvery {
		return // too soon; a later call alerts, if it still needs attention
	}
	if counts := a.session.Fleet.Counts(); raised > a.alerts.raised && counts.Attention+counts.AgentAttention > 0 {
		a.alerts.alertedAt = now
		if a.opts.Bell {
			a.terminal.write("\a")
		}
		if a.opts.Notify {
			a.terminal.write(a.terminal.pastMultiplexer(ansi.Notify(text.Line(a.notification()))))
		}
	}
	a.alerts.raised = raised
}

func (a *app) windowTitle() string {
	s, mark := a.session, ""
	switch attention := s.Fleet.Counts().Attention; {
	case s.Stale():
		mark = "(stale)"
	case s.Fleet.Link().State == model.LinkDown:
		mark = "(down)"
	case attention > 0:
		mark = "(" + text.Count(attention) + ")"
	}
	return text.Line(text.Joined(" ", mark, "inflight", wire.Headline(s.Title())))
}

// notification names the gravest thing that the last one did not cover. It starts with our name,
// because some terminals take a leading number for a command.
func (a *app) notification() string {
	s, before := a.session, a.alerts.notified
	from := text.Joined(" ", "inflight", wire.Headline(s.Title())) + ": "
	inNeed, _ := model.ParseFilter[model.Delegation]("is:attention") // constants that parse
	agentsInNeed, _ := model.ParseFilter[model.Agent]("is:attention")
	rows := s.Fleet.Delegations(inNeed, model.Sort{}).Window(0, maxNotified)
	a.alerts.notified = nil
	for _, row := range rows {
		a.alerts.notified = append(a.alerts.notified, row.Ref)
	}
	fresh := slices.IndexFunc(rows, func(row model.Delegation) bool { return !slices.Contains(before, row.Ref) })
	if agent, found := s.Fleet.Agents(agentsInNeed, model.Sort{}).At(0); found && fresh < 0 {
		return from + wire.Headline(string(agent.Name)+": "+agent.Attention)
	}
	row := rows[max(fresh, 0)]
	others := widget.Suffixed(text.Prefixed(" (and ", widget.IfAny(s.Fleet.Counts().Attention-1)), " more)")
	return from + wire.Headline(row.Label()+": "+row.Attention) + others
}
