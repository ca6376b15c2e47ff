package hubclient

import (
	"context"
	"strconv"
)

// CatchUp returns once every frame that the hub had sent by now has been handled, which takes one
// ping, or when ctx or the session ends. A handler must not call it.
func (s *Session) CatchUp(ctx context.Context) error {
	mine := s.pings.Add(1)
	if err := s.enqueue(ctx, nil); err != nil {
		return err
	}
	for {
		s.mu.Lock()
		echoed, echo := s.echoed, s.echo
		s.mu.Unlock()
		if echoed >= mine { // a peer may answer only the latest of several pings
			return nil
		}
		select {
		case <-echo:
		case <-s.Done():
			return ErrDisconnected
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Session) pong(payload string) error {
	n, _ := strconv.ParseUint(payload, 10, 64) // an unsolicited pong answers nothing
	s.mu.Lock()
	defer s.mu.Unlock()
	s.echoed = max(s.echoed, n)
	close(s.echo)
	s.echo = make(chan struct{})
	return nil
}
