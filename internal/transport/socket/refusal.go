package socket

import (
	"context"
	"fmt"
	"strings"
	"time"

	"inflight/model/wire"
)

// The starts of the server's own error messages.
const (
	malformed          = "malformed request: "
	tooManyConnections = "too many connections"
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

func (r *Refusal) Error() string {
	if r.Fix == "" {
		return r.Message
	}
	return r.Message + "\nFix: " + r.Fix
}

// fixes pairs a part of a message with its fix; the first that fits is used. An empty op fits all.
var fixes = []struct {
	op        wire.Method
	part, fix string
}{
	{wire.OpSpawn, code(wire.CodeNoTarget), "choose a worker that is connected; `inflight agent list` shows names and labels"},
	{wire.OpSpawn, code(wire.CodeSaturated), "try again when a worker is free (a primary never is); `inflight get agents` shows what each is doing"},
	{wire.OpSpawn, code(wire.CodeDuplicate), "use a new id, or wait for that delegation to end"},
	{wire.OpSpawn, code(wire.CodeTargetDisconnected), "try again; the worker left while the work was being routed"},
	{wire.OpSpawn, code(wire.CodePolicyDenied), "change the request, or the hub's policy (max_deadline_secs, max_depth, allow_worker_initiation)"},
	{wire.OpSpawn, "max_prompt_bytes", shorterPrompt},
	{wire.OpSpawn, "invalid request: ", shorterPrompt},
	{wire.OpSpawn, "not registered as a control-plane primary", "this is a worker's socket; name a primary's with --socket"},
	{wire.OpCancel, code(wire.CodePolicyDenied), "none is needed, as it has already ended; `inflight agent status` shows how"},
	{"", "handle token", "use the socket that issued the handle; a runtime forgets its handles when it restarts"},
	{"", "control-plane connection dropped", "the hub cancels a runtime's work when its link drops; see what it changed, then spawn it again"},
	{wire.OpAwait, "are already waiting", "the work goes on; `inflight get delegations` shows it, and `spawn --async` holds no connection"},
	{"", tooManyConnections, "try again, or close clients that keep a connection open and idle"},
}

func code(c wire.Code) string { return fmt.Sprintf("(code %d)", c) }

func (c *Conn) advise(ctx context.Context, op wire.Method, message string) string {
	if message == "control-plane client is not connected" && op != wire.OpDiscover && op != wire.OpInfo {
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
