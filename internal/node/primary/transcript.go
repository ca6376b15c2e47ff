package primary

import (
	"context"

	"inflight/internal/transport/hubclient"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// Transcript returns one page of a delegation's transcript. The hub judges who may read it, and
// bounds how many of a connection's calls may wait, so that readers never crowd out a cancel.
func (p *Primary) Transcript(ctx context.Context, query wire.TranscriptQuery) (none wire.TranscriptReply, err error) {
	s, err := p.operatorSession(ctx)
	if err != nil {
		return none, err
	}
	if !s.Offer.Has(peerwire.MethodTranscript) {
		return none, wire.Errorf(wire.CodeMethodNotFound, "this hub keeps no transcripts: it has no %s; run a current `inflight hub`", peerwire.MethodTranscript)
	}
	page, err := hubclient.Call[wire.TranscriptPage](ctx, s, peerwire.MethodTranscript, query)
	return wire.TranscriptReply{TranscriptPage: page}, bareRefusal(err)
}
