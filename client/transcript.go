package client

import (
	"context"

	"inflight/internal/transport/socket"
	"inflight/model"
	"inflight/model/wire"
)

// Transcript returns one page of a delegation's transcript, which only its initiator and operators
// may read. To follow one, ask again after the last entry, with WaitSecs set, until a page is Over
// and its Last has been read.
func (o *Operator) Transcript(ctx context.Context, query wire.TranscriptQuery) (page wire.TranscriptPage, err error) {
	query.Ref = model.HubRef(query.Ref)
	ctx, stop := o.within(ctx, commandTimeout)
	defer stop()
	// It takes no place among the commands: a reader that waits must not hold up a cancel.
	err = o.connect(ctx, func(conn *socket.Conn, _ bool) error {
		reply, err := socket.Ask[wire.TranscriptReply](ctx, conn, wire.TranscriptOp{TranscriptQuery: query})
		page = reply.TranscriptPage
		return err
	})
	return page, err
}
