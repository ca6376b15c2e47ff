package worker

import (
	"context"
	"errors"
	"time"

	"inflight/internal/transport/hubclient"
)

const (
	cancelWindow = 5 * time.Millisecond // for a hub to send a cancel right behind its assignment
	catchUpLimit = time.Second          // for a hub that answers no pings
)

// uplink is a job's way to the hub. The code that drives an agent sees no connection, only this.
type uplink struct{ link *link }

func newUplink(l *link) *uplink { return &uplink{link: l} }

// stillWanted reads all that the hub has sent so far, so that no agent starts with its cancel on the way.
func (j *job) stillWanted(earliest <-chan time.Time) error {
	if err := await(j.ctx, earliest); err != nil {
		return err
	}
	ctx, stop := context.WithTimeout(j.ctx, j.worker.catchUpLimit)
	defer stop()
	if err := j.uplink.link.session.CatchUp(ctx); errors.Is(err, hubclient.ErrDisconnected) {
		<-j.ctx.Done() // the session's work is being ended
	}
	return j.ctx.Err()
}
