package page

import (
	"cmp"
	"strings"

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

// Events is the kind of [NewEvents].
var Events = session.Kind{Name: "Events", Traits: session.List}

// eventsPage lists events, oldest first. It follows the newest until the cursor is moved off it.
type eventsPage struct {
	list[model.EventSeq, model.Event]
	paused bool
	seen   model.EventSeq // the newest listed when it was paused
}

// withoutObservers stands in for an empty filter, since every command that reads the fleet comes and goes as an observer.
const withoutObservers = "-type:observer"

func seqOf(e *model.Event) model.EventSeq { return e.Seq }

// NewEvents returns the Events view.
func NewEvents(s *session.Session) session.Page {
	p := &eventsPage{}
	p.s, p.noun, p.fileName, p.Columns = s, "event", "events", eventColumns(s, false)
	p.keyOf, p.open, p.clips, p.complete = seqOf, openEvent, eventClips, completer[model.Event](s)
	p.query = func(filter string, by widget.Ordering) (rows[model.EventSeq, model.Event], error) {
		return fleetQuery(s.Fleet.Events)(cmp.Or(filter, withoutObservers), by)
	}
	p.reload()
	return p
}

func (p *eventsPage) Kind() session.Kind { return Events }

func (p *eventsPage) Settle(session.Host) tea.Cmd {
	if !p.paused {
		p.place(p.rows.Len() - 1)
		p.seen = p.cursor
	}
	return nil
}

func (p *eventsPage) Move(m widget.Motion) {
	p.list.Move(m)
	p.paused = m.Ends <= 0 && (p.paused || p.at < p.rows.Len()-1)
}

// ToggleFollow pauses the events, or follows them again.
func ToggleFollow(host session.Host) tea.Cmd {
	p := host.Page().(*eventsPage)
	p.paused = !p.paused
	return nil
}

func eventClips(e model.Event) []Clip { return []Clip{jsonClip(e), textClip("text", e.Text)} }

func openEvent(host session.Host, e model.Event) tea.Cmd {
	if e.Act != nil && e.Act.Ref.Admission != 0 {
		return openRef(host, e.Act.Ref)
	}
	if e.Admission != 0 {
		return openRef(host, e.Ref())
	}
	return host.Push(&sheet{title: string(e.Kind), clips: func() []Clip { return eventClips(e) }, write: func(d *widget.Document) {
		d.Fact("Time", theme.Plain, widget.DateTime(e.At.Time))
		d.Fact("Agent", theme.Plain, eventAgents(host.Session(), &e))
		d.Fact("Instance", theme.Plain, string(e.InstanceID))
		if e.Refusal != nil {
			d.Fact("Id", theme.Plain, string(e.Refusal.ID))
			d.Fact("Target", theme.Plain, e.Refusal.Target.String())
		}
		d.Gap()
		d.Text(theme.Plain, e.Text)
	}})
}

func (p *eventsPage) Draw(host session.Host, area draw.Area) {
	frame := widget.Titled("Events")
	frame.Foot = draw.Styled(theme.Muted, "following")
	if p.paused {
		frame.Foot = draw.Styled(theme.Warn|theme.Bold, "paused")
		at, listed := p.rows.Index(p.seen)
		if !listed { // it has been dropped, so all are newer
			at = -1
		}
		if newer := p.rows.Len() - 1 - at; newer > 0 {
			frame.Foot = frame.Foot.Add(theme.Warn, ", "+text.Count(newer)+" new")
		}
	}
	p.show(host, area, listLook{Frame: frame, empty: "No events yet", advice: "Arrivals, departures, work and operator acts appear here as they happen."})
}

func eventBadge(e *model.Event) describe.Badge {
	switch e.Kind {
	case wire.EventRequested, model.EventAssigned:
		if e.State == wire.StateWaiting {
			return describe.Queued
		}
		return describe.Badge{Style: theme.Active, Label: "● started"}
	case wire.EventCompleted, wire.EventCancelled, model.EventHeld, model.EventLost:
		return describe.StateBadge(e.State)
	case model.EventStopped:
		if strings.HasSuffix(e.Text, string(wire.StopUnconfirmed)) {
			return describe.Badge{Style: theme.Warn, Label: "? stop"}
		}
		return describe.Stopped
	case model.EventAttention:
		if e.Cause == "" {
			return describe.Badge{Style: theme.Muted, Label: "· cleared"}
		}
		return describe.Badge{Style: theme.Warn, Label: "▲ flagged"}
	case wire.EventRefused:
		return describe.Badge{Style: theme.Bad, Label: "✗ refused"}
	case wire.EventRegistered:
		return describe.Badge{Style: theme.Plain, Label: "→ joined"}
	case wire.EventDeregistered:
		return describe.Badge{Style: theme.Plain, Label: "← left"}
	case wire.EventReadiness:
		return describe.Badge{Style: theme.Muted, Label: "· readiness"}
	case wire.EventAct:
		return describe.Badge{Style: theme.Accent, Label: "▸ operator"}
	case model.EventGap, wire.EventGap:
		return describe.Badge{Style: theme.Warn | theme.Inverse, Label: "▲ gap "}
	}
	return describe.Badge{Style: theme.Muted, Label: "? " + string(e.Kind)}
}

func eventAgents(s *session.Session, e *model.Event) string {
	if e.From == "" {
		return text.Joined(" → ", s.Short(e.Agent), s.Short(e.To))
	}
	return text.Joined(" → ", s.Short(e.From), s.Short(e.To))
}

func eventColumns(s *session.Session, dated bool) []widget.Column[*model.Event] {
	type event = *model.Event
	when := widget.Column[event]{Title: "TIME", Width: 8, Text: widget.Muted(func(e event) string { return widget.ClockTime(e.At.Time) })}
	if dated {
		when = widget.Column[event]{Title: "TIME", Width: 15, Text: widget.Muted(func(e event) string { return widget.DateTime(e.At.Time) })}
	}
	return []widget.Column[event]{
		when,
		{Title: "EVENT", Width: 9, Share: 22, Text: func(e event) (theme.Style, string) {
			b := eventBadge(e)
			return b.Style, b.Label
		}},
		{Title: "ID", Width: 2, Share: 18, From: 110, Text: widget.Plain(func(e event) string { return string(e.ID) })},
		{Title: "AGENT", Width: 5, Share: 20, From: 110, Text: widget.Muted(wording(s, eventAgents))},
		{Title: "ABOUT", Width: 5, Share: 20, Until: 110, Text: widget.Plain(func(e event) string {
			if e.ID != "" {
				return string(e.ID)
			}
			return eventAgents(s, e)
		})},
		{Title: "TEXT", Text: func(e event) (theme.Style, string) {
			if e.Kind == model.EventGap || e.Kind == wire.EventGap {
				return theme.Warn, e.Text
			}
			return theme.Plain, wire.Clip(e.Text, 600)
		}},
	}
}
