// Package transcripts keeps delegations' transcripts for a hub.
//
// It promises that entries are read in order and once each, and that any that are missing are
// marked by a cut. An entry can be read as soon as it arrives; it is written to the store a moment
// later, apart from the commits that route work, and only then is its worker told to forget it.
// Readers pull, so a slow one holds nothing up. Memory is bounded: past [Options.MemoryBytes] the
// ended transcript that was used longest ago is forgotten, or else the largest live one is cut.
package transcripts

import (
	"cmp"
	"container/list"
	"context"
	"log/slog"
	"sync"
	"time"

	"inflight/internal/hub/store"
	"inflight/internal/transport/peerwire"
	"inflight/internal/wake"
	"inflight/model/wire"
)

const (
	defaultMemoryBytes = 256 << 20
	maxOpened          = 20_000          // transcripts in memory
	storedWait         = 2 * time.Second // for the end of a transcript to be written, before its receipt
)

// Key names a transcript.
type Key struct {
	Namespace wire.Namespace
	Ref       wire.Ref
}

// Options configure a [Keeper].
type Options struct {
	Store       store.Transcripts // nil keeps everything in memory
	MaxBytes    int               // of one transcript; 0 means [wire.MaxTranscriptBytes]
	MemoryBytes int               // 0 means 256 MiB
	Log         *slog.Logger      // nil discards
}

// Keeper is safe for concurrent use. Its methods may wait for the store.
type Keeper struct {
	options Options
	dirtied wake.Signal // wakes the writer
	hurry   wake.Signal // a worker waits for the writer
	stop    chan struct{}
	writer  sync.WaitGroup

	mu       sync.Mutex
	opened   map[Key]*transcript
	recency  list.List // of *transcript, the latest used first
	dirty    []*transcript
	inMemory int
}

// New starts a keeper, which must be closed.
func New(options Options) *Keeper {
	options.MaxBytes = cmp.Or(options.MaxBytes, wire.MaxTranscriptBytes)
	options.MemoryBytes = cmp.Or(options.MemoryBytes, defaultMemoryBytes)
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	k := &Keeper{
		options: options, opened: map[Key]*transcript{},
		dirtied: wake.NewSignal(), hurry: wake.NewSignal(), stop: make(chan struct{}),
	}
	if options.Store != nil {
		k.writer.Go(k.writeUntilClosed)
	}
	return k
}

// Close writes what it can of the entries that are not yet stored. No other call may be running.
func (k *Keeper) Close() {
	close(k.stop)
	k.writer.Wait()
}

// Append takes the entries of a batch that are new. Once a batch is private, no more of that
// transcript is written to the store.
func (k *Keeper) Append(ctx context.Context, key Key, batch peerwire.EntryBatch, private bool) (peerwire.EntryReceipt, error) {
	lines, err := encode(batch.Entries)
	if err != nil {
		return peerwire.EntryReceipt{}, err
	}
	t, err := k.lock(ctx, key)
	if err != nil {
		return peerwire.EntryReceipt{}, err
	}
	defer k.unlock(t)
	t.memoryOnly = t.memoryOnly || private
	if before := t.last; batch.After <= t.last {
		for i, entry := range batch.Entries {
			if entry.Seq > t.last && !t.ended {
				t.add(entry.Seq, lines[i])
				t.ended = entry.Kind == wire.EntryEnd
			}
		}
		if t.last > before {
			t.appended = time.Now()
			t.cutTo(k.options.MaxBytes)
			k.changedLocked(t)
		}
	}
	if t.ended && t.stored() < t.last {
		k.hurry.Notify()
		k.awaitLocked(ctx, t, storedWait, func() bool { return t.stored() == t.last })
	}
	return peerwire.EntryReceipt{Received: t.last, Stored: t.stored()}, nil
}

// lock returns a transcript with the keeper locked, having first read its index from the store if need be.
func (k *Keeper) lock(ctx context.Context, key Key) (*transcript, error) {
	k.mu.Lock()
	t := k.opened[key]
	if t == nil {
		t = &transcript{key: key, memoryOnly: k.options.Store == nil}
		t.indexed = t.memoryOnly
		t.place, k.opened[key] = k.recency.PushFront(t), t
	}
	k.recency.MoveToFront(t.place)
	t.users++
	if t.indexed {
		return t, nil
	}
	k.mu.Unlock()
	spans, ended, err := k.readIndex(ctx, key)
	k.mu.Lock()
	if err != nil {
		k.unlock(t)
		return nil, err
	}
	if !t.indexed { // else another caller was quicker, and may have added to it
		t.index(spans, ended)
	}
	return t, nil
}

func (k *Keeper) unlock(t *transcript) {
	defer k.mu.Unlock()
	t.users--
	k.recountLocked(t)
	for k.inMemory > k.options.MemoryBytes || len(k.opened) > maxOpened {
		if !k.forgetOneLocked() && (k.inMemory <= k.options.MemoryBytes || !k.cutLargestLocked()) {
			return
		}
	}
}

func (k *Keeper) recountLocked(t *transcript) {
	if k.opened[t.key] == t {
		k.inMemory += t.footprint() - t.counted
		t.counted = t.footprint()
	}
}

// forgetOneLocked drops a transcript that has ended or that the store can give back. When there
// are too many it takes any, since one whose worker vanished never ends.
func (k *Keeper) forgetOneLocked() bool {
	for place := k.recency.Back(); place != nil; place = place.Prev() {
		t, _ := place.Value.(*transcript)
		if t.users == 0 && (t.ended || t.held == 0 && !t.queued || len(k.opened) > maxOpened) {
			k.recency.Remove(place)
			delete(k.opened, t.key)
			k.inMemory -= t.counted
			t.chunks, t.drops = nil, nil
			return true
		}
	}
	return false
}

func (k *Keeper) cutLargestLocked() bool {
	var largest *transcript
	for _, t := range k.opened {
		if largest == nil || t.held > largest.held {
			largest = t
		}
	}
	before := largest.size
	largest.cutTo(largest.size - largest.held/2)
	k.changedLocked(largest)
	k.recountLocked(largest)
	return largest.size < before
}

// changedLocked wakes those who wait on t, and the writer.
func (k *Keeper) changedLocked(t *transcript) {
	t.wake()
	if !t.memoryOnly && !t.queued {
		t.queued, k.dirty = true, append(k.dirty, t)
		k.dirtied.Notify()
	}
}

// awaitLocked gives up the lock until done holds, limit passes or ctx ends.
func (k *Keeper) awaitLocked(ctx context.Context, t *transcript, limit time.Duration, done func() bool) {
	ctx, stop := context.WithTimeout(ctx, limit)
	defer stop()
	for !done() && ctx.Err() == nil {
		changed := t.changes()
		k.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		k.mu.Lock()
	}
}
