package hub

import (
	"inflight/internal/hub/metrics"
	"inflight/model/wire"
)

// gauges reads the hub for one scrape.
func (h *Hub) gauges() metrics.Gauges {
	now := h.clock.Now()
	g := metrics.Gauges{Boot: h.boot, InFlightLimit: h.config().MaxInflightDelegations, SweptAgo: now.Sub(*h.swept.Load()), QueueLimit: h.config().MaxQueuedDelegations}
	g.NotifyFailing = h.notifier.IsFailing()
	lags := h.publisher.lags(now)
	h.update(func() {
		g.Draining, g.ConfigError, g.History = h.draining, h.configError != "", h.healthLocked()
		for _, ns := range h.namespaces {
			snapshot := &wire.Changes{Now: wire.At(now), Synced: true, Status: new(ns.statusLocked(g.History)), Agents: ns.allAgentsLocked(), Notes: ns.notes.all()}
			part := metrics.Namespace{Name: ns.name, Snapshot: snapshot, WatcherLag: lags[ns]}
			for _, r := range ns.work.Records() {
				if !r.Queued {
					snapshot.Delegations = append(snapshot.Delegations, r.Delegation)
					continue
				}
				part.Queued++
				part.OldestQueued = max(part.OldestQueued, now.Sub(r.Started.Time))
			}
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
