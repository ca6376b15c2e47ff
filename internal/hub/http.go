package hub

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"inflight/internal/hub/link"
	"inflight/internal/hub/work"
	"inflight/internal/secret"
	"inflight/model/wire"
)

// ready fails only for what stops routing. History and configuration trouble shows in the body:
// a load balancer that took the one hub out for it would turn a full disk into an outage.
func (h *Hub) ready(w http.ResponseWriter, _ *http.Request) {
	// This check comes before the lock, which may be what the sweeper is waiting for.
	if age := h.clock.Since(*h.swept.Load()); age > sweeperStall {
		http.Error(w, fmt.Sprintf("not ready: the sweeper has not run for %s", age.Round(time.Second)), http.StatusServiceUnavailable)
		return
	}
	var draining, badConfig bool
	var health wire.HistoryHealth
	h.update(func() { draining, badConfig, health = h.draining, h.configError != "", h.healthLocked() })
	body, status := "ready\n", http.StatusOK
	if draining {
		body, status = "not ready: draining\n", http.StatusServiceUnavailable
	}
	if health.ActiveHub != "" {
		body += fmt.Sprintf("active: %s, since %s\n", health.ActiveHub, health.ActiveSince.Format(time.RFC3339))
	}
	switch {
	case health.Error != "" && health.ActiveHub != "":
		body += fmt.Sprintf("history: failing, so new work waits: %s\n", health.Error)
	case health.Error != "":
		body += fmt.Sprintf("history: failing, so the hub is not durable: %s; %d dropped\n", health.Error, health.Dropped)
	case health.Dropped > 0:
		body += fmt.Sprintf("history: writing; %d dropped\n", health.Dropped)
	}
	if h.notifier.IsFailing() {
		body += "notifications: failing; the dashboard says why\n"
	}
	if badConfig {
		body += "config: the last edit was refused; the log says why\n"
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

// upgrade returns as soon as the connection has its own goroutine, which frees net/http's buffers and stack.
func (h *Hub) upgrade(w http.ResponseWriter, r *http.Request) {
	if !websocket.IsWebSocketUpgrade(r) {
		http.Error(w, "/cp takes WebSocket connections only", http.StatusBadRequest)
		return
	}
	who, status, why := h.reserve(r.Header.Get("Authorization"))
	if who == nil {
		h.log.Warn("refused a connection", "from", r.RemoteAddr, "status", status, "cause", why)
		if w.WriteHeader(status); status != http.StatusUnauthorized {
			_, _ = io.WriteString(w, why)
		}
		return
	}
	l, err := link.Accept(w, r, h.linkLimits)
	if err != nil {
		h.update(func() { who.upgrading-- })
		h.readers.Done()
		return
	}
	c := &conn{hub: h, ns: who.ns, identity: who, id: who.ns.name.Agent(who.name), role: who.role, link: l}
	h.update(c.openLocked)
	go func() {
		defer h.readers.Done()
		c.run()
	}()
}

// reserve finds the key's identity, and holds one of its connections and a place among the readers.
func (h *Hub) reserve(authorization string) (who *identity, status int, why string) {
	key, bearer := strings.CutPrefix(authorization, "Bearer ")
	hash, limit := hashKey(secret.Key(key)), h.config().MaxConnectionsPerIdentity
	h.mu.Lock()
	defer h.mu.Unlock()
	switch who = h.keys[hash]; {
	case !bearer || who == nil:
		return nil, http.StatusUnauthorized, "missing or unknown key"
	case h.closed:
		return nil, http.StatusServiceUnavailable, work.TextShuttingDown
	case len(who.sockets)+who.upgrading >= limit+who.spareSocketsLocked():
		return nil, http.StatusServiceUnavailable, who.tooManyConnections().Message
	}
	who.upgrading++
	h.readers.Add(1)
	return who, http.StatusOK, ""
}

func (h *Hub) linkLimits() link.Limits {
	cfg := h.config()
	return link.Limits{MaxFrameBytes: cfg.MaxFrameBytes, MaxQueueBytes: cfg.MaxOutboundQueueBytes, WriteTimeout: cfg.WriteTimeoutSecs.Duration()}
}

// openLocked starts the wait for the first frame. The peer has not yet been sent the upgrade's answer.
func (c *conn) openLocked() {
	h, who := c.hub, c.identity
	who.upgrading--
	who.sockets[c], h.conns[c] = struct{}{}, struct{}{}
	switch {
	case h.closed:
		c.dropLocked(closeShutdown)
	case h.keys[who.key] != who:
		c.dropLocked(closeRevoked)
	default:
		c.registerTimer = h.clock.AfterFunc(h.config().RegisterTimeoutSecs.Duration(), func() {
			h.update(func() {
				if !c.registered() {
					c.dropLocked(closeNoRegister)
				}
			})
		})
	}
}
