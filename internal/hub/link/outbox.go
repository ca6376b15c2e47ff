package link

import (
	"crypto/tls"
	"encoding/binary"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gorilla/websocket"
)

const (
	maxPooledBytes = 2 << 20
	batchBytes     = 1 << 20  // so that a long queue is never copied to grow, and is freed as it goes
	chunkBytes     = 64 << 10 // each must be taken within the write timeout
	replyHeadroom  = 1 << 20  // so that a queue full of events does not stop heartbeats being read
	busyWindow     = time.Millisecond
	busyStreak     = 3           // more than one round trip makes
	linger         = time.Second // of silence, once the end has been written
	maxLinger      = 5 * time.Second
)

// outbox holds frames that are ready for the socket. Whoever sets writing owns the socket's write side.
type outbox struct {
	socket net.Conn
	limits func() Limits
	unsent atomic.Int64 // full, pending, and what the writer has yet to write
	taken  atomic.Int64
	excess atomic.Int64 // what PushUnasked has queued since the queue passed its limit

	mu      sync.Mutex
	changed sync.Cond
	full    []*[]byte // batches that go before pending
	pending *[]byte
	flushed time.Duration // when the last write began
	streak  int           // writes in a row, each within busyWindow of the last
	writing bool
	ending  bool      // nothing more may be queued
	shut    time.Time // when the end was written

	raw      syscall.RawConn // nil under TLS
	tryWrite func(fd uintptr) bool
	rest     []byte // what the writer has yet to write
}

var batches = sync.Pool{New: func() any { return new([]byte) }}

// Unsent returns how many queued bytes the socket has not taken.
func (o *outbox) Unsent() int { return int(o.unsent.Load()) }

// Taken returns how many bytes the socket has taken in all.
func (o *outbox) Taken() int64 { return o.taken.Load() }

// HasRoom reports whether size more bytes would stay within [Limits.MaxQueueBytes]. An empty queue takes anything.
func (o *outbox) HasRoom(size int) bool {
	unsent := o.Unsent()
	return unsent == 0 || unsent+size <= o.limits().MaxQueueBytes
}

// Push queues a text message whatever the queue holds. It reports whether the caller owes a Flush.
func (o *outbox) Push(message []byte) (flush bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	flush = o.pending == nil
	o.frameLocked(websocket.TextMessage, message)
	return flush
}

// PushUnasked is Push for a message that is not a reply. However many are queued, the peer is
// still read from, so that it can keep its lease while it catches up.
func (o *outbox) PushUnasked(message []byte) (flush bool) {
	if !o.HasRoom(len(message)) {
		o.excess.Add(int64(len(message)))
	}
	return o.Push(message)
}

// End queues a close frame, or none for code 0. The Flush that sends it ends the connection.
func (o *outbox) End(code int, reason string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if code != 0 {
		o.frameLocked(websocket.CloseMessage, websocket.FormatCloseMessage(code, reason))
	}
	o.ending = true
}

// frameLocked writes the header itself: through the library, each message would be a write.
func (o *outbox) frameLocked(opcode byte, payload []byte) {
	const final = 0x80
	header := append(make([]byte, 0, 10), final|opcode)
	switch size := len(payload); {
	case size < 126:
		header = append(header, byte(size))
	case size <= 0xffff:
		header = binary.BigEndian.AppendUint16(append(header, 126), uint16(size))
	default:
		header = binary.BigEndian.AppendUint64(append(header, 127), uint64(size))
	}
	o.appendLocked(header)
	o.appendLocked(payload)
}

func (o *outbox) pushRaw(p []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.appendLocked(p)
}

func (o *outbox) appendLocked(p []byte) {
	if o.ending {
		return
	}
	if o.pending != nil && len(*o.pending) >= batchBytes {
		o.full, o.pending = append(o.full, o.pending), nil
	}
	if o.pending == nil {
		o.pending, _ = batches.Get().(*[]byte)
	}
	*o.pending = append(*o.pending, p...)
	o.unsent.Add(int64(len(p)))
}

var start = time.Now()

func sinceStart() time.Duration { return time.Since(start) }

