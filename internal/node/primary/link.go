package primary

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/internal/transport/hubclient"
	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

// blip is how long after a drop a new request waits for the link to return, in place of failing.
const blip = 30 * time.Second

var (
	errNotConnected = socket.WithCode(wire.CodeNotSent, errors.New("control-plane client is not connected"))
	errForgotten    = dropped("the hub came back with no record of it")
)

func dropped(cause string) error {
	return socket.WithCode(wire.CodeOutcomeUnknown, fmt.Errorf("%w: %s", hubclient.ErrDisconnected, cause))
}

// link is where the primary stands with its hub. The primary's lock guards it.
type link struct {
	session *hubclient.Session // nil while there is none
	problem *hubclient.Problem // why there is none
	retryAt time.Time          // the end of the backoff
	changed chan struct{}      // closed, and replaced, at each change

	connections uint64 // how many sessions there have been
	connectedAt time.Time

	// Zero except after a drop, on a hub that keeps work meanwhile.
	graceEnds, blipEnds time.Time
	timers              []clockwork.Timer // that announce those two moments
}

func (l *link) announce() {
	close(l.changed)
	l.changed = make(chan struct{})
}

// Awaiting lists the work whose ending has yet to be seen, for x/reattach.
func (p *Primary) Awaiting() (refs []wire.Ref) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, d := range p.history.live {
		refs = append(refs, d.ref)
	}
	return refs
}

// Connected implements [hubclient.Handler].
func (p *Primary) Connected(s *hubclient.Session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, timer := range p.timers {
		timer.Stop()
	}
	p.announce()
	p.link = link{session: s, changed: p.changed, connections: p.connections + 1, connectedAt: p.clock.Now()}
	if s.Reattached != nil {
		for _, ref := range s.Reattached.Unknown {
			if d := p.history.byRef[ref]; d != nil && d.live() {
				p.history.lose(d, errForgotten)
			}
		}
	}
	for _, d := range p.history.live {
		if s.Reattached == nil {
			p.history.lose(d, errForgotten)
		} else if d.parent != nil && d.parent.ended {
			p.abandonLocked(d)
		}
	}
}

// Disconnected implements [hubclient.Handler].
func (p *Primary) Disconnected(why *hubclient.Problem, retryIn time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	lost := p.session
	p.session, p.problem, p.retryAt = nil, why, p.clock.Now().Add(retryIn)
	p.announce()
	switch {
	case lost == nil: // only a dial failed
	case lost.Grace() > 0:
		p.graceEnds = lost.GraceEnds()
		p.blipEnds = slices.MinFunc([]time.Time{p.graceEnds, p.clock.Now().Add(blip)}, time.Time.Compare)
		p.timers = []clockwork.Timer{p.announceAt(p.graceEnds), p.announceAt(p.blipEnds)}
	default:
		for _, d := range p.history.live {
			if !d.detached {
				p.history.lose(d, dropped(why.Cause))
			}
		}
	}
}

func (p *Primary) announceAt(moment time.Time) clockwork.Timer {
	return p.clock.AfterFunc(p.clock.Until(moment), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.announce()
	})
}

// Link returns the session, or else why there is none. Both are nil during the first dial.
func (p *Primary) Link() (*hubclient.Session, *hubclient.Problem) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.session, p.problem
}

// CutOff reports whether there is no link, and no hub that still keeps this runtime's work.
func (p *Primary) CutOff() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cutOffLocked()
}

func (p *Primary) cutOffLocked() bool { return p.session == nil && !p.clock.Now().Before(p.graceEnds) }

// Session returns the session. It waits out a dial, but not a backoff.
func (p *Primary) Session(ctx context.Context) (*hubclient.Session, error) {
	return p.awaitSession(ctx, func(link) time.Time { return time.Time{} })
}

// sessionAfterBlip also waits out the first moments after a drop, so that a script or an agent
// does not see a hub's restart.
func (p *Primary) sessionAfterBlip(ctx context.Context) (*hubclient.Session, error) {
	return p.awaitSession(ctx, func(l link) time.Time { return l.blipEnds })
}

// sessionWithinGrace waits for as long as the hub keeps this runtime's work.
func (p *Primary) sessionWithinGrace(ctx context.Context) (*hubclient.Session, error) {
	return p.awaitSession(ctx, func(l link) time.Time { return l.graceEnds })
}

// awaitSession fails during a backoff, once the time that patientUntil gives has come.
func (p *Primary) awaitSession(ctx context.Context, patientUntil func(link) time.Time) (*hubclient.Session, error) {
	for {
		p.mu.Lock()
		l, now := p.link, p.clock.Now()
		p.mu.Unlock()
		if l.session != nil && !l.session.Ended() {
			return l.session, nil
		}
		if l.session == nil && now.Before(l.retryAt) && !now.Before(patientUntil(l)) {
			return nil, errNotConnected
		}
		select {
		case <-l.changed:
		case <-ctx.Done():
			return nil, errNotConnected
		}
	}
}

// worthRepeating reports whether a call failed only because a link dropped that may come back.
func worthRepeating(ctx context.Context, s *hubclient.Session, err error) bool {
	return errors.Is(err, hubclient.ErrDisconnected) && s.Grace() > 0 && ctx.Err() == nil
}

// ifSent returns the error of a call that the hub may have acted on, and nil for any other.
func ifSent(err error) error {
	if wire.CodeOf(err) == wire.CodeOutcomeUnknown {
		return err
	}
	return nil
}
