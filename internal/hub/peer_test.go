package hub_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"inflight/model/wire"
)

const watchdog = time.Minute

// peer is a client that reads only when asked, so it is stalled whenever a test is not using it.
type peer struct {
	t     testing.TB
	name  wire.AgentName
	ws    *websocket.Conn
	calls wire.CallID
	inbox []wire.Frame // what the hub sent of its own accord
	ack   wire.Registered
}

func (f *fleet) dial(name wire.AgentName) (*peer, int) {
	f.t.Helper()
	ws, response, err := f.dialer.Dial(f.URL(), http.Header{"Authorization": {"Bearer " + string(f.Key(name))}})
	if response == nil {
		f.t.Fatalf("dialling as %s: %v", name, err)
	}
	defer response.Body.Close()
	if err != nil {
		return nil, response.StatusCode
	}
	ws.SetReadLimit(wire.MaxFrameBytes) // as a stock runtime does, so every test checks it
	f.t.Cleanup(func() { _ = ws.Close() })
	return &peer{t: f.t, name: name, ws: ws}, response.StatusCode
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

func (p *peer) send(method wire.Method, params any) wire.CallID {
	p.t.Helper()
	p.calls++
	frame, err := wire.EncodeRequest(p.calls, method, params)
	if err == nil {
		err = p.ws.WriteMessage(websocket.TextMessage, frame)
	}
	if err != nil {
		p.t.Fatalf("%s: sending %s: %v", p.name, method, err)
	}
	return p.calls
}

func (p *peer) tryRead() (wire.Frame, error) {
	_ = p.ws.SetReadDeadline(time.Now().Add(watchdog))
	_, data, err := p.ws.ReadMessage()
	if err != nil {
		return wire.Frame{}, err
	}
	return wire.ParseFrame(data)
}

func (p *peer) read() wire.Frame {
	p.t.Helper()
	frame, err := p.tryRead()
	if err != nil {
		p.t.Fatalf("%s: reading: %v", p.name, err)
	}
	return frame
}

func (p *peer) exchange(method wire.Method, params any) wire.Frame {
	p.t.Helper()
	for id := p.send(method, params); ; {
		if frame := p.read(); frame.Method != nil {
			p.inbox = append(p.inbox, frame)
		} else if *frame.ID == id {
			return frame
		}
	}
}

func decode[T any](t testing.TB, raw wire.Raw) (value T) {
	t.Helper()
	if err := wire.Unmarshal(raw, &value); err != nil {
		t.Fatalf("decoding %.200s: %v", raw, err)
	}
	return value
}

func call[R any](p *peer, method wire.Method, params any) R {
	p.t.Helper()
	frame := p.exchange(method, params)
	if frame.Error != nil {
		p.t.Fatalf("%s: %s: %v", p.name, method, frame.Error)
	}
	return decode[R](p.t, frame.Result)
}

func (p *peer) ok(method wire.Method, params any) {
	p.t.Helper()
	call[wire.OK](p, method, params)
}

// refused wants an error with this code, whose message has each of the words.
func (p *peer) refused(method wire.Method, params any, code wire.Code, words ...string) {
	p.t.Helper()
	frame := p.exchange(method, params)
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
	p.exchange(wire.MethodWhoami, wire.Empty{})
	frames := p.inbox
	p.inbox = nil
	return frames
}

// next returns the params of the peer's next frame with this method, and leaves other frames alone.
func next[P any](p *peer, method wire.Method) P {
	p.t.Helper()
	for {
		if i := slices.IndexFunc(p.inbox, func(f wire.Frame) bool { return *f.Method == method }); i >= 0 {
			params := p.inbox[i].Params
			p.inbox = slices.Delete(p.inbox, i, i+1)
			return decode[P](p.t, params)
		}
		if frame := p.read(); frame.Method != nil {
			p.inbox = append(p.inbox, frame)
		}
	}
}

// closedWith reads to the end of the connection, into the inbox.
func (p *peer) closedWith(code int, reason string) {
	p.t.Helper()
	for {
		frame, err := p.tryRead()
		if closed, ok := errors.AsType[*websocket.CloseError](err); ok && closed.Code == code && (closed.Text == reason || reason == "") {
			return
		} else if err != nil {
			p.t.Fatalf("%s: want close %d %q, got %v", p.name, code, reason, err)
		}
		if frame.Method != nil {
			p.inbox = append(p.inbox, frame)
		}
	}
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
