package hub_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"inflight/internal/testkit/peertest"
	"inflight/model/wire"
)

// peer is a raw client of the hub, with the checks that these tests share.
type peer struct {
	*peertest.Peer
	t    testing.TB
	name wire.AgentName
	ack  wire.Registered
}

func (f *fleet) dial(name wire.AgentName) (*peer, int) {
	f.t.Helper()
	ws, status, _ := peertest.Upgrade(f.t, f.dialer, f.URL(), peertest.Bearer(string(f.Key(name))))
	if ws == nil {
		return nil, status
	}
	return &peer{Peer: peertest.NewPeer(f.t, string(name), ws), t: f.t, name: name}, status
}

func call[R any](p *peer, method wire.Method, params any) R {
	p.t.Helper()
	return peertest.Call[R](p.Peer, method, params)
}

func next[P any](p *peer, method wire.Method) P {
	p.t.Helper()
	return peertest.Next[P](p.Peer, method)
}

// closedWith reads to the end of the connection, into the inbox. An empty reason matches any.
func (p *peer) closedWith(code int, reason string) {
	p.t.Helper()
	_, end := p.ReadToEnd()
	if closed, ok := errors.AsType[*websocket.CloseError](end); !ok || closed.Code != code || closed.Text != reason && reason != "" {
		p.t.Fatalf("%s: want close %d %q, got %v", p.name, code, reason, end)
	}
}

type trait func(*wire.Register)

func slots(n uint32) trait             { return func(r *wire.Register) { r.MaxSessions = &n } }
func labels(l wire.Labels) trait       { return func(r *wire.Register) { r.Labels = l } }
func instance(i wire.InstanceID) trait { return func(r *wire.Register) { r.InstanceID = i } }

// ours declares every feature; without it a peer is stock.
func ours(r *wire.Register) {
	r.Features = []wire.Feature{
		wire.FeatureReadiness, wire.FeatureProgress, wire.FeatureHold, wire.FeatureProfile, wire.FeatureLocation, wire.FeatureInitiate, wire.FeatureErrorKind,
	}
}

func (f *fleet) registration(name wire.AgentName, traits ...trait) wire.Register {
	r := f.Client(name).Register
	r.ProtocolVersion, r.MaxSessions = wire.ProtocolVersion, new(uint32(8))
	for _, apply := range traits {
		apply(&r)
	}
	return r
}

func (f *fleet) join(name wire.AgentName, traits ...trait) *peer {
	f.t.Helper()
	p, status := f.dial(name)
	if p == nil {
		f.t.Fatalf("%s was refused with status %d", name, status)
	}
	p.ack = call[wire.Registered](p, wire.MethodRegister, f.registration(name, traits...))
	return p
}

func (p *peer) ok(method wire.Method, params any) {
	p.t.Helper()
	call[wire.OK](p, method, params)
}

// refused wants an error with this code, whose message has each of the words.
func (p *peer) refused(method wire.Method, params any, code wire.Code, words ...string) {
	p.t.Helper()
	frame := p.Exchange(method, params)
	if frame.Error == nil || frame.Error.Code != code {
		p.t.Fatalf("%s: %s: want code %d, got %v %.200s", p.name, method, code, frame.Error, frame.Result)
	}
	contains(p.t, frame.Error.Message, words...)
}

func contains(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("want %q in %.2000q", word, text)
		}
	}
}

// drain returns everything that the hub has queued for the peer so far.
func (p *peer) drain() []wire.Frame {
	p.t.Helper()
	p.Exchange("x/nothing", wire.Empty{}) // a refusal waits its turn
	frames := p.Inbox
	p.Inbox = nil
	return frames
}

func (p *peer) heartbeat() {
	p.t.Helper()
	p.ok(wire.MethodHeartbeat, wire.Heartbeat{InstanceID: "any"})
}

func (p *peer) finish(ref wire.Ref, status wire.Status, result string) {
	p.t.Helper()
	p.ok(wire.MethodResult, wire.Result{Attempt: ref.Attempt(), Outcome: wire.Outcome{Status: status, Result: &result}})
}

func (p *peer) describe(ref wire.Ref) wire.Detail {
	p.t.Helper()
	return call[wire.Detail](p, wire.MethodDescribe, ref)
}

func (p *peer) act(act wire.Act) wire.Acted {
	p.t.Helper()
	return call[wire.Acted](p, wire.MethodAct, act)
}
