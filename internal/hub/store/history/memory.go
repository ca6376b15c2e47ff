package history

import (
	"cmp"
	"slices"
	"time"

	"inflight/internal/hub/work"
	"inflight/internal/query"
	"inflight/model/wire"
)

// Answer answers a query for a hub with no store, over one namespace's records and notes in any
// order. It does not change them.
func Answer(q wire.HistoryQuery, records []work.Record, notes []wire.Note, now time.Time) (wire.HistoryPage, error) {
	p, err := NewPager(q)
	if err != nil {
		return wire.HistoryPage{}, err
	}
	if q.View == wire.HistoryNotes {
		err = answerNotes(p, notes, now)
	} else {
		err = answerRecords(p, records, now)
	}
	return p.page, err
}

func answerRecords(p *Pager, records []work.Record, now time.Time) error {
	filter, err := Filter(p.query, now)
	if err != nil {
		return err
	}
	matcher := query.Compile(filter, Reader)
	var found []*wire.Delegation
	for i := range records {
		if r := &records[i]; int64(r.Admission) < p.below && matcher.Match(r, now.UnixMilli()) {
			found = append(found, &r.Delegation)
		}
	}
	slices.SortFunc(found, func(a, b *wire.Delegation) int { return cmp.Compare(b.Admission, a.Admission) })
	if p.query.View == wire.HistoryStats {
		totals := Tally{}
		for _, row := range found {
			totals.Add(EndingOf(row))
		}
		p.AddStats(totals)
		return nil
	}
	for _, row := range found {
		if !p.AddDelegation(*row) {
			break
		}
	}
	return nil
}

func answerNotes(p *Pager, notes []wire.Note, now time.Time) error {
	matches, err := NoteFilter(p.query.Filter, now)
	if err != nil {
		return err
	}
	for _, note := range slices.SortedFunc(slices.Values(notes), func(a, b wire.Note) int { return cmp.Compare(b.Seq, a.Seq) }) {
		if int64(note.Seq) < p.below && p.inRange(note.At) && matches(note) && !p.AddNote(note, int64(note.Seq)) {
			break
		}
	}
	return nil
}
