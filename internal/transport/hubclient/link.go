package hubclient

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"inflight/internal/wake"
	"inflight/model/wire"
)

const (
	firstBackoff       = time.Second
	maxBackoff         = 30 * time.Second
	maxObserverBackoff = 8 * time.Second
	// While work waits on the link, or a standby may take over at any moment.
	maxUrgentBackoff = time.Second
	steadySession    = time.Minute // a hub that accepts and then closes must not reset the backoff
)

// Handler receives a [Link]'s sessions. Its methods are called one at a time.
type Handler interface {
	// Connected comes before the session's first frame. It may [Send] but not [Call].
	Connected(*Session)
	// Handle is given each request and notification, as in [Session.Serve].
	Handle(*Session, wire.Frame)
	// Disconnected follows each session and each failed dial. retryIn is 0 after Redial and when the link stops.
	Disconnected(why *Problem, retryIn time.Duration)
}

// Link keeps one identity connected.
type Link struct {
	options Options
	mu      sync.Mutex
	redial  context.CancelFunc
}

// NewLink returns a link that has not dialled yet.
func NewLink(o Options) *Link { return &Link{options: o.withDefaults(), redial: func() {}} }

// Redial drops the session, the dial or the wait that is under way, and dials at once.
func (l *Link) Redial() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.redial()
}

// Run dials until ctx ends, even after a wrong key: the hub's file may change.
// No goroutine of the link outlives it.
func (l *Link) Run(ctx context.Context, h Handler) {
	clock := l.options.Clock
	for backoff := firstBackoff; ctx.Err() == nil; backoff *= 2 {
		round, cancel := context.WithCancel(ctx)
		l.mu.Lock()
		l.redial = cancel
		l.mu.Unlock()

		why, lasted := l.connect(round, h)
		if lasted >= steadySession {
			backoff = firstBackoff
		}
		backoff = min(backoff, l.ceiling(why))
		wait := backoff/2 + rand.N(backoff/2)
		if l.options.Owner.redialsUrgently(clock.Now()) && lasted >= maxUrgentBackoff {
			wait = time.Millisecond + rand.N(firstBackoff/4) // most drops are over at once
			backoff = firstBackoff / 2
		}
		if round.Err() != nil {
			wait = 0
		}
		// Armed before the handler hears of it, so a test may advance its clock straight away.
		timer := clock.NewTimer(wait)
		h.Disconnected(why, wait)
		_ = wake.Await(round, timer.Chan()) // a redial ends the round early
		timer.Stop()
		cancel()
	}
}

func (l *Link) ceiling(why *Problem) time.Duration {
	switch {
	case why.Kind == Standby, l.options.Owner.redialsUrgently(l.options.Clock.Now()):
		return maxUrgentBackoff
	case l.options.Register.Type == wire.Observer:
		return maxObserverBackoff
	}
	return maxBackoff
}

func (l *Link) connect(ctx context.Context, h Handler) (why *Problem, lasted time.Duration) {
	s, err := Dial(ctx, l.options)
	if err != nil {
		return ProblemOf(err), 0
	}
	h.Connected(s)
	why = s.Serve(ctx, func(frame wire.Frame) { h.Handle(s, frame) })
	return why, l.options.Clock.Since(s.opened)
}
