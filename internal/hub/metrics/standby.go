package metrics

import (
	"net/http"

	"inflight/model/wire"
)

// Standby is a standby's state at one scrape.
type Standby struct {
	ActiveHub   string // empty while it does not know of one
	ActiveSince wire.Time
}

// StandbyHandler serves the scrapes of a standby, which has no fleet to count.
func StandbyHandler(read func() Standby) http.Handler {
	registry := newRegistry(func(s scrape) {
		state := read()
		collectStore(s, false, state.ActiveHub == "", state.ActiveHub, state.ActiveSince)
	})
	return (&Metrics{registry: registry}).Handler()
}

// collectStore sends the gauges that a standby shares with the active hub.
func collectStore(s scrape, active, failing bool, activeHub string, since wire.Time) {
	flag(s, "hub_active", "1 on the hub that serves, and 0 on a standby.", active)
	flag(s, "history_failing", "1 while the store cannot be written.", failing)
	if activeHub != "" {
		gauge(s.with("hub", activeHub), "hub_active_since_timestamp_seconds", "When the active hub took the PostgreSQL store, as this hub last saw.", since.Unix())
	}
}
