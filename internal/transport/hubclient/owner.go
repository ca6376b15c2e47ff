package hubclient

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

const (
	maxStores    = 64 // whose epochs are remembered; past it they are all forgotten
	leaveTimeout = 2 * time.Second

	// MaxHeldBytes bounds each of the two lists in x/reattach, by [HeldBytes], so that both fit in one frame.
	MaxHeldBytes = wire.MaxFrameBytes/2 - 1024
)

// HeldBytes is the room that an attempt takes in x/reattach.
func HeldBytes(ref wire.Ref) int {
	encoded, _ := wire.Marshal(ref) // strings and a number always encode
	return len(encoded) + len(",")
}

// Owner is a runtime as the holder of work that outlives its connections. One lasts as long as the
// process, through every [Link] that it makes. It is safe for concurrent use.
type Owner struct {
	// Succeeds names a process that this one knows to have died. Set it before the first connection.
	Succeeds wire.InstanceID

	secret peerwire.InstanceSecret
	held   func() (serving, awaiting []wire.Ref)

	mu     sync.Mutex
	epochs map[peerwire.StoreID]peerwire.Epoch // the highest that each store has shown
	last   *Session                            // the latest that reattached
}

// NewOwner returns an owner with a fresh secret. held lists its work, and is called between sessions.
func NewOwner(held func() (serving, awaiting []wire.Ref)) *Owner {
	return &Owner{secret: peerwire.InstanceSecret(rand.Text()), held: held, epochs: map[peerwire.StoreID]peerwire.Epoch{}}
}

func (o *Owner) reattach(s *Session) error {
	if readiness := s.options.Readiness; readiness != nil && s.Offer.Has(wire.MethodReadiness) {
		if err := exchange(s, wire.MethodReadiness, readiness(), new(wire.OK)); err != nil && !isAnswer(err) {
			return err
		}
	}
	request, answer := peerwire.Reattach{Secret: o.secret, Succeeds: o.Succeeds}, new(peerwire.Reattached)
	request.Serving, request.Awaiting = o.held()
	if err := exchange(s, peerwire.MethodReattach, request, answer); isAnswer(err) {
		return &Problem{Kind: Closed, Cause: "the hub would not take this runtime back: " + remote(err.Error())}
	} else if err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if seen := o.epochs[answer.Store]; answer.Store != "" && answer.Epoch < seen {
		return &Problem{Standby, fmt.Sprintf("%s has been replaced: its epoch is %d, and its store has reached %d", s.URL, answer.Epoch, seen),
			"stop that hub; if the store was restored from a backup, restart this runtime"}
	}
	if len(o.epochs) >= maxStores {
		clear(o.epochs)
	}
	o.epochs[answer.Store], o.last, s.Reattached = answer.Epoch, s, answer
	return nil
}

// redialsUrgently reports whether the link should be redialled about once a second: during the grace, when
// queued work may be waiting for even an idle worker, and for as long as any work is held.
func (o *Owner) redialsUrgently(now time.Time) bool {
	if o == nil {
		return false
	}
	o.mu.Lock()
	last := o.last
	o.mu.Unlock()
	if last == nil {
		return false
	}
	serving, awaiting := o.held()
	return len(serving)+len(awaiting) > 0 || last.Grace() > 0 && now.Before(last.GraceEnds())
}

// Grace is how long the hub keeps this session's work after the session drops. It may be zero.
func (s *Session) Grace() time.Duration {
	if s.Reattached == nil || s.Reattached.GraceSecs == 0 {
		return 0
	}
	return ackedDuration(s.Reattached.GraceSecs)
}

// GraceEnds is the earliest that the hub may give this session's work up, unless it hears from us
// again. Each answered heartbeat moves it on.
func (s *Session) GraceEnds() time.Time {
	return s.LastAnswered().Add(s.HeartbeatInterval() + s.Grace())
}

// Continues reports whether this session's hub knows all that an earlier session's hub admitted.
func (s *Session) Continues(earlier *Session) bool {
	if s.Reattached == nil || earlier.Reattached == nil {
		return false
	}
	store := s.Reattached.Store
	return s.Identity.Boot == earlier.Identity.Boot || store != "" && store == earlier.Reattached.Store
}

// Leave tells the hub that the runtime is exiting, so that its work ends now and not after the
// grace. It waits briefly for the answer; a hub that misses it sees a dropped link.
func (s *Session) Leave() {
	if s.Reattached == nil || !s.Offer.Has(peerwire.MethodLeave) {
		return
	}
	ctx, stop := context.WithTimeout(context.Background(), leaveTimeout)
	defer stop()
	_, _ = Call[wire.OK](ctx, s, peerwire.MethodLeave, wire.Empty{})
}
