package sqlstore

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"inflight/internal/hub/store"
	"inflight/internal/hub/work"
	"inflight/model/wire"
)

// How much of each namespace's past a hub starts with.
const (
	recentEndings = 256
	recentNotes   = 256
)

// Load implements [store.Work].
func (s *Store) Load(ctx context.Context) (store.Loaded, error) {
	skipped := s.backend.Skipped()
	loaded := store.Loaded{Namespaces: map[wire.Namespace]store.Recovered{}, Floor: skipped}
	var written int64
	err := s.backend.Read(ctx, SQL("SELECT id, name, admission, written FROM main.namespaces"), func(row Row) error {
		var id Space
		var name wire.Namespace
		var admission, at int64
		if err := row.Scan(&id, &name, &admission, &at); err != nil {
			return err
		}
		written = max(written, at)
		if id == 0 { // the row that says where a new namespace starts
			loaded.Floor += wire.Admission(admission)
		} else {
			loaded.Namespaces[name] = store.Recovered{Admission: wire.Admission(admission) + skipped}
		}
		return nil
	})
	if err != nil {
		return store.Loaded{}, err
	}
	loaded.Written = wire.At(time.UnixMilli(written))
	for name, past := range loaded.Namespaces {
		if err := s.loadNamespace(ctx, name, &past); err != nil {
			return store.Loaded{}, err
		}
		loaded.Namespaces[name] = past
	}
	return loaded, nil
}

func (s *Store) loadNamespace(ctx context.Context, name wire.Namespace, past *store.Recovered) (err error) {
	space := s.space(name)
	keys := space.keys()
	if past.Open, err = s.loadOpen(ctx, keys); err != nil {
		return err
	}
	const recent = "SELECT record FROM main.delegations WHERE key BETWEEN $1 AND $2 AND stage > 0 ORDER BY key DESC LIMIT $3"
	if past.Recent, err = latest[work.Record](ctx, s, SQL(recent, int64(keys.First), int64(keys.Last), int64(recentEndings))); err != nil {
		return err
	}
	const notes = "SELECT note FROM main.notes WHERE namespace = $1 ORDER BY id DESC LIMIT $2"
	if past.Notes, err = latest[wire.Note](ctx, s, SQL(notes, int64(space), int64(recentNotes))); err != nil {
		return err
	}
	return s.backend.Read(ctx, SQL("SELECT subject, actor FROM main.cordons WHERE namespace = $1 ORDER BY subject", string(name)), func(row Row) error {
		var subject cordonSubject
		var by wire.Actor
		err := row.Scan(JSON(&subject), JSON(&by))
		past.Cordons = append(past.Cordons, store.Cordon{Agent: subject.Agent, InstanceID: subject.InstanceID, By: &by})
		return err
	})
}

// latest reads a column of JSON that comes newest first, and returns it oldest first.
func latest[T any](ctx context.Context, s *Store, query Statement) (values []T, err error) {
	err = s.backend.Read(ctx, query, func(row Row) error {
		values = append(values, *new(T))
		return row.Scan(JSON(&values[len(values)-1]))
	})
	slices.Reverse(values)
	return values, err
}

// loadOpen decodes batches of rows on every processor while it reads the next: with a long queue,
// decoding is most of a hub's start.
func (s *Store) loadOpen(ctx context.Context, keys Keys) ([]*work.Record, error) {
	const (
		openKeys    = " FROM main.delegations WHERE stage = 0 AND key BETWEEN $1 AND $2"
		open        = "SELECT record, coalesce(whole, '') FROM main.delegations LEFT JOIN main.wholes USING (key) WHERE key IN (SELECT key" + openKeys + ") ORDER BY key"
		rowsInAPart = 1024
	)
	var decoders errgroup.Group
	decoders.SetLimit(runtime.GOMAXPROCS(0))
	var parts [][]*work.Record
	var rows []encodedRecord
	decodeRows := func() {
		encoded, into := rows, make([]*work.Record, len(rows))
		parts, rows = append(parts, into), nil
		decoders.Go(func() error { return decodeOpen(encoded, into) })
	}
	err := s.backend.Read(ctx, SQL(open, int64(keys.First), int64(keys.Last)), func(row Row) error {
		if len(rows) == rowsInAPart {
			decodeRows()
		}
		rows = append(rows, encodedRecord{})
		return row.Scan(&rows[len(rows)-1].record, &rows[len(rows)-1].whole)
	})
	decodeRows()
	if err = cmp.Or(err, decoders.Wait()); err != nil {
		return nil, err
	}
	return slices.Concat(parts...), nil
}

type encodedRecord struct{ record, whole string }

func decodeOpen(rows []encodedRecord, into []*work.Record) error {
	var buffer []byte
	for i, row := range rows {
		buffer = append(buffer[:0], row.record...)
		into[i] = new(work.Record)
		err := decode(buffer, into[i])
		if err == nil && row.whole != "" && !into[i].Withheld {
			buffer = append(buffer[:0], row.whole...)
			err = decode(buffer, &into[i].Whole)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
