// Package link is the hub's end of one WebSocket: a bounded queue, and a goroutine that writes it.
//
// Queueing a message never waits and never touches the network, so it is safe under a lock.
// Messages leave in the order they were queued. A peer that does not read its replies is not read
// from, and one that takes nothing for the write timeout is dropped.
package link

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/websocket"
)

// Limits bound one link.
type Limits struct {
	MaxFrameBytes int // inbound
	MaxQueueBytes int // outbound, for HasRoom
	WriteTimeout  time.Duration
}

// ErrTooLarge is a message over [Limits.MaxFrameBytes].
var ErrTooLarge = errors.New("a message is over max_frame_bytes")

// Link is one accepted connection. Read and Close belong to one goroutine; the rest may be called from any.
type Link struct {
	*queue
	ws          *websocket.Conn
	socket      *socket
	startWriter sync.Once
	writer      sync.WaitGroup
}

var upgrader = websocket.Upgrader{
	ReadBufferSize:  4096,
	WriteBufferPool: new(sync.Pool),                           // so that an idle connection holds no write buffer
	CheckOrigin:     func(*http.Request) bool { return true }, // the bearer key is the credential, and browsers cannot send one
}

// Accept upgrades a request. The link keeps nothing of net/http's, so the handler should return.
// Nothing is sent, not even the answer to the upgrade, until the first Read or Close: the caller
// can record the connection before the peer knows of it. limits is called afresh for each use.
func Accept(w http.ResponseWriter, r *http.Request, limits func() Limits) (*Link, error) {
	l := &Link{queue: newQueue(limits), socket: &socket{limits: limits}}
	l.socket.startBatch()
	ws, err := upgrader.Upgrade(hijacker{w, l.socket}, r, nil)
	if err != nil {
		return nil, err
	}
	// The library's own handlers would write from the reading goroutine, and wait there for a slow peer.
	ws.SetPingHandler(func(payload string) error {
		l.add(message{websocket.PongMessage, []byte(payload)})
		l.awaitRoomForReplies()
		return nil
	})
	ws.SetCloseHandler(func(code int, _ string) error {
		l.End(code, "")
		return nil
	})
	l.ws = ws
	return l, nil
}

// Read returns the next message.
func (l *Link) Read() (payload []byte, text bool, err error) {
	l.start()
	l.awaitRoomForReplies()
	kind, reader, err := l.ws.NextReader()
	if err != nil {
		return nil, false, err
	}
	// The library's own limit would send a close frame, which v1 does not.
	limit := l.limits().MaxFrameBytes
	payload, err = io.ReadAll(io.LimitReader(reader, int64(limit)+1))
	if err != nil {
		return nil, false, err
	}
	if len(payload) > limit {
		return nil, false, fmt.Errorf("%w (%d)", ErrTooLarge, limit)
	}
	return payload, kind == websocket.TextMessage, nil
}

func (l *Link) start() { l.startWriter.Do(func() { l.writer.Go(l.writeUntilEnd) }) }

func (l *Link) writeUntilEnd() {
	for more := true; more; more = l.awaitMessage() {
		if err := l.writeQueued(); err != nil {
			l.Abort()
			return
		}
	}
	l.socket.endOutput()
}

// writeQueued empties the queue. Small messages that are queued together share a write.
func (l *Link) writeQueued() error {
	l.socket.startBatch()
	for m, ok := l.next(); ok; m, ok = l.next() {
		if err := l.ws.WriteMessage(m.kind, m.payload); err != nil {
			return err
		}
	}
	return l.socket.endBatch()
}

// Taken returns how many bytes the socket has taken in all.
func (l *Link) Taken() int64 { return l.socket.taken.Load() }

// Abort drops the connection at once, with whatever is queued.
func (l *Link) Abort() {
	l.discard()
	_ = l.socket.bare().Close()
}

// Close sends what is queued, gives the peer a moment to take it, and frees the socket.
func (l *Link) Close() {
	l.End(0, "")
	l.start()
	l.socket.discardInput()
	l.writer.Wait()
	l.Abort()
}
