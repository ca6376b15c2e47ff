package socket

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"inflight/model/wire"
)

// ErrStock is the answer of a socket that has no discover op.
var ErrStock = errors.New("the socket is a stock OpenAB runtime's, which has only spawn, await, check, cancel and list_agents")

// Conn is one connection to a runtime, ours or stock. It takes one call at a time, and is of no
// further use after a call that fails with anything but a [*Refusal].
type Conn struct {
	conn  net.Conn
	lines *bufio.Scanner
	path  string
	offer *wire.Offer

	canSchedule bool // its spawn op takes detached, queue and priority; known once offer is
	takesBudget bool // and max_tool_calls and max_cost
}

// Dial connects to the socket at path. Its error names the cause and the fix.
func Dial(ctx context.Context, path string) (*Conn, error) {
	if err := checkLength(path); err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", path, err)
	}
	address := path
	if strings.HasPrefix(path, "@") { // which Go would take for an abstract socket, open to everyone
		address = "./" + path
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", address)
	if err != nil {
		return nil, WithCode(wire.CodeNotSent, dialError(path, err))
	}
	return &Conn{conn: conn, lines: newLineScanner(conn), path: path}, nil
}

func dialError(path string, err error) error {
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		err = call.Err
	}
	fix := "start a runtime with `inflight run -c FILE`, or name a running one's socket with --socket"
	info, statErr := os.Stat(path)
	older := filepath.Join(openABDir(), "agent.sock")
	switch {
	case errors.Is(err, fs.ErrPermission):
		fix = "only the user who runs the runtime can open its socket; run this as that user"
	case statErr == nil && info.Mode().Type() != fs.ModeSocket:
		fix = "that is not a socket; " + fix
	case errors.Is(err, syscall.ECONNREFUSED):
		fix = "the runtime that made this socket has stopped; " + fix
	case path == filepath.Join(openABDir(), "run", "agent.sock") && isSocket(older):
		fix = "an older OpenAB has its socket at " + older + "; name that with --socket"
	}
	return fmt.Errorf("cannot connect to %s: %w\nFix: %s", path, err, fix)
}

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == fs.ModeSocket
}

// Close ends the connection.
func (c *Conn) Close() { _ = c.conn.Close() }

// Offer returns the ops that this connection's runtime describes: none, if it is stock.
func (c *Conn) Offer(ctx context.Context) (wire.Offer, error) {
	if c.offer != nil {
		return *c.offer, nil
	}
	var offer wire.Offer
	document, err := c.document(ctx)
	if err == nil {
		err = wire.Unmarshal([]byte(document), &offer)
		c.canSchedule = takesParam(document, wire.OpSpawn, "detached")
		c.takesBudget = takesParam(document, wire.OpSpawn, "max_cost")
	}
	if err != nil && !errors.Is(err, ErrStock) {
		return wire.Offer{}, err
	}
	c.offer = &offer
	return offer, nil
}

func takesParam(document string, op wire.Method, name string) bool {
	type param struct {
		Name string `json:"name,omitzero"`
	}
	var described struct {
		Methods []struct {
			Name   wire.Method `json:"name"`
			Params []param     `json:"params,omitzero"`
		} `json:"methods"`
	}
	_ = wire.Unmarshal([]byte(document), &described) // what cannot be read is not offered
	for _, method := range described.Methods {
		if method.Name == op {
			return slices.Contains(method.Params, param{name})
		}
	}
	return false
}

func (c *Conn) document(ctx context.Context) (string, error) {
	reply, err := Ask[wire.DocumentReply](ctx, c, wire.DiscoverOp{})
	if refusal, ok := errors.AsType[*Refusal](err); ok && strings.HasPrefix(refusal.Message, malformed) {
		return "", ErrStock
	}
	return reply.Document, err
}

// Call sends one request and returns its reply. An error reply is returned as a [*Refusal].
// A request that needs more than v1 is not sent to a runtime that does not offer it.
func (c *Conn) Call(ctx context.Context, request wire.SocketRequest) (wire.SocketReply, error) {
	if err := c.checkOffered(ctx, request); err != nil {
		return nil, err
	}
	reply, err := c.exchange(ctx, request)
	if refused, ok := reply.(wire.ErrorReply); ok {
		return nil, c.refusalOf(ctx, request.Op(), refused)
	}
	return reply, err
}

