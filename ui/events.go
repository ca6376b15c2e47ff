package ui

import (
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/draw"
)

// eventsPage lists events, oldest first. It follows the newest until the cursor is moved off it.
type eventsPage struct {
	list[model.EventSeq, model.Event]
	s      *session
	paused bool
	seen   model.EventSeq // the newest when it was paused
}

func seqOf(e *model.Event) model.EventSeq { return e.Seq }

func newEventsPage(s *session) *eventsPage {
	p := &eventsPage{s: s}
	p.noun, p.key, p.columns = "event", seqOf, s.eventColumns(false)
	p.query, p.complete = fleetQuery(s.fleet.Events), completer[model.Event](s)
	p.reload()
	return p
}

func (p *eventsPage) scope() scope { return inEvents }

func (p *eventsPage) settle(*app) tea.Cmd {
	if !p.paused {
		p.place(p.rows.Len() - 1)
		p.seen = p.s.fleet.LastEvent()
	}
	return nil
}

func (p *eventsPage) move(m motion) {
	p.list.move(m)
	p.paused = m.ends <= 0 && (p.paused || p.at < p.rows.Len()-1)
}

func (a *app) toggleFollow() tea.Cmd {
	p := a.page().(*eventsPage)
	p.paused = !p.paused
	return nil
}

func (p *eventsPage) save() (string, saver) { return "events", saveRows(p.all()) }

func (p *eventsPage) copies() []clip { return eventClips(p.selected()) }

func eventClips(e model.Event, why string) []clip {
	if why != "" {
		return nil
	}
	return []clip{jsonClip(e), textClip("text", e.Text)}
}

func (p *eventsPage) open(a *app) tea.Cmd {
	e, _ := p.selected()
	return a.openEvent(e)
}

func (a *app) openEvent(e model.Event) tea.Cmd {
	if e.Act != nil && e.Act.Ref.Admission != 0 {
		return a.openRef(e.Act.Ref)
	}
	if e.Admission != 0 {
		return a.openRef(e.Ref())
	}
	return a.push(&sheet{title: string(e.Kind), clips: func() []clip { return eventClips(e, "") }, write: func(a *app, d *document) {
		d.fact("Time", theme.Plain, dateTime(e.At.Time))
		d.fact("Agent", theme.Plain, a.session.eventAgents(&e))
		d.fact("Instance", theme.Plain, string(e.InstanceID))
		if e.Refusal != nil {
			d.fact("Id", theme.Plain, string(e.Refusal.ID))
			d.fact("Target", theme.Plain, e.Refusal.Target.String())
		}
		d.gap()
		d.text(theme.Plain, e.Text)
	}})
}

func (p *eventsPage) draw(a *app, area draw.Area) {
	frame := titled("Events")
	frame.Foot = draw.Styled(theme.Muted, "following")
	if p.paused {
		frame.Foot = draw.Styled(theme.Warn|theme.Bold, "paused")
		if newer := int(p.s.fleet.LastEvent()) - int(p.seen); newer > 0 {
			frame.Foot = frame.Foot.Add(theme.Warn, ", "+text.Count(newer)+" new")
		}
	}
	p.show(a, area, listLook[model.Event]{Frame: frame, empty: "No events yet", advice: "Arrivals, departures, work and operator acts appear here as they happen."})
}

func eventBadge(e *model.Event) badge {
	switch e.Kind {
	case wire.EventRequested:
		return badge{style: theme.Active, label: "● started"}
	case wire.EventCompleted, wire.EventCancelled, model.EventHeld, model.EventLost:
		return stateBadge(e.State)
	case model.EventStopped:
		if strings.HasSuffix(e.Text, string(wire.StopUnconfirmed)) {
			return badge{style: theme.Warn, label: "? stop"}
		}
		return stopped
	case wire.EventRefused:
		return badge{style: theme.Bad, label: "✗ refused"}
	case wire.EventRegistered:
		return badge{style: theme.Plain, label: "→ joined"}
	case wire.EventDeregistered:
		return badge{style: theme.Plain, label: "← left"}
	case wire.EventReadiness:
		return badge{style: theme.Muted, label: "· readiness"}
	case wire.EventAct:
		return badge{style: theme.Accent, label: "▸ operator"}
	case model.EventGap:
		return badge{style: theme.Warn | theme.Inverse, label: "▲ gap "}
	}
	return badge{style: theme.Muted, label: "? " + string(e.Kind)}
}

func (s *session) eventAgents(e *model.Event) string {
	if e.From == "" {
		return joined(" → ", s.short(e.Agent), s.short(e.To))
	}
	return joined(" → ", s.short(e.From), s.short(e.To))
}

func (s *session) eventColumns(dated bool) []column[*model.Event] {
	type event = *model.Event
	when := column[event]{title: "TIME", width: 8, text: muted(func(e event) string { return clockTime(e.At.Time) })}
	if dated {
		when = column[event]{title: "TIME", width: 15, text: muted(func(e event) string { return dateTime(e.At.Time) })}
	}
	return []column[event]{
		when,
		{title: "EVENT", width: 9, share: 22, text: func(e event) (theme.Style, string) {
			b := eventBadge(e)
			return b.style, b.label
		}},
		{title: "ID", width: 2, share: 18, from: 110, text: plain(func(e event) string { return string(e.ID) })},
		{title: "AGENT", width: 5, share: 20, from: 110, text: muted(s.eventAgents)},
		{title: "ABOUT", width: 5, share: 20, until: 110, text: plain(func(e event) string {
			if e.ID != "" {
				return string(e.ID)
			}
			return s.eventAgents(e)
		})},
		{title: "TEXT", text: func(e event) (theme.Style, string) {
			if e.Kind == model.EventGap {
				return theme.Warn, e.Text
			}
			return theme.Plain, wire.Clip(e.Text, 600)
		}},
	}
}
