package sqlite

import (
	"time"

	"inflight/model"
	"inflight/model/wire"
)

func rowFilter(source string, now time.Time) (func(*wire.Delegation) bool, error) {
	filter, err := model.ParseFilter[model.Delegation](source)
	if err != nil {
		return nil, badQuery(err)
	}
	var row model.Delegation
	return func(d *wire.Delegation) bool {
		row.Delegation = *d
		return filter.Match(&row, now)
	}, nil
}

// noteFilter reads a filter as the Events view does.
func noteFilter(source string, now time.Time) (func(wire.Note) bool, error) {
	filter, err := model.ParseFilter[model.Event](source)
	if err != nil {
		return nil, badQuery(err)
	}
	return func(note wire.Note) bool { return filter.Match(new(model.EventOf(note)), now) }, nil
}
