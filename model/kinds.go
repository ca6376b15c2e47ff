package model

import (
	"cmp"
	"strings"

	"inflight/internal/query"
	"inflight/model/wire"
)

var delegationKind = kind[Delegation]{
	schema: query.Delegations,
	rows:   func(f *Fleet) *store[Delegation] { return &f.delegations.store },
	tie:    func(d *Delegation) sortKey { return sortKey{serial: int64(d.Admission)} },
	rank:   rankDelegation,
	reader: query.Extend(query.Row, func(d *Delegation) *wire.Delegation { return &d.Delegation },
		map[query.Name]func(*Delegation) string{
			query.Attention:  func(d *Delegation) string { return string(d.Cause) },
			query.Unverified: func(d *Delegation) string { return query.YesIf(d.Unverified) },
		}),
}

func rankDelegation(d *Delegation, key sortKey) sortKey {
	when := d.Started.UnixMilli()
	switch d.Cause {
	case CauseAway, CauseUnresponsive, CauseSilent, CauseOverdue, CauseDeadline:
	case CauseHeld:
		key.group = 1
	case CauseLooping, CauseOverlap:
		key.group = 2
	case CausePlugins:
		key.group = 3
	case CauseUnstopped:
		key.group, when = 4, -d.Ended.UnixMilli()
	default:
		if d.queued() {
			key.group = 6
			return queueKey(d, key)
		}
		key.group, key.serial, when = 5, -key.serial, -when
		if !d.State.Live() {
			key.group, when = 7, -d.Ended.UnixMilli()
		}
	}
	key.number = float64(when)
	return key
}

var agentKind = kind[Agent]{
	schema: query.Agents,
	rows:   func(f *Fleet) *store[Agent] { return &f.agents.store },
	tie:    func(a *Agent) sortKey { return sortKey{name: collated(a.Name), serial: int64(a.Registration)} },
	rank:   rankAgent,
	reader: query.Reader[Agent]{
		Labels: func(a *Agent) map[string]string { return a.Labels },
		Text: map[query.Name]func(*Agent) string{
			query.Agent:     func(a *Agent) string { return string(a.Name) },
			query.AgentID:   func(a *Agent) string { return string(a.Namespace.Agent(a.Name)) },
			query.State:     func(a *Agent) string { return string(a.State) },
			query.Type:      func(a *Agent) string { return string(a.Type) },
			query.Instance:  func(a *Agent) string { return string(a.InstanceID) },
			query.Attention: func(a *Agent) string { return string(a.Cause) },
			query.LabelText: func(a *Agent) string { return a.Labels.String() },
			query.Cordoned:  func(a *Agent) string { return query.YesIf(a.Cordon != nil) },
		},
		Quantity: map[query.Name]func(*Agent) query.Quantity{
			query.Active:   func(a *Agent) query.Quantity { return query.Fixed(a.Active) },
			query.Capacity: func(a *Agent) query.Quantity { return query.FixedIf(!a.Unsized, int64(a.MaxSessions)) },
			query.Free: func(a *Agent) query.Quantity {
				return query.FixedIf(!a.Unsized, max(int64(a.MaxSessions)-int64(a.Active), 0))
			},
			query.Replicas: func(a *Agent) query.Quantity { return query.Fixed(a.Replicas) },
			query.Ended:    func(a *Agent) query.Quantity { return query.Fixed(a.Recent.Ended) },
			query.Failure: func(a *Agent) query.Quantity {
				return query.FixedIf(a.Recent.Ended > 0, float64(100*a.Recent.Failed)/float64(max(a.Recent.Ended, 1)))
			},
			query.Cost:      agentCost,
			query.P50:       func(a *Agent) query.Quantity { return query.FixedIf(a.Recent.P95MS > 0, a.Recent.P50MS) },
			query.P95:       func(a *Agent) query.Quantity { return query.FixedIf(a.Recent.P95MS > 0, a.Recent.P95MS) },
			query.Age:       func(a *Agent) query.Quantity { return query.Since(a.Since, true) },
			query.Heartbeat: func(a *Agent) query.Quantity { return query.Since(a.LastHeartbeat, a.Online) },
		},
	},
}

