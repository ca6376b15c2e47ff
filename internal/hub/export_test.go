package hub

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"testing"
	"time"

	"inflight/internal/hub/store"
	"inflight/internal/hub/work"
	"inflight/model/wire"
)

const (
	MaxRecent           = work.MaxRecent
	MaxUncommittedBytes = maxUncommittedBytes
	MaxRefusalNotes     = maxRefusalNotes
)

// Sweep and Publish run a round now, so that tests need not wait for one.
func (h *Hub) Sweep()   { h.sweep() }
func (h *Hub) Publish() { h.AwaitHistory(); h.publish() }

// AwaitHistory returns once what is queued has been written. A query waits only so long for that.
func (h *Hub) AwaitHistory() {
	var namespaces []*namespace
	h.update(func() { namespaces = slices.Collect(maps.Values(h.namespaces)) })
	for _, ns := range namespaces {
		ns.saveAll(time.Minute)
	}
}

// SendersWait reports whether a namespace has so much uncommitted that it reads no more.
func (h *Hub) SendersWait() (wait bool) {
	h.update(func() {
		for _, ns := range h.namespaces {
			wait = wait || ns.work.Backlog() > maxUncommittedBytes
		}
	})
	return wait
}

// WatchForStalls wraps a store as a hub does, with a patience that a test can wait out.
func WatchForStalls(s store.Store, after time.Duration) store.Store {
	return &stallWatch{Store: s, after: after, changed: func() {}}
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
	h.AwaitHistory()
	h.update(func() {
		for _, ns := range h.namespaces {
			for what, count := range ns.work.Held() {
				leaks = append(leaks, fmt.Sprintf("%s: %d", what, count))
			}
		}
	})
	return leaks
}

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
