// Package stocktest makes a real hub look like a stock v1 hub, for tests of what degrades there.
//
// It is a proxy on loopback that refuses rpc.discover and every x/* method, and drops the fields that
// v1 does not have, so the hub behind it treats each peer as stock. Frames keep their order. A test
// can also make it lose events, go silent, or stop hiding, as if the hub had been swapped.
package stocktest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gorilla/websocket"

	"inflight/model/wire"
)

// Hub is a running proxy.
type Hub struct {
	upstream string
	server   *httptest.Server
	relays   sync.WaitGroup

	mu      sync.Mutex
	open    map[*relay]bool
	ours    bool
	refuse  bool
	lose    func(wire.Event) bool
	stopped bool
}

// Start puts a stock face on the hub at the ws:// URL upstream, until the test ends.
func Start(t testing.TB, upstream string) *Hub {
	h := &Hub{upstream: upstream, open: map[*relay]bool{}}
	h.server = httptest.NewServer(http.HandlerFunc(h.serve))
	t.Cleanup(func() {
		h.edit(func() { h.stopped = true })
		h.Disconnect(wire.Primary, wire.Worker, wire.Observer, "")
		h.server.Close()
		h.relays.Wait()
	})
	return h
}

// URL returns where clients connect. They use their keys for the hub behind.
func (h *Hub) URL() string { return "ws" + strings.TrimPrefix(h.server.URL, "http") + "/cp" }

func (h *Hub) edit(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

// SetStock says whether connections made from now on see a stock hub, as they do at first, or the real one.
func (h *Hub) SetStock(stock bool) { h.edit(func() { h.ours = !stock }) }

// Refuse makes new connections fail, or lets them in again.
func (h *Hub) Refuse(refuse bool) { h.edit(func() { h.refuse = refuse }) }

// LoseEvents drops each event for which lose returns true, as a full queue does. nil drops none.
func (h *Hub) LoseEvents(lose func(wire.Event) bool) { h.edit(func() { h.lose = lose }) }

// Disconnect cuts the connections of these roles, with no close frame.
func (h *Hub) Disconnect(roles ...wire.AgentType) { h.each(roles, (*relay).close) }

// Silence keeps the present connections of these roles open, and sends them nothing more.
func (h *Hub) Silence(roles ...wire.AgentType) { h.each(roles, func(r *relay) { r.silent = true }) }

func (h *Hub) each(roles []wire.AgentType, do func(*relay)) {
	h.edit(func() {
		for r := range h.open {
			if slices.Contains(roles, r.role) {
				do(r)
			}
		}
	})
}

func (h *Hub) serve(w http.ResponseWriter, request *http.Request) {
	h.relays.Add(1)
	defer h.relays.Done()
	r, refuse := &relay{hub: h}, false
	h.edit(func() { r.stock, refuse = !h.ours, h.refuse })
	if refuse {
		http.Error(w, "refused by the test", http.StatusBadGateway)
		return
	}
	upstream, response, err := new(websocket.Dialer).DialContext(request.Context(), h.upstream, http.Header{"Authorization": request.Header["Authorization"]})
	if response == nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	if err != nil {
		w.WriteHeader(response.StatusCode)
		_, _ = io.Copy(w, response.Body)
		return
	}
	defer upstream.Close()
	client, err := new(websocket.Upgrader).Upgrade(w, request, nil)
	if err != nil {
		return
	}
	r.client, r.upstream = client, upstream
	h.edit(func() {
		h.open[r] = true
		if h.stopped {
			r.close()
		}
	})
	defer h.edit(func() { delete(h.open, r) })
	h.relays.Go(r.toHub)
	r.toClient()
}
