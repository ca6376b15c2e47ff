package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"inflight/internal/hub/store"
	"inflight/internal/hub/store/sqlstore"
	"inflight/internal/query"
)

// Read waits out an outage as a write does, for up to a lease: whether a spawn was admitted before
// depends on a read. It tries again only while visit has seen no row.
func (h *holding) Read(ctx context.Context, query sqlstore.Statement, visit func(sqlstore.Row) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.held, cancel)()
	for began := time.Now(); ; h.pause(retryPause) {
		visited, err := h.readOnce(ctx, query, visit)
		switch {
		case err != nil && !h.Held():
			return store.ErrLost
		case visited || err == nil:
			return err
		case ctx.Err() != nil || !isOutage(err) || time.Since(began) > h.length:
			return h.explain(err)
		}
		h.pool.Reset() // its other connections are likely dead too
	}
}

// readOnce explains its error only if it has visited a row.
func (h *holding) readOnce(ctx context.Context, query sqlstore.Statement, visit func(sqlstore.Row) error) (visited bool, err error) {
	// Nothing is prepared: most searches differ, and a plan must suit the values.
	rows, err := h.pool.Query(ctx, qualify(query.SQL), append([]any{pgx.QueryExecModeExec}, query.Args...)...)
	if err != nil {
		return false, err
	}
	defer rows.Close()
	for rows.Next() {
		visited = true
		if err := visit(rows); err != nil {
			return true, err
		}
	}
	if !visited {
		return false, rows.Err()
	}
	return true, h.explain(rows.Err())
}

// Plan leaves the choice of index to PostgreSQL.
func (h *holding) Plan(_ context.Context, condition sqlstore.Condition) (sqlstore.Plan, error) {
	contains := func(s *sqlstore.Statement, text string) string {
		return "words LIKE " + s.Bind(query.Pattern{"", text, ""}.Like())
	}
	return sqlstore.Plan{Select: func(s *sqlstore.Statement, stage sqlstore.Stage, keys sqlstore.Keys, limit int) string {
		return fmt.Sprintf("SELECT key FROM main.delegations WHERE stage = %d AND key BETWEEN %d AND %d AND %s ORDER BY key DESC LIMIT %d",
			stage, keys.First, keys.Last, s.Where(condition, stage, contains), limit)
	}}, nil
}
