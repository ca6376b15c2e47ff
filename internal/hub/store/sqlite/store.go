// Package sqlite keeps a hub's delegations, notes and cordons in one SQLite file, and answers
// questions about them.
//
// The Put methods never block and never touch the disk. They fill a queue that keeps only the
// latest record of each delegation, and one goroutine commits it within [flushEvery]. While the
// file cannot be written the queue is kept and retried; past its bounds new entries are dropped and
// counted, and [Store.Health] shows both. Reads see every earlier Put unless the file cannot be
// written, and never see another namespace.
//
// Admissions must be unique within a namespace across restarts: continue from [Resume.Admission].
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"inflight/model/wire"
)

// Record is all that is kept of one attempt. The store shares its slices, maps and Whole until they
// are written, so replace them rather than change them.
type Record struct {
	wire.Detail             // as an observer may see it: under metadata_only, Withheld and without texts
	Whole       *wire.Whole // nil keeps the one stored; never written when Withheld
}

// CordonKey names what a cordon covers. An empty InstanceID covers every instance.
type CordonKey struct {
	Namespace  wire.Namespace
	Agent      wire.AgentName
	InstanceID wire.InstanceID
}

// Retention says how much to keep. A zero field sets no limit. Live work and cordons are always kept.
type Retention struct {
	Age   time.Duration
	Bytes int64
}

// Options configure a [Store].
type Options struct {
	Retention Retention
	OnHealth  func(wire.HistoryHealth) // called on each change, from the writing goroutine; may be nil
	Clock     clockwork.Clock          // for retention and ages; writes are paced by the real clock
	Log       *slog.Logger
}

// Errors that callers may test for.
var (
	ErrNotFound = errors.New("not in history")
	ErrBadQuery = errors.New("bad history query")
	ErrBusy     = errors.New("history is busy")
	ErrClosed   = errors.New("history is closed")
)

// Store is an open history file. It is safe for concurrent use.
type Store struct {
	path      string
	options   Options
	lock      *fileLock
	queue     *queue
	writer    *writer
	reader    *sql.DB
	readSlots chan struct{}
	resume    Resume
	retention atomic.Pointer[Retention]
	problem   atomic.Pointer[string] // why the last write failed

	flushes  chan chan error
	stopping context.Context
	stop     context.CancelFunc
	stopped  chan struct{}
	close    func() error
}

// Open opens the history at path, or creates it. It refuses, and leaves as it is, a file that is
// damaged, is not a history, is of a newer format or is in use by another hub.
func Open(path string, options Options) (*Store, error) {
	if options.Clock == nil {
		options.Clock = clockwork.NewRealClock()
	}
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	s := &Store{
		options:   options,
		queue:     newQueue(),
		readSlots: make(chan struct{}, maxReads),
		flushes:   make(chan chan error),
		stopped:   make(chan struct{}),
	}
	s.retention.Store(&options.Retention)
	if err := s.open(path); err != nil {
		return nil, errors.Join(fmt.Errorf("history file %s: %w", path, err), s.release())
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.close = sync.OnceValue(s.shutDown)
	// The mark of an unclean stop goes to disk before the first admission. A failure shows in Health.
	_ = s.write()
	go s.run()
	return s, nil
}

// Resume returns what the last run of the hub left. Call it once: the store keeps no copy.
func (s *Store) Resume() Resume {
	resume := s.resume
	s.resume = Resume{}
	return resume
}

// Put queues the latest record of an attempt.
func (s *Store) Put(record Record) { s.queue.put(record) }

// PutNote queues a note.
func (s *Store) PutNote(note wire.Note) { s.queue.putNote(note) }

// PutCordon queues a cordon, or its removal when actor is nil. It is never dropped.
func (s *Store) PutCordon(key CordonKey, actor *wire.Actor) { s.queue.putCordon(key, actor) }

// SetRetention replaces the limits.
func (s *Store) SetRetention(retention Retention) {
	s.retention.Store(&retention)
	s.queue.signal()
}

// Health says whether the last write failed, and how many records and notes this run has dropped.
func (s *Store) Health() wire.HistoryHealth {
	return wire.HistoryHealth{Persistent: true, Error: wire.Text(s.problem.Load()), Dropped: s.queue.dropped.Load()}
}

// Flush waits until everything queued so far is committed, or the attempt has failed.
func (s *Store) Flush(ctx context.Context) error {
	result := make(chan error, 1)
	select {
	case s.flushes <- result:
	case <-s.stopped:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close writes what is queued and closes the file. Later Puts are counted as dropped.
func (s *Store) Close() error { return s.close() }

func (s *Store) shutDown() error {
	s.stop()
	s.queue.close()
	<-s.stopped
	for range maxReads { // reads in progress end at stop
		s.readSlots <- struct{}{}
	}
	err := s.writer.finish(s.queue)
	if err != nil {
		err = fmt.Errorf("history file %s: %d entries were not written: %s", s.path, s.queue.length(), explain(err))
	}
	return errors.Join(err, s.release())
}

// release closes the writer after the reader, so that it folds the WAL into the file.
func (s *Store) release() (err error) {
	if s.reader != nil {
		err = s.reader.Close()
	}
	if s.writer != nil {
		err = errors.Join(err, s.writer.close())
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.release())
	}
	return err
}
