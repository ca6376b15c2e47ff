package text

import (
	"testing"
	"time"

	"inflight/model/wire"
)

func TestWords(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Span(-time.Second), "0s"},
		{Span(59999 * time.Millisecond), "59s"},
		{Span(time.Minute), "1m00s"},
		{Span(10*time.Hour + 4*time.Minute), "10h04m"},
		{Span(123 * time.Hour), "5d03h"},
		{Latency(40 * time.Millisecond), "40ms"},
		{Latency(2500 * time.Millisecond), "2.5s"},
		{Latency(38 * time.Second), "38s"},
		{Count(1234567), "1,234,567"},
		{Plural(1, "event"), "1 event"},
		{Plural(uint64(1024), "event"), "1,024 events"},
		{Percent(0), "0%"},
		{Percent(0.001), "<1%"},
		{Percent(0.666), "67%"},
		{Cost(wire.Usage{Currency: "USD"}), ""},
		{Cost(wire.Usage{Cost: 0.0042, Currency: "USD"}), "0.0042 USD"},
		{Cost(wire.Usage{Cost: 1.5}), "1.50"},
		{Actor(wire.Actor{By: "ns/op"}), "ns/op"},
		{Actor(wire.Actor{By: "ns/op", User: "root", Reason: "stuck"}), "ns/op (root): stuck"},
		{List([]wire.PluginName{"a", "b"}), "a, b"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
