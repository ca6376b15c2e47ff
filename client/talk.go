package client

import (
	"context"
	"errors"

	"inflight/internal/transport/socket"
	"inflight/model"
	"inflight/model/wire"
)

// Send gives live work a message, and returns when the hub has committed it. The delegation's row and
// detail say what becomes of it. It fails with [wire.CodeTooLate] if the work has ended; to follow
// that up, spawn a request with Follows set.
func (o *Operator) Send(ctx context.Context, ref wire.Ref, text string) (sent wire.Sent, err error) {
	err = o.command(ctx, func(ctx context.Context, conn *socket.Conn, _ bool) error {
		if err := checkCarriesTalk(ctx, conn); err != nil {
			return err
		}
		reply, err := socket.Ask[wire.SentReply](ctx, conn, wire.SendOp{Send: wire.Send{Ref: model.HubRef(ref), Text: text}})
		sent = reply.Sent
		return err
	})
	return sent, err
}

// checkCarriesTalk also guards follow-ups, which an older runtime would send as new work with no memory.
func checkCarriesTalk(ctx context.Context, conn *socket.Conn) error {
	offer, err := conn.Offer(ctx)
	if err == nil && !offer.Has(wire.OpSend) {
		err = errors.New("the socket's runtime carries no messages or follow-ups\nFix: use --operator, or the socket of a current inflight run")
	}
	return err
}
