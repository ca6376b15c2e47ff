// Package feed turns a namespace's changes into x/changes frames for its watchers.
//
// Each change is encoded once, and watchers that keep up share the same frames. A watcher gets its
// snapshot and then every batch, with no gap. One that falls behind gets the latest record for
// each key; when even those pass its bound it is given up, never skipped. Nothing here waits for a
// peer, and nothing locks: one goroutine drives a [Feed].
package feed

import (
	"slices"
	"time"
)

// windowBytes is how much may be queued for a watcher before its changes start to conflate.
const windowBytes = 1 << 20

// Peer is the connection of one watcher.
type Peer interface {
	// Send queues a frame without waiting. Other peers share the bytes, so it must not change them.
	Send(frame []byte)
	// Unsent returns how many queued bytes the peer has not taken.
	Unsent() int
	// Gone reports that the peer no longer watches.
	Gone() bool
	// GiveUp closes a peer that is too far behind.
	GiveUp()
}

// Feed is one namespace's watchers. The zero Feed has none.
type Feed struct {
	watchers []*watcher
}

// HasWatchers reports whether a batch is worth encoding.
func (f *Feed) HasWatchers() bool { return len(f.watchers) > 0 }

// Publish gives every watcher a batch, which may be empty, and moves backlogs along. It gives up
// a watcher whose backlog has grown by more than limit bytes beyond its snapshot.
func (f *Feed) Publish(now time.Time, batch Batch, limit int) {
	f.watchers = slices.DeleteFunc(f.watchers, func(w *watcher) bool { return w.peer.Gone() })
	var current []Peer
	for _, w := range f.watchers {
		if w.caughtUp() && w.peer.Unsent() < windowBytes {
			current = append(current, w.peer)
			continue
		}
		w.hold(now, batch)
		if w.drain(now); w.backlogBytes > w.snapshotBytes+limit {
			w.peer.GiveUp()
		}
	}
	for rest := batch.records; len(rest) > 0 && len(current) > 0; {
		count := fitting(rest)
		frame := pack(now, rest[:count], false)
		for _, peer := range current {
			peer.Send(frame)
		}
		rest = rest[count:]
	}
}

// Join starts a watcher on a snapshot, which must be as new as the last batch published.
func (f *Feed) Join(now time.Time, peer Peer, snapshot Batch) {
	w := &watcher{peer: peer}
	w.hold(now, snapshot)
	w.snapshotLeft, w.snapshotBytes = len(w.order), w.backlogBytes
	w.drain(now)
	f.watchers = append(f.watchers, w)
}

// Behind reports since when the slowest watcher has had a backlog, if any has.
func (f *Feed) Behind() (since time.Time, behind bool) {
	for _, w := range f.watchers {
		if !w.caughtUp() && (!behind || w.behindSince.Before(since)) {
			since, behind = w.behindSince, true
		}
	}
	return since, behind
}

// watcher holds what a peer has yet to be sent, in the order each key first changed.
type watcher struct {
	peer          Peer
	order         []key
	backlog       map[key]record
	backlogBytes  int
	behindSince   time.Time
	snapshotLeft  int // keys at the head of order that belong to the snapshot
	snapshotBytes int
}

func (w *watcher) caughtUp() bool { return len(w.order) == 0 }

func (w *watcher) hold(now time.Time, batch Batch) {
	if w.caughtUp() {
		w.backlog, w.behindSince = make(map[key]record, len(batch.records)), now
	}
	for _, r := range batch.records {
		old, held := w.backlog[r.key]
		if !held {
			w.order = append(w.order, r.key)
		}
		w.backlog[r.key] = r
		w.backlogBytes += len(r.json) - len(old.json)
	}
}

func (w *watcher) drain(now time.Time) {
	var records []record
	for !w.caughtUp() && w.peer.Unsent() < windowBytes {
		records = records[:0]
		for size := 0; size < frameBytes && !w.caughtUp(); w.order = w.order[1:] {
			r := w.backlog[w.order[0]]
			delete(w.backlog, r.key)
			records = append(records, r)
			size += len(r.json)
			w.backlogBytes -= len(r.json)
		}
		synced := w.snapshotLeft > 0 && w.snapshotLeft <= len(records)
		w.snapshotLeft = max(w.snapshotLeft-len(records), 0)
		w.peer.Send(pack(now, records, synced))
	}
	if w.caughtUp() {
		w.order, w.backlog, w.snapshotBytes = nil, nil, 0
	}
}
