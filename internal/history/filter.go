package history

import (
	"errors"
	"time"

	"inflight/model/wire"
)

func failed(s wire.State) bool {
	return s == wire.StateFailed || s == wire.StateTimeout || s == wire.StateDisconnected
}

func rowFilter(source string, _ time.Time) (func(*wire.Delegation) bool, error) {
	if source != "" {
		return nil, badQuery(errors.New("filters need a history file"))
	}
	return func(*wire.Delegation) bool { return true }, nil
}

func noteFilter(source string, _ time.Time) (func(wire.Note) bool, error) {
	if source != "" {
		return nil, badQuery(errors.New("notes cannot be filtered"))
	}
	return func(wire.Note) bool { return true }, nil
}
