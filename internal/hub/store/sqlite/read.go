package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"inflight/internal/query"
	"inflight/model/wire"
)

const (
	maxReads    = 2 // at once; they share the hub's processors with routing
	readTimeout = 8 * time.Second
	// pageBudget ends a long search with a short page and a cursor, not with an error.
	pageBudget = time.Second
	// flushWait is long, since a read that gives up on a slow disk lacks the latest rows and cannot say so.
	flushWait = readTimeout / 2
)

// Get returns one attempt's record. Admission 0 means the id's latest attempt, and an empty Boot any boot.
func (s *Store) Get(ctx context.Context, namespace wire.Namespace, ref wire.Ref) (record Record, err error) {
	err = s.read(ctx, namespace, func(ctx context.Context, sc scan) error {
		record, err = get(ctx, sc, ref)
		return err
	})
	// While the file cannot be written, the queue has something newer.
	if ref.Admission == 0 && err == nil {
		ref.Admission = record.Admission
	}
	if queued := s.queue.get(attempt{namespace, ref.Admission}); queued != nil {
		record.Detail, err = queued.Detail, nil
		if queued.Whole != nil {
			record.Whole = queued.Whole
		}
	}
	switch {
	case err != nil:
		return Record{}, err
	case record.Admission == 0 || record.ID != ref.ID || ref.Boot != "" && record.Boot != ref.Boot:
		return Record{}, ErrNotFound
	case record.Withheld:
		record.Whole = nil
	}
	return record, nil
}

func get(ctx context.Context, sc scan, ref wire.Ref) (record Record, err error) {
	if ref.Admission == 0 {
		sc.filter = query.Text{Field: query.ID, Pattern: query.Pattern{query.Fold(searchable(string(ref.ID)))}}
		sc.columns = detailSQL
		_, err = sc.run(ctx, func(rows *sql.Rows) error {
			var k key
			var found wire.Ref
			if err := rows.Scan(&k, asJSON(&found)); err != nil || found.ID != ref.ID {
				return err // filters fold case, and ids do not
			}
			ref.Admission = k.admission()
			return errEnough
		})
	}
	if err != nil || ref.Admission > maxAdmission {
		return record, err
	}
	const text = "SELECT detail, whole FROM details LEFT JOIN wholes USING (key) WHERE key = ?"
	err = each(ctx, sc.conn, text, []any{sc.space.key(ref.Admission)}, func(rows *sql.Rows) error {
		return rows.Scan(asJSON(&record.Detail), asJSON(&record.Whole))
	})
	return record, err
}

// Query returns one page of a namespace's history, small enough for a frame. A query that is wrong in
// itself gives [ErrBadQuery], and one that takes too long [ErrBusy].
func (s *Store) Query(ctx context.Context, namespace wire.Namespace, q wire.HistoryQuery) (wire.HistoryPage, error) {
	p, err := newPager(q)
	if err != nil {
		return wire.HistoryPage{}, err
	}
	err = s.read(ctx, namespace, func(ctx context.Context, sc scan) error {
		if q.View == wire.HistoryNotes {
			return queryNotes(ctx, sc, p)
		}
		filter, err := query.Parse(query.Delegations, q.Filter)
		if err != nil {
			return badQuery(err)
		}
		sc.filter = within(filter, q, sc.now)
		if q.View == wire.HistoryStats {
			return queryStats(ctx, sc, p)
		}
		return queryDelegations(ctx, sc, p)
	})
	if err != nil {
		return wire.HistoryPage{}, err
	}
	return p.page, nil
}

