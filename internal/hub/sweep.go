package hub

import (
	"slices"
	"time"

	"github.com/jonboulle/clockwork"
)

const (
	sweepInterval = time.Second
	sweeperStall  = 5 * time.Second  // without a sweep for this long, the hub is not ready
	stopSilence   = 10 * time.Second // without a report for this long, a stop is unconfirmed
)

func (h *Hub) sweepEverySecond(ticker clockwork.Ticker) {
	defer ticker.Stop()
	for {
		select {
		case <-ticker.Chan():
			h.sweep()
		case <-h.stop:
			return
		}
	}
}

// sweep ends what time has ended: leases first, as v1 does, and then deadlines.
func (h *Hub) sweep() {
	h.update(func() {
		now := h.clock.Now()
		for _, ns := range h.namespaces {
			ns.sweepAgentsLocked(now)
			ns.sweepDeadlinesLocked(now)
			ns.sumUpRefusalsLocked()
		}
		h.swept.Store(&now)
	})
}

func (ns *namespace) sweepAgentsLocked(now time.Time) {
	for _, c := range ns.agents {
		if now.Sub(c.renewed) > c.lease {
			c.dropLocked(closeLease)
		}
		c.sweepBacklogLocked(now)
		for e := range c.settling {
			if now.Sub(e.quietSince) >= stopSilence {
				e.settleLocked(false)
			}
		}
	}
}

func (ns *namespace) sweepDeadlinesLocked(now time.Time) {
	var due []*entry
	for _, e := range ns.live {
		if !e.Deadline.After(now) {
			due = append(due, e)
		}
	}
	slices.SortFunc(due, byAdmission)
	for _, e := range due {
		e.endLocked(timedOut)
	}
}
