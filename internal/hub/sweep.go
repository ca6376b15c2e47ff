package hub

import (
	"time"

	"github.com/jonboulle/clockwork"
)

const (
	sweepInterval = time.Second
	sweeperStall  = 5 * time.Second // without a sweep for this long, the hub is not ready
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
			ns.work.Sweep(now)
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
	}
}
