package config

import (
	"errors"
	"io/fs"
	"os"
	"sync"
)

// Memo remembers what one file parsed to, for as long as its modification time and size stay the
// same. So a rewrite that keeps both is not seen until [Memo.Forget]. It is safe for concurrent use.
type Memo[T any] struct {
	path string
	load Loader[T]
	stat func(string) (fs.FileInfo, error)

	mu     sync.Mutex
	stamp  stamp // of the file that last was read
	last   loaded[T]
	reused bool // whether last may be given out again
}

// stamp identifies a version of a file. It is zero when stat failed.
type stamp struct {
	ok          bool
	nanos, size int64
}

type loaded[T any] struct {
	value    T
	warnings Warnings
	err      error
}

// NewMemo returns a memo of the file at path. It reads nothing yet.
func NewMemo[T any](path string, load Loader[T]) *Memo[T] {
	return &Memo[T]{path: path, load: load, stat: os.Stat}
}

// Get returns what the loader would, for one stat when the file has not changed.
// The value is shared between calls, so its maps and slices must not be modified.
func (m *Memo[T]) Get() (T, Warnings, error) {
	result, _ := m.get(m.look())
	return result.value, result.warnings, result.err
}

// Forget makes the next [Memo.Get] read the file.
func (m *Memo[T]) Forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reused = false
}

func (m *Memo[T]) look() stamp {
	info, err := m.stat(ExpandHome(m.path))
	if err != nil {
		return stamp{}
	}
	return stamp{ok: true, nanos: info.ModTime().UnixNano(), size: info.Size()}
}

// get takes a stamp from before the read, so a write during the read shows as a later change.
func (m *Memo[T]) get(now stamp) (result loaded[T], read bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.reused && now == m.stamp {
		return m.last, false
	}
	m.last.value, m.last.warnings, m.last.err = m.load(m.path)
	// Mending a file's mode changes neither its time nor its size, so I/O errors are not kept.
	_, unreadable := errors.AsType[*fs.PathError](m.last.err)
	m.stamp, m.reused = now, now.ok && !unreadable
	return m.last, true
}