func rankAgent(a *Agent, key sortKey) sortKey {
	switch {
	case a.Cause != "", !a.Online && a.Note != "": // the work of that one needs attention
	case !a.Online:
		key.group = 4
	case a.Type == wire.Worker:
		key.group = 1
	case a.Type == wire.Primary:
		key.group = 2
	default:
		key.group = 3
	}
	return key
}

var pluginKind = kind[PluginRow]{
	schema: query.Plugins,
	rows:   func(f *Fleet) *store[PluginRow] { return &f.plugins.store },
	tie: func(p *PluginRow) sortKey {
		return sortKey{name: collated(p.Agent) + "\x00" + collated(p.Name), serial: int64(p.Registration)}
	},
	rank: func(p *PluginRow, key sortKey) sortKey {
		key.group = int8(min(locationRank(p.State), locationRank(wire.LocationUnreported)))
		return key
	},
	reader: query.Reader[PluginRow]{
		Labels: func(p *PluginRow) map[string]string { return p.Labels },
		Text: map[query.Name]func(*PluginRow) string{
			query.Agent:     func(p *PluginRow) string { return string(p.Agent) },
			query.Location:  func(p *PluginRow) string { return string(p.Name) },
			query.State:     func(p *PluginRow) string { return string(p.State) },
			query.Instance:  func(p *PluginRow) string { return string(p.InstanceID) },
			query.LabelText: func(p *PluginRow) string { return p.Labels.String() },
			query.Plugin: func(p *PluginRow) string {
				return joined(p.Plugins, func(p wire.Plugin) string { return string(p.Name) })
			},
			query.ErrorText: func(p *PluginRow) string { return joined(p.Plugins, func(p wire.Plugin) string { return p.Error }) },
			query.Profile: func(p *PluginRow) string {
				return joined(p.Profiles, func(p wire.ProfileName) string { return string(p) })
			},
		},
		Quantity: map[query.Name]func(*PluginRow) query.Quantity{
			query.Requested: func(p *PluginRow) query.Quantity { return query.Fixed(p.Requested) },
			query.Applied:   func(p *PluginRow) query.Quantity { return query.Fixed(p.Applied) },
			query.Waiting:   func(p *PluginRow) query.Quantity { return query.Fixed(len(p.Waiting)) },
			query.Took: func(p *PluginRow) query.Quantity {
				var total int64
				for _, plugin := range p.Plugins {
					total += plugin.DurationMS
				}
				return query.FixedIf(len(p.Plugins) > 0, total)
			},
		},
	},
}

func joined[T any](items []T, text func(T) string) string {
	var texts []string
	for _, item := range items {
		if s := text(item); s != "" {
			texts = append(texts, s)
		}
	}
	return strings.Join(texts, ", ")
}

var eventKind = kind[Event]{
	schema: query.Events,
	rows:   func(f *Fleet) *store[Event] { return &f.events.store },
	tie:    func(e *Event) sortKey { return sortKey{serial: int64(e.Seq)} },
	rank:   func(_ *Event, key sortKey) sortKey { return key },
	reader: query.Reader[Event]{
		Text: map[query.Name]func(*Event) string{
			query.Event:    func(e *Event) string { return string(e.Kind) },
			query.ID:       func(e *Event) string { return string(e.ID) },
			query.State:    func(e *Event) string { return string(e.State) },
			query.From:     func(e *Event) string { return string(cmp.Or(e.From, e.Agent).In(e.Namespace)) },
			query.To:       func(e *Event) string { return string(e.To.In(e.Namespace)) },
			query.FromID:   func(e *Event) string { return string(cmp.Or(e.From, e.Agent)) },
			query.ToID:     func(e *Event) string { return string(e.To) },
			query.Instance: func(e *Event) string { return string(e.InstanceID) },
			query.Type:     func(e *Event) string { return string(e.Type) },
			query.Message:  func(e *Event) string { return e.Text },
		},
		Quantity: map[query.Name]func(*Event) query.Quantity{
			query.Age:       func(e *Event) query.Quantity { return query.Since(e.At, true) },
			query.Admission: func(e *Event) query.Quantity { return query.Fixed(e.Admission) },
		},
	},
}
