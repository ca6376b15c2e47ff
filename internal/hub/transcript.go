package hub

import (
	"cmp"
	"errors"
	"time"

	"inflight/internal/hub/transcripts"
	"inflight/internal/hub/work"
	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

const (
	// maxTranscriptCalls is half of the calls that a runtime has in flight, which leaves it room to cancel.
	maxTranscriptCalls = 128
	// A waiting reader's grant, and whether the work has ended, are looked at again this often.
	transcriptRecheck = time.Second
	// lastEntriesGrace is how long after an ending a worker that has sent no final report may still send entries.
	lastEntriesGrace = 10 * time.Second
	// A page waits while this much is queued for its reader, so that the answer to a cancel is never behind many.
	pageBacklog = 256 << 10
	pageRetry   = 5 * time.Millisecond
)

func (c *conn) transcriptInBackground(id wire.CallID, serve func() *wire.Error) *wire.Error {
	return c.inBackground(id, &c.transcriptCalls, maxTranscriptCalls, "calls about transcripts", serve)
}

// transcribe takes entries only from the process that serves or served the attempt.
func (c *conn) transcribe(id wire.CallID, params wire.Raw) *wire.Error {
	return c.transcriptInBackground(id, func() *wire.Error {
		var batch peerwire.EntryBatch
		if refusal := decode(params, &batch); refusal != nil {
			return refusal
		}
		key, private := transcripts.Key{Namespace: c.ns.name}, false
		refusal := c.command(func(m *work.Machine, _ time.Time) *wire.Error {
			record := m.ServedBy(c.peer, batch.Ref.Attempt())
			if record == nil || batch.Ref.Boot != "" && batch.Ref.Boot != record.Boot {
				return wire.Errorf(wire.CodeNotFound, "%s is not work that was assigned to %s", clip(batch.Ref.Label(), maxNameBytes), c.id)
			}
			key.Ref, private = record.Ref, record.Withheld || c.ns.policy.MetadataOnly
			return nil
		})
		if refusal != nil {
			return refusal
		}
		receipt, err := c.hub.transcripts.Append(c.hub.ctx, key, batch, private)
		if errors.Is(err, transcripts.ErrBadBatch) {
			return invalid("%v", err)
		} else if err != nil {
			return wire.Errorf(wire.CodeInternal, "%v", err)
		}
		receipt.MaxFrameBytes = c.hub.config().MaxFrameBytes
		return replyAtOnce(c, id, receipt)
	})
}

func (c *conn) transcript(id wire.CallID, query *wire.TranscriptQuery) *wire.Error {
	if flaw := checkRef("ref", query.Ref); flaw != nil {
		return flaw
	}
	return c.transcriptInBackground(id, func() *wire.Error {
		until := time.Now().Add(time.Duration(min(query.WaitSecs, wire.MaxTranscriptWait)) * time.Second)
		for {
			record, refusal := c.readableTranscript(query.Ref)
			if refusal != nil {
				return refusal
			}
			query.Ref = record.Ref
			key, wait := transcripts.Key{Namespace: c.ns.name, Ref: record.Ref}, min(time.Until(until), transcriptRecheck)
			page, err := c.hub.transcripts.Read(c.hub.ctx, key, *query, wait, expectsNoEntries(record, c.hub.clock.Now()))
			if err != nil {
				return historyRefusal(err)
			}
			if page.Last == 0 && page.Over && record.Withheld {
				return wire.Errorf(wire.CodeNotFound, "%s is metadata_only, so the transcript of %s was never stored", c.ns.name, record.Label())
			}
			if len(page.Entries) > 0 || page.Over || !time.Now().Before(until) || c.hub.ctx.Err() != nil {
				return c.sendPage(id, page)
			}
		}
	})
}

// readableTranscript finds an attempt, in memory or else in the store, if the caller may read its transcript.
func (c *conn) readableTranscript(ref wire.Ref) (*work.Record, *wire.Error) {
	r, refusal := c.readMemory(ref)
	if refusal == nil && !r.found {
		refusal = c.readStore(ref, &r)
	}
	return &r.Record, cmp.Or(refusal, c.checkMayReadWhole(&r, "transcript"))
}

func expectsNoEntries(r *work.Record, now time.Time) bool {
	if !r.Settled() {
		return false
	}
	return r.To == "" || r.Custody.Reported || now.Sub(r.Ended.Time) > lastEntriesGrace
}

func (c *conn) sendPage(id wire.CallID, page wire.TranscriptPage) *wire.Error {
	c.paging.Lock()
	defer c.paging.Unlock()
	for c.link.Unsent() >= pageBacklog && !c.dropped.Load() {
		time.Sleep(pageRetry)
	}
	return replyAtOnce(c, id, page)
}
