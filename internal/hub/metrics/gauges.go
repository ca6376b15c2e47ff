package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"inflight/model/wire"
)

// Gauges is a hub's state at one scrape.
type Gauges struct {
	Boot          wire.BootID
	Namespaces    []Namespace
	InFlightLimit int
	QueueLimit    int
	Draining      bool
	ConfigError   bool
	NotifyFailing bool
	SweptAgo      time.Duration
	History       wire.HistoryHealth
}

// Namespace is one namespace's part of [Gauges].
type Namespace struct {
	Name         wire.Namespace
	Snapshot     *wire.Changes // as a new watcher would get it, but without queued work
	Queued       int
	OldestQueued time.Duration
	Watchers     int
	WatcherLag   time.Duration
}

const unknownLocation wire.LocationState = "unknown"

var (
	agentTypes     = []wire.AgentType{wire.Primary, wire.Worker, wire.Observer}
	liveStates     = []wire.State{wire.StateWaiting, wire.StateRunning, wire.StateHeld}
	locationStates = []wire.LocationState{
		wire.LocationActivating, wire.LocationReady, wire.LocationDegraded, wire.LocationFailed, wire.LocationEvicted, wire.LocationUnreported, unknownLocation,
	}
)

func (g Gauges) collect(s scrape) {
	collectStore(s, true, g.History.Error != "", g.History.ActiveHub, g.History.ActiveSince)
	gauge(s, "delegations_in_flight_limit", "The hub's max_inflight_delegations.", g.InFlightLimit)
	gauge(s, "delegations_queued_limit", "The hub's max_queued_delegations.", g.QueueLimit)
	flag(s, "draining", "1 while the hub shuts down.", g.Draining)
	flag(s, "config_refused", "1 while the last edit of the configuration is refused.", g.ConfigError)
	flag(s, "notifications_failing", "1 while notifications are not getting through.", g.NotifyFailing)
	gauge(s, "sweep_age_seconds", "Time since leases and deadlines were last checked.", g.SweptAgo.Seconds())
	flag(s, "history_persistent", "1 when the hub has a store.", g.History.Persistent)
	s.send(prometheus.CounterValue, "history_dropped_total", "Records and notes that history has dropped.", float64(g.History.Dropped))
	for _, ns := range g.Namespaces {
		s := s.with("namespace", string(ns.Name))
		collectAgents(s, ns.Snapshot.Agents)
		collectLocations(s, ns.Snapshot.Agents)
		collectLive(s, ns.Snapshot.Delegations)
		collectAttention(s, g.Boot, ns)
		gauge(s, "delegations_queued", "Delegations that wait for a worker.", ns.Queued)
		gauge(s, "queue_oldest_age_seconds", "How long the oldest queued delegation has waited.", ns.OldestQueued.Seconds())
		gauge(s, "watchers", "Observers that watch.", ns.Watchers)
		gauge(s, "watcher_lag_seconds", "How long the slowest watcher has been behind.", ns.WatcherLag.Seconds())
	}
}

func collectLive(s scrape, rows []wire.Delegation) {
	counts, away := map[wire.State]int{}, 0
	for i := range rows {
		counts[rows[i].State]++
		if rows[i].State.Live() && !rows[i].WorkerAwayUntil.IsZero() {
			away++
		}
	}
	gauge(s, "delegations_worker_away", "Live delegations whose worker has lost its link and may come back.", away)
	gaugeBy(s, "delegations_in_flight", "Live delegations that have a worker, by state.", "state", liveStates, counts)
}

func collectAgents(s scrape, agents []wire.Agent) {
	online, offline := map[wire.AgentType]int{}, map[wire.AgentType]int{}
	cordoned, slots := 0, 0
	for i := range agents {
		a := &agents[i]
		if !a.Online {
			offline[a.Type]++
			continue
		}
		online[a.Type]++
		if a.Cordon != nil {
			cordoned++
		} else if a.Type == wire.Worker {
			slots += int(a.MaxSessions)
		}
	}
	for state, counts := range map[string]map[wire.AgentType]int{"online": online, "offline": offline} {
		gaugeBy(s.with("state", state), "agents", "Connections by type, and configured identities that have none.", "type", agentTypes, counts)
	}
	gauge(s, "workers_cordoned", "Connected workers that are cordoned.", cordoned)
	gauge(s, "worker_slots", "Capacity of the connected workers that are not cordoned.", slots)
}

func collectLocations(s scrape, agents []wire.Agent) {
	counts := map[wire.LocationState]int{}
	for i := range agents {
		switch a := &agents[i]; {
		case a.Readiness != nil:
			for _, l := range a.Readiness.Locations {
				if slices.Contains(locationStates, l.State) {
					counts[l.State]++
				} else {
					counts[unknownLocation]++ // a worker's own word must not become a label
				}
			}
		case a.Online && a.Type == wire.Worker:
			counts[wire.LocationUnreported]++
		}
	}
	gaugeBy(s, "locations", "Locations of connected workers, by plugin readiness.", "state", locationStates, counts)
}
