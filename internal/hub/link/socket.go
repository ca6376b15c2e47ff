package link

import (
	"bufio"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	chunkBytes = 64 << 10    // each must be taken within the write timeout
	linger     = time.Second // of silence, once the output has ended
	maxLinger  = 5 * time.Second
)

// socket is the connection under the WebSocket library. It buffers the writes of a batch, and
// applies the write timeout to each chunk, so that a large message can reach a slow peer.
type socket struct {
	net.Conn
	limits      func() Limits
	taken       atomic.Int64
	outputEnded atomic.Pointer[time.Time]

	mu    sync.Mutex    // the library reports a protocol error from the reading goroutine
	batch *bufio.Writer // nil between batches
}

// hijacker hands the library a [socket] in place of net/http's connection.
type hijacker struct {
	http.ResponseWriter
	socket *socket
}

func (h hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(h.ResponseWriter).Hijack()
	h.socket.Conn = conn
	return h.socket, buffers, err
}

var batchBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, chunkBytes) }}

func (s *socket) startBatch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.batch == nil {
		s.batch, _ = batchBuffers.Get().(*bufio.Writer)
		s.batch.Reset(chunkWriter{s})
	}
}

func (s *socket) endBatch() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.batch.Flush()
	batchBuffers.Put(s.batch)
	s.batch = nil
	return err
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.batch != nil {
		return s.batch.Write(p)
	}
	return chunkWriter{s}.Write(p)
}

// SetWriteDeadline ignores the library's deadline, which is for a whole message.
func (*socket) SetWriteDeadline(time.Time) error { return nil }

type chunkWriter struct{ socket *socket }

func (w chunkWriter) Write(p []byte) (written int, err error) {
	s := w.socket
	for chunk := range slices.Chunk(p, chunkBytes) {
		_ = s.Conn.SetWriteDeadline(time.Now().Add(s.limits().WriteTimeout)) // on a closed socket, the write fails too
		n, err := s.Conn.Write(chunk)
		written += n
		s.taken.Add(int64(n))
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// endOutput shows the peer the end of the stream, and bounds the wait for the end of its own.
func (s *socket) endOutput() {
	if tcp, ok := s.bare().(*net.TCPConn); ok {
		_ = tcp.CloseWrite()
	}
	now := time.Now()
	s.outputEnded.Store(&now)
	_ = s.SetReadDeadline(now.Add(linger))
}

// discardInput reads until the peer closes or falls silent. Closing with input unread, or still to
// come, would reset the connection and lose our last messages. A peer that is still answering them
// is given longer to reach the end, up to maxLinger.
func (s *socket) discardInput() {
	buffer := make([]byte, 4096)
	for {
		if _, err := s.Read(buffer); err != nil {
			return
		}
		if ended := s.outputEnded.Load(); ended != nil && time.Since(*ended) < maxLinger-linger {
			_ = s.SetReadDeadline(time.Now().Add(linger))
		}
	}
}

// bare returns the connection under TLS, whose own Close would wait to write an alert.
func (s *socket) bare() net.Conn {
	if secure, ok := s.Conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return s.Conn
}
