package link

import (
	"sync"

	"github.com/gorilla/websocket"
)

const (
	replyHeadroom   = 1 << 20 // past the limit, so that a queue full of events does not stop heartbeats being read
	messageOverhead = 32      // counted for each message, so that empty ones fill the queue too
)

type message struct {
	kind    int // a websocket message type
	payload []byte
}

func (m message) size() int { return len(m.payload) + messageOverhead }

// queue holds the messages that the writer has yet to take.
type queue struct {
	limits func() Limits

	mu       sync.Mutex
	filled   sync.Cond // wakes the writer
	drained  sync.Cond // wakes the reader
	messages []message
	bytes    int
	excess   int  // what PushUnasked has queued since the queue passed its limit
	ended    bool // nothing more may be queued
}

func newQueue(limits func() Limits) *queue {
	q := &queue{limits: limits}
	q.filled.L, q.drained.L = &q.mu, &q.mu
	return q
}

// Unsent returns how many bytes wait behind the message that is being written.
func (q *queue) Unsent() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.bytes
}

// HasRoom reports whether size more bytes would stay within [Limits.MaxQueueBytes]. An empty queue takes anything.
func (q *queue) HasRoom(size int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.hasRoomLocked(size)
}

func (q *queue) hasRoomLocked(size int) bool {
	return q.bytes == 0 || q.bytes+size <= q.limits().MaxQueueBytes
}

// Push queues a text message whatever the queue holds; once replies overfill it, the peer is no
// longer read from. The caller must not change payload afterwards, but may push it to other links.
func (q *queue) Push(payload []byte) { q.add(message{websocket.TextMessage, payload}) }

// PushUnasked is Push for a message that is not a reply. However many are queued, the peer is
// still read from, so that it can keep its lease while it catches up. The caller bounds them.
func (q *queue) PushUnasked(payload []byte) {
	m := message{websocket.TextMessage, payload}
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.hasRoomLocked(m.size()) {
		q.excess += m.size()
	}
	q.addLocked(m)
}

// End queues a close frame, or none for code 0. The connection ends once the queue has been written.
func (q *queue) End(code int, reason string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if code != 0 {
		q.addLocked(message{websocket.CloseMessage, websocket.FormatCloseMessage(code, reason)})
	}
	q.ended = true
	q.filled.Signal()
}

func (q *queue) add(m message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.addLocked(m)
}

func (q *queue) addLocked(m message) {
	if !q.ended {
		q.messages = append(q.messages, m)
		q.bytes += m.size()
		q.filled.Signal()
	}
}

// awaitMessage reports false when the queue has ended and is empty.
func (q *queue) awaitMessage() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.messages) == 0 && !q.ended {
		q.filled.Wait()
	}
	return len(q.messages) > 0
}

// next takes the oldest message, if there is one.
func (q *queue) next() (m message, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.messages) == 0 {
		return m, false
	}
	m, q.messages[0] = q.messages[0], message{}
	q.messages = q.messages[1:]
	q.bytes -= m.size()
	if q.hasRoomLocked(0) {
		q.excess = 0
	}
	q.drained.Signal()
	return m, true
}

func (q *queue) awaitRoomForReplies() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.hasRoomLocked(-replyHeadroom - q.excess) {
		q.drained.Wait()
	}
}

// discard ends the queue and drops what it holds.
func (q *queue) discard() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.ended, q.messages, q.bytes = true, nil, 0
	q.filled.Signal()
	q.drained.Signal()
}
