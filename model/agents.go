package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"inflight/internal/text"
	"inflight/model/wire"
)

// maxTrackedNames bounds the agents that have statistics. At the bound, departed ones lose theirs.
const maxTrackedNames = 20_000

type agents struct {
	table[wire.AgentKey, Agent]
	byName       groups[wire.AgentName]
	streaks      map[wire.AgentKey]streak // each goes with its agent
	endings      map[wire.AgentName]*series
	reviews      alarms
	unresponsive int
}

func (a *agents) clone() agents {
	c := *a
	c.table, c.byName, c.reviews = a.table.clone(), a.byName.clone(), a.reviews.clone()
	c.streaks, c.endings = maps.Clone(a.streaks), cloneWith(a.endings, (*series).clone)
	return c
}

func (a *agents) addEnding(d *Delegation) {
	name := d.worker()
	s := a.endings[name]
	if s == nil {
		if len(a.endings) >= maxTrackedNames {
			maps.DeleteFunc(a.endings, func(name wire.AgentName, _ *series) bool { return !a.byName.has(name) })
		}
		s = &series{}
		put(&a.endings, name, s)
	}
	s.add(d, agentSamples)
}

// putAgent takes a row whose record is set, and works out the rest.
func (f *Fleet) putAgent(row *Agent) {
	at, old := f.agents.find(row.AgentKey)
	if old == nil {
		at = f.agents.reserve(row.AgentKey)
		f.agents.byName.move(at, "", row.Name)
	}
	row.Namespace = f.link.Namespace
	row.State, row.Note = stateOf(&row.Agent)
	if !row.Online && f.awaitsReturn(row.Name) {
		row.Note = "its work waits for it to return"
	}
	f.replaceAgent(at, old, row)
	f.syncPlugins(old, row)
	if old == nil || old.Online != row.Online {
		f.touchReplicas(row.Name)
	}
}

// awaitsReturn reports whether a worker has live work, and its link is down.
func (f *Fleet) awaitsReturn(name wire.AgentName) bool {
	for _, at := range f.delegations.byWorker[name] {
		if f.delegations.rows[at].workerAway() {
			return true
		}
	}
	return false
}

// renoteOffline is for when [Fleet.awaitsReturn] may have changed.
func (f *Fleet) renoteOffline(name wire.AgentName) {
	if _, offline := f.agents.find(wire.AgentKey{Name: name}); offline != nil && !offline.Online {
		f.putAgent(&Agent{Agent: offline.Agent})
	}
}

func (f *Fleet) removeAgent(at slot) {
	old := f.agents.rows[at]
	f.agents.byName.move(at, old.Name, "")
	f.agents.remove(old.AgentKey, at)
	f.replaceAgent(at, old, nil)
	f.syncPlugins(old, nil)
	f.touchReplicas(old.Name)
	delete(f.agents.streaks, old.AgentKey)
	if !f.agents.byName.has(old.Name) {
		delete(f.agents.streaks, wire.AgentKey{Name: old.Name})
	}
}

func (f *Fleet) replaceAgent(at slot, old, row *Agent) {
	review, unresponsive := never, 0
	if old != nil {
		f.counts.addAgent(old, -1)
		addIf(&unresponsive, -1, old.Cause == CauseUnresponsive)
	}
	if row != nil {
		row.Cause, review = f.judgeAgent(row)
		f.counts.addAgent(row, 1)
		addIf(&unresponsive, 1, row.Cause == CauseUnresponsive)
		if row.Cause != "" && (old == nil || old.Cause == "") {
			f.raised++
		}
	}
	f.noteAgentCause(old, row)
	f.agents.reviews.set(at, review)
	f.agents.set(at, row)
	f.agents.unresponsive += unresponsive
	if unresponsive != 0 {
		for _, work := range f.delegations.byWorker[cmp.Or(row, old).Name] {
			f.review(work)
		}
	}
}

func (f *Fleet) reviewAgent(at slot) {
	old := f.agents.rows[at]
	if cause, next := f.judgeAgent(old); cause == old.Cause {
		f.agents.reviews.set(at, next)
		return
	}
	row := *old
	f.replaceAgent(at, old, &row)
}

// touchReplicas tells lists that what an agent shares with its namesakes has changed.
func (f *Fleet) touchReplicas(name wire.AgentName) {
	for _, at := range f.agents.byName[name] {
		f.agents.touch(at)
	}
}

