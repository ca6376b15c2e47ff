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

var errNotOperator = errors.New("this is a worker's socket, and only a primary can act or recall: name a primary's with --socket, or use --operator")

// Act performs an operator's act. Our hub judges it; on a stock hub, all that can be done is to
// cancel what this primary initiated.
func (p *Primary) Act(ctx context.Context, act wire.Act) (none wire.ActedReply, err error) {
	s, err := p.operatorSession(ctx)
	if err != nil {
		return none, err
	}
	if !s.Offer.Has(wire.MethodAct) {
		return none, p.actOnStock(ctx, s, act)
	}
	reply, err := call(ctx, s, wire.MethodAct, act, func(acted wire.Acted) (wire.ActedReply, error) {
		return wire.ActedReply{Acted: acted}, nil
	})
	return reply, bareRefusal(err)
}

// operatorSession returns the session for a request that only a primary may make.
func (p *Primary) operatorSession(ctx context.Context) (*hubclient.Session, error) {
	if p.role != wire.Primary {
		return nil, errNotOperator
	}
	return p.Session(ctx)
}

// bareRefusal leaves our hub's refusal in its own words. Only v1's ops have scripts that expect more around them.
func bareRefusal(err error) error {
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return socket.WithCode(refusal.Code, errors.New(refusal.Message))
	}
	return err
}

func (p *Primary) actOnStock(ctx context.Context, s *hubclient.Session, act wire.Act) error {
	if act.Kind != wire.ActCancel {
		return fmt.Errorf("a stock hub cannot %s: it has no %s; run `inflight hub` in its place", act.Kind, wire.MethodAct)
	}
	d, found := p.find(act.Ref)
	switch {
	case !found:
		return fmt.Errorf("%s was not initiated here, and on a stock hub only its initiator can cancel it: "+
			"use that primary's socket, or run `inflight hub` and set operator = true for this one", act.Ref.Label())
	case d.lost != nil:
		return fmt.Errorf("%s is no longer tracked (%w)", d.ref.Label(), d.lost)
	case !d.live():
		return fmt.Errorf("%s has already ended: %s", d.ref.Label(), d.outcome.Status)
	case act.DryRun:
		return nil
	}
	_, err := p.sendCancel(ctx, s, wire.Cancel{Attempt: d.ref.Attempt(), Reason: cmp.Or(act.Reason, "cancelled by operator "+act.User)})
	return err
}

// Recall returns a delegation's uncut text: from a hub that has it, or else from memory.
func (p *Primary) Recall(ctx context.Context, ref wire.Ref) (reply wire.WholeReply, err error) {
	if p.role != wire.Primary {
		return reply, errNotOperator
	}
	s, err := p.Session(ctx)
	if err == nil && s.Offer.Has(wire.MethodRecall) {
		reply, err = call(ctx, s, wire.MethodRecall, ref, func(whole wire.Whole) (wire.WholeReply, error) {
			return wire.WholeReply{Whole: whole}, nil
		})
		if err == nil {
			return reply, nil
		}
	}
	d, found := p.find(ref)
	switch {
	case found && d.request != nil:
		reply.Request = *d.request
		if !d.live() && d.lost == nil {
			reply.Outcome = &d.outcome
		}
		return reply, nil
	case err != nil:
		return reply, bareRefusal(err)
	case found:
		return reply, fmt.Errorf("newer prompts have displaced that of %s, and a stock hub keeps none: `inflight hub` does", ref.Label())
	default:
		return reply, fmt.Errorf("%s was not initiated here, or is no longer remembered, and a stock hub keeps no prompts or results: "+
			"use its initiator's socket, or run `inflight hub`", ref.Label())
	}
}

// find returns a copy of the present state of the delegation that ref names.
func (p *Primary) find(ref wire.Ref) (now delegation, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d := p.history.find(ref); d != nil {
		return *d, true
	}
	return now, false
}
