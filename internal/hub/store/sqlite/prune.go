package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"
	"time"
)

const (
	prunedPerCommit = 1024
	// pruneBudget bounds the wait of queued records behind retention.
	pruneBudget = 40 * time.Millisecond
	// sparePages may stay free inside the file, since new rows will soon take them.
	sparePages = 16
)

// victim is an ended delegation or a note that retention may remove.
type victim struct {
	id    int64
	at    int64
	bytes int64
	note  bool
}

// prune removes the oldest entries while they are past a limit, and reports whether it stopped early.
func (w *writer) prune(keep Retention) (more bool, err error) {
	for began := time.Now(); time.Since(began) < pruneBudget; {
		var pages, free, pageSize int64
		if err := w.prepared[getSize].QueryRow().Scan(&pages, &free, &pageSize); err != nil {
			return false, err
		}
		cutoff, excess := int64(math.MinInt64), int64(0)
		if keep.Age > 0 {
			cutoff = w.clock.Now().Add(-keep.Age).UnixMilli()
		}
		if keep.Bytes > 0 {
			excess = (pages-free)*pageSize - keep.Bytes
		}
		victims, err := w.choose(cutoff, excess)
		switch {
		case err != nil:
			return false, err
		case len(victims) > 0:
			err = w.transact(func() error { return w.remove(victims) })
		case free > sparePages+pages/64:
			err = w.script("PRAGMA incremental_vacuum(256)")
		default:
			return false, nil
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

// choose returns the oldest entries that are older than cutoff or needed to make up excess.
func (w *writer) choose(cutoff, excess int64) ([]victim, error) {
	// The usual answer is "nothing", and one entry of each kind is enough to tell. Age is given some
	// slack, so that it removes rows in batches and not one after each write.
	victims, err := w.oldest(1)
	if err != nil || len(victims) == 0 || excess <= 0 && victims[0].at+pruneEvery.Milliseconds() >= cutoff {
		return nil, err
	}
	if victims, err = w.oldest(prunedPerCommit); err != nil {
		return nil, err
	}
	for i, v := range victims {
		if excess <= 0 && v.at >= cutoff {
			return victims[:i], nil
		}
		excess -= v.bytes
	}
	return victims, nil
}

// oldest merges the first n settled rows of each namespace with the first n notes.
func (w *writer) oldest(n int) (victims []victim, err error) {
	collect := func(note bool, text string, arguments ...any) error {
		return each(context.Background(), w.conn, text, arguments, func(rows *sql.Rows) error {
			v := victim{note: note}
			err := rows.Scan(&v.id, &v.at, &v.bytes)
			victims = append(victims, v)
			return err
		})
	}
	for _, id := range w.namespaces {
		err := collect(false, `SELECT key, coalesce(ended, started, 0), 256 + octet_length(detail) + coalesce(octet_length(whole), 0)
			FROM delegations JOIN details USING (key) LEFT JOIN wholes USING (key)
			WHERE key BETWEEN ? AND ? AND settled ORDER BY key LIMIT ?`,
			id.key(0), id.key(maxAdmission), n)
		if err != nil {
			return nil, err
		}
	}
	if err := collect(true, "SELECT id, at, 32 + octet_length(note) FROM notes ORDER BY id LIMIT ?", n); err != nil {
		return nil, err
	}
	slices.SortStableFunc(victims, func(a, b victim) int { return cmp.Compare(a.at, b.at) })
	return victims[:min(len(victims), n)], nil
}

func (w *writer) remove(victims []victim) error {
	blocks := map[blockID]bool{}
	for _, v := range victims {
		deletes := []statement{deleteNote}
		if !v.note {
			deletes = []statement{deleteRow, deleteDetail, deleteWhole}
			blocks[key(v.id).block()] = true
		}
		for _, which := range deletes {
			if err := w.exec(which, v.id); err != nil {
				return err
			}
		}
	}
	for id := range blocks {
		if err := w.exec(deleteEmptyBlock, int64(id)); err != nil {
			return err
		}
	}
	return nil
}
