package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"inflight/internal/statedir"
	"inflight/internal/transport/socket"
	"inflight/model"
	"inflight/model/wire"
)

const (
	accessTimeout = 5 * time.Second
	// Longer than our runtime gives its hub, so that its own explanation comes first.
	commandTimeout = 90 * time.Second
	// A bulk act must leave most of the runtime's 64 connections to others.
	maxCommands = 16
)

// OperatorOptions configure an [Operator]. Only Socket is required.
type OperatorOptions struct {
	// Socket is the path of a primary's socket, ours or stock.
	Socket string
	// HandlesFile keeps the handles that a stock socket issues, so that its work can be cancelled
	// after a restart. Empty means inflight/handles.json in the XDG state directory.
	HandlesFile string
	// NewID names each spawn. Nil means random ids.
	NewID func() wire.DelegationID
}

// Operator writes through a primary's socket. Each call opens a connection and discovers afresh, so
// the runtime may start late, restart, or be swapped for the other kind. It is safe for concurrent
// use and has nothing to close. Errors give the cause, then "Fix:" on a line of its own where there
// is one, and may hold remote text. [wire.CodeOf] gives the code of a hub's refusal;
// [wire.CodeOutcomeUnknown] means that a write was sent and may have been done, and [wire.CodeNotSent] that it was not.
type Operator struct {
	path     string
	newID    func() wire.DelegationID
	commands chan struct{}
	stock    *stockMemory
}

// NewOperator does no I/O.
func NewOperator(options OperatorOptions) *Operator {
	o := &Operator{path: options.Socket, newID: options.NewID, commands: make(chan struct{}, maxCommands)}
	if o.newID == nil {
		o.newID = socket.NewDelegationID
	}
	absolute, _ := filepath.Abs(options.Socket)
	o.stock = newStockMemory(cmp.Or(absolute, options.Socket), cmp.Or(options.HandlesFile, statedir.Path("handles.json")))
	return o
}

// Access says what is listening on the socket now. It waits five seconds at most.
func (o *Operator) Access(ctx context.Context) (access model.Access) {
	if o.path == "" {
		return access
	}
	ctx, stop := o.within(ctx, accessTimeout)
	defer stop()
	access, err := connect(ctx, o, func(ctx context.Context, conn *socket.Conn, ours bool) (model.Access, error) {
		if ours {
			info, err := socket.Ask[wire.InfoReply](ctx, conn, wire.InfoOp{})
			return model.Access{Socket: model.SocketOurs, Info: info}, err
		}
		saved := o.stock.ids()
		roster, err := socket.Ask[wire.AgentsReply](ctx, conn, wire.ListAgentsOp{})
		return model.Access{Socket: model.SocketStock, Saved: saved, Roster: roster.Agents}, err
	})
	if err != nil {
		access.Problem = err.Error()
	}
	return access
}

// Spawn delegates, and returns when the hub has admitted the work. A zero deadline means v1's
// default. RetryOf may be zero; only our socket on our hub records it.
func (o *Operator) Spawn(ctx context.Context, request wire.Request, retryOf wire.Ref) (spawned model.Spawned, err error) {
	return o.SpawnWith(ctx, "", request, retryOf, wire.Scheduling{})
}

// SpawnWith is [Operator.Spawn] for work that has an id of the caller's choice, is detached or may
// queue. An empty id means a new one. AssignedTo is empty for work that was queued. A socket or a hub
// that cannot do as asked refuses, and starts nothing.
func (o *Operator) SpawnWith(ctx context.Context, id wire.DelegationID, request wire.Request, retryOf wire.Ref, how wire.Scheduling) (spawned model.Spawned, err error) {
	request.DeadlineSecs = cmp.Or(request.DeadlineSecs, wire.DefaultDeadlineSecs)
	if id == "" {
		id = o.newID()
	}
	op := wire.SpawnOp{DelegationID: id, Request: request, Scheduling: how}
	return command(ctx, o, func(ctx context.Context, conn *socket.Conn, ours bool) (model.Spawned, error) {
		if ours {
			op.RetryOf, op.Extended = model.HubRef(retryOf), true
		}
		reply, err := socket.Ask[wire.SpawnedReply](ctx, conn, op)
		if err != nil {
			return model.Spawned{}, err
		}
		if !ours {
			o.stock.spawned(op, reply.Handle)
		}
		return model.Spawned{Ref: cmp.Or(reply.Ref, wire.Ref{ID: op.DelegationID}), Handle: reply.Handle, AssignedTo: reply.AssignedTo}, nil
	})
}

