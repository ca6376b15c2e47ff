package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"inflight/model/wire"
)

// querier is a pool, a connection or a transaction.
type querier interface {
	QueryContext(ctx context.Context, text string, arguments ...any) (*sql.Rows, error)
}

// errEnough is how a visitor of rows says that it wants no more.
var errEnough = errors.New("enough rows")

func each(ctx context.Context, db querier, text string, arguments []any, visit func(*sql.Rows) error) error {
	rows, err := db.QueryContext(ctx, text, arguments...)
	if err != nil {
		return err
	}
	return visitAll(rows, visit)
}

func visitAll(rows *sql.Rows, visit func(*sql.Rows) error) error {
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// jsonColumn scans a column of JSON. NULL leaves the value as it is.
type jsonColumn[T any] struct{ into *T }

func asJSON[T any](into *T) sql.Scanner { return jsonColumn[T]{into} }

func (c jsonColumn[T]) Scan(value any) error {
	switch value := value.(type) {
	case nil:
		return nil
	case string:
		if err := wire.Unmarshal([]byte(value), c.into); err != nil {
			return fmt.Errorf("a record is corrupt: %w", err)
		}
		return nil
	}
	return fmt.Errorf("a column of JSON holds a %T", value)
}

func fromMillis(n int64) wire.Time { return wire.At(time.UnixMilli(n)) }
