package conformance

import (
	"encoding/json"
	"errors"
	"maps"
	"net"
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gorilla/websocket"

	"inflight/internal/testkit/peertest"
)

// object is a JSON object: a frame, or a part of one.
type object map[string]any

// absent, as a value in [object.with], removes the key.
type absent struct{}

func (o object) with(changes ...object) object {
	out := maps.Clone(o)
	for _, change := range changes {
		maps.Copy(out, change)
	}
	maps.DeleteFunc(out, func(_ string, value any) bool { return value == absent{} })
	return out
}

func (o object) at(key string) object {
	inner, _ := o[key].(map[string]any)
	return inner
}

func (o object) code() int {
	code, _ := o.at("error")["code"].(float64)
	return int(code)
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	plain := func(value any) (out any) {
		encoded, _ := json.Marshal(value)
		_ = json.Unmarshal(encoded, &out)
		return out
	}
	if diff := cmp.Diff(plain(want), plain(got)); diff != "" {
		t.Fatalf("%s (-want +got):\n%.3000s", what, diff)
	}
}

// peer is one connection, which sends and reads plain JSON and none of our wire types.
type peer struct {
	*peertest.Conn[object]
	t      *testing.T
	name   string
	ack    object
	lastID int
	seq    float64 // of the last event
}

func parseFrame(data []byte) (frame object, isReply bool, err error) {
	if err = json.Unmarshal(data, &frame); err == nil && frame["jsonrpc"] != "2.0" {
		err = errors.New("jsonrpc is not 2.0")
	}
	return frame, frame["method"] == nil, err
}

func (p *peer) write(text string) {
	p.t.Helper()
	p.Write([]byte(text), nil)
}

// upgrade returns the connection, or the status and body of the refusal.
func upgrade(t *testing.T, address string, header http.Header) (conn *websocket.Conn, status int, body string) {
	t.Helper()
	return peertest.Upgrade(t, websocket.Dialer{}, "ws://"+address+"/cp", header)
}

func (h *hub) dial(name string) *peer {
	h.t.Helper()
	conn, status, body := upgrade(h.t, h.Address, peertest.Bearer(h.identity(name).Key))
	if conn == nil {
		h.t.Fatalf("%s was refused: %d %s", name, status, body)
	}
	return &peer{t: h.t, name: name, Conn: peertest.NewConn(h.t, name, conn, parseFrame)}
}

// registration is the least that name must say.
func (h *hub) registration(name string) object {
	identity := h.identity(name)
	return object{"protocol_version": 1, "namespace": identity.Namespace, "name": name, "type": identity.Type, "instance_id": name + "-1"}
}

// join registers name. A primary has no capacity unless changes give it some.
func (h *hub) join(name string, changes ...object) *peer {
	h.t.Helper()
	params := h.registration(name)
	if h.identity(name).Type == "primary" {
		params = params.with(slots(0))
	}
	p := h.dial(name)
	p.ack = p.result("cp/register", params.with(changes...))
	if len(p.Inbox) > 0 {
		h.t.Fatalf("%v came before the register ack", p.Inbox)
	}
	p.heartbeat() // by its reply the hub has announced the arrival
	return p
}

func slots(count int) object { return object{"max_delegated_sessions": count} }

// send makes a request without waiting. Nil params are left out.
func (p *peer) send(method string, params any) {
	p.t.Helper()
	p.lastID++
	frame := object{"jsonrpc": "2.0", "id": p.lastID, "method": method}
	if params != nil {
		frame["params"] = params
	}
	encoded, _ := json.Marshal(frame)
	p.write(string(encoded))
}

func (p *peer) call(method string, params any) object {
	p.t.Helper()
	p.send(method, params)
	reply := p.ReadReply()
	same(p.t, "the id of the reply to "+method, reply["id"], p.lastID)
	return reply
}

func (p *peer) result(method string, params any) object {
	p.t.Helper()
	reply := p.call(method, params)
	if reply.at("result") == nil || len(reply) != 3 {
		p.t.Fatalf("%s: %s: want a result, got %v", p.name, method, reply)
	}
	return reply.at("result")
}

func (p *peer) ok(method string, params any) {
	p.t.Helper()
	same(p.t, "the reply to "+method, p.result(method, params), object{"ok": true})
}

func (p *peer) heartbeat() {
	p.t.Helper()
	p.ok("cp/heartbeat", object{"instance_id": p.name + "-1"})
}

// isError checks the whole shape of an error reply and returns its message.
func isError(t *testing.T, reply object, id any, code int) string {
	t.Helper()
	message, _ := reply.at("error")["message"].(string)
	same(t, "the error", reply, object{"jsonrpc": "2.0", "id": id, "error": object{"code": code, "message": message}})
	return message
}

func (p *peer) refused(method string, params any, code int) string {
	p.t.Helper()
	reply := p.call(method, params)
	return isError(p.t, reply, p.lastID, code)
}

// next returns the params of the next frame that the hub starts, which must be a call of method.
func (p *peer) next(method string) object {
	p.t.Helper()
	if len(p.Inbox) == 0 {
		p.Inbox = append(p.Inbox, p.Read())
	}
	frame := p.Inbox[0]
	p.Inbox = p.Inbox[1:]
	_, request := frame["id"].(float64)
	if frame["method"] != method || request == (method == "cp/event") {
		p.t.Fatalf("%s: want %s, got %.500v", p.name, method, frame)
	}
	return frame.at("params")
}

func (p *peer) expect(method string, want object) {
	p.t.Helper()
	same(p.t, method+" to "+p.name, p.next(method), want)
}

// end reads until the connection is over, keeping the frames on the way.
func (p *peer) end() *websocket.CloseError {
	p.t.Helper()
	replies, err := p.ReadToEnd()
	p.Inbox = append(p.Inbox, replies...)
	if closed, ok := errors.AsType[*websocket.CloseError](err); ok {
		return closed
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		p.t.Fatalf("%s is still connected", p.name)
	}
	return &websocket.CloseError{Code: websocket.CloseAbnormalClosure}
}

func (p *peer) closedWith(code int, reason string) {
	p.t.Helper()
	same(p.t, "the close frame of "+p.name, p.end(), websocket.CloseError{Code: code, Text: reason})
}

// dropped checks that the hub ends the connection with no close frame and nothing more.
func (p *peer) dropped() {
	p.t.Helper()
	if closed := p.end(); closed.Code != websocket.CloseAbnormalClosure || len(p.Inbox) > 0 {
		p.t.Fatalf("%s: want a bare drop, got %v after %.500v", p.name, closed, p.Inbox)
	}
}
