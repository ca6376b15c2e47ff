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
	offer *offer // nil until the runtime has been asked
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

// offer is the part of a runtime's OpenRPC document that says which requests it takes.
type offer struct {
	Methods []offeredOp `json:"methods"`
}

type offeredOp struct {
	Name   wire.Method    `json:"name"`
	Params []offeredParam `json:"params,omitzero"`
}

type offeredParam struct {
	Name string `json:"name,omitzero"`
}

// Offers reports whether this connection's runtime describes op, with every one of params.
// A stock runtime describes nothing.
func (c *Conn) Offers(ctx context.Context, op wire.Method, params ...string) (bool, error) {
	if c.offer == nil {
		described := new(offer)
		document, err := c.document(ctx)
		if err == nil {
			err = wire.Unmarshal([]byte(document), described)
		}
		if err != nil && !errors.Is(err, ErrStock) {
			return false, WithCode(wire.CodeNotSent, err) // the request that waited for this answer is never sent
		}
		c.offer = described
	}
	return slices.ContainsFunc(c.offer.Methods, func(offered offeredOp) bool {
		lacks := func(param string) bool { return !slices.Contains(offered.Params, offeredParam{param}) }
		return offered.Name == op && !slices.ContainsFunc(params, lacks)
	}), nil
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

// checkOffered refuses a request that the runtime would not understand, or whose additions it would
// drop and then run the work anyway.
func (c *Conn) checkOffered(ctx context.Context, request wire.SocketRequest) error {
	spawn, _ := request.(wire.SpawnOp)
	_, inV1 := callerOf(request)
	for _, need := range []struct {
		applies bool
		what    string
		op      wire.Method
		params  []string
	}{
		{!inV1 && request.Op() != wire.OpDiscover, string(request.Op()), request.Op(), nil},
		{spawn.Follows != wire.Ref{}, "a follow-up", wire.OpSpawn, []string{"follows"}},
		{spawn.Budget != wire.Budget{}, "a budget", wire.OpSpawn, []string{"max_cost"}},
		{spawn.Scheduling != wire.Scheduling{} || spawn.Priority != 0, "detached or queued work", wire.OpSpawn, []string{"detached"}},
		{spawn.Placement != wire.Placement{}, "a profile or a location", wire.OpSpawn, nil},
		{spawn.Token != "", "an agent's credential", wire.OpSpawn, nil},
	} {
		if !need.applies {
			continue
		}
		switch offered, err := c.Offers(ctx, need.op, need.params...); {
		case err != nil:
			return err
		case offered:
		case len(c.offer.Methods) == 0:
			return WithCode(wire.CodeMethodNotFound, fmt.Errorf("cannot send %s: %w\nFix: use the socket of an `inflight run`", need.what, ErrStock))
		default:
			return WithCode(wire.CodeMethodNotFound, fmt.Errorf("the runtime at %s does not offer %s\nFix: upgrade it", c.path, need.what))
		}
	}
	return nil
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
	case wire.SpawnOp, wire.CancelOp, wire.ActOp, wire.SendOp:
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
