package primary

import (
	"context"
	"errors"
	"fmt"

	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

var (
	errUnknownHandle = errors.New("unknown handle token")
	// What any v1 hub answers. It is not asked: after a restart it may know the name as other work.
	errAlreadyOver = explain(wire.Errorf(wire.CodePolicyDenied, "delegation is not in flight for this instance"))
)

// lookup returns a delegation and a copy of its present state. An agent finds only its own.
func (p *Primary) lookup(handle wire.Handle, caller wire.Caller) (d *delegation, now delegation, err error) {
	parent, err := p.parentOf(caller)
	if err != nil {
		return nil, now, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch d = p.history.byHandle[handle]; {
	case d == nil || d.parent != parent:
		return nil, now, errUnknownHandle
	case d.lost != nil:
		return nil, now, fmt.Errorf("no such delegation is tracked (%w)", d.lost)
	}
	return d, *d, nil
}

// Check says where a delegation stands. It needs no hub.
func (p *Primary) Check(op wire.CheckOp) (wire.SocketReply, error) {
	_, now, err := p.lookup(op.Handle, op.Caller)
	if err != nil {
		return nil, err
	}
	if now.live() {
		return wire.RunningReply{AssignedTo: now.assignedTo}, nil
	}
	return terminal(now.outcome, op.Caller), nil
}

// Await waits for a delegation's ending.
func (p *Primary) Await(ctx context.Context, op wire.AwaitOp) (none wire.TerminalReply, err error) {
	d, _, err := p.lookup(op.Handle, op.Caller)
	if err != nil {
		return none, err
	}
	select {
	case <-d.over:
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if d.live() {
		return none, explain(ctx.Err())
	}
	return terminal(d.outcome, op.Caller), d.lost
}

func terminal(outcome wire.Outcome, caller wire.Caller) wire.TerminalReply {
	if !caller.Extended {
		outcome.ErrorKind = ""
	}
	return wire.TerminalReply{Outcome: outcome}
}

// Cancel stops a delegation.
func (p *Primary) Cancel(ctx context.Context, op wire.CancelOp) (none wire.CancelledReply, err error) {
	_, now, err := p.lookup(op.Handle, op.Caller)
	if err != nil {
		return none, err
	}
	if !now.live() {
		return none, errAlreadyOver
	}
	return p.cancel(ctx, now.session, wire.Cancel{Attempt: now.ref.Attempt(), Reason: op.Reason})
}

// cancel records the ending itself: the hub sends none to an initiator that cancels.
func (p *Primary) cancel(ctx context.Context, s *hubclient.Session, frame wire.Cancel) (wire.CancelledReply, error) {
	return call(ctx, s, wire.MethodCancel, frame, func(wire.Empty) (wire.CancelledReply, error) {
		p.end(s, cancelled(frame.Attempt))
		return wire.CancelledReply{}, nil
	})
}

func cancelled(attempt wire.Attempt) wire.Result {
	return wire.Result{Attempt: attempt, Outcome: wire.Outcome{Status: wire.Cancelled}}
}