// flushUnlessBusy leaves frames queued for a link that is being written to all the time, since more are likely to follow.
func (o *outbox) flushUnlessBusy() (left bool) {
	o.mu.Lock()
	left = o.pending != nil && o.streak >= busyStreak && sinceStart()-o.flushed < busyWindow
	o.mu.Unlock()
	if !left {
		o.Flush()
	}
	return left
}

// Flush writes what the socket takes at once and leaves the rest to a goroutine. It never waits.
func (o *outbox) Flush() {
	o.mu.Lock()
	if o.writing || o.pending == nil && (!o.ending || !o.shut.IsZero()) {
		o.mu.Unlock()
		return
	}
	now := sinceStart()
	if o.streak++; now-o.flushed >= busyWindow {
		o.streak = 0
	}
	o.writing, o.flushed = true, now
	o.mu.Unlock()
	batch := o.next(nil)
	for ; batch != nil; batch = o.next(batch) {
		if o.raw != nil {
			_ = o.raw.Write(o.tryWrite) // a failure leaves the rest, and the slow path meets it again
		}
		if len(o.rest) > 0 {
			go o.writeSlowly(batch)
			return
		}
	}
}

// writeNow makes one attempt on the socket, which never blocks.
func (o *outbox) writeNow(fd uintptr) bool {
	if n, _ := writeFD(fd, o.rest); n > 0 {
		o.wrote(n)
	}
	return true
}

func (o *outbox) wrote(n int) {
	o.rest = o.rest[n:]
	o.unsent.Add(-int64(n))
	o.taken.Add(int64(n))
	if o.excess.Load() > 0 && o.HasRoom(0) {
		o.excess.Store(0)
	}
}

func (o *outbox) writeSlowly(batch *[]byte) {
	for ; batch != nil; batch = o.next(batch) {
		for len(o.rest) > 0 {
			_ = o.socket.SetWriteDeadline(time.Now().Add(o.limits().WriteTimeout))
			n, err := o.socket.Write(o.rest[:min(len(o.rest), chunkBytes)])
			if err != nil {
				o.Abort()
				break
			}
			o.wrote(n)
			o.changed.Broadcast()
		}
		_ = o.socket.SetWriteDeadline(time.Time{})
	}
}

// next gives the writer its next batch. When there is none, the caller is no longer the writer.
func (o *outbox) next(done *[]byte) *[]byte {
	if o.rest = nil; done != nil && cap(*done) <= maxPooledBytes {
		*done = (*done)[:0]
		batches.Put(done)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.changed.Broadcast()
	batch := o.pending
	if len(o.full) > 0 {
		batch = o.full[0]
		o.full = slices.Delete(o.full, 0, 1)
	} else {
		o.pending = nil
	}
	if batch != nil {
		o.rest = *batch
		return batch
	}
	if o.ending && o.shut.IsZero() {
		o.shut = time.Now()
		o.shutWrite()
	}
	o.writing = false
	return nil
}

// shutWrite shows the peer the end of the stream, and bounds the wait for its own.
func (o *outbox) shutWrite() {
	if tcp, ok := o.bare().(*net.TCPConn); ok {
		_ = tcp.CloseWrite()
	}
	_ = o.socket.SetReadDeadline(time.Now().Add(linger))
}

// Abort drops the connection at once, with whatever is queued.
func (o *outbox) Abort() {
	o.mu.Lock()
	o.ending, o.full, o.pending = true, nil, nil
	o.unsent.Store(0)
	o.changed.Broadcast()
	o.mu.Unlock()
	_ = o.bare().Close()
}

// bare returns the socket under TLS, whose own Close would wait to write an alert.
func (o *outbox) bare() net.Conn {
	if secure, ok := o.socket.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return o.socket
}

func (o *outbox) hasRoomForReplies() bool { return o.HasRoom(-replyHeadroom - int(o.excess.Load())) }

func (o *outbox) awaitRoom() {
	if o.hasRoomForReplies() {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for !o.hasRoomForReplies() {
		o.changed.Wait()
	}
}

func (o *outbox) awaitWriter() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.writing {
		o.changed.Wait()
	}
}
