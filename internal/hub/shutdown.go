package hub

import (
	"context"
	"maps"
	"slices"
	"time"

	"inflight/model/wire"
)

// How long peers have to take their last frames, on real time.
const (
	flushLimit   = 5 * time.Second
	flushHurried = 100 * time.Millisecond // once the context has ended
)

// Shutdown refuses new work and waits for what is in flight, until shutdown_drain_secs have passed
// or ctx ends. It then ends the rest, closes every connection with a reason and writes out the
// history. No goroutine of the hub outlives it. Later calls wait for the first.
func (h *Hub) Shutdown(ctx context.Context) error {
	h.shutdown.Do(func() {
		h.drain(ctx)
		h.update(h.dismissRuntimesLocked)
		h.publish()
		h.update(func() {
			for c := range h.conns {
				c.dropLocked(closeShutdown)
			}
		})
		close(h.stop)
		h.cancel()
		for _, server := range h.servers {
			_ = server.Close() // its only error is the listener's, which nothing can act on
		}
		h.awaitReaders(ctx)
		h.loops.Wait()
		if h.store != nil {
			h.shutdownErr = h.store.Close()
		}
	})
	return h.shutdownErr
}

func (h *Hub) drain(ctx context.Context) {
	limit := h.config().ShutdownDrainSecs.Duration()
	timer := h.clock.NewTimer(limit)
	defer timer.Stop()
	var inFlight int
	h.update(func() { h.draining, inFlight = true, h.inFlight })
	if inFlight == 0 {
		return
	}
	h.log.Info("draining", "in_flight", inFlight, "limit", limit)
	signal(h.changed)
	select {
	case <-h.idle:
	case <-timer.Chan():
	case <-ctx.Done():
	}
}

// dismissRuntimesLocked leaves observers connected, to see the endings and the departures.
func (h *Hub) dismissRuntimesLocked() {
	h.closed = true
	for _, ns := range h.namespaces {
		for _, e := range slices.SortedFunc(maps.Values(ns.live), byAdmission) {
			e.endLocked(shutDown)
		}
	}
	for c := range h.conns {
		if c.role != wire.Observer {
			c.dropLocked(closeShutdown)
		}
	}
}

func (h *Hub) awaitReaders(ctx context.Context) {
	abort := func() {
		h.update(func() {
			for c := range h.conns {
				c.link.Abort()
			}
		})
	}
	timer := time.AfterFunc(flushLimit, abort)
	defer timer.Stop()
	defer context.AfterFunc(ctx, func() { timer.Reset(flushHurried) })()
	h.readers.Wait()
}
