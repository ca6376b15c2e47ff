package socket

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"inflight/model/wire"
)

// spawnGrace is how long past its deadline a caller waits for the hub to say that work timed out.
const spawnGrace = 5 * time.Second

// NewDelegationID returns an id that is short enough to read and type, and random enough not to recur.
func NewDelegationID() wire.DelegationID {
	var random [6]byte
	_, _ = rand.Read(random[:]) // it never fails
	return wire.DelegationID("d-" + hex.EncodeToString(random[:]))
}

// DeadlineError is v1's refusal of a deadline that is out of range. Only a runtime knows its hub's limit.
func DeadlineError(limit uint64) error {
	return fmt.Errorf("deadline_secs must be within 1..=%d", limit)
}

// ValidateTarget holds a target to v1's rules, in v1's order and words.
func ValidateTarget(target wire.Target) error {
	switch {
	case (target.Name == nil) == (target.Labels == nil):
		return errors.New("target must set exactly one of name or labels")
	case target.Name != nil && *target.Name == "":
		return errors.New("target.name is empty")
	case target.Name == nil && len(target.Labels) == 0:
		return errors.New("target.labels is empty")
	}
	return nil
}

// Spawn starts a delegation and, unless async, waits for its ending. It returns the last reply.
// Giving up, through ctx or shortly after the deadline, does not cancel the work.
func Spawn(ctx context.Context, path string, op wire.SpawnOp, async bool) (wire.SocketReply, error) {
	if err := ValidateTarget(op.Target); err != nil {
		return nil, err
	}
	ctx, stop := UntilOverdue(ctx, path, op)
	defer stop()
	conn, err := Dial(ctx, path)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	spawned, err := Ask[wire.SpawnedReply](ctx, conn, op)
	if err != nil {
		return nil, err
	}
	if async {
		return spawned, nil
	}
	return conn.Call(ctx, wire.AwaitOp{Handle: spawned.Handle, Caller: op.Caller})
}

// UntilOverdue returns the context in which to spawn op and await it. It ends shortly after the
// deadline, unless the runtime says that its hub is away: the ending may then be waiting there, and
// the runtime bounds that wait itself.
func UntilOverdue(ctx context.Context, path string, op wire.SpawnOp) (_ context.Context, stop func()) {
	ctx, end := context.WithCancelCause(ctx)
	limit := time.Duration(min(op.DeadlineSecs, math.MaxInt32))*time.Second + spawnGrace
	var watching sync.WaitGroup
	watching.Go(func() {
		// A hub that has just come back is given one more turn, in which to send the ending.
		for wait, wasAway := limit, false; ; wait = spawnGrace {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
			away := hubIsAway(ctx, path)
			if !away && !wasAway {
				end(fmt.Errorf("timed out after %s waiting for %s, which was not cancelled\nFix: see where it stands with `inflight describe %[2]s`",
					limit, op.DelegationID))
			}
			wasAway = away
		}
	})
	return ctx, func() { end(nil); watching.Wait() }
}

func hubIsAway(ctx context.Context, path string) bool {
	ctx, stop := context.WithTimeout(ctx, 2*time.Second)
	defer stop()
	info, err := Call[wire.InfoReply](ctx, path, wire.InfoOp{})
	return err == nil && !info.Connected
}
