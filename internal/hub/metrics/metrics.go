// Package metrics serves a hub's state to Prometheus.
//
// Gauges are read only when scraped. Every label's values come from the hub's configuration or
// from a fixed list, so no peer can add a series.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	prefix     = "inflight_"
	maxScrapes = 4
)

// Metrics is one hub's registry.
type Metrics struct {
	registry                        *prometheus.Registry
	admitted, ended, refused, acted *prometheus.CounterVec
	duration                        *prometheus.HistogramVec

	toolCalls, tokens, cost, costUnknown *prometheus.CounterVec // what agents say that they have used
}

func newRegistry(own collector) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(own, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// New returns metrics that call read for each scrape.
func New(read func() Gauges) *Metrics {
	registry := newRegistry(func(s scrape) { read().collect(s) })
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	return &Metrics{
		registry: registry,
		admitted: counter("delegations_admitted_total", "Delegations admitted.", "namespace"),
		ended:    counter("delegations_ended_total", "Delegations ended, by status.", "namespace", "status"),
		refused:  counter("delegations_refused_total", "Delegations refused, by cause.", "namespace", "cause"),
		acted:    counter("operator_acts_total", "Acts of operators that took effect.", "namespace", "act"),
		duration: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Name:    prefix + "delegation_duration_seconds",
			Help:    "Time from admission to ending.",
			Buckets: []float64{0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 14400, 28800, 86400},
		}, []string{"namespace"}),
		toolCalls:   counter("tool_calls_total", "Tool calls that agents made.", "namespace"),
		tokens:      counter("tokens_total", "Tokens that agents reported.", "namespace"),
		cost:        counter("cost_total", "Cost that agents reported, by currency.", "namespace", "currency"),
		costUnknown: counter("delegations_cost_unknown_total", "Delegations that ran, and ended with no cost in a known currency.", "namespace"),
	}
}

// Handler serves a scrape.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}
