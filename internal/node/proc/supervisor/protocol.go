// Package supervisor is the small process that stands between inflight and each program it runs.
// It starts the program, adopts whatever the program leaves behind, and stops the whole tree when
// its control socket closes, which the kernel does for a parent that was killed.
//
// A binary that links this package becomes the supervisor when it is started under [Name]. That
// happens in init, and the package imports little so that Go runs it before costlier ones.
package supervisor

import (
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

// Encode returns the order as [readOrder] reads it.
func (o Order) Encode() []byte {
	body := appendNumber(nil, uint32(o.Grace.Milliseconds()))
	for _, list := range [][]string{{o.Path}, o.Argv, o.Env} {
		body = appendNumber(body, uint32(len(list)))
		for _, s := range list {
			body = append(appendNumber(body, uint32(len(s))), s...)
		}
	}
	return append(appendNumber(nil, uint32(len(body))), body...)
}

// readOrder trusts its input's shape: the only writer is Encode, in the same binary.
func readOrder(r io.Reader) (Order, error) {
	var size [4]byte
	if _, err := io.ReadFull(r, size[:]); err != nil {
		return Order{}, err
	}
	body := make([]byte, number(size[:]))
	if _, err := io.ReadFull(r, body); err != nil {
		return Order{}, err
	}
	take := func(n uint32) (head []byte) {
		head, body = body[:n], body[n:]
		return head
	}
	list := func() []string {
		items := make([]string, number(take(4)))
		for i := range items {
			items[i] = string(take(number(take(4))))
		}
		return items
	}
	grace := time.Duration(number(take(4))) * time.Millisecond
	return Order{Grace: grace, Path: list()[0], Argv: list(), Env: list()}, nil
}

func (n Notice) encode() []byte { return appendNumber([]byte{byte(n.Event)}, n.Value) }

// ReadNotice returns the supervisor's next message.
func ReadNotice(r io.Reader) (Notice, error) {
	var raw [5]byte
	if _, err := io.ReadFull(r, raw[:]); err != nil {
		return Notice{}, errors.New("the supervisor process ended unexpectedly")
	}
	return Notice{Event(raw[0]), number(raw[1:])}, nil
}

// encoding/binary would bring in reflect, and move this package's init behind many others.
func appendNumber(b []byte, n uint32) []byte {
	return append(b, byte(n>>24), byte(n>>16), byte(n>>8), byte(n))
}

func number(b []byte) uint32 {
	return uint32(b[0])<<24 | uint32(b[1])<<16 | uint32(b[2])<<8 | uint32(b[3])
}
