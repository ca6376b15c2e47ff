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
func (f *file) Plan(ctx context.Context, search sqlstore.Search) (sqlstore.Plan, error) {
	keys, err := f.keysInUse(ctx, search.Keys)
	if err != nil {
		return sqlstore.Plan{}, err
	}
	if times := boundsOn(sqlstore.Started, search.Condition); times != nil {
		if keys, err = f.keysStarted(ctx, keys, times); err != nil {
			return sqlstore.Plan{}, err
		}
	}
	rare, err := f.rarestBounds(ctx, search.Condition)
	if err != nil {
		return sqlstore.Plan{}, err
	}
	hasText := searchable(search.Condition)
	selectKeys := func(s *sqlstore.Statement, stage sqlstore.Stage, keys sqlstore.Keys, limit int) string {
		from, order, also := "delegations NOT INDEXED", "key", ""
		switch {
		case stage != sqlstore.Indexed:
			from = fmt.Sprintf("delegations INDEXED BY stage%d", stage)
		case rare != nil:
			also = " AND key IN (" + passing(s, rare) + ")"
		case hasText:
			from, order = "search CROSS JOIN delegations ON key = search.rowid", "search.rowid"
			also = " AND search MATCH " + fullText(s, search.Condition)
		}
		return fmt.Sprintf("SELECT key FROM %s WHERE stage = %d AND %s BETWEEN %d AND %d%s AND %s ORDER BY %[3]s DESC LIMIT %[8]d",
			from, stage, order, keys.First, keys.Last, also, s.Where(search.Condition, stage, contains), limit)
	}
	return sqlstore.Plan{Select: selectKeys, Keys: keys, Scan: rare == nil && !hasText}, nil
}

func contains(s *sqlstore.Statement, text string) string {
	return "instr(delegations.words, " + s.Bind(text) + ") > 0"
}

// boundsOn returns the bounds on a column that every row of a condition must pass.
func boundsOn(column string, condition sqlstore.Condition) (bounds sqlstore.All) {
	for _, part := range sqlstore.Parts(condition) {
		if bound, ok := part.(sqlstore.Bound); ok && bound.Column == column {
			bounds = append(bounds, bound)
		}
	}
	return bounds
}

// readKeys runs a query for a first and a last key.
func (f *file) readKeys(ctx context.Context, query sqlstore.Statement) (sqlstore.Keys, error) {
	keys := sqlstore.Keys{First: 1, Last: 0} // none
	err := f.Read(ctx, query, func(row sqlstore.Row) error { return row.Scan(&keys.First, &keys.Last) })
	return keys, err
}

// keysInUse narrows keys to the first and the last that have a row.
func (f *file) keysInUse(ctx context.Context, keys sqlstore.Keys) (sqlstore.Keys, error) {
	const extent = `SELECT coalesce((SELECT min(key) FROM delegations WHERE key BETWEEN $1 AND $2), 1),
		coalesce((SELECT max(key) FROM delegations WHERE key BETWEEN $1 AND $2), 0)`
	return f.readKeys(ctx, sqlstore.SQL(extent, int64(keys.First), int64(keys.Last)))
}

// keysStarted narrows keys to those around the rows that started within some times. Start times rise
// with the key unless a clock was set back, so the result is tight. The index by_started is ordered
// by blocks of 1,024 keys first, so it takes one lookup for each block, however many rows pass.
func (f *file) keysStarted(ctx context.Context, keys sqlstore.Keys, times sqlstore.All) (sqlstore.Keys, error) {
	var s sqlstore.Statement
	s.SQL = fmt.Sprintf(`WITH RECURSIVE blocks (block) AS (SELECT %[1]d >> 10 UNION ALL SELECT block + 1 FROM blocks WHERE block < %[2]d >> 10)
		SELECT max(%[1]d, coalesce(min(first), 1)), min(%[2]d, coalesce(max(last), 0)) FROM (
			SELECT block << 10 AS first, (block << 10) + 1023 AS last FROM blocks
			WHERE EXISTS (SELECT 1 FROM delegations INDEXED BY by_started WHERE stage = 2 AND key >> 10 = block AND %[3]s)
			UNION ALL SELECT key, key FROM delegations INDEXED BY stage0 WHERE stage = 0 AND key BETWEEN %[1]d AND %[2]d AND %[3]s
			UNION ALL SELECT key, key FROM delegations INDEXED BY stage1 WHERE stage = 1 AND key BETWEEN %[1]d AND %[2]d AND %[3]s)`,
		keys.First, keys.Last, s.Where(times, sqlstore.Indexed, contains))
	return f.readKeys(ctx, s)
}

// rarestBounds returns the bounds on one column that the fewest indexed rows pass, or nil if many pass each.
func (f *file) rarestBounds(ctx context.Context, condition sqlstore.Condition) (rarest sqlstore.All, err error) {
	fewest := rareRows
	for _, column := range []string{"duration", "changes", "tokens", "cost"} {
		bounds := boundsOn(column, condition)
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
