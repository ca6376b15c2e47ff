package hub

import (
	"inflight/internal/hub/metrics"
	"inflight/model/wire"
)

// gauges reads the hub for one scrape.
func (h *Hub) gauges() metrics.Gauges {
	now := h.clock.Now()
	g := metrics.Gauges{Boot: h.boot, InFlightLimit: h.config().MaxInflightDelegations, SweptAgo: now.Sub(*h.swept.Load()), History: h.historyHealth()}
	lags := h.publisher.lags(now)
	h.update(func() {
		g.Draining, g.ConfigError = h.draining, h.configError != ""
		for _, ns := range h.namespaces {
			part := metrics.Namespace{Name: ns.name, Snapshot: ns.snapshotLocked(ns.statusLocked(g.History)), WatcherLag: lags[ns]}
			part.Snapshot.Now, part.Snapshot.Synced = wire.At(now), true
			for _, o := range ns.observers {
				if o.watch != nil {
					part.Watchers++
				}
			}
			g.Namespaces = append(g.Namespaces, part)
		}
	})
	return g
}
