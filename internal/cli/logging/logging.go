// Package logging gives hubs and runtimes a log that can never hold up their work.
//
// Lines are written in order by one goroutine. If the output blocks, as a terminal does after ctrl+s
// or a pipe that no one reads, up to 1 MiB of lines waits; later ones are dropped, and their number
// is logged where the gap is.
//
// Start the message of a refusal with "refused", and keep what varies in attributes. Only ten of each
// such message are logged in a minute, and then one line whose "times" stands for the rest.
package logging

import (
	"bytes"
	"io"
	"log/slog"
	"sync"
	"time"
)

const (
	maxWaitingBytes = 1 << 20
	closeWait       = time.Second // for a blocked output, at exit
)

// Log is a logger with a bounded queue in front of its output. Its handler quotes control characters.
type Log struct {
	*slog.Logger
	queue    *queue
	refusals *refusals
}

// New starts a log of the lines at level and above.
func New(output io.Writer, level slog.Level) *Log {
	q := &queue{output: output, done: make(chan struct{})}
	q.changed = sync.NewCond(&q.mu)
	go q.drain()
	handler := summingHandler{slog.NewTextHandler(q, &slog.HandlerOptions{Level: level}), new(refusals)}
	return &Log{Logger: slog.New(handler), queue: q, refusals: handler.refusals}
}

// Close writes the lines that are waiting, and gives up after a second if the output is blocked.
func (l *Log) Close() {
	l.refusals.sumUp()
	l.queue.mu.Lock()
	l.queue.closed = true
	l.queue.changed.Signal()
	l.queue.mu.Unlock()
	select {
	case <-l.queue.done:
	case <-time.After(closeWait):
	}
}

type queue struct {
	output io.Writer
	done   chan struct{}

	mu      sync.Mutex
	changed *sync.Cond
	waiting []byte
	dropped uint64 // lines that would have followed those waiting
	closed  bool
}

// Write takes one whole line, which is how slog calls it.
func (q *queue) Write(line []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	// Once one line is dropped, so are all until the queue empties: the gap is then in one place.
	if q.dropped > 0 || len(q.waiting)+len(line) > maxWaitingBytes {
		q.dropped++
	} else {
		q.waiting = append(q.waiting, line...)
	}
	q.changed.Signal()
	return len(line), nil
}

func (q *queue) drain() {
	defer close(q.done)
	for {
		lines, dropped := q.take()
		if len(lines) == 0 && dropped == 0 {
			return
		}
		// A line at a time, so that processes which share a pipe do not cut into each other's lines.
		for line := range bytes.Lines(lines) {
			_, _ = q.output.Write(line) // there is nowhere left to report a failure
		}
		if dropped > 0 {
			slog.New(slog.NewTextHandler(q.output, nil)).Warn("dropped log lines while the output was blocked", "lines", dropped)
		}
	}
}

// take waits for something to write. It returns nothing once the queue is closed and empty.
func (q *queue) take() (lines []byte, dropped uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) == 0 && q.dropped == 0 && !q.closed {
		q.changed.Wait()
	}
	lines, dropped = q.waiting, q.dropped
	q.waiting, q.dropped = nil, 0
	return lines, dropped
}
