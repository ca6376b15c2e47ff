package model

import (
	"cmp"
	"slices"

	"inflight/internal/rules/hold"
	"inflight/internal/text"
	"inflight/model/wire"
)

// The kinds of [Event] beside those of v1 and of a hub's notes.
const (
	EventAssigned wire.EventKind = "delegation_assigned" // it left the queue
	EventHeld     wire.EventKind = "delegation_held"
	EventStopped  wire.EventKind = "delegation_stopped" // its text says whether the stop is confirmed
	EventLost     wire.EventKind = "delegation_lost"
	EventGap      wire.EventKind = "gap" // events may be missing here
)

// The bounds on events. Past either of the first two, the oldest are dropped.
const (
	maxEvents         = 10_000
	maxEventBytes     = 4 << 20 // of their texts
	maxEventTextBytes = 2048
	maxNoteBoots      = 64
)

// EventSeq numbers a fleet's events from 1. It is not the hub's number.
type EventSeq uint64

// Event is one thing that happened.
type Event struct {
	Seq        EventSeq          `json:"seq,omitzero"`
	At         wire.Time         `json:"ts"`
	Namespace  wire.Namespace    `json:"namespace"`
	Kind       wire.EventKind    `json:"event"`
	Boot       wire.BootID       `json:"boot,omitzero"`
	ID         wire.DelegationID `json:"id,omitzero"`
	Admission  wire.Admission    `json:"admission,omitzero"`
	From       wire.AgentID      `json:"from,omitzero"`
	To         wire.AgentID      `json:"to,omitzero"`
	State      wire.State        `json:"state,omitzero"` // of the delegation, afterwards
	Agent      wire.AgentID      `json:"agent,omitzero"` // who came, left, changed, was refused, acted or cancelled
	Type       wire.AgentType    `json:"type,omitzero"`  // of an agent that came or left, when it is known
	InstanceID wire.InstanceID   `json:"instance_id,omitzero"`
	Text       string            `json:"text,omitzero"`
	Cause      Cause             `json:"attention_cause,omitzero"` // of an EventAttention; empty when the need is over
	Refusal    *wire.Refusal     `json:"refusal,omitzero"`
	Act        *wire.Act         `json:"act,omitzero"`
	Earlier    bool              `json:"earlier,omitzero"` // learnt from a snapshot, not as it happened
}

// Ref names the attempt that the event is about. Its admission is 0 when there is none.
func (e *Event) Ref() wire.Ref { return wire.Ref{Boot: e.Boot, ID: e.ID, Admission: e.Admission} }

// EventOf presents a hub's note as an event, with no Seq.
func EventOf(note wire.Note) Event {
	e := Event{
		At: note.At, Namespace: note.Namespace, Kind: note.Kind, Boot: note.Boot, Agent: note.Agent,
		InstanceID: note.InstanceID, Text: note.Text, Refusal: note.Refusal, Act: note.Act,
	}
	if note.Refusal != nil {
		e.ID = note.Refusal.ID
	}
	if to := note.Addressed; to.Ref != (wire.Ref{}) {
		what := "message"
		if to.FollowUp != (wire.Ref{}) {
			what = "follow-up, as " + to.FollowUp.Label() + ","
		}
		e.Boot, e.ID, e.Admission = to.Ref.Boot, to.Ref.ID, to.Ref.Admission
		e.Text = what + text.Prefixed(" by ", to.User) + text.Prefixed(": ", note.Text)
	}
	if act := note.Act; act != nil {
		e.Boot, e.ID, e.Admission = cmp.Or(act.Ref.Boot, note.Boot), act.Ref.ID, act.Ref.Admission
		if act.Agent != "" {
			e.To = note.Namespace.Agent(act.Agent)
		}
		e.Text = string(act.Kind) + text.Prefixed(" by ", act.User) + text.Prefixed(": ", cmp.Or(act.Reason, note.Text))
		if act.Answer != nil {
			e.Text = "answer" + text.Prefixed(" by ", act.User) + text.Prefixed(": ", hold.AnswerText(*act.Answer))
		}
		if note.TooLate {
			e.Text = "too late, the agent had withdrawn its request: " + e.Text
		}
	}
	return e
}

// eventLog is a ring: an event's slot follows from its number.
type eventLog struct {
	store[Event]
	dropped, last EventSeq
	bytes         int
	notes         map[wire.BootID]uint64 // the highest note seen, since a snapshot repeats them
	backfill      []Event                // not nil while a snapshot is folded in
}

func eventSlot(seq EventSeq) slot { return slot((seq - 1) % maxEvents) }

func (l *eventLog) find(seq EventSeq) (slot, *Event) {
	if seq <= l.dropped || seq > l.last {
		return noSlot, nil
	}
	return eventSlot(seq), l.rows[eventSlot(seq)]
}

func (l *eventLog) firstSight(note *wire.Note) bool {
	highest, known := l.notes[note.Boot]
	if known && note.Seq <= highest {
		return false
	}
	if !known && len(l.notes) >= maxNoteBoots {
		clear(l.notes)
	}
	put(&l.notes, note.Boot, note.Seq)
	return true
}

