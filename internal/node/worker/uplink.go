package worker

import (
	"context"
	"errors"
	"time"

	"inflight/internal/transport/hubclient"
	"inflight/internal/wake"
	"inflight/model/wire"
)

const (
	cancelWindow = 5 * time.Millisecond // for a hub to send a cancel right behind its assignment
	catchUpLimit = time.Second          // for a hub that answers no pings
	// Before asking again of a hub that could not commit. Its disk may stay full while endings pile up.
	firstRetryPause, maxRetryPause = time.Second, 30 * time.Second
)

// uplink is a job's way to the hub, whichever connection that is now. The code that drives an agent
// sees no connection, only this.
type uplink struct {
	worker    *Worker
	ref       wire.Ref
	keepsWork bool // the hub that assigned the job will know it on a later connection

	// ctx ends when the hub must hear no more of the job: no hub knows it, and its id and
	// admission may have been given to other work.
	ctx     context.Context
	abandon context.CancelFunc
}

func (w *Worker) newUplinkLocked(l *link, a wire.Assignment) *uplink {
	u, known := &uplink{worker: w, ref: l.refOf(a), keepsWork: l.keepsWork()}, l.ctx
	if u.keepsWork {
		known = w.held.known
	}
	u.ctx, u.abandon = context.WithCancel(known)
	return u
}

// A sender tells the hub something about one job, over one session. ctx ends with that session.
// It returns nil when it has nothing more to send, and otherwise the error that stopped it. It is
// then called again, so it must start from what the hub has acknowledged.
type sender func(ctx context.Context, s *hubclient.Session) error

// deliver calls send until it is done, fails for good, or the job is abandoned. After a dropped
// link it goes on with the next session, and after a hub's passing failure, with the same one.
func (u *uplink) deliver(send sender) {
	pause := firstRetryPause
	for l := u.linkNow(u.ctx); l != nil; l = u.linkNow(u.ctx) {
		err := send(l.ctx, l.session)
		if err == nil || !u.keepsWork || l.ctx.Err() == nil && !mayYetBeTaken(err) {
			return
		}
		if wake.Await(l.ctx, time.After(pause)) == nil {
			pause = min(2*pause, maxRetryPause)
		}
	}
}

// mayYetBeTaken tells a call that is worth repeating from one that was taken, or refused for good.
func mayYetBeTaken(err error) bool {
	return errors.Is(err, hubclient.ErrDisconnected) || errors.Is(err, hubclient.ErrNoReply) ||
		errors.Is(err, context.Canceled) || wire.CodeOf(err) == wire.CodeInternal
}

// linkNow waits for a working link to a hub that knows the job. It returns nil once ctx has ended
// or the job is abandoned.
func (u *uplink) linkNow(ctx context.Context) *link {
	for {
		u.worker.mu.Lock() // under which a job is abandoned before the link to its new hub is seen
		l, over := u.worker.link, u.ctx.Err() != nil
		u.worker.mu.Unlock()
		if over || ctx.Err() != nil {
			return nil
		}
		if l.ctx.Err() == nil {
			return l
		}
		select {
		case <-l.newest.Done():
		case <-u.ctx.Done():
		case <-ctx.Done():
		}
	}
}

// stillWanted reads all that the hub has sent so far, so that no agent starts with its cancel on the
// way. For the same reason no agent starts while the link is down.
func (j *job) stillWanted(earliest <-chan time.Time) error {
	if err := wake.Await(j.ctx, earliest); err != nil {
		return err
	}
	for l := j.uplink.linkNow(j.ctx); l != nil; l = j.uplink.linkNow(j.ctx) {
		ctx, stop := context.WithTimeout(j.ctx, j.worker.catchUpLimit)
		err := l.session.CatchUp(ctx)
		stop()
		if !errors.Is(err, hubclient.ErrDisconnected) {
			return j.ctx.Err()
		}
		_ = wake.Await(j.ctx, l.ctx.Done())
	}
	<-j.ctx.Done() // an abandoned job is being ended
	return j.ctx.Err()
}
