package hubclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	"inflight/model/wire"
)

// Bounds on calls that the hub has not answered. Past the first, callers wait their turn.
const (
	MaxPendingCalls = 256
	CallTimeout     = 60 * time.Second
)

// Ways in which a call fails, beside the hub's own [*wire.Error].
var (
	ErrDisconnected = errors.New("control-plane connection dropped")
	ErrNoReply      = errors.New("the hub did not answer within a minute")
	ErrBadReply     = errors.New("the hub's reply is malformed")
	ErrTooLarge     = fmt.Errorf("the frame is over the limit of %d bytes", wire.MaxFrameBytes)
)

type call struct {
	expires time.Time
	done    func(wire.Frame, error)
}

// Send queues a call and returns. Unless it returns an error, done is called exactly once, whatever
// becomes of ctx. For a reply it runs in order with the frames around it; for [ErrNoReply] it may run
// at the same time as them. Like a handler, done must not wait for another reply.
// Send waits while [MaxPendingCalls] are unanswered.
func Send[P, R any](ctx context.Context, s *Session, method wire.Method, params P, done func(R, error)) error {
	id := s.nextID()
	request, err := wire.EncodeRequest(id, method, params)
	if err != nil {
		return err
	}
	if len(request) > wire.MaxFrameBytes {
		return ErrTooLarge
	}
	select {
	case s.slots <- struct{}{}:
	case <-s.Done():
		return ErrDisconnected
	case <-ctx.Done():
		return ctx.Err()
	}
	err = s.start(ctx, id, request, func(reply wire.Frame, err error) {
		<-s.slots
		var result R
		if err == nil {
			err = decodeReply(reply, &result)
		}
		done(result, err)
	})
	if err != nil {
		<-s.slots
	}
	return err
}

// Call sends a call and waits for its reply. A refusal is a [*wire.Error].
func Call[R, P any](ctx context.Context, s *Session, method wire.Method, params P) (R, error) {
	type answer struct {
		result R
		err    error
	}
	answered := make(chan answer, 1)
	var a answer
	if a.err = Send(ctx, s, method, params, func(result R, err error) { answered <- answer{result, err} }); a.err == nil {
		select {
		case a = <-answered:
		case <-ctx.Done():
			a.err = ctx.Err()
		}
	}
	return a.result, a.err
}

func (s *Session) start(ctx context.Context, id wire.CallID, request []byte, done func(wire.Frame, error)) error {
	s.mu.Lock()
	open := s.pending != nil
	if open {
		s.pending[id] = call{s.options.Clock.Now().Add(CallTimeout), done}
	}
	s.mu.Unlock()
	if !open {
		return ErrDisconnected
	}
	if err := s.enqueue(ctx, request); err != nil {
		if _, ours := s.take(id); ours {
			return err
		}
	}
	return nil
}

func (s *Session) take(id wire.CallID) (call, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, ok := s.pending[id]
	delete(s.pending, id)
	return c, ok
}

func (s *Session) settle(id wire.CallID, reply wire.Frame, err error) {
	if c, ok := s.take(id); ok {
		c.done(reply, err)
	}
}

func (s *Session) expireCalls(now time.Time) {
	var expired []wire.CallID
	s.mu.Lock()
	for id, c := range s.pending {
		if !now.Before(c.expires) {
			expired = append(expired, id)
		}
	}
	s.mu.Unlock()
	for _, id := range expired {
		s.settle(id, wire.Frame{}, ErrNoReply)
	}
}

func (s *Session) abandonCalls() {
	s.mu.Lock()
	abandoned := s.pending
	s.pending = nil
	s.mu.Unlock()
	for _, c := range abandoned {
		c.done(wire.Frame{}, ErrDisconnected)
	}
}
