package sqlite

import (
	"context"
	"database/sql"

	"inflight/internal/hub/store/sqlstore"
)

// Read finds no rows in a file that could not be created yet.
func (f *file) Read(ctx context.Context, query sqlstore.Statement, visit func(sqlstore.Row) error) error {
	reader := f.reader.Load()
	if reader == nil {
		return nil
	}
	err := each(ctx, reader, query, visit)
	if codeOf(err) != 0 {
		return explain(err)
	}
	return err
}

// querier is a pool or a connection.
type querier interface {
	QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error)
}

func each(ctx context.Context, db querier, query sqlstore.Statement, visit func(sqlstore.Row) error) error {
	rows, err := db.QueryContext(ctx, query.SQL, query.Args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