// read gives body a scan of the whole namespace, within the bounds on time and concurrency.
func (s *Store) read(caller context.Context, namespace wire.Namespace, body func(context.Context, scan) error) error {
	if s.stopping.Err() != nil {
		return ErrClosed
	}
	ctx, cancel := context.WithTimeout(caller, readTimeout)
	defer cancel()
	select {
	case s.readSlots <- struct{}{}:
		defer func() { <-s.readSlots }()
	case <-s.stopping.Done():
		return ErrClosed
	case <-ctx.Done():
		return s.readError(caller, ctx.Err())
	}
	defer context.AfterFunc(s.stopping, cancel)()
	if s.problem.Load() == nil && s.queue.length() > 0 {
		flushing, stop := context.WithTimeout(ctx, flushWait)
		_ = s.Flush(flushing) // what is on disk is still worth reading
		stop()
	}
	conn, err := s.reader.Conn(ctx)
	if err != nil {
		return s.readError(caller, err)
	}
	defer conn.Close()
	// A namespace that has written nothing reads space 0, which is always empty.
	sc := scan{conn: conn, now: s.options.Clock.Now().UnixMilli(), from: maxAdmission}
	err = conn.QueryRowContext(ctx, "SELECT coalesce(max(id), 0) FROM namespaces WHERE name = ?", namespace).Scan(&sc.space)
	if err == nil {
		err = body(ctx, sc)
	}
	return s.readError(caller, err)
}

func (s *Store) readError(caller context.Context, err error) error {
	switch {
	case err == nil, errors.Is(err, ErrBadQuery):
		return err
	case caller.Err() != nil:
		return caller.Err()
	case s.stopping.Err() != nil:
		return ErrClosed
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w: no answer in %v; narrow the time range with --since, or try again", ErrBusy, readTimeout)
	}
	return errors.New("history cannot be read: " + explain(err))
}

// within adds the query's time range to its filter.
func within(filter query.Node, q wire.HistoryQuery, now int64) query.Node {
	all := query.And{filter}
	if !q.Since.IsZero() {
		all = append(all, query.Compare{Field: query.Age, Op: query.AtMost, Value: float64(now - q.Since.UnixMilli())})
	}
	if !q.Until.IsZero() {
		all = append(all, query.Compare{Field: query.Age, Op: query.Greater, Value: float64(now - q.Until.UnixMilli())})
	}
	return all
}

func queryDelegations(ctx context.Context, sc scan, p *pager) error {
	sc.columns = detailSQL
	sc.from, sc.pause = wire.Admission(min(p.below-1, int64(maxAdmission))), time.Now().Add(pageBudget)
	paused, err := sc.run(ctx, func(rows *sql.Rows) error {
		var k key
		var row wire.Delegation
		if err := rows.Scan(&k, asJSON(&row)); err != nil {
			return err
		}
		if !p.addDelegation(row) {
			return errEnough
		}
		return nil
	})
	if paused > 0 {
		p.continueBelow(int64(paused))
	}
	return err
}

func queryStats(ctx context.Context, sc scan, p *pager) error {
	sc.columns = "to_id, state, ended - started, tokens, cost, currency"
	totals := tally{}
	var (
		k               key
		to, state, unit string
		took            sql.NullInt64
		tokens, cost    float64
	)
	_, err := sc.run(ctx, func(rows *sql.Rows) error {
		if err := rows.Scan(&k, &to, &state, &took, &tokens, &cost, &unit); err != nil {
			return err
		}
		totals.add(wire.AgentID(to), wire.State(state), took, wire.Usage{Tokens: uint64(tokens), Cost: cost, Currency: unit})
		return nil
	})
	p.addStats(totals)
	return err
}

func queryNotes(ctx context.Context, sc scan, p *pager) error {
	matches, err := noteFilter(p.query.Filter, time.UnixMilli(sc.now))
	if err != nil {
		return err
	}
	const text = "SELECT id, note FROM notes WHERE namespace = ? AND id < ? AND at >= ? AND at < ? ORDER BY id DESC"
	pause := time.Now().Add(pageBudget)
	err = each(ctx, sc.conn, text, []any{sc.space, p.below, p.since, p.until}, func(rows *sql.Rows) error {
		var id int64
		var note wire.Note
		if err := rows.Scan(&id, asJSON(&note)); err != nil {
			return err
		}
		if matches(note) && !p.addNote(note, id) {
			return errEnough
		}
		if time.Now().After(pause) {
			p.continueBelow(id)
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}
