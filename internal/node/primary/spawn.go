package primary

import (
	"context"
	"errors"
	"fmt"
	"time"

	"inflight/internal/transport/hubclient"
	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

// overdue is how long past its deadline work is given for the hub to end it.
const overdue = time.Minute

var (
	errNotPrimary    = errors.New("internal error: this runtime is a worker, not registered as a control-plane primary")
	errUnknownParent = errors.New("unknown parent handle token")
	errOverdue       = errors.New("timed out: the hub reported no ending within a minute of the deadline")
	errFull          = fmt.Errorf("this runtime already has %d delegations in flight: wait for some to end, or use a second primary", maxEntries)
)

// Spawn delegates, and returns on the hub's acknowledgement. A caller that leaves cancels nothing.
func (p *Primary) Spawn(ctx context.Context, op wire.SpawnOp) (none wire.SpawnedReply, err error) {
	if err := socket.Validate(op.Request); err != nil {
		return none, err
	}
	frame, parent, err := p.draft(op)
	if err != nil {
		return none, err
	}
	s, err := p.Session(ctx)
	if err != nil {
		return none, err
	}
	if frame, err = fit(frame, s); err != nil {
		return none, err
	}
	return call(ctx, s, wire.MethodDelegate, frame, func(ack wire.Admitted) (wire.SpawnedReply, error) {
		if ack.DelegationID != op.DelegationID {
			return wire.SpawnedReply{}, fmt.Errorf("internal error: the hub acknowledged %q in place of %q",
				wire.Clip(string(ack.DelegationID), 64), wire.Clip(string(op.DelegationID), 64))
		}
		d := &delegation{
			handle: newSecret[wire.Handle](), ref: ack.Ref(s.Identity.Boot), assignedTo: ack.AssignedTo,
			parent: parent, over: make(chan struct{}), session: s, request: &op.Request,
		}
		reply := wire.SpawnedReply{Handle: d.handle, AssignedTo: d.assignedTo}
		if op.Extended {
			reply.Ref = d.ref
		}
		return reply, p.track(d, frame.Deadline.Time)
	})
}

// draft makes the frame for our hub, and finds the agent's delegation that it is a child of.
func (p *Primary) draft(op wire.SpawnOp) (wire.Delegate, *parent, error) {
	frame := wire.Delegate{
		DelegationID: op.DelegationID, Request: op.Request, RetryOf: op.RetryOf, Scheduling: op.Scheduling,
		Deadline: wire.At(p.clock.Now().Add(time.Duration(op.DeadlineSecs) * time.Second)),
	}
	parent, err := p.parentOf(op.Caller)
	if err != nil {
		return frame, nil, err
	}
	if parent != nil {
		frame.ParentID, frame.ParentAdmission = &parent.attempt.DelegationID, &parent.attempt.Admission
		if frame.Deadline.After(parent.deadline.Time) { // the hub refuses a child that would outlive it
			frame.Deadline = parent.deadline
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if op.Parent != nil {
		named := p.history.byHandle[*op.Parent]
		if named == nil || named.parent != parent {
			return frame, nil, errUnknownParent
		}
		frame.ParentID, frame.ParentAdmission = &named.ref.ID, &named.ref.Admission
	}
	switch {
	case parent == nil && p.role != wire.Primary:
		return frame, nil, errNotPrimary
	case len(p.history.live) >= maxEntries:
		return frame, nil, errFull
	}
	return frame, parent, nil
}

// fit takes out the additions that a stock hub did not offer, or refuses if the work needs one.
func fit(frame wire.Delegate, s *hubclient.Session) (wire.Delegate, error) {
	if s.Offer.Has(wire.MethodWatch) {
		return frame, nil
	}
	if frame.Placement != (wire.Placement{}) {
		return frame, errors.New("a stock hub drops profile and location, so the work would run with the worker's defaults: " +
			"leave them out, or run `inflight hub` in its place")
	}
	frame.DeadlineSecs, frame.RetryOf = 0, wire.Ref{}
	return frame, nil
}

func (p *Primary) track(d *delegation, deadline time.Time) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	d.connection = p.connections
	if known := p.history.byRef[d.ref]; known != nil && known.connection == d.connection {
		return fmt.Errorf("internal error: the hub acknowledged admission %d twice", d.ref.Admission)
	}
	d.expiry = p.clock.AfterFunc(p.clock.Until(deadline)+overdue, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if d.live() {
			p.history.lose(d, errOverdue)
		}
	})
	p.history.add(d)
	if d.parent != nil && d.parent.ended {
		p.abandonLocked(d)
	}
	return nil
}
