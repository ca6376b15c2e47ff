package sqlite

import (
	"context"
	"fmt"

	"inflight/internal/hub/store/sqlstore"
)

// rareRows is how few rows a bound must pass for its index to beat reading newest first.
const rareRows = 8192

// Plan chooses the index, because SQLite's planner has no statistics to choose by: gathering them
// would hold up commits. In order, it prefers a bound that few rows pass, the full-text index, and a scan.
func (f *file) Plan(ctx context.Context, condition sqlstore.Condition) (sqlstore.Plan, error) {
	rare, err := f.rarestBounds(ctx, condition)
	if err != nil {
		return sqlstore.Plan{}, err
	}
	hasText := searchable(condition)
	selectKeys := func(s *sqlstore.Statement, stage sqlstore.Stage, keys sqlstore.Keys, limit int) string {
		from, order, also := "delegations NOT INDEXED", "key", ""
		switch {
		case stage != sqlstore.Indexed:
			from = fmt.Sprintf("delegations INDEXED BY stage%d", stage)
		case rare != nil:
			also = " AND key IN (" + passing(s, rare) + ")"
		case hasText:
			from, order = "search CROSS JOIN delegations ON key = search.rowid", "search.rowid"
			also = " AND search MATCH " + fullText(s, condition)
		}
		return fmt.Sprintf("SELECT key FROM %s WHERE stage = %d AND %s BETWEEN %d AND %d%s AND %s ORDER BY %[3]s DESC LIMIT %[8]d",
			from, stage, order, keys.First, keys.Last, also, s.Where(condition, stage, contains), limit)
	}
	return sqlstore.Plan{Select: selectKeys, Scan: rare == nil && !hasText}, nil
}

func contains(s *sqlstore.Statement, text string) string {
	return "instr(delegations.words, " + s.Bind(text) + ") > 0"
}

// rarestBounds returns the bounds on one column that the fewest indexed rows pass, or nil if many pass each.
func (f *file) rarestBounds(ctx context.Context, condition sqlstore.Condition) (rarest sqlstore.All, err error) {
	fewest := rareRows
	for _, column := range []string{"duration", "changes", "tokens", "cost"} {
		bounds := sqlstore.BoundsOn(column, condition)
		if bounds == nil {
			continue
		}
		var s sqlstore.Statement
		s.SQL = fmt.Sprintf("SELECT count(*) FROM (%s LIMIT %d)", passing(&s, bounds), rareRows)
		var count int
		if err := f.Read(ctx, s, func(row sqlstore.Row) error { return row.Scan(&count) }); err != nil {
			return nil, err
		}
		if count < fewest {
			fewest, rarest = count, bounds
		}
	}
	return rarest, nil
}

// passing returns a query for the indexed rows that pass bounds on one column.
func passing(s *sqlstore.Statement, bounds sqlstore.All) string {
	bound, _ := bounds[0].(sqlstore.Bound)
	return "SELECT key FROM delegations INDEXED BY by_" + bound.Column + " WHERE stage = 2 AND " + s.Where(bounds, sqlstore.Indexed, contains)
}
