package peertest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"inflight/internal/testkit"
	"inflight/model/wire"
)

// Hub is a scripted hub on loopback, which can send what a sound hub never would. It takes any key.
type Hub struct {
	URL string

	t        testing.TB
	accepted chan *Peer

	writing sync.Mutex // gorilla allows one writer at a time
	mu      sync.Mutex
	arrived *sync.Cond
	latest  *Peer
	frames  []wire.Frame
	ignored []wire.Method
	lastID  wire.CallID
	onPing  func()
}

// Responder encodes the reply to a request.
type Responder func(request wire.Frame) ([]byte, error)

// StartHub starts a hub. With a nil respond, the test takes each connection from [Hub.Accept] and
// plays it frame by frame. Otherwise the hub answers requests by itself and logs every frame, and
// the test uses the hub's other methods, which act on the latest connection.
func StartHub(t testing.TB, respond Responder) *Hub {
	h := &Hub{t: t, accepted: make(chan *Peer, 16)}
	h.arrived = sync.NewCond(&h.mu)
	over, end := context.WithCancel(context.Background())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		ws, err := new(websocket.Upgrader).Upgrade(w, request, nil)
		if err != nil {
			return
		}
		context.AfterFunc(over, func() { _ = ws.Close() })
		if p := NewPeer(t, "the scripted hub", ws); respond == nil {
			h.accepted <- p
		} else {
			h.serve(p, respond)
		}
	}))
	t.Cleanup(func() { end(); server.Close() })
	h.URL = server.URL
	return h
}

// Accept returns the hub's end of the next connection.
func (h *Hub) Accept() *Peer {
	h.t.Helper()
	select {
	case p := <-h.accepted:
		return p
	case <-time.After(testkit.Watchdog):
		h.t.Fatal("no one dialled the scripted hub")
		return nil
	}
}

func (h *Hub) serve(p *Peer, respond Responder) {
	defer p.Close()
	pong := p.PingHandler()
	p.SetPingHandler(func(payload string) error {
		var before func()
		h.locked(func() { before = h.onPing })
		if before != nil {
			before()
		}
		return pong(payload)
	})
	h.locked(func() { h.latest = p })
	for {
		frame, isReply, err := p.TryRead()
		if err != nil {
			return
		}
		answer := false
		h.locked(func() {
			h.frames = append(h.frames, frame)
			answer = !isReply && !slices.Contains(h.ignored, *frame.Method)
		})
		if answer {
			h.Write(respond(frame))
		}
	}
}

func (h *Hub) locked(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	h.arrived.Broadcast()
}

// Ignore leaves requests for these methods, and no others, unanswered from now on.
func (h *Hub) Ignore(methods ...wire.Method) { h.locked(func() { h.ignored = methods }) }

// BeforePong runs do whenever a ping arrives, before it is answered.
func (h *Hub) BeforePong(do func()) { h.locked(func() { h.onPing = do }) }

// HangUp closes the connection with no close frame.
func (h *Hub) HangUp() { h.locked(func() { _ = h.latest.Close() }) }

// ClearLog forgets the frames received so far.
func (h *Hub) ClearLog() { h.locked(func() { h.frames = nil }) }

// Write sends a frame, from any goroutine. The frame is lost if the connection has ended.
func (h *Hub) Write(frame []byte, err error) {
	if err != nil {
		h.t.Error(err)
	}
	var p *Peer
	h.locked(func() { p = h.latest })
	h.writing.Lock()
	defer h.writing.Unlock()
	_ = p.WriteMessage(websocket.TextMessage, frame)
}

// Call makes a request and returns the error in its reply, if any.
func (h *Hub) Call(method wire.Method, params any) error {
	h.t.Helper()
	var id wire.CallID
	h.locked(func() { h.lastID++; id = h.lastID })
	h.Write(wire.EncodeRequest(id, method, params))
	if reply := h.Await("a reply to "+string(method), func(f wire.Frame) bool { return f.Method == nil && *f.ID == id }); reply.Error != nil {
		return reply.Error
	}
	return nil
}

// Await returns the first frame in the log that matches, waiting for one if need be.
func (h *Hub) Await(what string, match func(wire.Frame) bool) wire.Frame {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Watchdog)
	defer cancel()
	defer context.AfterFunc(ctx, func() { h.locked(func() {}) })()
	h.mu.Lock()
	defer h.mu.Unlock()
	for next := 0; ; h.arrived.Wait() {
		for ; next < len(h.frames); next++ {
			if match(h.frames[next]) {
				return h.frames[next]
			}
		}
		if ctx.Err() != nil {
			for _, f := range h.frames[max(0, next-5):] {
				h.t.Logf("%.1500s", f.Params)
			}
			h.t.Fatalf("never saw %s", what)
		}
	}
}

// ParamsOf returns the params of frame, if it calls method.
func ParamsOf[P any](h *Hub, frame wire.Frame, method wire.Method) (params P, is bool) {
	if frame.Method == nil || *frame.Method != method {
		return params, false
	}
	return Decode[P](h.t, frame.Params), true
}

// First awaits a call of method whose params match, and returns them.
func First[P any](h *Hub, method wire.Method, match func(P) bool) (found P) {
	h.t.Helper()
	h.Await("the expected "+string(method), func(f wire.Frame) (is bool) {
		found, is = ParamsOf[P](h, f, method)
		return is && match(found)
	})
	return found
}

// All returns the params of every call of method in the log.
func All[P any](h *Hub, method wire.Method) (found []P) {
	h.locked(func() {
		for _, f := range h.frames {
			if params, is := ParamsOf[P](h, f, method); is {
				found = append(found, params)
			}
		}
	})
	return found
}
