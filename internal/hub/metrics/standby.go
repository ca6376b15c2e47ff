package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"inflight/model/wire"
)

var (
	activeDesc      = gauge("hub_active", "1 on the hub that serves, and 0 on a standby.")
	activeSinceDesc = gauge("hub_active_since_timestamp_seconds", "When the active hub took the PostgreSQL store, as this hub last saw.", "hub")
)

// Standby is a standby's state at one scrape.
type Standby struct {
	ActiveHub   string // empty while it does not know of one
	ActiveSince wire.Time
}

type standbyCollector func() Standby

func (standbyCollector) Describe(chan<- *prometheus.Desc) {}

func (read standbyCollector) Collect(out chan<- prometheus.Metric) {
	s := read()
	collectActive(out, false, s.ActiveHub, s.ActiveSince)
	out <- flag(failingDesc, s.ActiveHub == "")
}

func collectActive(out chan<- prometheus.Metric, active bool, hub string, since wire.Time) {
	out <- flag(activeDesc, active)
	if hub != "" {
		out <- prometheus.MustNewConstMetric(activeSinceDesc, prometheus.GaugeValue, float64(since.Unix()), hub)
	}
}

// StandbyHandler serves the scrapes of a standby, which has no fleet to count.
func StandbyHandler(read func() Standby) http.Handler {
	return (&Metrics{registry: newRegistry(standbyCollector(read))}).Handler()
}
