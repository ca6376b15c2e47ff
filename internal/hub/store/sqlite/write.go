package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/sqlstore"
)

// Write with no statements only checks that the file is in place.
func (f *file) Write(ctx context.Context, _ sqlstore.Lane, statements []sqlstore.Statement) error {
	var body func(*writer) error
	if len(statements) > 0 {
		body = func(w *writer) error { return w.transact(func() error { return w.run(statements...) }) }
	}
	return f.inTurn(ctx, body)
}

func (f *file) inTurn(ctx context.Context, body func(*writer) error) error {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-f.held.Done():
		return store.ErrLost
	case <-ctx.Done():
		return ctx.Err()
	}
	if !f.Held() {
		return store.ErrLost
	}
	return f.write(body)
}

func (f *file) write(body func(*writer) error) error {
	err := f.prepare()
	if err == nil {
		if body == nil {
			return nil
		}
		err = body(f.writer)
	}
	if err != nil {
		err = explain(err)
	}
	f.Report(err)
	return err
}

// writer is the one connection that writes. Nothing interrupts it, so each write has a known outcome.
type writer struct {
	db       *sql.DB
	conn     *sql.Conn
	prepared map[string]*sql.Stmt // by text, of which the program has a fixed few
}

func openWriter(path string, fresh bool) (w *writer, err error) {
	w = &writer{prepared: map[string]*sql.Stmt{}}
	if w.db, err = connect(path, "_pragma=busy_timeout(1000)"); err != nil {
		return nil, err
	}
	if w.conn, err = w.db.Conn(context.Background()); err != nil {
		return w, err
	}
	if fresh {
		return w, w.script(newFile + settings)
	}
	return w, w.script(settings)
}

func (w *writer) script(text string) error {
	_, err := w.conn.ExecContext(context.Background(), text)
	return err
}

func (w *writer) run(statements ...sqlstore.Statement) (err error) {
	for _, s := range statements {
		prepared := w.prepared[s.SQL]
		if prepared == nil {
			if prepared, err = w.conn.PrepareContext(context.Background(), s.SQL); err != nil {
				return err
			}
			w.prepared[s.SQL] = prepared
		}
		if _, err := prepared.Exec(s.Args...); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) transact(body func() error) error {
	if err := w.run(sqlstore.SQL("BEGIN IMMEDIATE")); err != nil {
		return err
	}
	err := body()
	if err == nil {
		err = w.run(sqlstore.SQL("COMMIT"))
	}
	if err != nil {
		_ = w.script("ROLLBACK") // it fails if SQLite has rolled back by itself
	}
	return err
}

func (w *writer) close() (err error) {
	if w == nil {
		return nil
	}
	for _, prepared := range w.prepared {
		err = errors.Join(err, prepared.Close())
	}
	if w.conn != nil {
		err = errors.Join(err, w.conn.Close())
	}
	return errors.Join(err, w.db.Close())
}

func (f *file) Index(n int) []sqlstore.Statement {
	const waiting = " FROM delegations INDEXED BY stage1 WHERE stage = 1 ORDER BY key LIMIT $1"
	return []sqlstore.Statement{
		// With a second line break at the end, every character of the words begins a trigram.
		sqlstore.SQL("INSERT OR REPLACE INTO search (rowid, words) SELECT key, words || char(10)"+waiting, int64(n)),
		sqlstore.SQL("UPDATE delegations SET stage = 2 WHERE key IN (SELECT key"+waiting+")", int64(n)),
	}
}

func (f *file) Delete(keys []sqlstore.Key) (statements []sqlstore.Statement) {
	numbers := make([]string, len(keys))
	for i, key := range keys {
		numbers[i] = strconv.FormatInt(int64(key), 10)
	}
	list := "[" + strings.Join(numbers, ",") + "]"
	for _, rows := range []string{"delegations WHERE key", "wholes WHERE key", "chunks WHERE key", "search WHERE rowid"} {
		statements = append(statements, sqlstore.SQL("DELETE FROM "+rows+" IN (SELECT value FROM json_each($1))", list))
	}
	return statements
}

func (f *file) pages(ctx context.Context) (all, free, size int64, err error) {
	err = f.Read(ctx, sqlstore.SQL("SELECT * FROM pragma_page_count, pragma_freelist_count, pragma_page_size"), func(row sqlstore.Row) error {
		return row.Scan(&all, &free, &size)
	})
	return all, free, size, err
}

func (f *file) Size(ctx context.Context) (int64, time.Duration, error) {
	all, free, size, err := f.pages(ctx)
	return (all - free) * size, 0, err
}

// Shrink leaves some pages free inside the file, since new rows will soon take them.
func (f *file) Shrink(ctx context.Context) (bool, error) {
	const sparePages, pagesPerStep = 16, 256
	all, free, _, err := f.pages(ctx)
	if err != nil || free <= sparePages+all/64 {
		return false, err
	}
	if err := f.inTurn(ctx, func(w *writer) error { return w.script(fmt.Sprintf("PRAGMA incremental_vacuum(%d)", pagesPerStep)) }); err != nil {
		return false, err
	}
	_, left, _, err := f.pages(ctx)
	return left < free, err
}
