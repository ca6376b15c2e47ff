package primary

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"inflight/internal/transport/hubclient"
	"inflight/internal/transport/socket"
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
		if _, err := p.stillFollowed(&now); err != nil {
			return nil, err
		}
		return wire.RunningReply{AssignedTo: now.assignedTo}, nil
	}
	return terminal(now.outcome, op.Caller), nil
}

// Await waits for a delegation's ending, through any drop of the link that the work survives.
func (p *Primary) Await(ctx context.Context, op wire.AwaitOp) (none wire.TerminalReply, err error) {
	d, _, err := p.lookup(op.Handle, op.Caller)
	if err != nil {
		return none, err
	}
	for {
		linkChanged, cutOff := p.stillFollowed(d)
		switch now := p.snapshot(d); {
		case !now.live():
			return terminal(now.outcome, op.Caller), now.lost
		case cutOff != nil:
			return none, cutOff
		case ctx.Err() != nil:
			return none, unanswered(ctx.Err())
		}
		select {
		case <-d.over:
		case <-linkChanged:
		case <-ctx.Done():
		}
	}
}

// stillFollowed fails for attached work once the link has been down for the whole grace. The handle
// stays good: if the hub was the one away, it may yet tell how the work ended.
func (p *Primary) stillFollowed(d *delegation) (linkChanged <-chan struct{}, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cutOffLocked() && !d.detached {
		err = socket.WithCode(wire.CodeOutcomeUnknown,
			fmt.Errorf("%w, and has not come back within the hub's reattach_secs: %s", hubclient.ErrDisconnected, p.problem.Cause))
	}
	return p.changed, err
}

func (p *Primary) snapshot(d *delegation) delegation {
	p.mu.Lock()
	defer p.mu.Unlock()
	return *d
}

func terminal(outcome wire.Outcome, caller wire.Caller) wire.TerminalReply {
	if !caller.Extended {
		outcome.ErrorKind = ""
	}
	return wire.TerminalReply{Outcome: outcome}
}

// Cancel stops a delegation. If the link drops before the answer, it asks again on the next.
func (p *Primary) Cancel(ctx context.Context, op wire.CancelOp) (none wire.CancelledReply, err error) {
	d, now, err := p.lookup(op.Handle, op.Caller)
	if err != nil {
		return none, err
	}
	var inDoubt error // of an earlier try that may have been done
	for now.live() {
		s, err := p.sessionAfterBlip(ctx)
		if err != nil {
			return none, cmp.Or(inDoubt, err)
		}
		if !p.snapshot(d).ended { // or the hub on this session may know its name as other work
			_, err = p.sendCancel(ctx, s, wire.Cancel{Attempt: now.ref.Attempt(), Reason: op.Reason})
			if worthRepeating(ctx, s, err) {
				inDoubt = cmp.Or(inDoubt, ifSent(err))
			} else if inDoubt == nil || !p.snapshot(d).ended {
				return none, err
			}
		}
		now = p.snapshot(d)
	}
	switch {
	case now.lost != nil:
		return none, cmp.Or(inDoubt, now.lost)
	case inDoubt != nil && now.outcome.Status == wire.Cancelled:
		return none, nil
	}
	return none, errAlreadyOver
}

// sendCancel records the ending itself: the hub sends none to an initiator that cancels.
func (p *Primary) sendCancel(ctx context.Context, s *hubclient.Session, frame wire.Cancel) (wire.CancelledReply, error) {
	return call(ctx, s, wire.MethodCancel, frame, func(wire.Empty) (wire.CancelledReply, error) {
		p.end(cancelled(frame.Attempt))
		return wire.CancelledReply{}, nil
	})
}

func cancelled(attempt wire.Attempt) wire.Result {
	return wire.Result{Attempt: attempt, Outcome: wire.Outcome{Status: wire.Cancelled}}
}
