package sqlstore

import (
	"context"
	"fmt"
)

// possibleKeys narrows a search's keys to those that have rows, and then to those around the rows in
// its range of time. Start times rise with the key unless a clock was set back, so the result is tight.
func (s *Store) possibleKeys(ctx context.Context, search Search) (Keys, error) {
	const inUse = `SELECT coalesce((SELECT min(key) FROM main.delegations WHERE key BETWEEN $1 AND $2), 1),
		coalesce((SELECT max(key) FROM main.delegations WHERE key BETWEEN $1 AND $2), 0)`
	keys, err := s.readKeys(ctx, SQL(inUse, int64(search.First), int64(search.Last)))
	times := BoundsOn(started, search.Condition)
	if err != nil || times == nil || keys.First > keys.Last {
		return keys, err
	}
	// The index by_started is ordered first by blocks of 1,024 keys, so one lookup tells whether a block
	// has a row in range, however many it has. The rows that it does not cover yet are tested one by one.
	var query Statement
	query.SQL = fmt.Sprintf(`WITH RECURSIVE blocks (block) AS (SELECT %[1]d >> 10 UNION ALL SELECT block + 1 FROM blocks WHERE block < %[2]d >> 10)
		SELECT coalesce(min(low), 1), coalesce(max(high), 0) FROM (
			SELECT block << 10 AS low, (block << 10) + 1023 AS high FROM blocks
			WHERE (SELECT 1 FROM main.delegations WHERE stage = 2 AND key >> 10 = block AND %[3]s LIMIT 1) IS NOT NULL
			UNION ALL SELECT key, key FROM main.delegations WHERE stage = 0 AND key BETWEEN %[1]d AND %[2]d AND %[3]s
			UNION ALL SELECT key, key FROM main.delegations WHERE stage = 1 AND key BETWEEN %[1]d AND %[2]d AND %[3]s
		) AS found`, keys.First, keys.Last, query.Where(times, Indexed, nil))
	around, err := s.readKeys(ctx, query)
	return Keys{max(keys.First, around.First), min(keys.Last, around.Last)}, err
}

// readKeys runs a query for a first and a last key.
func (s *Store) readKeys(ctx context.Context, query Statement) (Keys, error) {
	keys := Keys{First: 1, Last: 0} // none
	err := s.backend.Read(ctx, query, func(row Row) error { return row.Scan(&keys.First, &keys.Last) })
	return keys, err
}
