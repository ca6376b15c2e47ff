package primary

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"inflight/internal/transport/hubclient"
	"inflight/internal/transport/socket"
	"inflight/internal/wake"
	"inflight/model/wire"
)

const (
	overdue     = time.Minute              // past its deadline, for the hub to end the work
	longestSecs = 100 * 365 * 24 * 60 * 60 // whatever a hub allows, so that a deadline is a valid time

	redialWindow = 5 * time.Second // in which other runtimes, which dial about once a second, come back as well
	respawnPause = 250 * time.Millisecond
)

var (
	errNotPrimary    = errors.New("internal error: this runtime is a worker, not registered as a control-plane primary")
	errUnknownParent = errors.New("unknown parent handle token")
	errOverdue       = errors.New("timed out: the hub reported no ending within a minute of the deadline")
	errDisplaced     = errors.New("newer work has taken its handle; it is detached and runs on, and `inflight wait` follows it")
	errDetachedChild = errors.New("a child ends with its parent, so it cannot be detached")
)

// Spawn delegates, and returns on the hub's acknowledgement. A caller that leaves cancels nothing.
func (p *Primary) Spawn(ctx context.Context, op wire.SpawnOp) (none wire.SpawnedReply, err error) {
	if err := socket.ValidateTarget(op.Target); err != nil {
		return none, err
	}
	if err := p.checkDeadline(ctx, op.DeadlineSecs); err != nil {
		return none, err
	}
	frame, parent, err := p.draft(op)
	if err != nil {
		return none, err
	}
	s, err := p.sessionAfterBlip(ctx)
	if err != nil {
		return none, err
	}
	frame.Key = newSecret[wire.SpawnKey]()
	var inDoubt error // of an earlier try that the hub may have admitted
	for {
		reply, err := p.sendSpawn(ctx, s, op, frame, parent)
		if wire.CodeOf(err) == wire.CodeNoTarget && p.awaitReturningWorkers(ctx, s) {
			continue // a refusal admits nothing
		}
		if !worthRepeating(ctx, s, err) {
			return reply, err
		}
		inDoubt = cmp.Or(inDoubt, ifSent(err))
		next, err := p.sessionWithinGrace(ctx)
		// A hub that has lost the key would admit the work anew, and its agent may have run already.
		if err != nil || inDoubt != nil && !next.Continues(s) {
			return none, cmp.Or(inDoubt, err)
		}
		s, frame.Resent = next, true
	}
}

// awaitReturningWorkers pauses, and reports true, in the first moments of a session that replaces a lost
// one. Whatever cut this runtime off, such as a restart of the hub, may have cut its target off too.
func (p *Primary) awaitReturningWorkers(ctx context.Context, s *hubclient.Session) bool {
	p.mu.Lock()
	justBack := p.connections > 1 && p.clock.Since(p.connectedAt) < redialWindow
	p.mu.Unlock()
	return justBack && s.Grace() > 0 && wake.Await(ctx, p.clock.After(respawnPause)) == nil
}

func (p *Primary) sendSpawn(ctx context.Context, s *hubclient.Session, op wire.SpawnOp, frame wire.Delegate, parent *parent) (none wire.SpawnedReply, err error) {
	if frame, err = fit(frame, s); err != nil {
		return none, err
	}
	if err := p.makeRoom(s, op.DelegationID); err != nil {
		return none, err
	}
	return call(ctx, s, wire.MethodDelegate, frame, func(ack wire.Admitted) (wire.SpawnedReply, error) {
		if ack.DelegationID != op.DelegationID {
			return none, fmt.Errorf("internal error: the hub acknowledged %q in place of %q",
				wire.Clip(string(ack.DelegationID), 64), wire.Clip(string(op.DelegationID), 64))
		}
		d := &delegation{
			handle: newSecret[wire.Handle](), ref: ack.Ref(cmp.Or(ack.Boot, s.Identity.Boot)), assignedTo: ack.AssignedTo,
			parent: parent, detached: frame.Detached, over: make(chan struct{}), request: &op.Request,
		}
		reply := wire.SpawnedReply{Handle: d.handle, AssignedTo: d.assignedTo}
		if op.Extended {
			reply.Ref = d.ref
		}
		return reply, p.track(d, frame.Deadline)
	})
}

