package plugin

import (
	"cmp"
	"errors"
	"fmt"

	"inflight/internal/text"
	"inflight/model/wire"
)

// ErrClosed answers calls, and ends waits, once [Manager.Close] has been called.
var ErrClosed = errors.New("the worker is shutting down")

// Error says why a delegation cannot start. Its text begins with its kind, for peers that get only the text.
type Error struct {
	Kind wire.ErrorKind
	Err  error
}

func (e *Error) Error() string { return string(e.Kind) + ": " + e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

func unknownLocation(name wire.LocationName, known []wire.LocationName) *Error {
	return &Error{wire.ErrorLocationNotFound, fmt.Errorf("this worker has no location %.64q; its file lists: %s", name, listed(known))}
}

func listed[T ~string](names []T) string { return cmp.Or(text.List(names), "none") }