func (c *Conn) checkOffered(ctx context.Context, request wire.SocketRequest) error {
	op, what := request.Op(), string(request.Op())
	spawn, _ := request.(wire.SpawnOp)
	scheduled := spawn.Scheduling != wire.Scheduling{} || spawn.Priority != 0
	budgeted := spawn.Budget != wire.Budget{}
	switch {
	case budgeted:
		what = "a budget"
	case scheduled:
		what = "detached or queued work"
	case spawn.Placement != wire.Placement{}: // a stock runtime would drop it and run the work anyway
		op, what = wire.OpDiscover, "a profile or a location"
	case spawn.Token != "":
		op, what = wire.OpDiscover, "an agent's credential"
	case op == wire.OpSpawn, op == wire.OpAwait, op == wire.OpCheck, op == wire.OpCancel,
		op == wire.OpListAgents, op == wire.OpDiscover:
		return nil
	}
	offer, err := c.Offer(ctx)
	switch {
	case err != nil, offer.Has(op) && (!scheduled || c.canSchedule) && (!budgeted || c.takesBudget):
		return err
	case len(offer.Methods) == 0:
		return fmt.Errorf("cannot send %s: %w\nFix: use the socket of an `inflight run`", what, ErrStock)
	default:
		return fmt.Errorf("the runtime at %s does not offer %s\nFix: upgrade it", c.path, what)
	}
}

func (c *Conn) exchange(ctx context.Context, request wire.SocketRequest) (wire.SocketReply, error) {
	line, err := wire.EncodeSocketRequest(request)
	if err != nil {
		return nil, err
	}
	if err := checkLine("request", line); err != nil {
		return nil, fmt.Errorf("invalid request: %w\nFix: %s", err, shorterPrompt)
	}
	defer context.AfterFunc(ctx, c.Close)()
	// A runtime that refuses the connection says why and closes, so a failed write may have a reply.
	_, writeErr := c.conn.Write(append(line, '\n'))
	if !c.lines.Scan() || ctx.Err() != nil {
		if ctx.Err() != nil {
			return nil, unanswered(request, context.Cause(ctx))
		}
		return nil, unanswered(request, fmt.Errorf("no reply from %s: %w\nFix: see whether the runtime has stopped, and read its log",
			c.path, cmp.Or(c.lines.Err(), writeErr, io.ErrUnexpectedEOF)))
	}
	reply, err := wire.ParseSocketReply(c.lines.Bytes())
	if err != nil {
		return nil, fmt.Errorf("unreadable reply from %s: %w\nFix: check that it is the socket of an inflight or OpenAB runtime", c.path, err)
	}
	return reply, nil
}

// unanswered marks the failure of a request that changes something, which may have been done.
func unanswered(request wire.SocketRequest, err error) error {
	switch request.(type) {
	case wire.SpawnOp, wire.CancelOp, wire.ActOp:
		return WithCode(wire.CodeOutcomeUnknown, err)
	}
	return err
}

// Ask is [Conn.Call] for a request that has one kind of reply.
func Ask[R wire.SocketReply](ctx context.Context, conn *Conn, request wire.SocketRequest) (R, error) {
	reply, err := conn.Call(ctx, request)
	typed, ok := reply.(R)
	if err == nil && !ok {
		err = fmt.Errorf("unexpected reply %q to %s from %s", reply.Kind(), request.Op(), conn.path)
	}
	return typed, err
}

// Call is [Ask] on a connection of its own. With R as [wire.SocketReply] it takes any reply.
func Call[R wire.SocketReply](ctx context.Context, path string, request wire.SocketRequest) (reply R, err error) {
	conn, err := Dial(ctx, path)
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	return Ask[R](ctx, conn, request)
}

// Discover returns the OpenRPC document of the runtime at path, or [ErrStock].
func Discover(ctx context.Context, path string) (string, error) {
	conn, err := Dial(ctx, path)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	return conn.document(ctx)
}
