package worker

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gorilla/websocket"

	"inflight/model/wire"
)

// scriptedHub acks what a worker sends, and keeps every frame.
type scriptedHub struct {
	t     testing.TB
	setup setup

	writing sync.Mutex
	mu      sync.Mutex
	arrived *sync.Cond
	conn    *websocket.Conn
	frames  []wire.Frame
	ignored []wire.Method
	lastID  wire.CallID
	onPing  func() // runs before the pong
}

func newScriptedHub(t testing.TB, s setup) *scriptedHub {
	h := &scriptedHub{t: t, setup: s}
	h.arrived = sync.NewCond(&h.mu)
	return h
}

func (h *scriptedHub) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	conn, err := new(websocket.Upgrader).Upgrade(w, request, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	conn.SetReadLimit(wire.MaxFrameBytes)
	pong := conn.PingHandler()
	conn.SetPingHandler(func(payload string) error {
		var before func()
		if h.locked(func() { before = h.onPing }); before != nil {
			before()
		}
		return pong(payload)
	})
	h.locked(func() { h.conn = conn })
	for {
		_, data, err := conn.ReadMessage()
		if err != nil {
			return
		}
		frame, err := wire.ParseFrame(data)
		if err != nil {
			h.t.Errorf("bad frame: %v", err)
		}
		answer := false
		h.locked(func() {
			h.frames, answer = append(h.frames, frame), frame.Method != nil && !slices.Contains(h.ignored, *frame.Method)
		})
		if answer {
			h.write(h.reply(frame))
		}
	}
}

func (h *scriptedHub) reply(to wire.Frame) ([]byte, error) {
	switch {
	case *to.Method == wire.MethodRegister:
		return wire.EncodeResult(*to.ID, wire.Registered{ProtocolVersion: 1, HeartbeatSecs: 15, LeaseSecs: 3600, MaxSessions: h.setup.slots})
	case h.setup.stock && !strings.HasPrefix(string(*to.Method), "cp/"):
		return wire.EncodeError(*to.ID, wire.Errorf(wire.CodeMethodNotFound, "no such method"))
	case *to.Method == wire.MethodDiscover:
		return wire.EncodeResult(*to.ID, wire.Offer{Methods: []wire.OfferedMethod{{Name: wire.MethodProgress}, {Name: wire.MethodReadiness}, {Name: wire.MethodAct}}})
	}
	return wire.EncodeResult(*to.ID, wire.OK{OK: true})
}

func (h *scriptedHub) locked(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	h.arrived.Broadcast()
}

func (h *scriptedHub) ignore(methods ...wire.Method) { h.locked(func() { h.ignored = methods }) }

func (h *scriptedHub) hangUp() { h.locked(func() { h.conn.Close() }) }

func (h *scriptedHub) write(data []byte, err error) {
	if err != nil {
		h.t.Error(err)
	}
	var conn *websocket.Conn
	h.locked(func() { conn = h.conn })
	h.writing.Lock()
	defer h.writing.Unlock()
	_ = conn.WriteMessage(websocket.TextMessage, data) // a test may have hung up
}

func (h *scriptedHub) call(method wire.Method, params any) error {
	h.t.Helper()
	var id wire.CallID
	h.locked(func() { h.lastID++; id = h.lastID })
	h.write(wire.EncodeRequest(id, method, params))
	if reply := h.await("a reply to "+string(method), func(f wire.Frame) bool { return f.Method == nil && *f.ID == id }); reply.Error != nil {
		return reply.Error
	}
	return nil
}

func (h *scriptedHub) await(what string, match func(wire.Frame) bool) wire.Frame {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), watchdog)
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

func decoded[P any](h *scriptedHub, f wire.Frame, method wire.Method) (params P, is bool) {
	if f.Method == nil || *f.Method != method {
		return params, false
	}
	if err := wire.Unmarshal(f.Params, &params); err != nil {
		h.t.Errorf("%s: %v", method, err)
	}
	return params, true
}

func first[P any](h *scriptedHub, method wire.Method, match func(P) bool) (found P) {
	h.t.Helper()
	h.await("the expected "+string(method), func(f wire.Frame) (is bool) {
		found, is = decoded[P](h, f, method)
		return is && match(found)
	})
	return found
}

func all[P any](h *scriptedHub, method wire.Method) (found []P) {
	h.locked(func() {
		for _, f := range h.frames {
			if params, is := decoded[P](h, f, method); is {
				found = append(found, params)
			}
		}
	})
	return found
}
