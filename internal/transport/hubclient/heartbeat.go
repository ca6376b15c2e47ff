package hubclient

import (
	"context"
	"fmt"
	"time"

	"inflight/model/wire"
)

const (
	tick = time.Second // our own, so that a huge acked interval delays nothing else
	// A person watches an observer's screen, so it finds out sooner that the hub has gone quiet.
	maxObserverInterval = 5 * time.Second
	maxAckedSecs        = 24 * 60 * 60
)

func ackedDuration(secs uint64) time.Duration {
	return time.Duration(min(max(secs, 1), maxAckedSecs)) * time.Second
}

// HeartbeatInterval is how often this session sends a heartbeat.
func (s *Session) HeartbeatInterval() time.Duration {
	interval := ackedDuration(s.Registered.HeartbeatSecs)
	if s.Identity.Type == wire.Observer {
		return min(interval, maxObserverInterval)
	}
	return interval
}

// LastAnswered returns when the last heartbeat that the hub answered was sent.
func (s *Session) LastAnswered() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.renewed
}

// keepAlive sends heartbeats, and ends the session when the hub has gone silent. That means:
//   - for a worker, no heartbeat answered for a lease, by when the hub has dropped it;
//   - for a primary, not a byte for a lease, since the answers may be behind a burst of results;
//   - for an observer, not a byte for one interval after a heartbeat.
func (s *Session) keepAlive(ticks <-chan time.Time) {
	interval := s.HeartbeatInterval()
	lease := max(ackedDuration(s.Registered.LeaseSecs), interval+tick)
	sent, heardAtSend, awaiting := s.opened, uint64(0), false
	lastTick, lastHeard, heardAtTick := s.opened, s.opened, s.heard.Load()
	for {
		select {
		case <-s.Done():
			return
		case <-ticks:
		}
		now := s.options.Clock.Now()
		s.expireCalls(now)
		due := now.Sub(sent) >= interval-tick/4 // ticks jitter; one that is a little early must not cost a second
		if heard := s.heard.Load(); heard != heardAtTick {
			lastHeard, heardAtTick = lastTick, heard
		}
		previousTick := lastTick
		lastTick = now
		quiet := now.Sub(s.LastAnswered())
		if s.Identity.Type == wire.Primary {
			quiet = min(quiet, now.Sub(lastHeard))
		}
		if s.Grace() > 0 {
			// The monotonic clock stands still while the machine sleeps, and the hub's does not. Dialling
			// again costs no work here, and is the quickest way to learn what the hub has ended meanwhile.
			quiet = max(quiet, now.Round(0).Sub(previousTick.Round(0)))
		}
		silent := quiet >= lease
		if s.Identity.Type == wire.Observer {
			silent = due && awaiting && s.heard.Load() == heardAtSend
		}
		if silent {
			s.fail(&Problem{Silent, fmt.Sprintf("the hub has not answered for %s", quiet.Round(time.Second)), "check the hub's process and the network"})
			return
		}
		if due {
			sent, heardAtSend, awaiting = now, s.heard.Load(), true
			s.heartbeat(now)
		}
	}
}

// heartbeat takes no slot, so a backlog of calls cannot cost the lease. It waits at most a tick
// for the queue, so a hub that has stopped reading cannot hold up the check above.
func (s *Session) heartbeat(now time.Time) {
	beat := wire.Heartbeat{InstanceID: s.options.Register.InstanceID}
	if s.options.Active != nil {
		beat.Active = s.options.Active()
	}
	id := s.nextID()
	request, err := wire.EncodeRequest(id, wire.MethodHeartbeat, beat)
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), tick)
	defer cancel()
	_ = s.start(ctx, id, request, func(reply wire.Frame, err error) {
		switch {
		case err != nil:
		case reply.Error == nil:
			s.mu.Lock()
			s.renewed = now
			s.mu.Unlock()
		case reply.Error.Code == wire.CodeNotRegistered:
			s.fail(&Problem{Kind: Closed, Cause: "the hub says that our lease expired"})
		}
	})
}
