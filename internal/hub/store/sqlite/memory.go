package sqlite

import (
	"cmp"
	"database/sql"
	"slices"
	"time"

	"inflight/model/wire"
)

// Answer is [Store.Query] for a hub without a file, over one namespace's rows and notes in any order.
// It does not change them.
func Answer(q wire.HistoryQuery, rows []wire.Delegation, notes []wire.Note, now time.Time) (wire.HistoryPage, error) {
	p, err := newPager(q)
	if err != nil {
		return wire.HistoryPage{}, err
	}
	if q.View == wire.HistoryNotes {
		err = answerNotes(p, notes, now)
	} else {
		err = answerRows(p, rows, now)
	}
	return p.page, err
}

func answerRows(p *pager, rows []wire.Delegation, now time.Time) error {
	matches, err := rowFilter(p.query.Filter, now)
	if err != nil {
		return err
	}
	var found []*wire.Delegation
	for i := range rows {
		if row := &rows[i]; int64(row.Admission) < p.below && p.inRange(row.Started) && matches(row) {
			found = append(found, row)
		}
	}
	slices.SortFunc(found, func(a, b *wire.Delegation) int { return cmp.Compare(b.Admission, a.Admission) })
	if p.query.View == wire.HistoryStats {
		totals := tally{}
		for _, row := range found {
			took := sql.NullInt64{Int64: row.Ended.UnixMilli() - row.Started.UnixMilli(), Valid: !row.Started.IsZero() && !row.Ended.IsZero()}
			totals.add(row.To, row.State, took, row.Usage)
		}
		p.addStats(totals)
		return nil
	}
	for _, row := range found {
		if !p.addDelegation(*row) {
			break
		}
	}
	return nil
}

func answerNotes(p *pager, notes []wire.Note, now time.Time) error {
	matches, err := noteFilter(p.query.Filter, now)
	if err != nil {
		return err
	}
	for _, note := range slices.SortedFunc(slices.Values(notes), func(a, b wire.Note) int { return cmp.Compare(b.Seq, a.Seq) }) {
		if int64(note.Seq) < p.below && p.inRange(note.At) && matches(note) && !p.addNote(note, int64(note.Seq)) {
			break
		}
	}
	return nil
}
