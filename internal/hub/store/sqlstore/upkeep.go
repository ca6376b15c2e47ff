package sqlstore

import (
	"context"
	"errors"
	"sync"
	"time"

	"inflight/internal/hub/store"
)

const (
	upkeepEvery = time.Second
	// Rows indexed in one transaction, which a commit may have to wait for.
	indexedWhileBusy = 64
	indexedWhileIdle = 512
	// While commits keep coming, a step is followed by a rest this many times as long. Retention
	// must keep up with any load; indexing can wait for a lull.
	restAfterPruning  = 1
	restAfterIndexing = 19
)

var upkeepLane = Lane{Job: "upkeep"}

// upkeep is the state of the work that a store does in the background.
type upkeep struct {
	mu      sync.Mutex // held for each step
	excess  int64      // bytes still to be removed
	sizeDue time.Time
	ageDue  time.Time
	swept   time.Time // when orphaned chunks were last removed
}

// keepUp runs on the real clock, since it paces itself by how long its steps take.
func (s *Store) keepUp(ctx context.Context) {
	timer := time.NewTimer(upkeepEvery)
	defer timer.Stop()
	for commits := s.commits.Load(); ; {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		began, before := time.Now(), commits
		commits = s.commits.Load()
		busy := commits != before
		rest, err := s.step(ctx, busy)
		if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrLost) && s.Fault() == "" {
			s.log.Warn("history's upkeep failed, and will be tried again", "cause", err)
		}
		switch {
		case err != nil || rest == 0:
			timer.Reset(upkeepEvery)
		case busy || s.commits.Load() != commits:
			timer.Reset(min(time.Duration(rest)*time.Since(began), upkeepEvery))
		default:
			timer.Reset(time.Millisecond)
		}
	}
}

// step does one short piece of upkeep. It returns how many times its own length to rest while commits
// keep coming, or 0 if there was nothing to do.
func (s *Store) step(ctx context.Context, busy bool) (restFactor int, err error) {
	s.upkeep.mu.Lock()
	defer s.upkeep.mu.Unlock()
	if pruned, err := s.prune(ctx); pruned || err != nil {
		return restAfterPruning, err
	}
	if s.Fault() != "" { // only pruning can help then
		return 0, nil
	}
	waiting := false
	err = s.backend.Read(ctx, SQL("SELECT 1 FROM main.delegations WHERE stage = 1 ORDER BY key LIMIT 1"), func(Row) error {
		waiting = true
		return nil
	})
	if err != nil || !waiting {
		return 0, err
	}
	rows := indexedWhileIdle
	if busy {
		rows = indexedWhileBusy
	}
	return restAfterIndexing, s.backend.Write(ctx, upkeepLane, s.backend.Index(rows))
}

// CatchUp does at once all the pruning and indexing that the store would do in the background.
func (s *Store) CatchUp(ctx context.Context) error {
	s.upkeep.mu.Lock()
	s.upkeep.sizeDue, s.upkeep.ageDue, s.upkeep.swept = time.Time{}, time.Time{}, time.Time{}
	s.upkeep.mu.Unlock()
	for {
		if rest, err := s.step(ctx, false); rest == 0 || err != nil {
			return err
		}
	}
}
