package conformance

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"inflight/internal/testkit"
	"inflight/internal/testkit/peertest"
)

func TestHTTP(t *testing.T) {
	h := start(t, "")
	get := func(path string) (int, string) {
		response, err := http.Get("http://" + h.Address + path)
		testkit.Must(t, err)
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return response.StatusCode, string(body)
	}
	if status, body := get("/health"); status != 200 || body != "ok" {
		t.Errorf("/health: %d %q", status, body)
	}
	if status, _ := get("/cp"); status/100 != 4 || status == http.StatusUnauthorized {
		t.Errorf("/cp with no upgrade: %d, want a 4xx from before the key is checked", status)
	}
	if status, _ := get("/other"); status != http.StatusNotFound {
		t.Errorf("/other: %d", status)
	}
}

func TestOnlyABearerKeyOpensAConnection(t *testing.T) {
	h := start(t, "")
	key := h.identity("planner").Key
	for name, header := range map[string]http.Header{
		"no header":        nil,
		"unknown key":      peertest.Bearer("wrong"),
		"empty key":        peertest.Bearer(""),
		"part of a key":    peertest.Bearer(key[1:]),
		"lowercase scheme": {"Authorization": {"bearer " + key}},
		"no scheme":        {"Authorization": {key}},
	} {
		if _, status, body := upgrade(t, h.Address, header); status != http.StatusUnauthorized || body != "" {
			t.Errorf("%s: %d %q", name, status, body)
		}
	}
	header := peertest.Bearer(key)
	header.Set("Origin", "https://elsewhere.example")
	if conn, status, _ := upgrade(t, h.Address, header); conn == nil {
		t.Errorf("with an Origin: %d", status)
	}
}

func TestConnectionQuotaCountsUnregisteredSockets(t *testing.T) {
	h := start(t, "register_timeout_secs = 600")
	first := h.join("builder")
	for range 7 {
		h.dial("builder")
	}
	key := peertest.Bearer(h.identity("builder").Key)
	if _, status, body := upgrade(t, h.Address, key); status != 503 || !strings.Contains(body, "max_connections_per_identity") {
		t.Fatalf("the ninth connection: %d %q", status, body)
	}
	h.join("linter")
	first.Close()
	testkit.Eventually(t, "the closed connection's place is free", func() bool {
		conn, _, _ := upgrade(t, h.Address, key)
		return conn != nil
	})
}

func TestOversizeFrameDropsTheConnection(t *testing.T) {
	const limit = 1 << 20
	padded := func(size int) []byte {
		head := `{"jsonrpc":"2.0","id":7,"method":"cp/heartbeat","params":{"instance_id":"`
		return []byte(head + strings.Repeat("x", size-len(head)-3) + `"}}`)
	}
	p := start(t, "").join("planner")
	p.write(string(padded(limit)))
	same(t, "a frame at the limit", p.ReadReply()["result"], object{"ok": true})
	_ = p.WriteMessage(websocket.TextMessage, padded(limit+1)) // the hub may hang up halfway
	p.dropped()
}

func TestBinaryFrames(t *testing.T) {
	h := start(t, "")
	before, after := h.dial("planner"), h.join("triage")
	for _, p := range []*peer{before, after} {
		testkit.Must(t, p.WriteMessage(websocket.BinaryMessage, []byte(`{"jsonrpc":"2.0","id":9,"method":"cp/x"}`)))
	}
	before.dropped()
	after.heartbeat()
}

func TestPingGetsAPong(t *testing.T) {
	p := start(t, "").join("planner")
	var pong string
	p.SetPongHandler(func(data string) error { pong = data; return nil })
	testkit.Must(t, p.WriteControl(websocket.PingMessage, []byte("marco"), time.Time{}))
	testkit.Eventually(t, "the pong arrives", func() bool { p.heartbeat(); return pong == "marco" })
}

