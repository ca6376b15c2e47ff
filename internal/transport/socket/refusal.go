package socket

import (
	"context"
	"fmt"
	"strings"
	"time"

	"inflight/internal/text"
	"inflight/model/wire"
)

// The starts of the server's own error messages.
const (
	malformed          = "malformed request: "
	tooManyConnections = "too many connections"
)

// The starts of v1's messages about the link to the hub.
const (
	notConnected = "control-plane client is not connected"
	linkDropped  = "control-plane connection dropped"
)

const (
	shorterPrompt = "shorten the prompt, or put the text in a file that the agent can read"
	adviceTimeout = 5 * time.Second
)

// Refusal is a runtime's error reply. Scripts match on v1's messages, so the fix is added by
// the client, on a line of its own, and is there for a stock runtime too.
type Refusal struct {
	wire.ErrorReply
	Fix string // empty when the message says it all
}

func (r *Refusal) Error() string { return r.Message + text.Prefixed("\nFix: ", r.Fix) }

// Unwrap lets [wire.CodeOf] find the refusal's code.
func (r *Refusal) Unwrap() error {
	if r.Code == 0 {
		return nil
	}
	return &wire.Error{Code: r.Code, Message: r.Error()}
}

// WithCode returns an error that reads as err does, and whose code [wire.CodeOf] finds. A handler's
// error takes its code across the socket.
func WithCode(code wire.Code, err error) error { return coded{err, code} }

type coded struct {
	error
	code wire.Code
}

func (c coded) Unwrap() []error {
	return []error{&wire.Error{Code: c.code, Message: c.Error()}, c.error}
}

// errorReply leaves the code out for a v1 client, whose replies stay as v1 has them.
func errorReply(request wire.SocketRequest, err error) wire.ErrorReply {
	reply := wire.ErrorReply{Message: err.Error()}
	if caller, v1 := callerOf(request); !v1 || caller.Extended {
		reply.Code = wire.CodeOf(err)
	}
	return reply
}

func callerOf(request wire.SocketRequest) (caller wire.Caller, v1 bool) {
	switch op := request.(type) {
	case wire.SpawnOp:
		return op.Caller, true
	case wire.AwaitOp:
		return op.Caller, true
	case wire.CheckOp:
		return op.Caller, true
	case wire.CancelOp:
		return op.Caller, true
	case wire.ListAgentsOp:
		return op.Caller, true
	}
	return caller, false
}

// refusalOf makes up the code for a dropped link where the reply has none: a stock or an older
// runtime gives only v1's words, which are fixed.
func (c *Conn) refusalOf(ctx context.Context, op wire.Method, reply wire.ErrorReply) *Refusal {
	switch {
	case reply.Code != 0:
	case reply.Message == notConnected:
		reply.Code = wire.CodeNotSent
	case strings.HasPrefix(reply.Message, linkDropped), strings.HasPrefix(reply.Message, "timed out: "):
		reply.Code = wire.CodeOutcomeUnknown
	}
	return &Refusal{reply, c.advise(ctx, op, reply.Message)}
}

// fixes pairs a part of a message with its fix; the first that fits is used. An empty op fits all.
var fixes = []struct {
	op        wire.Method
	part, fix string
}{
	{wire.OpSpawn, code(wire.CodeNoTarget), "choose a worker that is connected and can take this request; `inflight get agents` and `inflight agent list` show names and labels"},
	{wire.OpSpawn, code(wire.CodeSaturated), "try again when a worker is free (a primary never is); `inflight get agents` shows what each is doing"},
	{wire.OpSpawn, code(wire.CodeDuplicate), "use a new id, or wait for that delegation to end"},
	{wire.OpSpawn, code(wire.CodeTargetDisconnected), "try again; the worker left while the work was being routed"},
	{wire.OpSpawn, code(wire.CodePolicyDenied), "change the request, or the hub's policy (max_deadline_secs, max_depth, allow_worker_initiation)"},
	{wire.OpSpawn, "max_prompt_bytes", shorterPrompt},
	{wire.OpSpawn, "invalid request: ", shorterPrompt},
	{wire.OpSpawn, "not registered as a control-plane primary", "this is a worker's socket; name a primary's with --socket"},
	{wire.OpCancel, code(wire.CodePolicyDenied), "none is needed, as it has already ended; `inflight agent status` shows how"},
	{"", "handle token", "use the socket that issued the handle; a runtime forgets its handles when it restarts"},
	{wire.OpAct, linkDropped, "the hub may have done it; see with `inflight describe` or `inflight get agents` before you do it again"},
	{wire.OpRecall, linkDropped, "ask again when the link is back"},
	{"", linkDropped, "the hub cancels the work of a runtime that stays away; see with `inflight history` what became of it before you spawn it again"},
	{wire.OpAwait, "are already waiting", "the work goes on; `inflight get delegations` shows it, and `spawn --async` holds no connection"},
	{"", tooManyConnections, "try again, or close clients that keep a connection open and idle"},
}

func code(c wire.Code) string { return fmt.Sprintf("(code %d)", c) }

func (c *Conn) advise(ctx context.Context, op wire.Method, message string) string {
	if message == notConnected && op != wire.OpDiscover && op != wire.OpInfo {
		ctx, stop := context.WithTimeout(ctx, adviceTimeout)
		defer stop()
		if info, err := Ask[wire.InfoReply](ctx, c, wire.InfoOp{}); err == nil && info.Problem != "" {
			return "the runtime keeps trying to reach its hub; its last attempt said: " + info.Problem
		}
		return "the runtime keeps trying to reach its hub; its log says why it cannot"
	}
	for _, f := range fixes {
		if (f.op == "" || f.op == op) && strings.Contains(message, f.part) {
			return f.fix
		}
	}
	return ""
}
