package primary

import (
	"context"
	"errors"

	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

var errUnknownToken = errors.New("unknown agent credential: it is valid only while the agent's own delegation runs")

// parent is a delegation that this runtime serves, whose agent may delegate in turn.
type parent struct {
	attempt  wire.Attempt
	deadline wire.Time // zero when holds move it, and only the hub knows where it stands
	ended    bool
}

// Adopt returns the credential with which work's agent spawns its children and reaches their
// handles, and no others. Release revokes it and cancels them, without waiting.
func (p *Primary) Adopt(work wire.Assignment) (token wire.Token, release func()) {
	token = newSecret[wire.Token]()
	adopted := &parent{attempt: work.Attempt}
	if work.RunSecs == 0 {
		adopted.deadline = work.Deadline
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.parents[token] = adopted
	return token, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if adopted.ended {
			return
		}
		adopted.ended = true
		delete(p.parents, token)
		for _, d := range p.history.live {
			if d.parent == adopted {
				p.abandonLocked(d)
			}
		}
	}
}

// parentOf returns nil for a caller that is not an agent.
func (p *Primary) parentOf(caller wire.Caller) (*parent, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	found := p.parents[caller.Token]
	if found == nil && caller.Token != "" {
		return nil, errUnknownToken
	}
	return found, nil
}

// abandonLocked cancels a child whose parent has ended. While there is no link that is left to [Primary.Connected].
func (p *Primary) abandonLocked(child *delegation) {
	if p.session == nil {
		return
	}
	s, frame := p.session, wire.Cancel{Attempt: child.ref.Attempt(), Reason: "its parent " + child.parent.attempt.Ref("").Label() + " ended"}
	p.background.TryGo(func() error {
		// A refusal means that it has ended anyway.
		if _, err := p.sendCancel(context.Background(), s, frame); errors.Is(err, hubclient.ErrNoReply) {
			p.log.Warn("cannot cancel a child delegation", "id", frame.DelegationID, "error", err)
		}
		return nil
	})
}
