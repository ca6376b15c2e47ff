// Package mcp serves OpenAB's four delegation tools to an MCP client, through a runtime's socket.
//
// It keeps no state: each call checks its input, opens its own connection, and returns the
// socket's reply unchanged, so calls never wait for each other and a runtime may restart between
// them. A client that gives up on a spawn before it has been given the handle cancels the work,
// since no one could reach it any more, and a retry would double it.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"inflight/internal/transport/socket"
	"inflight/internal/version"
	"inflight/model/wire"
)

const (
	// ServerName is what the server calls itself, and its name among an agent's MCP servers.
	ServerName = "inflight"
	// TokenVariable holds the credential that a worker gives to its agent's server.
	TokenVariable = "INFLIGHT_AGENT_TOKEN"

	// Clients commonly drop a call that has been silent for a minute.
	progressInterval = 15 * time.Second
)

// Options say which runtime the tools reach, and as whom.
type Options struct {
	Socket string
	Token  wire.Token // empty on a primary's socket
	Clock  clockwork.Clock
}

type (
	spawnInput struct {
		wire.Request
		Async  bool         `json:"async"`
		Queue  bool         `json:"queue"`
		Parent *wire.Handle `json:"parent"`
	}
	checkInput struct {
		Handle wire.Handle `json:"handle"`
	}
	cancelInput struct {
		Handle wire.Handle `json:"handle"`
		Reason string      `json:"reason"`
	}
)

// NewServer returns a server with the four tools.
func NewServer(o Options) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: ServerName, Version: version.Release()}, nil)
	server.AddReceivingMiddleware(explainMistakes)
	caller, clock := wire.Caller{Token: o.Token}, cmp.Or(o.Clock, clockwork.NewRealClock())
	addTool(server, clock, spawnTool, func(ctx context.Context, client *sdk.Implementation, in spawnInput) (wire.SocketReply, error) {
		op := wire.SpawnOp{
			DelegationID: socket.NewDelegationID(), Request: in.Request, Parent: in.Parent,
			Scheduling: wire.Scheduling{Queue: in.Queue}, Caller: caller,
		}
		return spawnCall{socket: o.Socket, clock: clock, op: op, async: in.Async, client: client}.run(ctx)
	})
	addTool(server, clock, checkTool, func(ctx context.Context, _ *sdk.Implementation, in checkInput) (wire.SocketReply, error) {
		return socket.Call[wire.SocketReply](ctx, o.Socket, wire.CheckOp{Handle: in.Handle, Caller: caller})
	})
	addTool(server, clock, listTool, func(ctx context.Context, _ *sdk.Implementation, _ wire.Empty) (wire.SocketReply, error) {
		return socket.Call[wire.SocketReply](ctx, o.Socket, wire.ListAgentsOp{Caller: caller})
	})
	addTool(server, clock, cancelTool, func(ctx context.Context, _ *sdk.Implementation, in cancelInput) (wire.SocketReply, error) {
		return socket.Call[wire.SocketReply](ctx, o.Socket, wire.CancelOp{Handle: in.Handle, Reason: in.Reason, Caller: caller})
	})
	return server
}

func addTool[In any](server *sdk.Server, clock clockwork.Clock, tool sdk.Tool, ask func(context.Context, *sdk.Implementation, In) (wire.SocketReply, error)) {
	sdk.AddTool(server, &tool, func(ctx context.Context, call *sdk.CallToolRequest, in In) (*sdk.CallToolResult, any, error) {
		defer reportProgress(ctx, clock, call)()
		reply, err := ask(ctx, call.ClientInfo(), in)
		refusal, refused := errors.AsType[*socket.Refusal](err)
		if refused {
			reply = refusal.ErrorReply
		} else if err != nil {
			return nil, nil, err // which the library returns as plain text, with isError
		}
		line, err := wire.EncodeSocketReply(reply)
		result := &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: string(line)}}, IsError: refused}
		if _, early := reply.(stillRunning); early {
			result.Content = append(result.Content, &sdk.TextContent{Text: stillRunningAdvice})
		}
		return result, nil, err
	})
}

// reportProgress tells a client that asked for progress that its call is still alive, until stop.
func reportProgress(ctx context.Context, clock clockwork.Clock, call *sdk.CallToolRequest) (stop func()) {
	token := call.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	started, ticker, done := clock.Now(), clock.NewTicker(progressInterval), make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-ticker.Chan():
				_ = call.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{
					ProgressToken: token, Progress: clock.Since(started).Seconds(), Message: "still waiting",
				})
			}
		}
	})
	return func() {
		ticker.Stop()
		close(done)
		reporter.Wait()
	}
}
