package metrics

import (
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

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, labels, nil)
}

var (
	agentsDesc    = gauge("agents", "Connections by type, and configured identities that have none.", "namespace", "type", "state")
	cordonedDesc  = gauge("workers_cordoned", "Connected workers that are cordoned.", "namespace")
	slotsDesc     = gauge("worker_slots", "Capacity of the connected workers that are not cordoned.", "namespace")
	locationsDesc = gauge("locations", "Locations of connected workers, by plugin readiness.", "namespace", "state")
	liveDesc      = gauge("delegations_in_flight", "Live delegations that have a worker, by state.", "namespace", "state")
	queuedDesc    = gauge("delegations_queued", "Delegations that wait for a worker.", "namespace")
	queueAgeDesc  = gauge("queue_oldest_age_seconds", "How long the oldest queued delegation has waited.", "namespace")
	awayDesc      = gauge("delegations_worker_away", "Live delegations whose worker has lost its link and may come back.", "namespace")
	watchersDesc  = gauge("watchers", "Observers that watch.", "namespace")
	lagDesc       = gauge("watcher_lag_seconds", "How long the slowest watcher has been behind.", "namespace")

	limitDesc    = gauge("delegations_in_flight_limit", "The hub's max_inflight_delegations.")
	queueMaxDesc = gauge("delegations_queued_limit", "The hub's max_queued_delegations.")
	drainingDesc = gauge("draining", "1 while the hub shuts down.")
	configDesc   = gauge("config_refused", "1 while the last edit of the configuration is refused.")
	notifyDesc   = gauge("notifications_failing", "1 while notifications are not getting through.")
	sweptDesc    = gauge("sweep_age_seconds", "Time since leases and deadlines were last checked.")
	enabledDesc  = gauge("history_persistent", "1 when the hub has a store.")
	failingDesc  = gauge("history_failing", "1 while the store cannot be written.")
	droppedDesc  = gauge("history_dropped_total", "Records and notes that history has dropped.")
)

var locationStates = []wire.LocationState{
	wire.LocationActivating, wire.LocationReady, wire.LocationDegraded, wire.LocationFailed, wire.LocationEvicted, wire.LocationUnreported,
}

type collector func() Gauges

// Describe sends nothing, which registers the collector without reading the hub.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (read collector) Collect(out chan<- prometheus.Metric) {
	g := read()
	collectActive(out, true, g.History.ActiveHub, g.History.ActiveSince)
	out <- level(limitDesc, g.InFlightLimit)
	out <- level(queueMaxDesc, g.QueueLimit)
	out <- flag(drainingDesc, g.Draining)
	out <- flag(configDesc, g.ConfigError)
	out <- flag(notifyDesc, g.NotifyFailing)
	out <- level(sweptDesc, g.SweptAgo.Seconds())
	out <- flag(enabledDesc, g.History.Persistent)
	out <- flag(failingDesc, g.History.Error != "")
	out <- prometheus.MustNewConstMetric(droppedDesc, prometheus.CounterValue, float64(g.History.Dropped))
	for _, ns := range g.Namespaces {
		name := string(ns.Name)
		collectAgents(out, name, ns.Snapshot.Agents)
		collectLocations(out, name, ns.Snapshot.Agents)
		collectLive(out, name, ns.Snapshot.Delegations)
		collectAttention(out, g.Boot, ns)
		out <- level(queuedDesc, ns.Queued, name)
		out <- level(queueAgeDesc, ns.OldestQueued.Seconds(), name)
		out <- level(watchersDesc, ns.Watchers, name)
		out <- level(lagDesc, ns.WatcherLag.Seconds(), name)
	}
}

func collectLive(out chan<- prometheus.Metric, ns string, rows []wire.Delegation) {
	counts, away := map[wire.State]int{}, 0
	for i := range rows {
		counts[rows[i].State]++
		if rows[i].State.Live() && !rows[i].WorkerAwayUntil.IsZero() {
			away++
		}
	}
	out <- level(awayDesc, away, ns)
	for _, state := range []wire.State{wire.StateWaiting, wire.StateRunning, wire.StateHeld} {
		out <- level(liveDesc, counts[state], ns, string(state))
	}
}

func collectAgents(out chan<- prometheus.Metric, ns string, agents []wire.Agent) {
	online, offline := map[wire.AgentType]int{}, map[wire.AgentType]int{}
	cordoned, slots := 0, 0
	for i := range agents {
		a := &agents[i]
		if !a.Online {
			offline[a.Type]++
			continue
		}
		if online[a.Type]++; a.Cordon != nil {
			cordoned++
		} else if a.Type == wire.Worker {
			slots += int(a.MaxSessions)
		}
	}
	for _, role := range []wire.AgentType{wire.Primary, wire.Worker, wire.Observer} {
		out <- level(agentsDesc, online[role], ns, string(role), "online")
		out <- level(agentsDesc, offline[role], ns, string(role), "offline")
	}
	out <- level(cordonedDesc, cordoned, ns)
	out <- level(slotsDesc, slots, ns)
}

func collectLocations(out chan<- prometheus.Metric, ns string, agents []wire.Agent) {
	counts, total := map[wire.LocationState]int{}, 0
	for i := range agents {
		switch a := &agents[i]; {
		case a.Readiness != nil:
			for _, l := range a.Readiness.Locations {
				counts[l.State]++
				total++
			}
		case a.Online && a.Type == wire.Worker:
			counts[wire.LocationUnreported]++
			total++
		}
	}
	for _, state := range locationStates {
		out <- level(locationsDesc, counts[state], ns, string(state))
		total -= counts[state]
	}
	out <- level(locationsDesc, total, ns, "unknown") // a worker's own word must not become a label
}

func level[N int | float64](desc *prometheus.Desc, value N, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
}

func flag(desc *prometheus.Desc, set bool) prometheus.Metric {
	if set {
		return level(desc, 1)
	}
	return level(desc, 0)
}
