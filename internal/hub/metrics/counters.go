package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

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

// Counters count what happens in one namespace. A nil *Counters counts nothing.
type Counters struct {
	admitted prometheus.Counter
	duration prometheus.Observer
	ended    map[wire.Status]prometheus.Counter
	refused  map[work.Cause]prometheus.Counter
	acted    map[wire.ActKind]prometheus.Counter
	spend    spendCounters
}

// Counters returns a namespace's counters, with every series at zero so that its first rise shows in a rate.
func (m *Metrics) Counters(ns wire.Namespace) *Counters {
	if m == nil {
		return nil
	}
	return &Counters{
		admitted: m.admitted.WithLabelValues(string(ns)),
		duration: m.duration.WithLabelValues(string(ns)),
		ended:    seriesOf(m.ended, ns, statuses),
		refused:  seriesOf(m.refused, ns, work.Causes),
		acted:    seriesOf(m.acted, ns, actKinds),
		spend:    m.spend.of(ns),
	}
}

func seriesOf[T ~string](vec *prometheus.CounterVec, ns wire.Namespace, values []T) map[T]prometheus.Counter {
	series := make(map[T]prometheus.Counter, len(values))
	for _, value := range values {
		series[value] = vec.WithLabelValues(string(ns), string(value))
	}
	return series
}

// Admitted counts an admission.
func (c *Counters) Admitted() {
	if c != nil {
		c.admitted.Inc()
	}
}

// Ended counts an ending.
func (c *Counters) Ended(status wire.Status, after time.Duration) {
	if c != nil {
		c.ended[status].Inc()
		c.duration.Observe(after.Seconds())
	}
}

// Refused counts a refusal.
func (c *Counters) Refused(cause work.Cause) {
	if c != nil {
		c.refused[cause].Inc()
	}
}

// Acted counts an operator's act.
func (c *Counters) Acted(kind wire.ActKind) {
	if c != nil {
		c.acted[kind].Inc()
	}
}
