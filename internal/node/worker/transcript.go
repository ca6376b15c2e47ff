package worker

import (
	"context"
	"errors"
	"time"

	"inflight/internal/node/scribe"
	"inflight/internal/text"
	"inflight/internal/transport/hubclient"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// transcriptLead is how long a final report waits for the transcript's end to reach the hub. It
// confirms a stop, so a long backlog must not hold it up.
const transcriptLead = time.Second

// beginTranscript does nothing on a hub that keeps none, where the job's scribe stays nil.
func (j *job) beginTranscript() {
	if j.offer.Has(peerwire.MethodTranscribe) {
		j.transcript = scribe.New(j.worker.options.Clock, j.From, j.Prompt)
		j.progress.transcript = j.transcript
	}
}

// sendTranscript returns at once. The worker counts as having something to report until the hub has stored it all.
func (j *job) sendTranscript() {
	if j.transcript == nil {
		return
	}
	sent := make(chan struct{})
	j.worker.unreported.run(func() {
		defer close(sent)
		j.uplink.deliver(j.transcribe)
	})
	j.uplink.streams.run(func() {
		<-j.gone
		j.transcript.Add(wire.Entry{Kind: wire.EntryEnd, Status: j.ending.status, Text: j.ending.text + j.ending.cancelReason})
		select {
		case <-j.transcript.Delivered():
		case <-sent:
		case <-time.After(transcriptLead):
		}
	})
}

func (j *job) transcribe(ctx context.Context, s *hubclient.Session) error {
	call := func(ctx context.Context, batch scribe.Batch) (peerwire.EntryReceipt, error) {
		return hubclient.Call[peerwire.EntryReceipt](ctx, s, peerwire.MethodTranscribe, batch)
	}
	err := j.transcript.Send(ctx, j.uplink.ref, call, j.worker.window)
	if err != nil && ctx.Err() == nil && !errors.Is(err, hubclient.ErrDisconnected) && j.uplink.isNews(err) {
		j.log().Warn("the hub did not take the transcript", "error", text.Line(err.Error()))
	}
	return err
}