// checkDeadline allows v1's range, or more where the hub says that it does. A hub with a lower limit refuses by itself.
func (p *Primary) checkDeadline(ctx context.Context, secs uint64) error {
	if secs >= 1 && secs <= wire.MaxDeadlineSecs {
		return nil
	}
	s, _ := p.Link()
	if secs > 0 {
		var err error
		if s, err = p.sessionAfterBlip(ctx); err != nil {
			return err
		}
	}
	var limit uint64
	if s != nil {
		if limit = s.Identity.MaxDeadlineSecs; secs > limit && limit > 0 { // its file may have been edited since
			limit = s.CurrentIdentity(ctx).MaxDeadlineSecs
		}
	}
	if limit = min(max(limit, wire.MaxDeadlineSecs), longestSecs); secs < 1 || secs > limit {
		return socket.DeadlineError(limit)
	}
	return nil
}

func (p *Primary) makeRoom(s *hubclient.Session, id wire.DelegationID) error {
	var bytes int
	if s.Reattached != nil {
		bytes = hubclient.HeldBytes(wire.Ref{Boot: s.Identity.Boot, ID: id, Admission: math.MaxUint32})
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case bytes > hubclient.MaxHeldBytes/2:
		return fmt.Errorf("invalid request: the delegation id has %d bytes", len(id))
	case !p.history.makeRoom(bytes):
		return fmt.Errorf("this runtime already has %d delegations in flight: wait for some to end, or use a second primary", len(p.history.live))
	}
	return nil
}

// draft makes the frame for our hub, and finds the agent's delegation that it is a child of.
func (p *Primary) draft(op wire.SpawnOp) (wire.Delegate, *parent, error) {
	frame := wire.Delegate{
		DelegationID: op.DelegationID, Request: op.Request, RetryOf: op.RetryOf, User: op.User, Scheduling: op.Scheduling,
		Deadline: wire.At(p.clock.Now().Add(time.Duration(op.DeadlineSecs) * time.Second)),
	}
	parent, err := p.parentOf(op.Caller)
	if err != nil {
		return frame, nil, err
	}
	if parent != nil {
		frame.ParentID, frame.ParentAdmission = &parent.attempt.DelegationID, &parent.attempt.Admission
		if !parent.deadline.IsZero() && frame.Deadline.After(parent.deadline.Time) { // the hub refuses a child that would outlive it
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
	case frame.Detached && frame.ParentID != nil:
		return frame, nil, errDetachedChild
	}
	return frame, parent, nil
}

// fit takes out the additions that a hub did not offer, or refuses if the work needs one.
func fit(frame wire.Delegate, s *hubclient.Session) (wire.Delegate, error) {
	if err := checkCarriesMessages(s); err != nil && frame.Follows != (wire.Ref{}) {
		return frame, err
	}
	if frame.Budget != (wire.Budget{}) && !s.Identity.TakesBudgets {
		return frame, errors.New("this hub would drop max_tool_calls and max_cost, so the work would run without them: " +
			"set them in the worker's file, or run this version of `inflight hub` in its place")
	}
	if s.Reattached != nil {
		return frame, nil
	}
	if frame.Scheduling != (wire.Scheduling{}) || frame.Priority != 0 {
		return frame, errors.New("this hub cannot detach or queue work: leave out detached, queue and priority, " +
			"or run this version of `inflight hub` in its place")
	}
	frame.Key = ""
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

func (p *Primary) track(d *delegation, deadline wire.Time) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	d.connection = p.connections
	if known := p.history.byRef[d.ref]; known != nil && known.connection == d.connection {
		return fmt.Errorf("internal error: the hub acknowledged admission %d twice", d.ref.Admission)
	}
	if !d.detached {
		d.expiry = p.clock.AfterFunc(p.clock.Until(deadline.Time)+overdue, func() { p.expire(d) })
	}
	p.history.add(d)
	if d.parent != nil && d.parent.ended {
		p.abandonLocked(d)
	}
	return nil
}

// expire forgets overdue work, once a hub has had a minute in which to report its ending.
func (p *Primary) expire(d *delegation) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case !d.live():
	case p.session == nil || p.clock.Since(p.connectedAt) < overdue:
		d.expiry.Reset(overdue)
	default:
		p.history.lose(d, errOverdue)
	}
}
