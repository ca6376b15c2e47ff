package sqlstore

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"inflight/model/wire"
)

// Space is the number of a namespace within a database. Space 0 never has rows, so it stands for a
// namespace that was never written.
type Space int64

// Key is a space and then an admission, so a namespace is one range of keys, in the order that its
// work was admitted.
type Key int64

const (
	admissionBits                = 44
	maxAdmission  wire.Admission = 1<<admissionBits - 1
	maxSpace      Space          = 1<<(63-admissionBits) - 1
)

func (s Space) key(admission wire.Admission) Key {
	return Key(s)<<admissionBits | Key(min(admission, maxAdmission))
}

func (k Key) admission() wire.Admission { return wire.Admission(k) & maxAdmission }

// Keys is an inclusive range.
type Keys struct{ First, Last Key }

func (s Space) keys() Keys { return Keys{s.key(0), s.key(maxAdmission)} }

func (s *Store) readSpaces(ctx context.Context) error {
	return s.backend.Read(ctx, SQL("SELECT id, name FROM main.namespaces WHERE id > 0"), func(row Row) error {
		var id Space
		var name wire.Namespace
		err := row.Scan(&id, &name)
		s.spaces[name], s.lastSpace = id, max(s.lastSpace, id)
		return err
	})
}

// space returns 0 for a namespace that has never been written.
func (s *Store) space(namespace wire.Namespace) Space {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.spaces[namespace]
}

func (s *Store) allSpaces() []Space {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.spaces))
}

// spaceForWriting numbers a new namespace. Only the holder of a store writes, so the number is free.
func (s *Store) spaceForWriting(namespace wire.Namespace) (Space, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spaces[namespace] == 0 {
		if s.lastSpace == maxSpace {
			return 0, fmt.Errorf("the store has %d namespaces, which is its limit", maxSpace)
		}
		s.lastSpace++
		s.spaces[namespace] = s.lastSpace
	}
	return s.spaces[namespace], nil
}
