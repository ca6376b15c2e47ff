package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"inflight/internal/hub/store/sqlstore"
	"inflight/internal/query"
)

func (h *holding) Read(ctx context.Context, query sqlstore.Statement, visit func(sqlstore.Row) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.held, cancel)()
	// Nothing is prepared: most searches differ, and a plan must suit the values.
	rows, err := h.pool.Query(ctx, qualify(query.SQL), append([]any{pgx.QueryExecModeExec}, query.Args...)...)
	if err != nil {
		return h.explain(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return h.explain(rows.Err())
}

// Plan leaves the choice of index to PostgreSQL.
func (h *holding) Plan(_ context.Context, search sqlstore.Search) (sqlstore.Plan, error) {
	contains := func(s *sqlstore.Statement, text string) string {
		return "words LIKE " + s.Bind(query.Pattern{"", text, ""}.Like())
	}
	return sqlstore.Plan{Keys: search.Keys, Select: func(s *sqlstore.Statement, stage sqlstore.Stage, keys sqlstore.Keys, limit int) string {
		return fmt.Sprintf("SELECT key FROM main.delegations WHERE stage = %d AND key BETWEEN %d AND %d AND %s ORDER BY key DESC LIMIT %d",
			stage, keys.First, keys.Last, s.Where(search.Condition, stage, contains), limit)
	}}, nil
}
