package hub

import (
	"context"
	"time"

	"inflight/model/wire"
)

// How long peers have to take their last frames, on real time.
const (
	flushLimit   = 5 * time.Second
	flushHurried = 100 * time.Millisecond // once the context has ended
)

// Shutdown refuses new work. Work that the next hub can take up from the store is left running.
// It waits for the rest until shutdown_drain_secs have passed or ctx ends, and then ends it. It
// closes every connection with a reason, and then the store. No goroutine of the hub outlives it.
// Later calls wait for the first.
func (h *Hub) Shutdown(ctx context.Context) error {
	h.shutdown.Do(func() {
		h.drain(ctx)
		h.dismissRuntimes()
		h.publish()
		h.update(func() { h.dropAllLocked(closeShutdown) })
		close(h.stop)
		h.cancel()
		if h.ownsDoor {
			h.close()
		}
		h.awaitReaders(ctx)
		h.loops.Wait()
		h.closeNotifier(ctx)
		h.transcripts.Close()
		h.shutdownErr = h.closeStore()
	})
	return h.shutdownErr
}

// Halt stops the hub as a crash would: it ends no work, and stores and sends nothing more. It then
// frees what [Hub.Shutdown] does.
func (h *Hub) Halt() error {
	h.halt()
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return h.Shutdown(ctx)
}

// Halted is closed when the hub has stopped serving because it lost its store, or on [Hub.Halt].
// Its owner must still call Halt or [Hub.Shutdown].
func (h *Hub) Halted() <-chan struct{} { return h.halted }

func (h *Hub) halt() {
	h.update(func() {
		if !isClosed(h.halted) {
			close(h.halted)
			h.closed = true
			h.dropAllLocked(closeHalted)
		}
	})
}

func (h *Hub) dropAllLocked(why closeReason) {
	for c := range h.conns {
		c.dropLocked(why)
	}
}

func (h *Hub) drain(ctx context.Context) {
	limit := h.config().ShutdownDrainSecs.Duration()
	timer := h.clock.NewTimer(limit)
	defer timer.Stop()
	perishable := func() (count int) {
		h.update(func() {
			h.draining = true
			for _, ns := range h.namespaces {
				ns.work.Drain()
				count += ns.work.Perishable()
			}
		})
		return count
	}
	count := perishable()
	if count > 0 {
		h.log.Info("draining", "in_flight", count, "limit", limit)
		h.changed.Notify()
	}
	for ; count > 0; count = perishable() {
		select {
		case <-h.idle:
		case <-timer.Chan():
			return
		case <-ctx.Done():
			return
		case <-h.halted:
			return
		}
	}
}

// dismissRuntimes leaves observers connected, to see the endings and the departures.
func (h *Hub) dismissRuntimes() {
	var commits []<-chan struct{}
	h.update(func() {
		h.closed = true
		for _, ns := range h.namespaces {
			ns.work.ShutDown(h.clock.Now())
			commits = append(commits, ns.committedLocked())
		}
	})
	awaitAll(commits, flushLimit)
	commits = nil
	h.update(func() {
		for c := range h.conns {
			if c.role != wire.Observer {
				c.dropLocked(closeShutdown)
			}
		}
		for _, ns := range h.namespaces {
			commits = append(commits, ns.committedLocked())
		}
	})
	awaitAll(commits, flushLimit)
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
