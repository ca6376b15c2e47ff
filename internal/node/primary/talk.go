package primary

import (
	"context"

	"inflight/internal/transport/hubclient"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// Send gives the hub a message for live work. The hub judges who may send it.
func (p *Primary) Send(ctx context.Context, send wire.Send) (none wire.SentReply, err error) {
	s, err := p.operatorSession(ctx)
	if err != nil {
		return none, err
	}
	if err := checkCarriesMessages(s); err != nil {
		return none, err
	}
	reply, err := call(ctx, s, peerwire.MethodSend, send, func(sent wire.Sent) (wire.SentReply, error) { return wire.SentReply{Sent: sent}, nil })
	return reply, bareRefusal(err)
}

// checkCarriesMessages also guards follow-ups, which an older hub would run as new work with no memory.
func checkCarriesMessages(s *hubclient.Session) error {
	if s.Offer.Has(peerwire.MethodSend) {
		return nil
	}
	return bareRefusal(wire.Errorf(wire.CodeMethodNotFound, "this hub carries no messages or follow-ups: it has no %s; run a current `inflight hub`", peerwire.MethodSend))
}
