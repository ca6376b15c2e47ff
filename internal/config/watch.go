package config

import (
	"context"
	"os"
	"reflect"
	"time"
)

const (
	pollEvery  = 250 * time.Millisecond
	settleTime = time.Second // how long a file must stay the same before it is read
)

// WatchOptions configure [Memo.Watch].
type WatchOptions[T any] struct {
	// Apply gets each good version, with the warnings that the one before did not have.
	Apply func(T, Warnings)
	// Reject gets the error of each broken version. The last good one should stay in force.
	Reject func(error)
	// Force, which is for SIGHUP, has the file read even if it looks unchanged.
	Force <-chan os.Signal
}

// Watch follows the file from the version that [Memo.Get] last returned, until ctx ends. It waits
// for the file to stop changing, forced or not, so that a save in progress is not taken for an
// edit; and it counts a hub's file with no identities as broken. It calls back from its own goroutine,
// one call at a time.
func (m *Memo[T]) Watch(ctx context.Context, options WatchOptions[T]) {
	if info, err := m.stat(ExpandHome(m.path)); err == nil && !info.Mode().IsRegular() {
		return // a pipe, as in -c <(…), has one version, and reading it again could block
	}
	m.mu.Lock()
	w := watcher[T]{WatchOptions: options, memo: m, seen: m.stamp, lastReported: m.last, lastWarnings: m.last.warnings}
	m.mu.Unlock()
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-options.Force:
			m.Forget()
			w.pending = true
		}
		w.poll()
	}
}

type watcher[T any] struct {
	WatchOptions[T]
	memo         *Memo[T]
	seen         stamp
	readAt       time.Time // when seen will have settled
	pending      bool      // a change or a signal has not been answered yet
	lastReported loaded[T] // the last answer
	lastWarnings Warnings  // of the last good version
}

func (w *watcher[T]) poll() {
	if !w.unchanged() || time.Now().Before(w.readAt) {
		return
	}
	result, read := w.memo.get(w.seen)
	// A file that cannot be memoised is read at each poll, and is news only when it differs.
	if !w.pending && (!read || result.same(w.lastReported)) {
		return
	}
	if !w.unchanged() { // a save began during the read
		w.memo.Forget()
		return
	}
	w.pending, w.lastReported = false, result
	if guarded, ok := any(result.value).(interface{ checkReload() error }); ok && result.err == nil {
		if err := guarded.checkReload(); err != nil {
			result.err = &Problem{File: w.memo.path, Cause: err.Error()}
		}
	}
	if result.err != nil {
		w.Reject(result.err)
		return
	}
	w.Apply(result.value, result.warnings.without(w.lastWarnings))
	w.lastWarnings = result.warnings
}

func (w *watcher[T]) unchanged() bool {
	now := w.memo.look()
	if now == w.seen {
		return true
	}
	w.seen, w.readAt, w.pending = now, time.Now().Add(settleTime), true
	return false
}

func (l loaded[T]) same(other loaded[T]) bool {
	if l.err != nil && other.err != nil {
		return l.err.Error() == other.err.Error()
	}
	return l.err == nil && other.err == nil && reflect.DeepEqual(l.value, other.value)
}
