package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/history"
	"inflight/internal/hub/work"
	"inflight/internal/query"
	"inflight/model/wire"
)

const (
	maxSearches = 2 // at once; they share the hub's processors with routing
	readTimeout = 8 * time.Second
	// pageBudget ends a long search with a short page and a cursor, not with an error.
	pageBudget = time.Second
	maxStep    = 4096 // rows that one statement reads
)

// Get implements [store.History].
func (s *Store) Get(ctx context.Context, namespace wire.Namespace, ref wire.Ref) (work.Record, error) {
	var condition Condition
	if ref.Admission == 0 {
		condition, _ = narrowText(query.Text{Field: query.ID, Pattern: query.Pattern{folded(string(ref.ID))}})
	}
	return s.find(ctx, namespace, ref.Admission, condition, func(r *work.Record) bool {
		return r.ID == ref.ID && (ref.Boot == "" || r.Boot == ref.Boot)
	})
}

// ByKey implements [store.History].
func (s *Store) ByKey(ctx context.Context, namespace wire.Namespace, from wire.AgentID, key wire.SpawnKey) (work.Record, error) {
	return s.find(ctx, namespace, 0, Has(spawnKeyLine(key)), func(r *work.Record) bool { return r.From == from && r.Custody.Key == key })
}

// find returns a wanted record with its Whole: that of an admission or, given none, the latest that meets a condition.
func (s *Store) find(
	ctx context.Context, namespace wire.Namespace, admission wire.Admission, condition Condition, wanted func(*work.Record) bool,
) (record work.Record, err error) {
	space := s.space(namespace)
	err = s.read(ctx, func(ctx context.Context) error {
		if admission == 0 {
			_, err := s.walkRecords(ctx, walk{Search: Search{space.keys(), condition}, step: 1}, func(r *work.Record) error {
				if !wanted(r) {
					return nil
				}
				admission = r.Admission
				return errEnough
			})
			if err != nil {
				return err
			}
		}
		const get = "SELECT record, whole FROM main.delegations LEFT JOIN main.wholes USING (key) WHERE key = $1"
		return s.backend.Read(ctx, SQL(get, int64(space.key(admission))), func(row Row) error {
			var whole *wire.Whole
			err := row.Scan(JSON(&record), JSON(&whole))
			if !record.Withheld {
				record.Whole = whole
			}
			return err
		})
	})
	switch {
	case err != nil:
		return work.Record{}, err
	case record.Admission == 0 || !wanted(&record):
		return work.Record{}, store.ErrNotFound
	}
	return record, nil
}

// read bounds a read in time, ends it when the store closes, and words its error.
func (s *Store) read(caller context.Context, body func(context.Context) error) error {
	if s.closing.Err() != nil {
		return store.ErrLost
	}
	ctx, cancel := context.WithTimeout(caller, readTimeout)
	defer cancel()
	defer context.AfterFunc(s.closing, cancel)()
	switch err := body(ctx); {
	case err == nil, errors.Is(err, store.ErrBadQuery), errors.Is(err, store.ErrLost):
		return err
	case caller.Err() != nil:
		return caller.Err()
	case s.closing.Err() != nil:
		return store.ErrLost
	case ctx.Err() != nil && s.Fault() != "":
		return fmt.Errorf("history cannot be read: %s", s.Fault())
	case ctx.Err() != nil:
		return fmt.Errorf("%w: no answer in %v; narrow the time range with --since, or try again", store.ErrBusy, readTimeout)
	default:
		return fmt.Errorf("history cannot be read: %w", err)
	}
}

// Query implements [store.History].
func (s *Store) Query(ctx context.Context, namespace wire.Namespace, q wire.HistoryQuery) (wire.HistoryPage, error) {
	pager, err := history.NewPager(q)
	if err != nil {
		return wire.HistoryPage{}, err
	}
	answer := s.queryDelegations
	switch q.View {
	case wire.HistoryStats:
		answer = s.queryStats
	case wire.HistoryNotes:
		answer = s.queryNotes
	}
	err = s.read(ctx, func(ctx context.Context) error {
		if err := s.searches.Acquire(ctx, 1); err != nil {
			return err
		}
		defer s.searches.Release(1)
		return answer(ctx, question{q, pager, s.space(namespace), s.clock.Now()})
	})
	if err != nil {
		return wire.HistoryPage{}, err
	}
	return pager.Page(), nil
}

