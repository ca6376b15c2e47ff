package hub

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"testing"

	"inflight/model/wire"
)

const (
	MaxRecent       = maxRecent
	MaxRefusalNotes = maxRefusalNotes
)

// Sweep and Publish run a round now, so that tests need not wait for one.
func (h *Hub) Sweep()   { h.sweep() }
func (h *Hub) Publish() { h.publish() }

// AwaitHistory returns once what is queued has been written. A query waits only so long for that.
func (h *Hub) AwaitHistory() {
	if h.store != nil {
		_ = h.store.Flush(h.ctx)
	}
}

// Wedge holds the hub's lock, as a bug might, until the returned function is called.
func (h *Hub) Wedge() (release func()) {
	h.mu.Lock()
	return h.mu.Unlock
}

// Served lists the methods that a peer can call.
func Served() []wire.Method { return append(slices.Collect(maps.Keys(methods)), wire.MethodRegister) }

// ServePanic adds a method that panics under the lock. Call it before any hub starts.
func ServePanic(t *testing.T, name wire.Method) {
	methods[name] = method{anyone, func(c *conn, _ wire.CallID, _ wire.Raw) *wire.Error {
		return c.locked(func() *wire.Error { panic("a bug") })
	}}
	t.Cleanup(func() { delete(methods, name) })
}

// State returns what a watcher should converge on.
func (h *Hub) State(name wire.Namespace) (state *wire.Changes) {
	h.update(func() { state = h.namespaces[name].snapshotLocked(wire.HubStatus{}) })
	return state
}

// Leaks lists what the hub still holds for work, which should be nothing once all of it has ended and settled.
func (h *Hub) Leaks() (leaks []string) {
	count := func(what string, n int) {
		if n != 0 {
			leaks = append(leaks, fmt.Sprintf("%s: %d", what, n))
		}
	}
	h.update(func() {
		count("in flight", h.inFlight)
		for _, ns := range h.namespaces {
			count("live", len(ns.live))
			count("attempts beyond the recent ones", len(ns.attempts)-len(ns.recent.entries))
			for _, e := range ns.attempts {
				if e.parent != nil || e.initiator != nil || e.worker != nil || len(e.descendants) > 0 {
					count("links from "+e.Label(), 1)
				}
			}
			for _, c := range ns.agents {
				count("work held by "+string(c.id), len(c.serving)+len(c.initiated)+len(c.settling)+int(c.row.Active))
			}
		}
	})
	return leaks
}

var WithholdDetail = withholdDetail

// AwaitAnswer returns once the hub has read the answer that send sends.
func (h *Hub) AwaitAnswer(send func()) {
	count := func() (answers int64) {
		h.update(func() {
			for c := range h.conns {
				answers += c.answers.Load()
			}
		})
		return answers
	}
	before := count()
	for send(); count() == before; {
		runtime.Gosched()
	}
}