func stateOf(a *wire.Agent) (state AgentState, note string) {
	switch {
	case !a.Online:
		return AgentOffline, ""
	case a.Cordon != nil:
		return AgentCordoned, a.Cordon.Reason
	case a.Type != wire.Worker:
		return AgentOnline, ""
	case a.Readiness != nil && a.Readiness.Draining:
		return AgentDraining, ""
	}
	state, location := worstLocation(a.Readiness)
	switch {
	case location == nil:
	case agentIs(location, wire.PluginActivating):
		note = "checking its agent"
	case agentIs(location, wire.PluginFailed):
		note = "agent"
	case state == AgentActivating:
		note = activation(location)
	case state == AgentFailed, state == AgentDegraded:
		if plugin := firstFailed(location); plugin != nil {
			note = string(plugin.Name)
		}
	default:
		note = unenforced(a.Readiness)
	}
	return state, note
}

func unenforced(readiness *wire.Readiness) string {
	for _, location := range readiness.Locations {
		if check := location.AgentCheck; check != nil && check.NotEnforced {
			return string(check.Permissions) + " not enforced"
		}
	}
	return ""
}

// Worst first. A state that this version does not know counts as unreported, never as ready.
var locationOrder = []AgentState{AgentFailed, AgentDegraded, AgentActivating, AgentUnreported, AgentReady, AgentEvicted}

func locationRank(state wire.LocationState) int {
	if rank := slices.Index(locationOrder, AgentState(state)); rank >= 0 {
		return rank
	}
	return slices.Index(locationOrder, AgentUnreported)
}

func worstLocation(readiness *wire.Readiness) (AgentState, *wire.Location) {
	if readiness == nil || len(readiness.Locations) == 0 {
		return AgentUnreported, nil
	}
	worst := &readiness.Locations[0]
	for i := range readiness.Locations {
		if location := &readiness.Locations[i]; locationRank(location.State) < locationRank(worst.State) {
			worst = location
		}
	}
	return locationOrder[locationRank(worst.State)], worst
}

func firstFailed(location *wire.Location) *wire.Plugin {
	for i := range location.Plugins {
		if plugin := &location.Plugins[i]; plugin.State == wire.PluginFailed && !plugin.Optional {
			return plugin
		}
	}
	return nil
}

// activation returns "2/3: catalog": how many plugins are ready, and the first that is still loading.
func activation(location *wire.Location) string {
	if len(location.Plugins) == 0 {
		return ""
	}
	ready, loading := 0, ""
	for _, plugin := range location.Plugins {
		if plugin.State == wire.PluginReady {
			ready++
		} else if !plugin.Optional && loading == "" {
			loading = string(plugin.Name)
		}
	}
	return fmt.Sprintf("%d/%d%s", ready, len(location.Plugins), text.Prefixed(": ", loading))
}

// measureAgent adds what depends on other rows, and on the time.
func (f *Fleet) measureAgent(row *Agent) Agent {
	a := *row
	for _, at := range f.agents.byName[a.Name] {
		addIf(&a.Replicas, 1, f.agents.rows[at].Online)
	}
	if f.agents.byName.newest(a.Name) == f.agents.index[a.AgentKey] {
		a.Earlier = f.stock.workers[a.Name].earlier // on one replica, so that the column adds up
	}
	a.Recent = f.agents.endings[a.Name].stats(f.judged)
	a.Spend = f.delegations.spending.of(a.Name)
	return a
}

func (f *Fleet) showAgent(row *Agent) Agent {
	a := f.measureAgent(row)
	a.Attention, a.Unverified = f.explainAgent(row), f.pausedAt != 0
	return a
}

// Agent returns the row with this key.
func (f *Fleet) Agent(key wire.AgentKey) (Agent, bool) {
	if _, row := f.agents.find(key); row != nil {
		return f.showAgent(row), true
	}
	return Agent{}, false
}

// Replicas returns the rows with this name, oldest first.
func (f *Fleet) Replicas(name wire.AgentName) (found []Agent) {
	for _, at := range f.agents.byName[name] {
		found = append(found, f.showAgent(f.agents.rows[at]))
	}
	slices.SortFunc(found, func(a, b Agent) int { return cmp.Compare(a.Registration, b.Registration) })
	return found
}

// Work returns the live delegations that an agent serves, oldest first. A stock hub does not say
// which replica serves, so there it is the work of them all.
func (f *Fleet) Work(key wire.AgentKey) (found []Delegation) {
	for _, at := range f.delegations.byWorker[key.Name] {
		if row := f.delegations.rows[at]; row.ServedBy == 0 || row.ServedBy == key.Registration {
			found = append(found, f.showDelegation(row))
		}
	}
	return oldestFirst(found)
}
