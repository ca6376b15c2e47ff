package history

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"inflight/internal/query"
	"inflight/model/wire"
)

// blocksPerStep bounds one statement, and so the time between two looks at the clock.
const blocksPerStep = 32

// detailSQL is a row's record, for a scan's columns.
const detailSQL = "(SELECT detail FROM details WHERE details.key = delegations.key)"

// scan walks the matching rows of one namespace, newest first.
type scan struct {
	conn    *sql.Conn
	space   space
	filter  query.Node
	now     int64
	columns string         // selected after key
	from    wire.Admission // the highest to visit
	pause   time.Time      // when to stop and leave the rest to the next page; zero for never
}

// keyRange is inclusive.
type keyRange struct{ first, last key }

// run calls visit for each row until it returns errEnough. If it pauses first, it returns the
// admission below which nothing was visited; otherwise 0.
func (sc scan) run(ctx context.Context, visit func(*sql.Rows) error) (paused wire.Admission, err error) {
	condition, err := whereOf(sc.filter, sc.now)
	if err != nil {
		return 0, err
	}
	table := "delegations NOT INDEXED WHERE"
	if !admitsState(sc.filter, wire.StateCompleted) {
		table = "delegations INDEXED BY not_completed WHERE state != 'completed' AND"
	}
	statement, err := sc.conn.PrepareContext(ctx,
		"SELECT key, "+sc.columns+" FROM "+table+" key BETWEEN ? AND ? AND "+condition.String()+" ORDER BY key DESC")
	if err != nil {
		return 0, err
	}
	defer statement.Close()
	mayMatch := sieve(sc.filter, sc.now)
	for last := sc.space.key(sc.from); ; {
		ranges, lowest, err := sc.candidates(ctx, last, mayMatch)
		if err != nil {
			return 0, err
		}
		for _, r := range ranges {
			rows, err := statement.QueryContext(ctx, slices.Concat([]any{int64(r.first), int64(r.last)}, condition.arguments)...)
			if err == nil {
				err = visitAll(rows, visit)
			}
			if errors.Is(err, errEnough) {
				return 0, nil
			} else if err != nil {
				return 0, err
			}
		}
		if lowest.admission() == 0 || !sc.pause.IsZero() && time.Now().After(sc.pause) {
			return lowest.admission(), nil
		}
		last = lowest - 1
	}
}

// candidates reads the next blocks, from the one that holds last downwards. It returns the keys worth
// searching, and the lowest key that it has accounted for.
func (sc scan) candidates(ctx context.Context, last key, mayMatch func(*block) bool) (ranges []keyRange, lowest key, err error) {
	const next = "SELECT id, unsettled, summary FROM blocks WHERE id BETWEEN ? AND ? ORDER BY id DESC LIMIT ?"
	floor, read := sc.space.key(0), 0
	var b block
	err = each(ctx, sc.conn, next, []any{floor.block(), last.block(), blocksPerStep}, func(rows *sql.Rows) error {
		if err := rows.Scan(&b.id, (*sql.RawBytes)(&b.unsettled), (*sql.RawBytes)(&b.summary)); err != nil {
			return err
		}
		if err := b.check(); err != nil {
			return err
		}
		read, lowest = read+1, b.id.first()
		switch n := len(ranges); {
		case !mayMatch(&b):
		case n > 0 && ranges[n-1].first == b.id.last()+1:
			ranges[n-1].first = b.id.first()
		default:
			ranges = append(ranges, keyRange{b.id.first(), min(b.id.last(), last)})
		}
		return nil
	})
	if read < blocksPerStep {
		lowest = floor
	}
	return ranges, lowest, err
}
