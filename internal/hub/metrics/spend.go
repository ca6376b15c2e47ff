package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/text/currency"

	"inflight/model/wire"
)

// spendMetrics count what agents say that they have used.
type spendMetrics struct{ toolCalls, tokens, cost, costUnknown *prometheus.CounterVec }

func newSpendMetrics(registry *prometheus.Registry) spendMetrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	return spendMetrics{
		toolCalls:   counter("tool_calls_total", "Tool calls that agents made.", "namespace"),
		tokens:      counter("tokens_total", "Tokens that agents reported.", "namespace"),
		cost:        counter("cost_total", "Cost that agents reported, by currency.", "namespace", "currency"),
		costUnknown: counter("delegations_cost_unknown_total", "Delegations that ran, and ended with no cost in a known currency.", "namespace"),
	}
}

// spendCounters are those of one namespace.
type spendCounters struct {
	toolCalls, tokens, costUnknown prometheus.Counter
	cost                           *prometheus.CounterVec // by currency
}

func (m spendMetrics) of(ns wire.Namespace) spendCounters {
	m.cost.WithLabelValues(string(ns), currency.USD.String()) // the usual one starts at zero, so that its first rise shows in a rate
	return spendCounters{
		toolCalls: m.toolCalls.WithLabelValues(string(ns)), tokens: m.tokens.WithLabelValues(string(ns)),
		costUnknown: m.costUnknown.WithLabelValues(string(ns)), cost: m.cost.MustCurryWith(prometheus.Labels{"namespace": string(ns)}),
	}
}

// isoCode returns "" for anything but a currency of ISO 4217, which bounds the series that a peer can add.
func isoCode(u wire.Usage) string {
	if unit, err := currency.ParseISO(u.Currency); err == nil && u.Cost > 0 {
		return unit.String()
	}
	return ""
}

// Spent counts what a delegation has used between two of its reports.
func (c *Counters) Spent(before, after *wire.Activity) {
	if c == nil {
		return
	}
	c.spend.toolCalls.Add(float64(max(after.ToolCalls, before.ToolCalls) - before.ToolCalls))
	c.spend.tokens.Add(float64(max(after.Usage.Tokens, before.Usage.Tokens) - before.Usage.Tokens))
	rise := after.Usage.Cost
	if after.Usage.Currency == before.Usage.Currency {
		rise -= before.Usage.Cost
	}
	if rise > 0 && isoCode(after.Usage) != "" {
		c.spend.cost.WithLabelValues(isoCode(after.Usage)).Add(rise)
	}
}

// Ran counts the ending of a delegation that had a worker.
func (c *Counters) Ran(usage wire.Usage) {
	if c != nil && isoCode(usage) == "" {
		c.spend.costUnknown.Inc()
	}
}