// Await waits for the whole ending of a delegation that [Operator.Spawn] started. It goes on
// through a dropped link or a restart of the hub, where the hub keeps the work meanwhile.
func (o *Operator) Await(ctx context.Context, handle wire.Handle) (outcome wire.Outcome, err error) {
	return connect(ctx, o, func(ctx context.Context, conn *socket.Conn, ours bool) (wire.Outcome, error) {
		if !ours {
			return o.stock.await(ctx, conn, handle)
		}
		reply, err := socket.Ask[wire.TerminalReply](ctx, conn, wire.AwaitOp{Handle: handle, Caller: wire.Caller{Extended: true}})
		return reply.Outcome, err
	})
}

// Act performs an operator's act. A stock socket can only cancel, and only with a saved handle.
func (o *Operator) Act(ctx context.Context, act wire.Act) (acted wire.Acted, err error) {
	act.Ref = model.HubRef(act.Ref)
	return command(ctx, o, func(ctx context.Context, conn *socket.Conn, ours bool) (wire.Acted, error) {
		if !ours {
			return wire.Acted{}, o.stock.act(ctx, conn, act)
		}
		reply, err := socket.Ask[wire.ActedReply](ctx, conn, wire.ActOp{Act: act})
		return reply.Acted, err
	})
}

// Recall returns a delegation's uncut text. Through a stock socket it has only this Operator's
// latest spawns.
func (o *Operator) Recall(ctx context.Context, ref wire.Ref) (whole wire.Whole, err error) {
	return command(ctx, o, func(ctx context.Context, conn *socket.Conn, ours bool) (wire.Whole, error) {
		if !ours {
			return o.stock.recall(ctx, conn, ref.ID)
		}
		reply, err := socket.Ask[wire.WholeReply](ctx, conn, wire.RecallOp{Ref: model.HubRef(ref)})
		return reply.Whole, err
	})
}

// Send gives live work a message, and returns when the hub has committed it. The delegation's row and
// detail say what becomes of it. It fails with [wire.CodeTooLate] if the work has ended; to follow
// that up, spawn a request with Follows set.
func (o *Operator) Send(ctx context.Context, ref wire.Ref, text string) (sent wire.Sent, err error) {
	return command(ctx, o, func(ctx context.Context, conn *socket.Conn, _ bool) (wire.Sent, error) {
		reply, err := socket.Ask[wire.SentReply](ctx, conn, wire.SendOp{Send: wire.Send{Ref: model.HubRef(ref), Text: text}})
		return reply.Sent, err
	})
}

// Transcript returns one page of a delegation's transcript, which only its initiator and operators
// may read. To follow one, ask again after the last entry, with WaitSecs set, until a page is Over
// and its Last has been read.
func (o *Operator) Transcript(ctx context.Context, query wire.TranscriptQuery) (page wire.TranscriptPage, err error) {
	query.Ref = model.HubRef(query.Ref)
	ctx, stop := o.within(ctx, commandTimeout)
	defer stop()
	// It takes no place among the commands: a reader that waits must not hold up a cancel.
	return connect(ctx, o, func(ctx context.Context, conn *socket.Conn, _ bool) (wire.TranscriptPage, error) {
		reply, err := socket.Ask[wire.TranscriptReply](ctx, conn, wire.TranscriptOp{TranscriptQuery: query})
		return reply.TranscriptPage, err
	})
}

// HandlesProblem says why handles from a stock socket will not survive a restart, or returns nil.
// They still work until then.
func (o *Operator) HandlesProblem() error { return o.stock.problem() }

// exchange is what one call does on its connection. ours is false for a stock runtime.
type exchange[R any] func(ctx context.Context, conn *socket.Conn, ours bool) (R, error)

// command is connect with a time limit, and a bound on how many run at once.
func command[R any](ctx context.Context, o *Operator, run exchange[R]) (none R, err error) {
	select {
	case o.commands <- struct{}{}:
		defer func() { <-o.commands }()
	case <-ctx.Done():
		return none, socket.WithCode(wire.CodeNotSent, context.Cause(ctx))
	}
	ctx, stop := o.within(ctx, commandTimeout)
	defer stop()
	return connect(ctx, o, run)
}

func connect[R any](ctx context.Context, o *Operator, run exchange[R]) (none R, err error) {
	if o.path == "" {
		return none, errors.New("there is no socket to write through\nFix: give --socket, or --operator with a primary's key")
	}
	conn, err := socket.Dial(ctx, o.path)
	if err != nil {
		return none, err
	}
	defer conn.Close()
	ours, err := conn.Offers(ctx, wire.OpInfo)
	if err != nil {
		return none, err
	}
	return run(ctx, conn, ours)
}

func (o *Operator) within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("the runtime at %s did not answer within %s\nFix: check its process and its log", o.path, limit))
}
