// Package link is the hub's end of one WebSocket.
//
// Queueing a frame never waits and never touches the network, so it is safe under a lock. Frames
// leave in the order they were queued, many to a write. A link has no goroutine of its own
// except while its peer is slower than the hub. A peer that does not read its replies is not
// read from, and one that takes nothing for the write timeout is dropped.
package link

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"sync"
	"syscall"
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

// Link is one accepted connection. Read, FlushBeforeRead, FlushOwed and Close belong to one goroutine.
type Link struct {
	outbox
	ws      *websocket.Conn
	message *bytes.Buffer // what Read last returned
	limited io.LimitedReader
	owed    []*Link
	reading reading
	tryRead func(fd uintptr) bool
}

var upgrader = websocket.Upgrader{
	ReadBufferSize:  4096,
	WriteBufferPool: new(sync.Pool),                           // never drawn on: it only stops each connection from holding a buffer
	CheckOrigin:     func(*http.Request) bool { return true }, // the bearer key is the credential, and browsers cannot send one
}

// Accept upgrades a request. The link keeps nothing of net/http's, so the handler should return.
// It calls limits afresh for each use.
func Accept(w http.ResponseWriter, r *http.Request, limits func() Limits) (*Link, error) {
	l := new(Link)
	l.limits, l.changed.L = limits, &l.mu
	ws, err := upgrader.Upgrade(hijacker{w, l}, r, nil)
	if err != nil {
		return nil, err
	}
	l.ws = ws
	return l, nil
}

// hijacker puts the link between the WebSocket library and the socket.
type hijacker struct {
	http.ResponseWriter
	link *Link
}

func (h hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	socket, buffers, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	h.link.socket = socket
	if plain, ok := socket.(syscall.Conn); ok {
		h.link.raw, _ = plain.SyscallConn() // without it, every write takes the slow path
		h.link.tryWrite, h.link.tryRead = h.link.writeNow, h.link.readNow
	}
	return transport{socket, h.link}, buffers, socket.SetDeadline(time.Time{})
}

// transport is the socket as the library sees it. Its writes (the handshake, pongs and the echo
// of a close) join the queue, and it reads only when its buffer is used up: the time to flush.
type transport struct {
	net.Conn
	link *Link
}

func (t transport) Read(p []byte) (int, error) {
	t.link.FlushOwed()
	t.link.awaitRoom()
	if t.link.raw == nil {
		return t.Conn.Read(p)
	}
	r := &t.link.reading
	*r = reading{into: p}
	err := t.link.raw.Read(t.link.tryRead)
	if r.into = nil; err == nil && r.n <= 0 {
		err = cmp.Or(r.err, io.EOF)
	}
	return max(r.n, 0), err
}

// reading is the arguments and results of readNow, which as a closure would be allocated for each read.
type reading struct {
	into []byte
	n    int
	err  error
}

// readNow reports false when the socket has nothing yet.
func (l *Link) readNow(fd uintptr) bool {
	r := &l.reading
	for r.err = syscall.EINTR; errors.Is(r.err, syscall.EINTR); {
		r.n, r.err = readFD(fd, r.into)
	}
	return !errors.Is(r.err, syscall.EAGAIN)
}

func (t transport) Write(p []byte) (int, error) {
	t.link.pushRaw(p)
	return len(p), nil
}

func (transport) SetDeadline(time.Time) error      { return nil }
func (transport) SetWriteDeadline(time.Time) error { return nil }

var messages = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Read returns the next message, which is valid until the next call.
func (l *Link) Read() (message []byte, text bool, err error) {
	l.releaseMessage()
	kind, reader, err := l.ws.NextReader()
	if err != nil {
		return nil, false, err
	}
	// The library's own limit would send a close frame, which v1 does not.
	limit := l.limits().MaxFrameBytes
	l.limited = io.LimitedReader{R: reader, N: int64(limit) + 1}
	l.message, _ = messages.Get().(*bytes.Buffer)
	if _, err := l.message.ReadFrom(&l.limited); err != nil {
		return nil, false, err
	}
	if l.message.Len() > limit {
		return nil, false, fmt.Errorf("%w (%d)", ErrTooLarge, limit)
	}
	return l.message.Bytes(), kind == websocket.TextMessage, nil
}

func (l *Link) releaseMessage() {
	if l.message != nil && l.message.Cap() <= maxPooledBytes {
		l.message.Reset()
		messages.Put(l.message)
	}
	l.message = nil
}

// FlushBeforeRead puts off flushing other until this link has no more buffered input, so that a
// run of requests costs each peer one write.
func (l *Link) FlushBeforeRead(other *Link) {
	if other != l {
		l.owed = append(l.owed, other)
	}
}

// FlushOwed flushes this link and those put off until now. Before it writes to a busy link it lets
// other readers run, so that their frames share the write.
func (l *Link) FlushOwed() {
	l.owed = append(l.owed, l)
	busy := false
	for _, other := range l.owed {
		busy = other.flushUnlessBusy() || busy
	}
	if busy {
		runtime.Gosched()
		for _, other := range l.owed {
			other.Flush()
		}
	}
	clear(l.owed)
	if l.owed = l.owed[:0]; cap(l.owed) > 256 {
		l.owed = nil
	}
}

// Close sends what is queued, gives the peer a moment to take it, and frees the socket.
func (l *Link) Close() {
	l.releaseMessage()
	l.End(0, "")
	l.FlushOwed()
	_, _ = io.Copy(lingerer{&l.outbox}, l.socket)
	l.awaitWriter()
	l.Abort()
}

// lingerer discards a closing link's input, since closing with input unread or still to come would reset
// the connection and lose our last frames. A peer that is answering them is given longer to reach the end.
type lingerer struct{ *outbox }

func (l lingerer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); !l.shut.IsZero() && now.Sub(l.shut) < maxLinger-linger {
		_ = l.socket.SetReadDeadline(now.Add(linger))
	}
	return len(p), nil
}
