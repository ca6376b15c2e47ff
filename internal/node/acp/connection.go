package acp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/sourcegraph/jsonrpc2"

	"inflight/internal/node/proc"
)

const (
	maxOpenRequests = 64 // beyond this the agent's output is not read until one is answered
	methodWithdraw  = "$/cancel_request"
	exitWait        = time.Second // for an exit status to explain a pipe that closed
	lastOutputWait  = proc.DefaultGrace + time.Second
)

// Refusal is an agent's JSON-RPC error.
type Refusal struct {
	Method  string
	Code    int64
	Message string
	Data    json.RawMessage
}

func (r *Refusal) Error() string { return "the agent failed " + r.Method + ": " + r.Cause() }

// Cause starts with the agent's own words, less the name that its JSON-RPC library gives every failure.
func (r *Refusal) Cause() string {
	cause := fmt.Sprintf("%s (code %d)", strings.TrimPrefix(r.Message, "Internal error: "), r.Code)
	if data := string(r.Data); data != "" && data != "null" && data != "{}" {
		cause += ": " + data
	}
	return cause
}

// responder answers one request, in a goroutine of its own.
type responder func() (result any)

// receiver is given each notification and request in the order it was written, and the next frame is
// not read until it returns. For a request that it does not serve it returns nil. A request's ctx
// ends when the agent withdraws it or is closed.
type receiver func(ctx context.Context, method string, params json.RawMessage) responder

// connection is JSON-RPC with one agent process. It is safe for concurrent use.
type connection struct {
	process *proc.Process
	stream  *stream
	rpc     *jsonrpc2.Conn
	receive receiver
	clock   clockwork.Clock
	lastID  atomic.Uint64

	ctx     context.Context // of every request; ends at close
	cancel  context.CancelFunc
	room    chan struct{}  // holds a token for each open request
	writers sync.WaitGroup // goroutines that may be blocked on the agent

	mu   sync.Mutex
	open map[jsonrpc2.ID]context.CancelFunc
}

func connect(spec proc.Spec, receive receiver, clock clockwork.Clock) (*connection, error) {
	process, err := proc.Start(spec)
	if err != nil {
		return nil, err
	}
	c := &connection{
		process: process, stream: newStream(process.Stdin, process.Stdout), receive: receive, clock: clock,
		room: make(chan struct{}, maxOpenRequests), open: map[jsonrpc2.ID]context.CancelFunc{},
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.rpc = jsonrpc2.NewConn(context.Background(), c.stream, c, jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))
	return c, nil
}

// Handle implements [jsonrpc2.Handler]. It runs in the goroutine that reads.
func (c *connection) Handle(_ context.Context, rpc *jsonrpc2.Conn, request *jsonrpc2.Request) {
	params := c.stream.params
	switch {
	case request.Method == methodWithdraw:
		var withdrawn struct{ RequestID jsonrpc2.ID }
		if json.Unmarshal(params, &withdrawn) == nil {
			c.forget(withdrawn.RequestID)
		}
	case request.Notif:
		c.receive(c.ctx, request.Method, params)
	default:
		select {
		case c.room <- struct{}{}:
			c.serve(rpc, request.ID, request.Method, params)
		case <-c.ctx.Done():
		}
	}
}

func (c *connection) serve(rpc *jsonrpc2.Conn, id jsonrpc2.ID, method string, params json.RawMessage) {
	ctx, cancel := context.WithCancel(c.ctx)
	c.mu.Lock()
	c.open[id] = cancel
	c.mu.Unlock()
	respond := c.receive(ctx, method, params)
	c.writers.Go(func() {
		defer func() { <-c.room }()
		defer cancel()
		if respond == nil {
			c.forget(id)
			_ = rpc.ReplyWithError(ctx, id, &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound, Message: "Method not found"})
			return
		}
		result := respond()
		c.forget(id)
		_ = rpc.Reply(ctx, id, result) // a broken pipe fails the call that is waiting
	})
}

// forget ends the context of a request.
func (c *connection) forget(id jsonrpc2.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cancel := c.open[id]; cancel != nil {
		cancel()
		delete(c.open, id)
	}
}

// pendingCall is a request of ours. Its fields are set when done is closed.
type pendingCall struct {
	method string
	done   chan struct{}
	result json.RawMessage
	err    error
}

// send returns at once, since a write cannot be interrupted. Ids start at 1: some agents take 0 for none.
func (c *connection) send(method string, params any) *pendingCall {
	call := &pendingCall{method: method, done: make(chan struct{})}
	id := jsonrpc2.PickID(jsonrpc2.ID{Num: c.lastID.Add(1)})
	c.writers.Go(func() {
		defer close(call.done)
		call.err = c.rpc.Call(context.Background(), method, params, &call.result, id)
	})
	return call
}

// notify returns at once.
func (c *connection) notify(method string, params any) {
	c.writers.Go(func() { _ = c.rpc.Notify(context.Background(), method, params) })
}

// call makes one request, and waits for its result.
func (c *connection) call(ctx context.Context, method string, params, result any, limit time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	timer := c.clock.NewTimer(limit)
	defer timer.Stop()
	call := c.send(method, params)
	select {
	case <-call.done:
		return c.outcome(call, result)
	case <-timer.Chan():
		return fmt.Errorf("the agent did not answer %s within %s", method, limit)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// outcome reads a call that is done.
func (c *connection) outcome(call *pendingCall, result any) error {
	if refused, ok := errors.AsType[*jsonrpc2.Error](call.err); ok {
		refusal := &Refusal{Method: call.method, Code: refused.Code, Message: refused.Message}
		if refused.Data != nil {
			refusal.Data = *refused.Data
		}
		return refusal
	}
	if call.err != nil {
		return c.lost(call.method, c.stream.fail(call.err))
	}
	_ = json.Unmarshal(call.result, result) // a field of the wrong type stays zero, and callers check what they need
	return nil
}

// lost explains a pipe that failed. An exit is the likely cause, and says more.
func (c *connection) lost(method string, symptom error) error {
	select {
	case <-c.process.Exited():
	case <-time.After(exitWait):
		return fmt.Errorf("the agent %w during %s", symptom, method)
	}
	status := "exit status 0"
	if err := c.process.Wait(); err != nil {
		status = err.Error()
	}
	return fmt.Errorf("the agent exited during %s (%s)", method, status)
}

// ended is closed when the agent's output has been read to its end.
func (c *connection) ended() <-chan struct{} { return c.rpc.DisconnectNotify() }

// close stops the agent and all that it started, and reports whether no process is left.
func (c *connection) close() (stopped bool) {
	c.cancel()
	c.process.BeginStop()
	select {
	case <-c.ended(): // a tool call announced at the last moment belongs in the ledger
	case <-time.After(lastOutputWait):
	}
	stopped = c.process.Stop()
	<-c.ended()
	c.writers.Wait()
	return stopped
}
