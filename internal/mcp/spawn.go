package mcp

import (
	"context"
	"errors"
	"time"

	"github.com/jonboulle/clockwork"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

const (
	handOverMargin = 15 * time.Second // before a client's limit on one call
	// After a client has given up: for the spawn's answer, and then for the cancel's. Each may have to
	// wait for a hub's restart.
	cleanUpTimeout = 45 * time.Second

	stillRunningAdvice = "The task is still running, and your client would not have waited for its end. " +
		"Do not spawn it again: call check_delegation with this handle until it has ended, or cancel_delegation."
)

// callLimits are how long these clients wait for one call, whatever progress it reports.
var callLimits = map[string]time.Duration{
	"codex-mcp-client":      300 * time.Second,
	"gemini-cli-mcp-client": 600 * time.Second,
}

var errHandOver = errors.New("the client is about to give up")

// stillRunning is the answer to a blocking spawn that had to return before the ending.
type stillRunning struct{ wire.SpawnedReply }

// spawnCall is one call of spawn_agent.
type spawnCall struct {
	socket string
	clock  clockwork.Clock
	op     wire.SpawnOp
	async  bool
	client *sdk.Implementation // may be nil
}

func (c spawnCall) run(ctx context.Context) (wire.SocketReply, error) {
	if err := socket.ValidateTarget(c.op.Target); err != nil {
		return nil, err
	}
	waiting, stop := socket.UntilOverdue(ctx, c.socket, c.op)
	defer stop()
	waiting, handOver := context.WithCancelCause(waiting)
	defer handOver(nil)
	if limit, tooShort := c.clientLimit(); tooShort {
		defer c.clock.AfterFunc(limit-handOverMargin, func() { handOver(errHandOver) }).Stop()
	}
	// One connection, so that a socket at its limit cannot take the spawn and turn the wait away.
	conn, err := socket.Dial(waiting, c.socket)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	spawned, err := c.admit(waiting, conn)
	if err != nil {
		return nil, err
	}
	var reply wire.SocketReply = spawned
	if !c.async {
		reply, err = conn.Call(waiting, wire.AwaitOp{Handle: spawned.Handle, Caller: c.op.Caller})
	}
	switch {
	case ctx.Err() != nil:
		c.cancel(context.WithoutCancel(ctx), spawned.Handle)
		return nil, ctx.Err()
	case errors.Is(err, errHandOver):
		return stillRunning{spawned}, nil
	}
	return reply, err
}

// clientLimit reports whether the client is known to give up before the deadline, and when.
func (c spawnCall) clientLimit() (limit time.Duration, tooShort bool) {
	if c.client == nil {
		return 0, false
	}
	limit, known := callLimits[c.client.Name]
	return limit, known && c.op.DeadlineSecs >= uint64(limit/time.Second)
}

// admit outlasts ctx for a while, because only the answer has the handle with which to cancel.
func (c spawnCall) admit(ctx context.Context, conn *socket.Conn) (wire.SpawnedReply, error) {
	asking, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-asking.Done():
		case <-time.After(cleanUpTimeout):
			stop(context.Cause(ctx))
		}
	})()
	return socket.Ask[wire.SpawnedReply](asking, conn, c.op)
}

func (c spawnCall) cancel(ctx context.Context, handle wire.Handle) {
	ctx, stop := context.WithTimeout(ctx, cleanUpTimeout)
	defer stop()
	op := wire.CancelOp{Handle: handle, Reason: "its caller stopped waiting for spawn_agent", Caller: c.op.Caller}
	_, _ = socket.Call[wire.CancelledReply](ctx, c.socket, op) // no one is left to tell, and it may have just ended
}
