package acp

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"inflight/model/wire"
)

const (
	maxLineBytes    = 32 << 20
	maxPassedBytes  = 10<<20 - 2 // the SDK drops the connection at a longer line
	maxOpenRequests = 64
	methodWithdraw  = "$/cancel_request"
)

// gate is the SDK's reader. The SDK queues notifications and drops the connection when 1,024
// wait, so the gate hands updates to the listener itself and lets only the rest through.
// It also withholds the end of the stream, which in the SDK would race with the last response.
type gate struct {
	lines    *bufio.Scanner
	listener Listener
	passing  []byte
	requests chan struct{} // one for each request that has been let through and not yet served
	writing  answer

	ended    chan struct{}
	err      error // set before ended closes
	released chan struct{}
	release  func()

	mu       sync.Mutex
	calls    uint64 // the SDK numbers its requests from 1
	replied  bool
	finished answer
	stray    string // the first line that was not JSON-RPC
}

func newGate(stdout io.Reader, listener Listener) *gate {
	g := &gate{
		lines: bufio.NewScanner(stdout), listener: listener, requests: make(chan struct{}, maxOpenRequests),
		ended: make(chan struct{}), released: make(chan struct{}),
	}
	g.lines.Buffer(nil, maxLineBytes)
	g.release = sync.OnceFunc(func() { close(g.released) })
	return g
}

func (g *gate) Read(p []byte) (int, error) {
	for len(g.passing) == 0 {
		if g.err != nil {
			<-g.released
			return 0, io.EOF
		}
		if g.err = g.next(); g.err != nil {
			close(g.ended)
		}
	}
	n := copy(p, g.passing)
	g.passing = g.passing[n:]
	return n, nil
}

func (g *gate) next() error {
	if !g.lines.Scan() {
		if errors.Is(g.lines.Err(), bufio.ErrTooLong) {
			return fmt.Errorf("wrote a line of more than %d MiB", maxLineBytes>>20)
		}
		return errors.New("closed its output")
	}
	line := g.lines.Bytes()
	m, readable := parseEnvelope(line)
	hasID := m.ID != nil && string(m.ID) != "null"
	switch {
	case !readable || !hasID && m.Method == "":
		g.skip(line)
		return nil
	case !hasID && m.Method == sdk.ClientMethodSessionUpdate:
		update := m.Params.Update.parse()
		g.writing.follow(update)
		g.listener.Update(update)
		return nil
	case !hasID && m.Method != methodWithdraw:
		return nil
	}
	passed := restate(line)
	switch {
	case len(passed) > maxPassedBytes:
		return errors.New("wrote a request or a response of more than 10 MiB")
	case m.Method == "":
		g.settle(unquoted(m.ID))
	case hasID:
		select {
		case g.requests <- struct{}{}:
		case <-g.released:
			return nil
		}
	}
	g.passing = passed
	return nil
}

// served follows each write. Every request gets one, even a withdrawn one that reaches no handler.
func (g *gate) served() {
	select {
	case <-g.requests:
	default:
	}
}

func (g *gate) skip(line []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stray == "" {
		g.stray = wire.Headline(string(line))
	}
}

// settle seals the answer at the response, so that later chatter is no part of it.
func (g *gate) settle(id json.RawMessage) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if n, err := strconv.ParseFloat(string(id), 64); err == nil && n == float64(g.calls) && !g.replied {
		g.replied, g.finished, g.writing = true, g.writing, answer{}
	}
}

// expect comes before each call.
func (g *gate) expect() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.calls++
	g.replied = false
}

func (g *gate) answered() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.replied
}

func (g *gate) lastAnswer() answer {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.finished
}

func (g *gate) firstStray() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.stray
}
