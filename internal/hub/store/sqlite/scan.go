package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"modernc.org/sqlite"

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
	test := lend(sieve(sc.filter, sc.now))
	defer lent.Delete(test)
	for last := sc.space.key(sc.from); ; {
		ranges, lowest, err := sc.candidates(ctx, last, test)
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
func (sc scan) candidates(ctx context.Context, last key, test sieveID) (ranges []keyRange, lowest key, err error) {
	const next = "SELECT id, inflight_sieve(?, id, unsettled, summary) FROM blocks WHERE id BETWEEN ? AND ? ORDER BY id DESC LIMIT ?"
	floor, read := sc.space.key(0), 0
	err = each(ctx, sc.conn, next, []any{test, floor.block(), last.block(), blocksPerStep}, func(rows *sql.Rows) error {
		var id blockID
		var mayMatch bool
		if err := rows.Scan(&id, &mayMatch); err != nil {
			return err
		}
		read, lowest = read+1, id.first()
		switch n := len(ranges); {
		case !mayMatch:
		case n > 0 && ranges[n-1].first == id.last()+1:
			ranges[n-1].first = id.first()
		default:
			ranges = append(ranges, keyRange{id.first(), min(id.last(), last)})
		}
		return nil
	})
	if read < blocksPerStep {
		lowest = floor
	}
	return ranges, lowest, err
}

// A sieve runs inside SQLite, as a function, because copying each block out would cost more than testing it.
type sieveID int64

var (
	lent      sync.Map // sieveID → func(*block) bool, for the scans in progress
	lastSieve atomic.Int64
)

func lend(test func(*block) bool) sieveID {
	id := sieveID(lastSieve.Add(1))
	lent.Store(id, test)
	return id
}

func init() {
	sqlite.MustRegisterFunction("inflight_sieve", &sqlite.FunctionImpl{NArgs: 4, VolatileArgs: true, Scalar: runSieve})
}

func runSieve(_ *sqlite.FunctionContext, arguments []driver.Value) (driver.Value, error) {
	number, _ := arguments[0].(int64)
	id, _ := arguments[1].(int64)
	b := &block{id: blockID(id)}
	b.unsettled, _ = arguments[2].([]byte)
	b.summary, _ = arguments[3].([]byte)
	if err := b.check(); err != nil {
		return nil, err
	}
	found, _ := lent.Load(sieveID(number))
	test, ok := found.(func(*block) bool)
	return !ok || test(b), nil
}
