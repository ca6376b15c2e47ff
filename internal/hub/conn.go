package hub

import (
	"errors"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/gorilla/websocket"
	"github.com/jonboulle/clockwork"

	"inflight/internal/hub/link"
	"inflight/internal/hub/work"
	"inflight/internal/transport/peerwire"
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
	closeUnreadable = closeReason{websocket.CloseTryAgainLater, "the store cannot be read"}
	closePanic      = closeReason{websocket.CloseInternalServerErr, "internal error"}
	closeShutdown   = closeReason{websocket.CloseServiceRestart, work.TextShuttingDown}
	closeHalted     = closeReason{websocket.CloseServiceRestart, "the hub has lost its store"}
	closeReplaced   = closeReason{websocket.ClosePolicyViolation, "replaced by a newer connection"}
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

	transcriptCalls atomic.Int32 // under way
	paging          sync.Mutex   // held while a page of a transcript waits for room

	registerTimer clockwork.Timer
	row           wire.Agent // Registration is 0 until it has registered
	announced     bool       // the fleet has been told of it, which for a runtime that can reattach follows its x/reattach
	peer          *work.Peer // a runtime's, once it is announced
	granted       uint32     // the capacity that the ack promised
	beatEvery     time.Duration
	lease         time.Duration
	renewed       time.Time
	watch         *watch
	backlog       *backlog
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

// locked runs a request under the hub's lock, unless the connection has been dropped. A request
// that leaves too much waiting for the store then waits for a commit, which slows its sender.
func (c *conn) locked(request func() *wire.Error) *wire.Error {
	var committed <-chan struct{}
	defer func() {
		if committed != nil {
			<-committed
		}
	}()
	c.hub.mu.Lock()
	defer c.hub.mu.Unlock()
	if c.dropped.Load() {
		return wire.Errorf(wire.CodeNotRegistered, "this connection's registration has ended; reconnect")
	}
	before := c.ns.work.Backlog()
	refusal := request()
	c.ns.sendLocked()
	if after := c.ns.work.Backlog(); after > before && after > maxUncommittedBytes {
		committed = c.ns.committedLocked()
	}
	return refusal
}

// command is locked for a request that goes to the state machine.
func (c *conn) command(run func(m *work.Machine, now time.Time) *wire.Error) *wire.Error {
	return c.locked(func() *wire.Error {
		if c.peer == nil {
			return wire.Errorf(wire.CodeNotRegistered, "this connection declared the feature %q, so it must call %s first", wire.FeatureReattach, peerwire.MethodReattach)
		}
		return run(c.ns.work, c.hub.clock.Now())
	})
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
		c.departLocked(why)
	}
}

func (c *conn) stopRegisterTimerLocked() {
	if c.registerTimer != nil {
		c.registerTimer.Stop()
		c.registerTimer = nil
	}
}