func TestEnvelopeErrorsLeaveTheConnectionOpen(t *testing.T) {
	p := start(t, "").join("planner")
	const beat = `"method":"cp/heartbeat","params":{"instance_id":"i"}`
	for _, c := range []struct {
		frame    string
		id, code int
	}{
		{`{`, 0, invalidParams},
		{``, 0, invalidParams},
		{`"text"`, 0, invalidParams},
		{`[{"jsonrpc":"2.0","id":5,` + beat + `}]`, 0, invalidParams},
		{`{"jsonrpc":"2.0","id":5,` + beat + `} x`, 0, invalidParams},
		{`{"jsonrpc":"2.0","id":"5",` + beat + `}`, 0, invalidParams},
		{`{"jsonrpc":"2.0","id":-5,` + beat + `}`, 0, invalidParams},
		{`{"jsonrpc":"2.0","id":5.5,` + beat + `}`, 0, invalidParams},
		{`{"jsonrpc":"2.0","id":18446744073709551616,` + beat + `}`, 0, invalidParams},
		{`{"jsonrpc":"2.0","id":5,"method":5}`, 0, invalidParams},
		{`{"jsonrpc":"1.0","id":5,` + beat + `}`, 5, invalidRequest},
		{`{"id":5,` + beat + `}`, 5, invalidRequest},
		{`{"JSONRPC":"2.0","id":5,` + beat + `}`, 5, invalidRequest},
		{`{"jsonrpc":"2.0",` + beat + `}`, 0, invalidRequest},
		{`{"jsonrpc":"2.0","id":null,` + beat + `}`, 0, invalidRequest},
		{`{"id":5,"method":"cp/nonsense"}`, 5, invalidRequest},
		{`{"jsonrpc":"2.0","id":5,"method":"cp/nonsense"}`, 5, methodNotFound},
		{`{"jsonrpc":"2.0","id":5,"method":""}`, 5, methodNotFound},
		{`{"jsonrpc":"2.0","id":5,"method":"cp/register","params":{}}`, 5, methodNotFound},
		{`{"jsonrpc":"2.0","id":5,"method":"cp/heartbeat"}`, 5, invalidParams},
		{`{"jsonrpc":"2.0","id":5,"method":"cp/heartbeat","params":null}`, 5, invalidParams},
		{`{"jsonrpc":"2.0","id":5,"method":"cp/heartbeat","params":{"Instance_ID":"i"}}`, 5, invalidParams},
		{`{"jsonrpc":"2.0","id":5,"method":"cp/heartbeat","params":{"instance_id":1}}`, 5, invalidParams},
		{`{"jsonrpc":"2.0","id":5,"method":"cp/heartbeat","params":{"instance_id":"i","active_delegated_sessions":null}}`, 5, invalidParams},
	} {
		p.write(c.frame)
		reply := p.ReadReply()
		t.Run(c.frame, func(t *testing.T) { isError(t, reply, c.id, c.code) })
	}
	p.heartbeat()
}

func TestResponsesAreDiscarded(t *testing.T) {
	p := start(t, "").join("builder")
	p.write(`{"jsonrpc":"2.0","id":77,"result":{"ok":true}}`)
	p.write(`{"jsonrpc":"2.0","id":78,"error":{"code":-32601,"message":"no"}}`)
	p.write(`{}`)
	p.heartbeat()
}

func TestUnknownFieldsAndLargeIDsAreAccepted(t *testing.T) {
	p := start(t, "").join("builder", object{"colour": "blue"})
	p.write(`{"jsonrpc":"2.0","id":18446744073709551615,"trace":[],"method":"cp/heartbeat","params":{"instance_id":"other","mood":null}}`)
	_, reply, err := p.ReadMessage()
	if err != nil || !strings.Contains(string(reply), `18446744073709551615`) || !strings.Contains(string(reply), `"result"`) {
		t.Fatalf("%s, %v", reply, err)
	}
}
