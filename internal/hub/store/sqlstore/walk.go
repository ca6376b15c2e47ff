package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"inflight/internal/hub/work"
)

// scannedKeys is how many keys one statement covers when no index helps, so that a walk can pause.
const scannedKeys = 16384

// Search is the rows within some keys that meet a condition.
type Search struct {
	Keys
	Condition Condition
}

// Plan says how a back end finds the rows of a search.
type Plan struct {
	// Select returns a query for the highest of some keys that match at one stage, at most limit
	// of them. It binds its arguments to s.
	Select func(s *Statement, stage Stage, keys Keys, limit int) string
	// Scan is set when no index helps, and rows are tested one by one.
	Scan bool
}

// walk visits the rows of a search, newest first.
type walk struct {
	Search
	columns string    // selected after key
	step    int       // rows in the first statement; each later one reads more
	pause   time.Time // when to stop and leave the rest to the next page; zero for never
}

// walk calls visit, which returns the row's key, until that gives errEnough. If it pauses first, it
// returns the key below which nothing was visited; otherwise 0.
func (s *Store) walk(ctx context.Context, w walk, visit func(Row) (Key, error)) (paused Key, err error) {
	left, err := s.possibleKeys(ctx, w.Search)
	if err != nil {
		return 0, err
	}
	plan, err := s.backend.Plan(ctx, w.Condition)
	if err != nil {
		return 0, err
	}
	for step := w.step; left.First <= left.Last; step = min(4*step, maxStep) {
		keys, seen := left, 0
		if plan.Scan {
			keys.First = max(left.First, left.Last-scannedKeys)
		}
		err := s.backend.Read(ctx, plan.statement(w.columns, keys, step), func(row Row) error {
			key, err := visit(row)
			seen, left.Last = seen+1, key-1
			return err
		})
		if errors.Is(err, errEnough) {
			break
		} else if err != nil {
			return 0, err
		}
		if seen < step {
			left.Last = keys.First - 1
		}
		if left.First <= left.Last && !w.pause.IsZero() && s.clock.Now().After(w.pause) {
			return left.Last + 1, nil
		}
	}
	return 0, nil
}

// statement covers every stage at once, so a row that moves between them is seen exactly once.
func (p Plan) statement(columns string, keys Keys, limit int) (s Statement) {
	var stages []string
	for _, stage := range []Stage{Open, Settled, Indexed} {
		stages = append(stages, fmt.Sprintf("SELECT * FROM (%s) AS stage%d", p.Select(&s, stage, keys, limit), stage))
	}
	s.SQL = fmt.Sprintf("SELECT key, %s FROM main.delegations WHERE key IN (%s ORDER BY 1 DESC LIMIT %d) ORDER BY key DESC",
		columns, strings.Join(stages, " UNION ALL "), limit)
	return s
}

// walkRecords is walk for a visitor of whole records.
func (s *Store) walkRecords(ctx context.Context, w walk, visit func(*work.Record) error) (paused Key, err error) {
	w.columns = "record"
	return s.walk(ctx, w, func(row Row) (key Key, err error) {
		var record work.Record
		if err := row.Scan(&key, JSON(&record)); err != nil {
			return key, err
		}
		return key, visit(&record)
	})
}