// has reads every event.
func (l *eventLog) has(e Event) bool {
	same := func(other *Event) bool {
		return other.At.Equal(e.At.Time) && other.Ref() == e.Ref() && other.Text == e.Text
	}
	for _, other := range l.all() {
		if same(other) {
			return true
		}
	}
	return slices.ContainsFunc(l.backfill, func(other Event) bool { return same(&other) })
}

func eventSize(e *Event) int {
	size := len(e.ID) + len(e.Text) + len(e.From) + len(e.To) + len(e.Agent) + len(e.InstanceID)
	if e.Refusal != nil {
		size += len(e.Refusal.Target.String())
	}
	if e.Act != nil {
		size += len(e.Act.Reason)
		if e.Act.Answer != nil {
			size += len(hold.AnswerText(*e.Act.Answer))
		}
	}
	return size
}

func (l *eventLog) add(e Event) {
	if len(e.Text) > maxEventTextBytes {
		e.Text = wire.Clip(e.Text, maxEventTextBytes) + "…"
	}
	l.bytes += eventSize(&e)
	for l.dropped < l.last && (l.last-l.dropped >= maxEvents || l.bytes > maxEventBytes) {
		l.dropped++
		l.bytes -= eventSize(l.rows[eventSlot(l.dropped)])
		l.set(eventSlot(l.dropped), nil)
	}
	l.last++
	e.Seq = l.last
	l.set(eventSlot(e.Seq), &e)
}

func (l *eventLog) flushBackfill() {
	slices.SortStableFunc(l.backfill, func(a, b Event) int { return a.At.Compare(b.At.Time) })
	for _, e := range l.backfill[max(len(l.backfill)-maxEvents+1, 0):] { // leaves room for the gap before them
		e.Earlier = true
		l.add(e)
	}
	l.backfill = nil
}

func (f *Fleet) log(e Event) {
	if e.Type == "" && (e.Kind == wire.EventRegistered || e.Kind == wire.EventDeregistered) {
		if at := f.agents.byName.newest(e.Agent.In(e.Namespace)); at != noSlot {
			e.Type = f.agents.rows[at].Type
		}
	}
	if f.events.backfill != nil {
		f.events.backfill = append(f.events.backfill, e)
	} else {
		f.events.add(e)
	}
}

func (f *Fleet) logGap(text string) {
	f.log(Event{At: f.clock.arrival(), Namespace: f.link.Namespace, Kind: EventGap, Text: text})
}

// logTransition tells what happened between two records of one attempt. old may be nil.
func (f *Fleet) logTransition(old, d *Delegation) {
	tell := func(kind wire.EventKind, at wire.Time, state wire.State, by wire.AgentID, text string) {
		f.log(Event{
			At: cmp.Or(at, f.clock.arrival()), Namespace: d.Namespace, Kind: kind, Boot: d.Boot, ID: d.ID, Admission: d.Admission,
			From: d.From, To: d.To, State: state, Agent: by, InstanceID: d.ToInstance, Text: text,
		})
	}
	if old == nil {
		old = (&Delegation{})
		if !d.Started.IsZero() {
			state := wire.StateRunning
			if d.Queued || d.To == "" || !d.Assigned.IsZero() {
				state = wire.StateWaiting
			}
			tell(wire.EventRequested, d.Started, state, "", d.Summary)
		}
	}
	if old.Assigned.IsZero() && !d.Assigned.IsZero() {
		tell(EventAssigned, d.Assigned, wire.StateRunning, "", d.Summary)
	}
	switch {
	case d.State == wire.StateHeld && d.Request != old.Request:
		tell(EventHeld, d.LastActivity, d.State, "", d.Asks)
	case d.State.Live(), d.State == old.State:
	case d.State == wire.StateLost:
		tell(EventLost, d.Ended, d.State, "", d.Conclusion)
	case d.State == wire.StateCancelled:
		tell(wire.EventCancelled, d.Ended, d.State, d.CancelledBy.By, d.Conclusion)
	default:
		tell(wire.EventCompleted, d.Ended, d.State, "", d.Conclusion)
	}
	if d.Stop != old.Stop && d.Stop != wire.StopRequested && d.Stop != "" && (d.To != "" || d.Stop != wire.StopConfirmed) {
		var at wire.Time // a record does not say when; in a snapshot, the ending is the best guess
		if f.events.backfill != nil {
			at = d.Ended
		}
		tell(EventStopped, at, d.State, "", "stop "+string(d.Stop))
	}
}

// LastEvent returns the number of the newest event, or 0.
func (f *Fleet) LastEvent() EventSeq { return f.events.last }

// EventsAfter returns the events after seq, oldest first. A gap stands for any that have been dropped.
func (f *Fleet) EventsAfter(seq EventSeq) (found []Event) {
	l := &f.events
	if seq < l.dropped {
		next := l.rows[eventSlot(l.dropped+1)]
		found = append(found, Event{
			Seq: l.dropped, At: next.At, Namespace: next.Namespace, Kind: EventGap,
			Text: text.Plural(uint64(l.dropped-seq), "event") + " no longer kept",
		})
	}
	for seq = max(seq, l.dropped) + 1; seq <= l.last; seq++ {
		found = append(found, *l.rows[eventSlot(seq)])
	}
	return found
}
