package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// collector sends the values of one scrape.
type collector func(scrape)

// Describe sends nothing, which registers the collector without reading the hub.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (collect collector) Collect(out chan<- prometheus.Metric) { collect(scrape{out: out}) }

// scrape is where values go, and the labels that each of them gets.
type scrape struct {
	out            chan<- prometheus.Metric
	labels, values []string
}

func (s scrape) with(label, value string) scrape {
	return scrape{s.out, append(slices.Clip(s.labels), label), append(slices.Clip(s.values), value)}
}

func (s scrape) send(kind prometheus.ValueType, name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc(prefix+name, help, s.labels, nil), kind, value, s.values...)
}

func gauge[N int | int64 | float64](s scrape, name, help string, value N) {
	s.send(prometheus.GaugeValue, name, help, float64(value))
}

// gaugeBy sends a count for each of a label's values, also for those that are zero.
func gaugeBy[V ~string](s scrape, name, help, label string, values []V, counts map[V]int) {
	for _, value := range values {
		gauge(s.with(label, string(value)), name, help, counts[value])
	}
}

func flag(s scrape, name, help string, set bool) {
	value := 0
	if set {
		value = 1
	}
	gauge(s, name, help, value)
}
