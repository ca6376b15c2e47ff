package model

import (
	"cmp"
	"slices"

	"inflight/model/wire"
)

var unreported = []wire.Location{{Name: wire.DefaultLocation, State: wire.LocationUnreported}}

func locationsOf(a *Agent) []wire.Location {
	switch {
	case a == nil || !a.Online || a.Type != wire.Worker:
		return nil
	case a.Readiness == nil || len(a.Readiness.Locations) == 0:
		return unreported
	}
	return a.Readiness.Locations
}

// syncPlugins makes an agent's plugin rows follow its record. Either side may be nil.
func (f *Fleet) syncPlugins(old, agent *Agent) {
	locations := locationsOf(agent)
	for _, was := range locationsOf(old) {
		if !slices.ContainsFunc(locations, func(l wire.Location) bool { return l.Name == was.Name }) {
			if at, row := f.plugins.find(PluginKey{old.AgentKey, was.Name}); row != nil {
				f.plugins.remove(row.Key(), at)
			}
		}
	}
	for _, location := range locations {
		row := &PluginRow{Agent: agent.Name, Registration: agent.Registration, InstanceID: agent.InstanceID, Labels: agent.Labels, Location: location}
		at, known := f.plugins.find(row.Key())
		if known == nil {
			at = f.plugins.reserve(row.Key())
		}
		f.plugins.set(at, row)
	}
}

// barrierOf returns the location whose plugins a live delegation waits on, or the zero key.
func barrierOf(d *Delegation) PluginKey {
	if d.Phase != wire.PhasePlugins {
		return PluginKey{}
	}
	return PluginKey{wire.AgentKey{Name: d.worker(), Registration: d.ServedBy}, cmp.Or(d.Location, wire.DefaultLocation)}
}

func (f *Fleet) touchBarrier(key PluginKey) {
	if at, row := f.plugins.find(key); row != nil {
		f.plugins.touch(at)
	}
}

func (f *Fleet) showPlugins(row *PluginRow) PluginRow {
	shown := *row
	shown.Unverified = f.pausedAt != 0
	for _, at := range f.delegations.byWorker[row.Agent] {
		if work := f.delegations.rows[at]; barrierOf(work) == row.Key() {
			shown.Waiting = append(shown.Waiting, work.Ref)
		}
	}
	slices.SortFunc(shown.Waiting, func(a, b wire.Ref) int { return cmp.Compare(a.Admission, b.Admission) })
	return shown
}

// PluginRow returns the row with this key.
func (f *Fleet) PluginRow(key PluginKey) (PluginRow, bool) {
	if _, row := f.plugins.find(key); row != nil {
		return f.showPlugins(row), true
	}
	return PluginRow{}, false
}
