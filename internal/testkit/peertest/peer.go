package peertest

import (
	"slices"
	"testing"

	"github.com/gorilla/websocket"

	"inflight/model/wire"
)

// Peer is a [Conn] that speaks in our wire types.
type Peer struct {
	*Conn[wire.Frame]
	lastID wire.CallID
}

// NewPeer wraps an open connection. Like a stock runtime, it takes no frame over the protocol's limit.
func NewPeer(t testing.TB, name string, ws *websocket.Conn) *Peer {
	ws.SetReadLimit(wire.MaxFrameBytes)
	return &Peer{Conn: NewConn(t, name, ws, func(data []byte) (wire.Frame, bool, error) {
		frame, err := wire.ParseFrame(data)
		return frame, frame.Method == nil, err
	})}
}

// Send makes a request without waiting for its reply.
func (p *Peer) Send(method wire.Method, params any) wire.CallID {
	p.t.Helper()
	p.lastID++
	p.Write(wire.EncodeRequest(p.lastID, method, params))
	return p.lastID
}

// Exchange makes a request and returns its reply. Replies to earlier requests are skipped.
func (p *Peer) Exchange(method wire.Method, params any) wire.Frame {
	p.t.Helper()
	id := p.Send(method, params)
	for {
		if reply := p.ReadReply(); *reply.ID == id {
			return reply
		}
	}
}

// Expect reads the very next frame, which must call method, or be a reply if method is "".
func (p *Peer) Expect(method wire.Method) wire.Frame {
	p.t.Helper()
	frame, isReply := p.read()
	var got wire.Method
	if !isReply {
		got = *frame.Method
	}
	if got != method {
		p.t.Fatalf("%s: want %q, got %q %.300s%.300s", p.name, method, got, frame.Params, frame.Result)
	}
	return frame
}

// Answer sends the result of a request.
func (p *Peer) Answer(request wire.Frame, result any) {
	p.t.Helper()
	p.Write(wire.EncodeResult(*request.ID, result))
}

// Refuse answers a request with an error.
func (p *Peer) Refuse(request wire.Frame, code wire.Code, message string) {
	p.t.Helper()
	p.Write(wire.EncodeError(*request.ID, &wire.Error{Code: code, Message: message}))
}

// AdmitAsStock plays a stock hub's side of the handshake.
func (p *Peer) AdmitAsStock(ack wire.Registered) *Peer {
	p.t.Helper()
	p.Answer(p.Expect(wire.MethodRegister), ack)
	p.Refuse(p.Expect(wire.MethodDiscover), wire.CodeMethodNotFound, "unknown method")
	return p
}

// Call makes a request that must succeed, and returns its result.
func Call[R any](p *Peer, method wire.Method, params any) R {
	p.t.Helper()
	reply := p.Exchange(method, params)
	if reply.Error != nil {
		p.t.Fatalf("%s: %s: %v", p.name, method, reply.Error)
	}
	return Decode[R](p.t, reply.Result)
}

// Next returns the params of the next frame that calls method. Other calls stay in the inbox.
func Next[P any](p *Peer, method wire.Method) P {
	p.t.Helper()
	for {
		if i := slices.IndexFunc(p.Inbox, func(f wire.Frame) bool { return *f.Method == method }); i >= 0 {
			params := p.Inbox[i].Params
			p.Inbox = slices.Delete(p.Inbox, i, i+1)
			return Decode[P](p.t, params)
		}
		if frame, isReply := p.read(); !isReply {
			p.Inbox = append(p.Inbox, frame)
		}
	}
}

// Decode returns the value of a frame's params or result.
func Decode[V any](t testing.TB, raw wire.Raw) (value V) {
	t.Helper()
	if err := wire.Unmarshal(raw, &value); err != nil {
		t.Fatalf("decoding %.200s: %v", raw, err)
	}
	return value
}
