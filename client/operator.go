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
	err := o.connect(ctx, func(conn *socket.Conn, ours bool) (err error) {
		if ours {
			access.Socket = model.SocketOurs
			access.Info, err = socket.Ask[wire.InfoReply](ctx, conn, wire.InfoOp{})
			return err
		}
		access.Socket, access.Saved = model.SocketStock, o.stock.ids()
		roster, err := socket.Ask[wire.AgentsReply](ctx, conn, wire.ListAgentsOp{})
		access.Roster = roster.Agents
		return err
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
	err = o.command(ctx, func(ctx context.Context, conn *socket.Conn, ours bool) error {
		if ours {
			op.RetryOf, op.Extended = model.HubRef(retryOf), true
		}
		reply, err := socket.Ask[wire.SpawnedReply](ctx, conn, op)
		if err != nil {
			return err
		}
		spawned = model.Spawned{Ref: cmp.Or(reply.Ref, wire.Ref{ID: op.DelegationID}), Handle: reply.Handle, AssignedTo: reply.AssignedTo}
		if !ours {
			o.stock.spawned(op, reply.Handle)
		}
		return nil
	})
	return spawned, err
}

// Await waits for the whole ending of a delegation that [Operator.Spawn] started. It goes on
// through a dropped link or a restart of the hub, where the hub keeps the work meanwhile.
func (o *Operator) Await(ctx context.Context, handle wire.Handle) (outcome wire.Outcome, err error) {
	err = o.connect(ctx, func(conn *socket.Conn, ours bool) error {
		if !ours {
			outcome, err = o.stock.await(ctx, conn, handle)
			return err
		}
		reply, err := socket.Ask[wire.TerminalReply](ctx, conn, wire.AwaitOp{Handle: handle, Caller: wire.Caller{Extended: true}})
		outcome = reply.Outcome
		return err
	})
	return outcome, err
}

// Act performs an operator's act. A stock socket can only cancel, and only with a saved handle.
func (o *Operator) Act(ctx context.Context, act wire.Act) (acted wire.Acted, err error) {
	act.Ref = model.HubRef(act.Ref)
	err = o.command(ctx, func(ctx context.Context, conn *socket.Conn, ours bool) error {
		if !ours {
			return o.stock.act(ctx, conn, act)
		}
		reply, err := socket.Ask[wire.ActedReply](ctx, conn, wire.ActOp{Act: act})
		acted = reply.Acted
		return err
	})
	return acted, err
}

// Recall returns a delegation's uncut text. Through a stock socket it has only this Operator's
// latest spawns.
func (o *Operator) Recall(ctx context.Context, ref wire.Ref) (whole wire.Whole, err error) {
	err = o.command(ctx, func(ctx context.Context, conn *socket.Conn, ours bool) error {
		if !ours {
			whole, err = o.stock.recall(ctx, conn, ref.ID)
			return err
		}
		reply, err := socket.Ask[wire.WholeReply](ctx, conn, wire.RecallOp{Ref: model.HubRef(ref)})
		whole = reply.Whole
		return err
	})
	return whole, err
}

// Send gives live work a message, and returns when the hub has committed it. The delegation's row and
// detail say what becomes of it. It fails with [wire.CodeTooLate] if the work has ended; to follow
// that up, spawn a request with Follows set.
func (o *Operator) Send(ctx context.Context, ref wire.Ref, text string) (sent wire.Sent, err error) {
	err = o.command(ctx, func(ctx context.Context, conn *socket.Conn, _ bool) error {
		reply, err := socket.Ask[wire.SentReply](ctx, conn, wire.SendOp{Send: wire.Send{Ref: model.HubRef(ref), Text: text}})
		sent = reply.Sent
		return err
	})
	return sent, err
}

// Transcript returns one page of a delegation's transcript, which only its initiator and operators
// may read. To follow one, ask again after the last entry, with WaitSecs set, until a page is Over
// and its Last has been read.
func (o *Operator) Transcript(ctx context.Context, query wire.TranscriptQuery) (page wire.TranscriptPage, err error) {
	query.Ref = model.HubRef(query.Ref)
	ctx, stop := o.within(ctx, commandTimeout)
	defer stop()
	// It takes no place among the commands: a reader that waits must not hold up a cancel.
	err = o.connect(ctx, func(conn *socket.Conn, _ bool) error {
		reply, err := socket.Ask[wire.TranscriptReply](ctx, conn, wire.TranscriptOp{TranscriptQuery: query})
		page = reply.TranscriptPage
		return err
	})
	return page, err
}

// HandlesProblem says why handles from a stock socket will not survive a restart, or returns nil.
// They still work until then.
func (o *Operator) HandlesProblem() error { return o.stock.problem() }

func (o *Operator) command(ctx context.Context, run func(ctx context.Context, conn *socket.Conn, ours bool) error) error {
	select {
	case o.commands <- struct{}{}:
		defer func() { <-o.commands }()
	case <-ctx.Done():
		return socket.WithCode(wire.CodeNotSent, context.Cause(ctx))
	}
	ctx, stop := o.within(ctx, commandTimeout)
	defer stop()
	return o.connect(ctx, func(conn *socket.Conn, ours bool) error { return run(ctx, conn, ours) })
}

func (o *Operator) connect(ctx context.Context, use func(conn *socket.Conn, ours bool) error) error {
	if o.path == "" {
		return errors.New("there is no socket to write through\nFix: give --socket, or --operator with a primary's key")
	}
	conn, err := socket.Dial(ctx, o.path)
	if err != nil {
		return err
	}
	defer conn.Close()
	ours, err := conn.Offers(ctx, wire.OpInfo)
	if err != nil {
		return err
	}
	return use(conn, ours)
}

func (o *Operator) within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("the runtime at %s did not answer within %s\nFix: check its process and its log", o.path, limit))
}
