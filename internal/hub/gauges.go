package hub

import (
	"inflight/internal/metrics"
	"inflight/model/wire"
)

// gauges reads the hub for one scrape.
func (h *Hub) gauges() metrics.Gauges {
	now := h.clock.Now()
	g := metrics.Gauges{InFlightLimit: h.config().MaxInflightDelegations, SweptAgo: now.Sub(*h.swept.Load()), History: h.historyHealth()}
	snapshots := map[*namespace]*wire.Changes{}
	watchers := map[*namespace]int{}
	h.update(func() {
		g.Draining, g.ConfigError = h.draining, h.configError != ""
		for _, ns := range h.namespaces {
			snapshots[ns] = ns.snapshotLocked(ns.statusLocked(g.History))
			for _, o := range ns.observers {
				if o.watch != nil {
					watchers[ns]++
				}
			}
		}
	})
	for ns, snapshot := range snapshots {
		part := metrics.Namespace{Name: ns.name, Agents: snapshot.Agents, Live: map[wire.State]int{}, Watchers: watchers[ns], WatcherLag: h.publisher.lag(ns, now)}
		for i := range snapshot.Delegations {
			part.Live[snapshot.Delegations[i].State]++
		}
		g.Namespaces = append(g.Namespaces, part)
	}
	return g
}
