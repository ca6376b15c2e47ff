// Package history answers a [wire.HistoryQuery], whatever holds the rows: it decides which rows
// match, sums them up and cuts them into pages.
package history

import (
	"slices"
	"strings"
	"time"

	"inflight/internal/hub/work"
	"inflight/internal/query"
	"inflight/model"
	"inflight/model/wire"
)

// Ledger is the field that history adds to a row's: the commands and paths in its ledger.
const Ledger query.Name = "ledger"

var schema = append(slices.Clone(query.Delegations), query.Field{Name: Ledger, Kind: query.Prose, Search: true, Hidden: true})

// Reader reads the fields of a filter from a record.
var Reader = query.Extend(query.Row, func(r *work.Record) *wire.Delegation { return &r.Delegation },
	map[query.Name]func(*work.Record) string{Ledger: ledgerText})

func ledgerText(r *work.Record) string {
	var lines []string
	for i := range r.Ledger {
		lines = append(append(lines, r.Ledger[i].Title), r.Ledger[i].Paths...)
	}
	return strings.Join(lines, "\n")
}

// Filter returns the query's filter on delegations, with its time range as tests of their age at now.
func Filter(q wire.HistoryQuery, now time.Time) (query.Node, error) {
	filter, err := query.Parse(schema, q.Filter)
	if err != nil {
		return nil, badQuery(err)
	}
	age := func(op query.Op, t wire.Time) query.Node {
		return query.Compare{Field: query.Age, Op: op, Value: float64(now.UnixMilli() - t.UnixMilli())}
	}
	all := query.And{filter}
	if !q.Since.IsZero() {
		all = append(all, age(query.AtMost, q.Since))
	}
	if !q.Until.IsZero() {
		all = append(all, age(query.Greater, q.Until))
	}
	return all, nil
}

// NoteFilter reads a filter as the Events view does.
func NoteFilter(source string, now time.Time) (func(wire.Note) bool, error) {
	filter, err := model.ParseFilter[model.Event](source)
	if err != nil {
		return nil, badQuery(err)
	}
	return func(note wire.Note) bool { return filter.Match(new(model.EventOf(note)), now) }, nil
}
