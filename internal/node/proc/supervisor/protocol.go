// Package supervisor is the small process that stands between inflight and each program it runs.
// It starts the program, adopts whatever the program leaves behind, and stops the whole tree when
// its control socket closes, which the kernel does for a parent that was killed.
//
// A binary that links this package becomes the supervisor when it is started under [Name]. That
// happens in init, and the package imports little so that Go runs it before costlier ones.
package supervisor

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"io"
	"time"
)

// Name is the supervisor's argv[0]. It leaves out "inflight", so that someone who kills that
// by name does not also kill what would clean up after it.
const Name = "tree-supervisor"

// ControlFD is the supervisor's end of the control socket.
const ControlFD = 3

// Order is what the parent sends, once. It travels on the socket so that ps shows none of it twice.
type Order struct {
	Path  string
	Argv  []string
	Env   []string
	Grace time.Duration // between SIGTERM and SIGKILL
}

// Event is the kind of a [Notice].
type Event byte

// What a supervisor tells its parent: Refused, or Started, Exited and then Emptied.
const (
	Refused Event = iota + 1 // the value is an errno
	Started                  // the value is the pid
	Exited                   // the value is the wait status
	Emptied                  // the supervisor has no child left
)

// Notice is one message to the parent.
type Notice struct {
	Event Event
	Value uint32
}

// Send writes the order to a supervisor's control socket.
func (o Order) Send(w io.Writer) error { return gob.NewEncoder(w).Encode(o) }

// ReadNotice returns the supervisor's next message.
func ReadNotice(r io.Reader) (notice Notice, err error) {
	if binary.Read(r, binary.BigEndian, &notice) != nil {
		return Notice{}, errors.New("the supervisor process ended unexpectedly")
	}
	return notice, nil
}
