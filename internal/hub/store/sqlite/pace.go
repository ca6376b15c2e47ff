package sqlite

import (
	"time"

	"inflight/model/wire"
)

const (
	flushEvery = 75 * time.Millisecond // with the write itself, well inside the 250 ms that a crash may lose
	retryEvery = 500 * time.Millisecond
	pruneEvery = time.Minute
)

// run is the writing goroutine. It sleeps while there is nothing to do.
func (s *Store) run() {
	defer close(s.stopped)
	sweep := s.options.Clock.NewTicker(pruneEvery)
	defer sweep.Stop()
	var (
		due      <-chan time.Time
		reported = wire.HistoryHealth{Persistent: true}
	)
	for {
		reported = s.report(reported)
		wake := s.queue.wake
		if due != nil {
			wake = nil
		}
		select {
		case <-s.stopping.Done():
			return
		case <-wake:
			due = time.After(flushEvery)
			continue
		case result := <-s.flushes:
			result <- s.write()
		case <-due:
			_ = s.write() // kept in s.problem
		case <-sweep.Chan():
			_ = s.write()
		}
		due = nil
		if s.problem.Load() != nil {
			due = time.After(retryEvery)
		}
	}
}

// write commits the queue, then does a bounded share of retention.
func (s *Store) write() error {
	err := s.writer.drain(s.queue)
	// Tried after a failed write too: on a full disk, the pages that it frees let the next one through.
	more, pruneErr := s.writer.prune(*s.retention.Load())
	if more {
		s.queue.signal()
	}
	if err == nil {
		err = pruneErr
	}
	if err != nil {
		s.problem.Store(new(explain(err)))
	} else {
		s.problem.Store(nil)
	}
	return err
}

func (s *Store) report(last wire.HistoryHealth) wire.HistoryHealth {
	health := s.Health()
	switch log := s.options.Log.With("path", s.path, "dropped", health.Dropped); {
	case health == last:
		return last
	case health.Error != "" && health.Error != last.Error:
		log.Error("history is not being written; routing goes on", "cause", health.Error)
	case health.Error == "" && last.Error != "":
		log.Info("history is being written again")
	case last.Dropped == 0 && health.Dropped > 0:
		log.Warn("history's queue is full; new entries are being dropped")
	}
	if s.options.OnHealth != nil {
		s.options.OnHealth(health)
	}
	return health
}
