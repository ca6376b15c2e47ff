package model

import (
	"cmp"
	"time"

	"inflight/model/wire"
)

// EventAttention tells that a delegation or an agent has come to need attention, needs it for
// another cause, or no longer needs it. See [Fleet.LogAttention].
const EventAttention wire.EventKind = "attention_changed"

// LogAttention makes the fleet log an [EventAttention] for each change from now on, also after a
// restore. It is a choice because the rules go by the clock: these events, unlike all others,
// depend on when [Fleet.Tick] is called, so two folds of the same changes may differ in them.
func (f *Fleet) LogAttention() { f.logsAttention = true }

// causeChange is the cause that a row had before a change or a tick. One of its rows is set.
type causeChange struct {
	delegation *Delegation
	agent      *Agent
	was        Cause
}

func (f *Fleet) noteDelegationCause(old, row *Delegation) {
	if was := cmp.Or(old, &Delegation{}).Cause; f.logsAttention && row != nil && row.Cause != was {
		f.causeChanges = append(f.causeChanges, causeChange{delegation: row, was: was})
	}
}

func (f *Fleet) noteAgentCause(old, row *Agent) {
	if was := cmp.Or(old, &Agent{}).Cause; f.logsAttention && cmp.Or(row, &Agent{}).Cause != was {
		f.causeChanges = append(f.causeChanges, causeChange{agent: cmp.Or(row, old), was: was})
	}
}

// logCauseChanges logs one event for each row whose cause has changed. It runs once a change is
// folded in whole, because a cause may come and go while other rows catch up.
func (f *Fleet) logCauseChanges() {
	if len(f.causeChanges) == 0 {
		return
	}
	seenWork, seenAgents := map[wire.Ref]bool{}, map[wire.AgentKey]bool{}
	for _, c := range f.causeChanges {
		e := Event{At: wire.At(time.UnixMilli(f.judged)), Namespace: f.link.Namespace, Kind: EventAttention}
		switch d, a := c.delegation, c.agent; {
		case d != nil && !seenWork[d.Ref]:
			seenWork[d.Ref] = true
			now, _ := f.Delegation(d.Ref)
			// It has no State, so that a filter for endings finds each ending once.
			e.Boot, e.ID, e.Admission, e.From, e.To, e.InstanceID = d.Boot, d.ID, d.Admission, d.From, d.To, d.ToInstance
			e.Cause, e.Text = now.Cause, now.Attention
		case a != nil && !seenAgents[a.AgentKey]:
			seenAgents[a.AgentKey] = true
			now, _ := f.Agent(a.AgentKey)
			e.Agent, e.InstanceID = a.Namespace.Agent(a.Name), a.InstanceID
			e.Cause, e.Text = now.Cause, now.Attention
		default:
			continue
		}
		if e.Cause != c.was {
			e.Text = cmp.Or(e.Text, "no longer needs attention (was: "+string(c.was)+")")
			f.log(e)
		}
	}
	f.causeChanges = nil
}
