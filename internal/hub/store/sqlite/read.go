package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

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

const (
	// rareRows is how few rows a bound must pass for its index to beat reading newest first.
	rareRows = 8192
	// maxTrigrams are enough to find a text; the rows that they find are tested in full.
	maxTrigrams = 8
)

// Plan chooses the index, because SQLite's planner has no statistics to choose by: gathering them
// would hold up commits.
func (f *file) Plan(ctx context.Context, search sqlstore.Search) (plan sqlstore.Plan, err error) {
	indexed, rare, err := f.measure(ctx, search)
	if err != nil {
		return plan, err
	}
	match := fullText(search.Condition)
	plan.Select = func(s *sqlstore.Statement, stage sqlstore.Stage, keys sqlstore.Keys, limit int) string {
		from, order, also := fmt.Sprintf("delegations INDEXED BY stage%d", stage), "key", ""
		if stage == sqlstore.Indexed {
			keys, from = sqlstore.Keys{First: max(keys.First, indexed.First), Last: min(keys.Last, indexed.Last)}, "delegations NOT INDEXED"
			if rare != nil {
				also = " AND key IN (" + passing(s, rare) + ")"
			} else if match != "" {
				from, order, also = "search CROSS JOIN delegations ON key = search.rowid", "search.rowid", " AND search MATCH "+s.Bind(match)
			}
		}
		return fmt.Sprintf("SELECT key FROM %s WHERE stage = %d AND %s BETWEEN %d AND %d%s AND %s ORDER BY %[3]s DESC LIMIT %[8]d",
			from, stage, order, keys.First, keys.Last, also, s.Where(search.Condition, stage, contains), limit)
	}
	if rare != nil || match != "" {
		return plan, nil
	}
	const extent = `SELECT coalesce((SELECT min(key) FROM delegations WHERE key BETWEEN $1 AND $2), 1),
		coalesce((SELECT max(key) FROM delegations WHERE key BETWEEN $1 AND $2), 0)`
	plan.Scan = &sqlstore.Keys{First: 1}
	return plan, f.Read(ctx, sqlstore.SQL(extent, int64(search.First), int64(search.Last)), func(row sqlstore.Row) error {
		return row.Scan(&plan.Scan.First, &plan.Scan.Last)
	})
}

func contains(s *sqlstore.Statement, text string) string {
	return "instr(delegations.words, " + s.Bind(text) + ") > 0"
}

// passing returns a query for the indexed rows that pass bounds on one column.
func passing(s *sqlstore.Statement, bounds sqlstore.All) string {
	bound, _ := bounds[0].(sqlstore.Bound)
	return "SELECT key FROM delegations INDEXED BY by_" + bound.Column + " WHERE stage = 2 AND " + s.Where(bounds, sqlstore.Indexed, nil)
}

// measure returns the keys within which indexed rows can match, and bounds that few of them pass, if there are such.
func (f *file) measure(ctx context.Context, search sqlstore.Search) (keys sqlstore.Keys, rare sqlstore.All, err error) {
	keys, fewest := search.Keys, rareRows
	for _, column := range []string{sqlstore.Started, "duration", "changes", "tokens", "cost"} {
		var bounds sqlstore.All
		for _, part := range sqlstore.Parts(search.Condition) {
			if bound, ok := part.(sqlstore.Bound); ok && bound.Column == column {
				bounds = append(bounds, bound)
			}
		}
		if bounds == nil {
			continue
		}
		var s sqlstore.Statement
		rows := passing(&s, bounds)
		var visit func(sqlstore.Row) error
		if column == sqlstore.Started { // it rises with the key, so a range of one is nearly a range of the other
			// Rows of the earlier stages count too, since they may be indexed before the search gets to them.
			within := fmt.Sprintf("key BETWEEN %d AND %d", keys.First, keys.Last)
			earlier := func(stage sqlstore.Stage) string {
				return fmt.Sprintf("SELECT key FROM delegations INDEXED BY stage%d WHERE stage = %[1]d AND %s AND %s", stage, within, s.Where(bounds, stage, nil))
			}
			s.SQL = fmt.Sprintf("SELECT coalesce(min(key), 1), coalesce(max(key), 0) FROM (%s AND +%s UNION ALL %s UNION ALL %s)",
				rows, within, earlier(sqlstore.Open), earlier(sqlstore.Settled))
			visit = func(row sqlstore.Row) error { return row.Scan(&keys.First, &keys.Last) }
		} else {
			s.SQL = fmt.Sprintf("SELECT count(*) FROM (%s LIMIT %d)", rows, rareRows)
			visit = func(row sqlstore.Row) error {
				var count int
				err := row.Scan(&count)
				if count < fewest {
					fewest, rare = count, bounds
				}
				return err
			}
		}
		if err := f.Read(ctx, s, visit); err != nil {
			return keys, nil, err
		}
	}
	return keys, rare, nil
}

// fullText returns an FTS5 query that finds every row that meets a condition, or "" if there is none.
func fullText(c sqlstore.Condition) string {
	var terms []string
	operator := " AND "
	switch c := c.(type) {
	case sqlstore.Has:
		terms = trigrams(string(c))
	case sqlstore.All:
		for _, part := range c {
			if term := fullText(part); term != "" {
				terms = append(terms, term)
			}
		}
	case sqlstore.Any:
		operator = " OR "
		for _, part := range c {
			term := fullText(part)
			if term == "" {
				return ""
			}
			terms = append(terms, term)
		}
	}
	if len(terms) == 0 {
		return ""
	}
	return "(" + strings.Join(terms, operator) + ")"
}

// trigrams returns runs of three characters that cover a text, or the end of a long one, quoted for
// FTS5. Overlapping ones would narrow the search little, and each costs a list of rows to read.
func trigrams(text string) (quoted []string) {
	letters := []rune(text)
	if len(letters) >= 6 && letters[0] == '\n' {
		letters = letters[3:] // nearly every row has a field's mark
	}
	for end := len(letters); end > 0 && len(letters) >= 3 && len(quoted) < maxTrigrams; end -= 3 {
		at := max(end-3, 0)
		quoted = append(quoted, `"`+strings.ReplaceAll(string(letters[at:at+3]), `"`, `""`)+`"`)
	}
	return quoted
}
