package socket

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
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

// Validate holds a request to v1's rules, in v1's order and words.
func Validate(request wire.Request) error {
	switch target := request.Target; {
	case (target.Name == nil) == (target.Labels == nil):
		return errors.New("target must set exactly one of name or labels")
	case target.Name != nil && *target.Name == "":
		return errors.New("target.name is empty")
	case target.Name == nil && len(target.Labels) == 0:
		return errors.New("target.labels is empty")
	case request.DeadlineSecs < 1 || request.DeadlineSecs > wire.MaxDeadlineSecs:
		return fmt.Errorf("deadline_secs must be within 1..=%d", wire.MaxDeadlineSecs)
	}
	return nil
}

// Spawn starts a delegation and, unless async, waits for its ending. It returns the last reply.
// Giving up, through ctx or shortly after the deadline, does not cancel the work.
func Spawn(ctx context.Context, path string, op wire.SpawnOp, async bool) (wire.SocketReply, error) {
	if err := Validate(op.Request); err != nil {
		return nil, err
	}
	limit := time.Duration(op.DeadlineSecs)*time.Second + spawnGrace
	ctx, stop := context.WithTimeoutCause(ctx, limit, fmt.Errorf(
		"timed out after %s waiting for %s, which was not cancelled\nFix: see where it stands with `inflight describe %[2]s`", limit, op.DelegationID))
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
