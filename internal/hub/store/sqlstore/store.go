package sqlstore

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/semaphore"

	"inflight/internal/hub/store"
	"inflight/model/wire"
)

// Store implements [store.Store].
type Store struct {
	store.Status // the back end's

	backend   Backend
	clock     clockwork.Clock
	log       *slog.Logger
	retention atomic.Pointer[store.Retention]
	commits   atomic.Uint64 // begun; upkeep gives way while this rises
	searches  *semaphore.Weighted

	mu        sync.Mutex
	spaces    map[wire.Namespace]Space
	lastSpace Space

	upkeep  upkeep
	closing context.Context
	close   func() error
}

var _ store.Store = (*Store)(nil)

// New starts a store on a back end, which it closes with itself, or at once if it fails.
func New(ctx context.Context, backend Backend, options store.Options) (*Store, error) {
	s := &Store{
		Status:   backend,
		backend:  backend,
		clock:    cmp.Or(options.Clock, clockwork.NewRealClock()),
		log:      cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		searches: semaphore.NewWeighted(maxSearches),
		spaces:   map[wire.Namespace]Space{},
	}
	s.retention.Store(&options.Retention)
	if err := s.readSpaces(ctx); err != nil {
		_ = backend.Close() // the first error says more
		return nil, err
	}
	closing, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.closing = closing
	var background sync.WaitGroup
	background.Go(func() { s.keepUp(closing) })
	s.close = sync.OnceValue(func() error {
		stop()
		background.Wait()
		return backend.Close()
	})
	return s, nil
}

// SetRetention implements [store.Store].
func (s *Store) SetRetention(retention store.Retention) { s.retention.Store(&retention) }

// Close implements [store.Store].
func (s *Store) Close() error { return s.close() }
