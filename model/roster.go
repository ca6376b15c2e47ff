package model

import (
	"maps"
	"slices"

	"inflight/model/wire"
)

// workload is what a stock hub's roster says of all the replicas with one name.
type workload struct {
	active  int
	earlier int // of those, how many have no row
	// ceiling is the most work that can have begun before we connected. A roster may arrive ahead of
	// the events of the work that it counts, and that work must not be shown as earlier.
	ceiling int
}

func (f *Fleet) applyPresence(e *wire.Event) {
	name := e.Agent.In(e.Namespace)
	at := f.stockAgent(name, e.InstanceID, nil)
	agentType := e.Type
	switch {
	case e.Kind == wire.EventDeregistered && at != noSlot:
		agentType = f.agents.rows[at].Type
		f.removeAgent(at)
	case e.Kind == wire.EventRegistered && at == noSlot:
		row := f.newStockAgent(name)
		row.Type, row.InstanceID, row.Labels, row.Since, row.Unsized = e.Type, e.InstanceID, e.Labels, e.At, true
		f.putAgent(row)
	}
	f.log(Event{At: e.At, Namespace: e.Namespace, Kind: e.Kind, Agent: e.Agent, Type: agentType, InstanceID: e.InstanceID, Text: wire.Text(e.Reason)})
}

func (f *Fleet) newStockAgent(name wire.AgentName) *Agent {
	f.stock.registration++
	return &Agent{Agent: wire.Agent{AgentKey: wire.AgentKey{Name: name, Registration: f.stock.registration}, Online: true}}
}

// stockAgent returns the oldest row of an instance that is not taken: instance ids need not be unique.
func (f *Fleet) stockAgent(name wire.AgentName, instance wire.InstanceID, taken map[wire.AgentKey]bool) slot {
	for _, at := range f.agents.byName[name] {
		if row := f.agents.rows[at]; row.InstanceID == instance && !taken[row.AgentKey] {
			return at
		}
	}
	return noSlot
}

func (f *Fleet) applyRoster(roster *wire.Roster) {
	f.assumeStock(roster.Namespace)
	f.setJudged()
	active := f.matchAgentsToRoster(roster)
	f.checkForDroppedTail(active)
	f.loseFinished(active)
	f.countEarlier(active)
	f.stock.rosters++
	f.stock.trusted = true
	f.goLive()
}

// matchAgentsToRoster makes the agents' rows equal to the roster, and returns the active work of each name.
func (f *Fleet) matchAgentsToRoster(roster *wire.Roster) map[wire.AgentName]int {
	active := make(map[wire.AgentName]int, len(roster.Agents))
	listed := make(map[wire.AgentKey]bool, len(roster.Agents))
	for _, seat := range roster.Agents {
		active[seat.Name] += int(seat.Active)
		var row *Agent
		if at := f.stockAgent(seat.Name, seat.InstanceID, listed); at == noSlot {
			row = f.newStockAgent(seat.Name)
		} else if old := f.agents.rows[at]; sameSeat(old, seat) {
			listed[old.AgentKey] = true
			continue
		} else {
			row = &Agent{Agent: old.Agent}
		}
		row.Type, row.Seat, listed[row.AgentKey] = seat.Type, seat.Seat, true
		f.putAgent(row)
	}
	for at, row := range f.agents.all() {
		if !listed[row.AgentKey] {
			f.removeAgent(at)
		}
	}
	return active
}

func sameSeat(row *Agent, seat wire.RosterAgent) bool {
	return !row.Unsized && row.Type == seat.Type && row.Active == seat.Active && row.MaxSessions == seat.MaxSessions && maps.Equal(row.Labels, seat.Labels)
}

// checkForDroppedTail notices that the last events of a burst were dropped, which no later number may ever show.
// A roster that overtook events is soon followed by them; one that stays at odds with the rows is right.
func (f *Fleet) checkForDroppedTail(active map[wire.AgentName]int) {
	switch s, now := &f.stock, f.clock.arrival().UnixMilli(); {
	case !s.trusted || !f.rosterDisagrees(active):
		s.disagreesSince = 0
	case s.disagreesSince == 0:
		s.disagreesSince = now
	case now-s.disagreesSince >= lateEventGrace.Milliseconds():
		s.disagreesSince = 0
		f.missedEvents("the roster shows that the hub dropped events")
	}
}

// rosterDisagrees reports whether some worker has more or less work than the events can account for.
func (f *Fleet) rosterDisagrees(active map[wire.AgentName]int) bool {
	for name := range f.delegations.byWorker {
		if verified, _ := f.liveRows(name); verified > active[name] {
			return true
		}
	}
	for name, n := range active {
		if _, all := f.liveRows(name); n > all+f.stock.workers[name].ceiling {
			return true
		}
	}
	return false
}

func (f *Fleet) liveRows(worker wire.AgentName) (verified, all int) {
	for _, at := range f.delegations.byWorker[worker] {
		addIf(&verified, 1, !f.delegations.rows[at].Unverified)
		all++
	}
	return verified, all
}

// loseFinished ends the unverified rows that the roster shows to be over. A verified row is left for its event.
func (f *Fleet) loseFinished(active map[wire.AgentName]int) {
	if f.counts.Unverified == 0 {
		return
	}
	// A roster can overtake events, so a row that is open now may already be missing from it.
	// But one that was open before the last roster and still is, was surely counted in that one.
	spanning := map[wire.AgentName]int{}
	for at, row := range f.delegations.all() {
		if o := f.stock.origin(at); o != nil && row.State.Live() && !row.Unverified && o.rosters < f.stock.rosters {
			spanning[row.worker()]++
		}
	}
	for at, row := range f.delegations.all() {
		if !row.Unverified {
			continue
		}
		_, initiatorPresent := active[row.From.In(row.Namespace)]
		switch name := row.worker(); {
		case active[name] == 0, f.stock.trusted && spanning[name] >= f.stock.workers[name].active:
			f.lose(at, "its worker no longer runs it")
		case !initiatorPresent:
			f.lose(at, "its initiator has left")
		}
	}
}

func (f *Fleet) countEarlier(active map[wire.AgentName]int) {
	before := f.stock.workers
	f.stock.workers, f.counts.Earlier = map[wire.AgentName]workload{}, 0
	for _, name := range slices.Sorted(maps.Keys(active)) {
		w := workload{active: active[name], ceiling: active[name]}
		if f.stock.trusted {
			w.ceiling = min(w.ceiling, before[name].ceiling)
		}
		_, rows := f.liveRows(name)
		w.earlier = min(max(w.active-rows, 0), w.ceiling)
		if w.active > 0 {
			f.stock.workers[name] = w
		}
		f.counts.Earlier += w.earlier
		if w.earlier != before[name].earlier {
			f.touchReplicas(name)
		}
	}
}

// endEarlier notes the ending of work whose start was not seen.
func (f *Fleet) endEarlier(name wire.AgentName) {
	if w := f.stock.workers[name]; w.earlier > 0 {
		w.earlier--
		f.stock.workers[name] = w
		f.counts.Earlier--
		f.touchReplicas(name)
	}
}
