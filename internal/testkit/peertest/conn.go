// Package peertest lets a test play either end of a control-plane connection, frame by frame:
// a [Peer] that dials a real hub, or a scripted [Hub] that a real runtime dials.
// Every read and write gives up at [testkit.Watchdog], and connections close when the test ends.
package peertest

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"inflight/internal/testkit"
)

// Parser decodes one frame, and says whether it is the reply to a request.
type Parser[F any] func(data []byte) (frame F, isReply bool, err error)

// Conn is one end of a WebSocket whose frames decode to F. It reads only when asked to, so it is a
// stalled peer whenever the test is not using it. It knows nothing of our wire types, so that a
// black-box suite can use it with plain JSON; other tests want a [Peer].
type Conn[F any] struct {
	*websocket.Conn
	// Inbox holds the requests and notifications that arrived while something else was awaited.
	Inbox []F

	t     testing.TB
	name  string
	parse Parser[F]
}

// NewConn wraps an open connection. Failures begin with name.
func NewConn[F any](t testing.TB, name string, ws *websocket.Conn, parse Parser[F]) *Conn[F] {
	return &Conn[F]{Conn: ws, t: t, name: name, parse: parse}
}

// Bearer returns the header that presents a key.
func Bearer(key string) http.Header { return http.Header{"Authorization": {"Bearer " + key}} }

// Upgrade dials url. If the server refuses, ws is nil and status and body say why.
func Upgrade(t testing.TB, dialer websocket.Dialer, url string, header http.Header) (ws *websocket.Conn, status int, body string) {
	t.Helper()
	dialer.HandshakeTimeout = testkit.Watchdog
	ws, response, err := dialer.Dial(url, header)
	if response == nil {
		t.Fatalf("dialling %s: %v", url, err)
	}
	defer response.Body.Close()
	if ws != nil {
		t.Cleanup(func() { _ = ws.Close() })
	}
	text, _ := io.ReadAll(response.Body)
	return ws, response.StatusCode, string(text)
}

// Write sends a text frame. It takes an error too, so that an encoder's results can be passed whole.
func (c *Conn[F]) Write(frame []byte, err error) {
	c.t.Helper()
	if err == nil {
		_ = c.SetWriteDeadline(time.Now().Add(testkit.Watchdog))
		err = c.WriteMessage(websocket.TextMessage, frame)
	}
	if err != nil {
		c.t.Fatalf("%s: writing: %v", c.name, err)
	}
}

// TryRead returns the next frame, or the error that ended the connection.
func (c *Conn[F]) TryRead() (frame F, isReply bool, err error) {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(testkit.Watchdog))
	kind, data, err := c.ReadMessage()
	if err != nil {
		return frame, false, err
	}
	frame, isReply, err = c.parse(data)
	if err != nil || kind != websocket.TextMessage {
		c.t.Errorf("%s got something that is not a JSON-RPC text frame (%v): %.300q", c.name, err, data)
	}
	return frame, isReply, err
}

// Read returns the next frame, which must come.
func (c *Conn[F]) Read() F {
	c.t.Helper()
	frame, _ := c.read()
	return frame
}

func (c *Conn[F]) read() (frame F, isReply bool) {
	c.t.Helper()
	frame, isReply, err := c.TryRead()
	if err != nil {
		c.t.Fatalf("%s: reading: %v", c.name, err)
	}
	return frame, isReply
}

// ReadReply returns the next reply, and puts the frames before it in the inbox.
func (c *Conn[F]) ReadReply() F {
	c.t.Helper()
	for {
		frame, isReply := c.read()
		if isReply {
			return frame
		}
		c.Inbox = append(c.Inbox, frame)
	}
}

// ReadToEnd fills the inbox until the connection ends. It returns the replies that came
// meanwhile, and how the connection ended.
func (c *Conn[F]) ReadToEnd() (replies []F, end error) {
	c.t.Helper()
	for {
		switch frame, isReply, err := c.TryRead(); {
		case err != nil:
			return replies, err
		case isReply:
			replies = append(replies, frame)
		default:
			c.Inbox = append(c.Inbox, frame)
		}
	}
}
