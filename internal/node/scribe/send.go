package scribe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"inflight/internal/transport/peerwire"
	"inflight/model/wire"
)

// The pace is that of I/O, so it is real time whatever the clock.
const (
	batchGap      = 30 * time.Millisecond // gathers a burst of small updates into one frame
	retryGap      = 500 * time.Millisecond
	storePatience = time.Minute // after the end, for a hub that cannot write its store

	batchBytes    = 128 << 10
	envelopeBytes = 2 << 10 // a frame, less its entries
	windowBytes   = 256 << 10
	leastShare    = windowBytes / 64 // so that transcripts hold at most 64 of a connection's calls
)

// Window is shared by a worker's transcripts. It bounds what they have sent and the hub has not
// answered, and so how much a heartbeat or a result can be queued behind.
type Window struct{ room *semaphore.Weighted }

// NewWindow returns an empty window.
func NewWindow() Window { return Window{semaphore.NewWeighted(windowBytes)} }

// Batch is [peerwire.EntryBatch] with its entries already encoded.
type Batch struct {
	Ref     wire.Ref   `json:"ref"`
	After   wire.Seq   `json:"after"`
	Entries []wire.Raw `json:"entries"`
}

// Hub makes one x/transcribe call.
type Hub func(context.Context, Batch) (peerwire.EntryReceipt, error)

// ErrNotStored means that the hub has the whole transcript, and only in memory.
var ErrNotStored = errors.New("the hub has not stored the end of the transcript")

// Send sends entries as they are added, starting from what the hub says it has, until the hub has
// stored the end. After an error it may be called again. Only one call may run at a time.
func (s *Scribe) Send(ctx context.Context, ref wire.Ref, hub Hub, window Window) error {
	batch, size := Batch{Ref: ref}, 0
	var delivered time.Time
	for {
		receipt, err := window.call(ctx, hub, batch, size)
		if err != nil {
			return err
		}
		gap := batchGap
		if s.endedAt(receipt.Received) {
			s.markDelivered()
			gap = retryGap
			if delivered.IsZero() {
				delivered = time.Now()
			}
		} else if len(batch.Entries) > 0 && receipt.Received == batch.After { // it took nothing
			gap = retryGap
		}
		switch {
		case s.forget(receipt.Stored):
			return nil
		case !delivered.IsZero() && time.Since(delivered) > storePatience:
			return ErrNotStored
		}
		limit := min(batchBytes, receipt.MaxFrameBytes-envelopeBytes-len(ref.ID))
		if batch, size, err = s.next(ctx, Batch{Ref: ref, After: receipt.Received}, limit, gap); err != nil {
			return err
		}
	}
}

func (w Window) call(ctx context.Context, hub Hub, batch Batch, size int) (peerwire.EntryReceipt, error) {
	share := int64(min(max(size, leastShare), windowBytes))
	if err := w.room.Acquire(ctx, share); err != nil {
		return peerwire.EntryReceipt{}, err
	}
	defer w.room.Release(share)
	return hub(ctx, batch)
}

// next fills a batch. It waits out the gap, unless there is a backlog or the first batch or the
// end is due, and then waits for an entry. After the end, an empty batch asks what is stored.
func (s *Scribe) next(ctx context.Context, batch Batch, limit int, gap time.Duration) (Batch, int, error) {
	due := time.After(gap)
	for {
		lines, size, more := s.following(batch.After, limit)
		urgent := gap == batchGap && len(lines) > 0 && (more || batch.After == 0 || s.endedAt(lines[len(lines)-1].seq))
		if urgent || due == nil && (len(lines) > 0 || s.endedAt(batch.After)) {
			for _, l := range lines {
				batch.Entries = append(batch.Entries, s.within(l, limit))
			}
			return batch, size, nil
		}
		added := s.added
		if due != nil {
			added = nil
		}
		select {
		case <-due:
			due = nil
		case <-added:
		case <-ctx.Done():
			return batch, 0, ctx.Err()
		}
	}
}

// within replaces an entry that the hub would hang up on.
func (s *Scribe) within(l line, limit int) wire.Raw {
	if len(l.json) <= limit {
		return l.json
	}
	entry := wire.Entry{Seq: l.seq, Kind: wire.EntryNotice, Text: fmt.Sprintf("An entry of %d bytes was left out: it is over the hub's max_frame_bytes.", len(l.json))}
	if s.endedAt(l.seq) {
		entry.Kind = wire.EntryEnd
	}
	return encode(entry)
}

// Delivered is closed once a hub has had the whole transcript, stored or not.
func (s *Scribe) Delivered() <-chan struct{} { return s.delivered }