// question is a query that is being answered.
type question struct {
	wire.HistoryQuery
	pager *history.Pager
	space Space
	now   time.Time
}

// selection is the rows that a question is about.
type selection struct {
	Search
	exact   bool // every settled row of the search matches
	matches func(*work.Record) bool
}

func (q question) selection() (selection, error) {
	filter, err := history.Filter(q.HistoryQuery, q.now)
	if err != nil {
		return selection{}, err
	}
	now, matcher := q.now.UnixMilli(), query.Compile(filter, history.Reader)
	condition, exact := narrow(filter, now, false)
	keys := Keys{q.space.key(0), q.space.key(wire.Admission(q.pager.Below() - 1))}
	for _, part := range Parts(condition) {
		if b, ok := part.(Bound); ok && b.Column == admission {
			at := q.space.key(wire.Admission(min(max(b.Value, 0), float64(maxAdmission))))
			if b.Op != query.Less && b.Op != query.AtMost {
				keys.First = max(keys.First, at)
			}
			if b.Op != query.Greater && b.Op != query.AtLeast {
				keys.Last = min(keys.Last, at)
			}
		}
	}
	return selection{Search{keys, condition}, exact, func(r *work.Record) bool { return matcher.Match(r, now) }}, nil
}

func (s *Store) queryDelegations(ctx context.Context, q question) error {
	rows, err := q.selection()
	if err != nil {
		return err
	}
	// The row after the page's last shows that there is a next page.
	w := walk{Search: rows.Search, step: q.pager.Limit() + 1, pause: q.now.Add(pageBudget)}
	paused, err := s.walkRecords(ctx, w, func(r *work.Record) error {
		if rows.matches(r) && !q.pager.AddDelegation(r.Delegation) {
			return errEnough
		}
		return nil
	})
	if paused != 0 {
		q.pager.ContinueBelow(int64(paused.admission()))
	}
	return err
}

func (s *Store) queryStats(ctx context.Context, q question) error {
	rows, err := q.selection()
	if err != nil {
		return err
	}
	totals, w := history.Tally{}, walk{Search: rows.Search, step: maxStep}
	if rows.exact { // the columns are enough, which saves decoding each record
		w.columns = "worker, state, duration, tokens, cost, currency"
		_, err = s.walk(ctx, w, func(row Row) (key Key, err error) {
			var e history.Ending
			var tokens float64
			err = row.Scan(&key, &e.Worker, &e.State, &e.TookMS, &tokens, &e.Usage.Cost, &e.Usage.Currency)
			e.Usage.Tokens = uint64(tokens)
			totals.Add(e)
			return key, err
		})
	} else {
		_, err = s.walkRecords(ctx, w, func(r *work.Record) error {
			if rows.matches(r) {
				totals.Add(history.EndingOf(&r.Delegation))
			}
			return nil
		})
	}
	q.pager.AddStats(totals)
	return err
}

func (s *Store) queryNotes(ctx context.Context, q question) error {
	matches, err := history.NoteFilter(q.Filter, q.now)
	if err != nil {
		return err
	}
	const notes = "SELECT id, note FROM main.notes WHERE namespace = $1 AND id < $2 AND at >= $3 AND at < $4 ORDER BY id DESC LIMIT $5"
	since, until := q.pager.Range()
	below, step := q.pager.Below(), q.pager.Limit()+1
	for pause := q.now.Add(pageBudget); ; step = min(4*step, maxStep) {
		seen := 0
		err := s.backend.Read(ctx, SQL(notes, int64(q.space), below, since, until, int64(step)), func(row Row) error {
			var note wire.Note
			if err := row.Scan(&below, JSON(&note)); err != nil {
				return err
			}
			seen++
			if matches(note) && !q.pager.AddNote(note, below) {
				return errEnough
			}
			return nil
		})
		switch {
		case errors.Is(err, errEnough):
			return nil
		case err != nil || seen < step:
			return err
		case s.clock.Now().After(pause):
			q.pager.ContinueBelow(below)
			return nil
		}
	}
}
