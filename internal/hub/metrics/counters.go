package metrics

import (
	"time"

	"golang.org/x/text/currency"

	"inflight/internal/hub/work"
	"inflight/model/wire"
)

// Talking is counted with the acts, although on the wire it is not one.
const (
	ActMessage  wire.ActKind = "message"
	ActFollowUp wire.ActKind = "follow-up"
)

var (
	statuses = []wire.Status{wire.Completed, wire.Failed, wire.Timeout, wire.Cancelled, wire.TargetDisconnected}
	actKinds = []wire.ActKind{wire.ActCancel, wire.ActApprove, wire.ActDeny, wire.ActCordon, wire.ActUncordon, ActMessage, ActFollowUp}
)

// Counters count what happens in one namespace.
type Counters struct {
	all *Metrics
	ns  string
}

// Counters returns a namespace's counters, with every series at zero so that its first rise shows in a rate.
func (m *Metrics) Counters(namespace wire.Namespace) *Counters {
	ns := string(namespace)
	m.admitted.WithLabelValues(ns)
	m.duration.WithLabelValues(ns)
	m.toolCalls.WithLabelValues(ns)
	m.tokens.WithLabelValues(ns)
	m.costUnknown.WithLabelValues(ns)
	m.cost.WithLabelValues(ns, currency.USD.String()) // the usual one
	for _, status := range statuses {
		m.ended.WithLabelValues(ns, string(status))
	}
	for _, cause := range work.Causes {
		m.refused.WithLabelValues(ns, string(cause))
	}
	for _, kind := range actKinds {
		m.acted.WithLabelValues(ns, string(kind))
	}
	return &Counters{m, ns}
}

// Admitted counts an admission.
func (c *Counters) Admitted() { c.all.admitted.WithLabelValues(c.ns).Inc() }

// Ended counts an ending.
func (c *Counters) Ended(status wire.Status, after time.Duration) {
	c.all.ended.WithLabelValues(c.ns, string(status)).Inc()
	c.all.duration.WithLabelValues(c.ns).Observe(after.Seconds())
}

// Refused counts a refusal.
func (c *Counters) Refused(cause work.Cause) {
	c.all.refused.WithLabelValues(c.ns, string(cause)).Inc()
}

// Acted counts an operator's act.
func (c *Counters) Acted(kind wire.ActKind) { c.all.acted.WithLabelValues(c.ns, string(kind)).Inc() }

// Spent counts what a delegation has used between two of its reports.
func (c *Counters) Spent(before, after *wire.Activity) {
	c.all.toolCalls.WithLabelValues(c.ns).Add(float64(max(after.ToolCalls, before.ToolCalls) - before.ToolCalls))
	c.all.tokens.WithLabelValues(c.ns).Add(float64(max(after.Usage.Tokens, before.Usage.Tokens) - before.Usage.Tokens))
	rise := after.Usage.Cost
	if after.Usage.Currency == before.Usage.Currency {
		rise -= before.Usage.Cost
	}
	if rise > 0 && isoCode(after.Usage) != "" {
		c.all.cost.WithLabelValues(c.ns, isoCode(after.Usage)).Add(rise)
	}
}

// Ran counts the ending of a delegation that had a worker.
func (c *Counters) Ran(usage wire.Usage) {
	if isoCode(usage) == "" {
		c.all.costUnknown.WithLabelValues(c.ns).Inc()
	}
}

// isoCode returns "" for anything but a currency of ISO 4217, which bounds the series that a peer can add.
func isoCode(u wire.Usage) string {
	if unit, err := currency.ParseISO(u.Currency); err == nil && u.Cost > 0 {
		return unit.String()
	}
	return ""
}
