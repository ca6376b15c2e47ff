package transcripts

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	"inflight/internal/hub/store"
	"inflight/model/wire"
)

const (
	pageBytes     = 256 << 10
	tailBytes     = 64 << 10  // some screenfuls, so that a long transcript opens at once
	maxEntryBytes = 256 << 10 // with a page's other entries it fits a frame
	stillArriving = 5 * time.Second
)

// ErrBadBatch is wrapped by the refusal of entries that break the rules.
var ErrBadBatch = errors.New("bad entries")

// encode returns each entry as one line of JSON.
func encode(entries []wire.Entry) ([][]byte, error) {
	lines := make([][]byte, len(entries))
	for i, entry := range entries {
		line, err := wire.Marshal(entry)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%w: %w", ErrBadBatch, err)
		case len(line) > maxEntryBytes:
			return nil, fmt.Errorf("%w: entry %d has %d bytes, and the limit is %d; send it in parts", ErrBadBatch, entry.Seq, len(line), maxEntryBytes)
		case entry.Seq == 0 || entry.Seq >= 1<<62 || i > 0 && entry.Seq <= entries[i-1].Seq:
			return nil, fmt.Errorf("%w: seq %d does not follow the one before it", ErrBadBatch, entry.Seq)
		}
		lines[i] = line
	}
	return lines, nil
}

// Read returns the page that query asks for, waiting up to wait for an entry. With abandoned, the
// caller expects no more from the worker, so the transcript is over even without its end, unless
// entries are in fact still arriving.
func (k *Keeper) Read(ctx context.Context, key Key, query wire.TranscriptQuery, wait time.Duration, abandoned bool) (wire.TranscriptPage, error) {
	t, err := k.lock(ctx, key)
	if err != nil {
		return wire.TranscriptPage{}, err
	}
	over := func() bool { return t.ended || abandoned && time.Since(t.appended) > stillArriving }
	k.awaitLocked(ctx, t, wait, func() bool { return t.last > query.After || over() })
	page, after := wire.TranscriptPage{Last: t.last, Over: over()}, query.After
	if query.Tail {
		after = max(after, t.beforeTail())
	}
	chunks := t.following(after)
	k.unlock(t)

	if err := k.fetch(ctx, key, after, chunks); err != nil {
		return page, err
	}
	for _, c := range chunks {
		seq := c.first
		for line := range bytes.Lines(c.data) {
			if seq++; seq-1 <= after {
				continue
			}
			var entry wire.Entry
			if err := wire.Unmarshal(line, &entry); err != nil {
				return page, fmt.Errorf("entry %d of the stored transcript cannot be read: %w", seq-1, err)
			}
			page.Entries = append(markCut(page.Entries, after, entry.Seq-1), entry)
			after = entry.Seq
		}
		// A chunk with no data was cut or pruned while it was being read.
		page.Entries, after = markCut(page.Entries, after, c.last), max(after, c.last)
	}
	return page, nil
}

// markCut stands in for the entries after one and up to another, if there are any.
func markCut(entries []wire.Entry, after, last wire.Seq) []wire.Entry {
	if last <= after {
		return entries
	}
	return append(entries, wire.Entry{Seq: last, Kind: wire.EntryCut, Count: uint64(last - after)})
}

func (t *transcript) beforeTail() wire.Seq {
	size := 0
	for _, c := range slices.Backward(t.chunks) {
		if size += c.size; size >= tailBytes {
			return c.first - 1
		}
	}
	return 0
}

// following returns copies of a page's worth of chunks. Their data is only ever appended to, so it is safe to read unlocked.
func (t *transcript) following(after wire.Seq) (page []chunk) {
	size := 0
	for _, c := range t.chunks[sort.Search(len(t.chunks), func(i int) bool { return t.chunks[i].last > after }):] {
		if size >= pageBytes {
			break
		}
		page, size = append(page, *c), size+c.size
	}
	return page
}

// fetch fills in the data of the chunks that are only in the store.
func (k *Keeper) fetch(ctx context.Context, key Key, after wire.Seq, chunks []chunk) error {
	for i := range chunks {
		if chunks[i].data != nil {
			continue
		}
		found, err := k.options.Store.Chunks(ctx, key.Namespace, key.Ref, uint64(max(after, chunks[i].first-1)), pageBytes)
		if err != nil {
			return err
		}
		for _, stored := range found {
			at := sort.Search(len(chunks), func(i int) bool { return uint64(chunks[i].first) >= stored.First })
			if at < len(chunks) && uint64(chunks[at].first) == stored.First {
				chunks[at].data = stored.Data
			}
		}
	}
	return nil
}

// readIndex returns what the store has of a transcript, and whether that includes its end.
func (k *Keeper) readIndex(ctx context.Context, key Key) (spans []store.ChunkSpan, ended bool, err error) {
	spans, err = k.options.Store.ChunkSpans(ctx, key.Namespace, key.Ref)
	if err != nil || len(spans) == 0 {
		return nil, false, err
	}
	final, err := k.options.Store.Chunks(ctx, key.Namespace, key.Ref, spans[len(spans)-1].Last-1, 1)
	if err != nil || len(final) == 0 {
		return spans, false, err
	}
	data := bytes.TrimSpace(final[0].Data)
	var last wire.Entry
	unreadable := wire.Unmarshal(data[bytes.LastIndexByte(data, '\n')+1:], &last) // whoever reads that far is told
	return spans, unreadable == nil && last.Kind == wire.EntryEnd, nil
}
