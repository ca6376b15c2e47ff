package model

import (
	"time"

	"inflight/model/wire"
)

const (
	skewWindow    = 30 * time.Second
	skewTolerance = 100 * time.Millisecond // less than this is network delay, and not worth a jump
)

// clock tells the hub's time from ours. A frame can only arrive late, never early, so the
// greatest difference seen lately is the best estimate of the skew.
type clock struct {
	changed, ticked time.Time // local: the last change, and the last tick
	skew            time.Duration
	window          time.Time // when best began; zero before a connection's first sample
	best, previous  time.Duration
}

func (c *clock) local() time.Time {
	if c.ticked.After(c.changed) {
		return c.ticked
	}
	return c.changed
}

func (c *clock) now() time.Time { return c.local().Add(c.skew) }

// arrival is the hub's time of the last change. What cannot be undone goes by it, and not by ticks.
func (c *clock) arrival() wire.Time { return wire.At(c.changed.Add(c.skew)) }

func (c *clock) sample(hub wire.Time) {
	if hub.IsZero() || c.changed.IsZero() {
		return
	}
	difference := hub.Sub(c.changed)
	switch elapsed := c.changed.Sub(c.window); {
	case c.window.IsZero(), elapsed < -time.Second:
		c.window, c.best, c.previous = c.changed, difference, difference
	case elapsed >= skewWindow:
		c.window, c.best, c.previous = c.changed, difference, c.best
	default:
		c.best = max(c.best, difference)
	}
	if estimate := max(c.best, c.previous); (estimate - c.skew).Abs() > skewTolerance {
		c.skew = estimate
	}
}

func (c *clock) forgetSamples() { c.window = time.Time{} }
