package transcripts

import (
	"context"
	"errors"
	"slices"
	"time"

	"inflight/internal/hub/store"
	"inflight/model/wire"
)

const (
	writeBytes   = 1 << 20                // in one transaction, which a commit of work may have to wait for
	writeGap     = 500 * time.Millisecond // gathers entries into fewer, larger chunks
	shortestGap  = 20 * time.Millisecond  // leaves the store to the commits of work, however many transcripts end
	retryGap     = time.Second
	writeTimeout = 15 * time.Second
)

func (k *Keeper) writeUntilClosed() {
	failing := false
	for open := true; open; {
		select {
		case <-k.dirtied:
			k.pause(shortestGap, nil)
			open = k.pause(writeGap, k.hurry)
		case <-k.stop:
			open = false
		}
		err := k.writeAll()
		if errors.Is(err, store.ErrLost) {
			return
		}
		if err != nil && !failing {
			k.options.Log.Warn("cannot store transcripts; they are kept in memory meanwhile", "error", err)
		}
		if failing = err != nil; failing {
			k.dirtied.Notify()
			k.pause(retryGap, nil)
		}
	}
}

// pause reports whether the keeper is still open.
func (k *Keeper) pause(length time.Duration, interrupt <-chan struct{}) bool {
	select {
	case <-time.After(length):
	case <-interrupt:
	case <-k.stop:
		return false
	}
	return true
}

// write is one transaction's worth of work.
type write struct {
	transcripts []*transcript
	chunks      []store.Chunk
	drops       map[*transcript][]seqRange
	upTo        map[*transcript]wire.Seq
	full        bool
}

func (k *Keeper) writeAll() error {
	for {
		w := k.nextWrite()
		err := k.perform(w)
		k.settle(w, err)
		if err != nil || !w.full {
			return err
		}
		k.pause(shortestGap, nil)
	}
}

// nextWrite takes transcripts in turn, so that one that floods does not starve the others.
func (k *Keeper) nextWrite() write {
	k.mu.Lock()
	defer k.mu.Unlock()
	w := write{drops: map[*transcript][]seqRange{}, upTo: map[*transcript]wire.Seq{}}
	for size := 0; len(k.dirty) > 0 && !w.full; k.dirty = k.dirty[1:] {
		t := k.dirty[0]
		w.transcripts, w.drops[t] = append(w.transcripts, t), slices.Clone(t.drops)
		for _, c := range t.unwritten() {
			if t.memoryOnly || w.full {
				break
			}
			c.sealed, w.upTo[t] = true, c.last
			w.chunks = append(w.chunks, store.Chunk{Namespace: t.key.Namespace, Ref: t.key.Ref, First: uint64(c.first), Last: uint64(c.last), Data: c.data})
			size += c.size
			w.full = size >= writeBytes
		}
	}
	return w
}

func (k *Keeper) perform(w write) error {
	ctx, stop := context.WithTimeout(context.Background(), writeTimeout)
	defer stop()
	for t, drops := range w.drops {
		for _, cut := range drops {
			if err := k.options.Store.DropChunks(ctx, t.key.Namespace, t.key.Ref, uint64(cut.first), uint64(cut.last)); err != nil {
				return err
			}
		}
	}
	if len(w.chunks) == 0 {
		return nil
	}
	return k.options.Store.PutChunks(ctx, w.chunks)
}

// settle lets go of what was written, and queues again the transcripts that have more.
func (k *Keeper) settle(w write, failure error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, t := range w.transcripts {
		if failure == nil {
			t.drops = slices.DeleteFunc(t.drops, func(cut seqRange) bool { return slices.Contains(w.drops[t], cut) })
			for _, c := range t.unwritten() {
				if c.last <= w.upTo[t] {
					t.held, c.data = t.held-c.size, nil
				}
			}
			k.recountLocked(t)
			t.wake()
		}
		t.queued = false
		if len(t.drops) > 0 || len(t.unwritten()) > 0 {
			k.changedLocked(t)
		}
	}
}
