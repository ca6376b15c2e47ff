package load

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/gorilla/websocket"

	"inflight/internal/testkit/bintest"
)

// peer is a registered connection that costs the generator little: it fills in templates and
// searches frames, and never encodes or decodes JSON.
type peer struct {
	name  string
	conn  *websocket.Conn
	input bytes.Buffer

	mu     sync.Mutex // for writing
	lastID uint64
}

var writeBuffers = new(sync.Pool)

func (c *crowd) connect(identity bintest.Identity, slots int) (*peer, error) {
	dialer := websocket.Dialer{HandshakeTimeout: bintest.Watchdog, WriteBufferPool: writeBuffers}
	if c.quickAcks {
		dialer.NetDial = dialQuickAcks
	}
	conn, response, err := dialer.Dial(c.hub.URL(), http.Header{"Authorization": {"Bearer " + identity.Key}})
	if err != nil {
		return nil, fmt.Errorf("connecting %s: %w", identity.Name, err)
	}
	response.Body.Close()
	p := &peer{name: string(identity.Name), conn: conn}
	p.call("cp/register", fmt.Appendf(nil,
		`{"protocol_version":1,"namespace":%q,"name":%q,"type":%q,"instance_id":%[2]q,"labels":{"pool":"load"},"max_delegated_sessions":%[4]d}`,
		identity.Namespace, identity.Name, identity.Type, slots))
	_ = conn.SetReadDeadline(time.Now().Add(bintest.Watchdog))
	if ack, err := p.read(); err != nil || member(ack, `"result"`) == nil {
		conn.Close()
		return nil, fmt.Errorf("registering %s: %.200s (%v)", identity.Name, ack, err) //nolint:errorlint // err may be nil
	}
	return p, conn.SetReadDeadline(time.Time{})
}

// quickAcks acknowledges TCP segments at once. OpenAB's hub leaves Nagle's algorithm on, and would
// otherwise spend a comparison waiting 40 ms for each delayed acknowledgement.
type quickAcks struct {
	net.Conn
	raw syscall.RawConn
}

func dialQuickAcks(network, address string) (net.Conn, error) {
	var raw syscall.RawConn
	dialer := net.Dialer{Control: func(_, _ string, c syscall.RawConn) error { raw = c; return nil }}
	conn, err := dialer.Dial(network, address)
	return quickAcks{conn, raw}, err
}

func (q quickAcks) Read(into []byte) (int, error) {
	const tcpQuickAck = 12 // Linux's number; the kernel clears the option again as it sees fit
	_ = q.raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, tcpQuickAck, 1) })
	return q.Conn.Read(into)
}

// read returns the next frame, which is valid until the one after.
func (p *peer) read() ([]byte, error) {
	_, frame, err := p.conn.NextReader()
	if err != nil {
		return nil, err
	}
	p.input.Reset()
	_, err = p.input.ReadFrom(frame)
	return p.input.Bytes(), err
}

// call sends a request. A failed write shows as a failed read.
func (p *peer) call(method string, params []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastID++
	_ = p.conn.WriteMessage(websocket.TextMessage, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":"%s","params":%s}`, p.lastID, method, params))
}

// acknowledge answers a request as a runtime does: at once, in a write of its own.
func (p *peer) acknowledge(request []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.conn.WriteMessage(websocket.TextMessage, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":{"ok":true}}`, member(request, `"id"`)))
}

// member returns the value after the first quoted key in frame, up to a comma or a brace, or nil.
// That is enough for the numbers and plain strings that the generator reads.
func member(frame []byte, key string) []byte {
	_, rest, found := bytes.Cut(frame, []byte(key))
	if !found {
		return nil
	}
	rest = bytes.TrimLeft(rest, ": ")
	return rest[:max(0, bytes.IndexAny(rest, ",}"))]
}
