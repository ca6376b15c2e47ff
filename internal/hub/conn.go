package hub

import (
	"errors"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/gorilla/websocket"
	"github.com/jonboulle/clockwork"

	"inflight/internal/hub/link"
	"inflight/internal/hub/route"
	"inflight/model/wire"
)

// closeReason is why the hub ends a connection.
type closeReason struct {
	code int // 0 sends no close frame
	text string
}

var (
	closeSilently   = closeReason{}
	closeNoRegister = closeReason{websocket.ClosePolicyViolation, "registration timeout"}
	closeLease      = closeReason{websocket.ClosePolicyViolation, "lease expired"}
	closeOverflow   = closeReason{websocket.ClosePolicyViolation, "outbound queue overflow"}
	closeRevoked    = closeReason{websocket.ClosePolicyViolation, "identity revoked"}
	closeLagging    = closeReason{websocket.CloseTryAgainLater, "watcher too slow"}
	closePanic      = closeReason{websocket.CloseInternalServerErr, "internal error"}
	closeShutdown   = closeReason{websocket.CloseServiceRestart, textShuttingDown}
)

// conn is one socket, and once it has registered, one agent. The hub's lock guards its fields;
// those that registration sets never change, so its own goroutine reads them freely.
type conn struct {
	hub      *Hub
	ns       *namespace
	identity *identity
	id       wire.AgentID
	role     wire.AgentType
	link     *link.Link
	dropped  atomic.Bool  // set under the lock
	queries  atomic.Int32 // reads of history under way
	answers  atomic.Int64 // to the hub's calls

	registerTimer clockwork.Timer
	row           wire.Agent // Registration is 0 until it has registered
	granted       uint32     // the capacity that the ack promised
	lease         time.Duration
	renewed       time.Time
	seat          *route.Seat[*conn] // workers only
	watch         *watch
	backlog       *backlog

	serving   entrySet
	initiated entrySet
	settling  entrySet // ended, and this worker has yet to send the final report
}

func (c *conn) has(feature wire.Feature) bool { return slices.Contains(c.row.Features, feature) }

func (c *conn) registered() bool { return c.row.Registration != 0 }

// run reads the connection until it ends.
func (c *conn) run() {
	defer c.close()
	defer c.containPanic()
	for !c.dropped.Load() {
		message, text, err := c.link.Read()
		switch {
		case errors.Is(err, link.ErrTooLarge):
			c.hub.log.Warn("dropping a connection", "agent", c.id, "cause", err)
			return
		case err != nil, !text && !c.registered(), text && !utf8.Valid(message):
			return
		case !c.registered():
			c.register(message)
		case text:
			c.dispatch(message)
		}
	}
}

// containPanic must be deferred. It keeps a bug that one peer reaches from ending the others' work.
func (c *conn) containPanic() {
	if cause := recover(); cause != nil {
		c.hub.log.Error("a connection panicked", "agent", c.id, "panic", cause, "stack", string(debug.Stack()))
		c.hub.update(func() { c.dropLocked(closePanic) })
	}
}

func (c *conn) close() {
	defer c.hub.update(func() {
		delete(c.identity.sockets, c)
		delete(c.hub.conns, c)
	})
	defer c.link.Close()
	defer c.containPanic()
	c.hub.update(func() { c.dropLocked(closeSilently) })
}

// locked runs a request under the hub's lock, unless the connection has been dropped.
func (c *conn) locked(request func() *wire.Error) *wire.Error {
	c.hub.mu.Lock()
	defer c.hub.unlockAndLog()
	if c.dropped.Load() {
		return wire.Errorf(wire.CodeNotRegistered, "this connection's registration has ended; reconnect")
	}
	return request()
}

// sendLocked queues a frame whatever the queue holds. Callers check for room where a peer could
// otherwise make the queue grow without bound.
func (c *conn) sendLocked(frame []byte) { c.link.PushUnasked(frame) }

func (h *Hub) nextCallLocked() wire.CallID {
	h.calls++
	return h.calls
}

// requestLocked encodes a call from the hub, which never reads the answer.
func requestLocked[P any](h *Hub, method wire.Method, params P) []byte {
	frame, _ := wire.EncodeRequest(h.nextCallLocked(), method, params) // the hub's own types always encode
	return frame
}

// dropLocked ends the connection and everything that depended on it. Only the first reason counts.
func (c *conn) dropLocked(why closeReason) {
	if c.dropped.Swap(true) {
		return
	}
	c.link.End(why.code, why.text)
	if c.link.Unsent() < smallQueueBytes {
		delete(c.identity.sockets, c) // so that it can redial at once; a large queue counts until it has gone
	}
	c.stopRegisterTimerLocked()
	if c.registered() {
		c.leaveLocked(why)
	}
}

func (c *conn) stopRegisterTimerLocked() {
	if c.registerTimer != nil {
		c.registerTimer.Stop()
		c.registerTimer = nil
	}
}
