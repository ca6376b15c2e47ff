package model

import (
	"iter"
	"maps"
	"slices"
)

// slot is a row's place in its store. Indexes hold slots, so that a clone copies flat arrays.
type slot int32

const noSlot slot = -1

// journalSize is how many changes a list may fall behind before it starts again from the rows.
const journalSize = 1 << 14

// store holds rows that are replaced and never edited, and remembers which slots changed last.
type store[R any] struct {
	rows    []*R   // nil in a free slot
	free    []slot // of a store whose rows have keys
	journal []slot
	version uint64
}

func (s *store[R]) touch(at slot) {
	if s.journal == nil {
		s.journal = make([]slot, journalSize)
	}
	s.journal[s.version%journalSize] = at
	s.version++
}

func (s *store[R]) set(at slot, row *R) {
	s.rows = grown(s.rows, at)
	s.rows[at] = row
	s.touch(at)
}

func (s *store[R]) all() iter.Seq2[slot, *R] {
	return func(yield func(slot, *R) bool) {
		for at := range s.rows {
			if row := s.rows[at]; row != nil && !yield(slot(at), row) {
				return
			}
		}
	}
}

// vacancy takes a free slot, or else names a new one.
func (s *store[R]) vacancy() (at slot) {
	n := len(s.free)
	if n == 0 {
		return slot(len(s.rows))
	}
	at, s.free = s.free[n-1], s.free[:n-1]
	return at
}

func (s *store[R]) clone() store[R] {
	return store[R]{rows: slices.Clone(s.rows), free: slices.Clone(s.free)}
}

// grown returns items with room for index at.
func grown[T any](items []T, at slot) []T {
	if missing := int(at) + 1 - len(items); missing > 0 {
		return append(items, make([]T, missing)...)
	}
	return items
}

// table is a store whose rows have keys.
type table[K comparable, R any] struct {
	store[R]
	index map[K]slot
}

func (t *table[K, R]) find(key K) (slot, *R) {
	if at, ok := t.index[key]; ok {
		return at, t.rows[at]
	}
	return noSlot, nil
}

// reserve gives a new key a slot, which the caller must set.
func (t *table[K, R]) reserve(key K) slot {
	at := t.vacancy()
	put(&t.index, key, at)
	return at
}

func (t *table[K, R]) remove(key K, at slot) {
	delete(t.index, key)
	t.free = append(t.free, at)
	t.set(at, nil)
}

func (t *table[K, R]) clone() table[K, R] {
	return table[K, R]{t.store.clone(), maps.Clone(t.index)}
}

func put[M ~map[K]V, K comparable, V any](m *M, key K, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}

// groups lists slots by key, in the order that they joined. The zero key stands for no group.
// A loop over a group may not move any slot. Leaving one scans it, which takes microseconds even for a full queue.
type groups[G comparable] map[G][]slot

func (g groups[G]) has(key G) bool { return len(g[key]) > 0 }

// newest returns the slot that joined a group last, or noSlot.
func (g groups[G]) newest(key G) slot {
	if !g.has(key) {
		return noSlot
	}
	return g[key][len(g[key])-1]
}

func (g *groups[G]) move(at slot, from, to G) {
	var none G
	if from == to {
		return
	}
	if members := (*g)[from]; len(members) > 1 {
		i := slices.Index(members, at)
		(*g)[from] = slices.Delete(members, i, i+1)
	} else {
		delete(*g, from)
	}
	if to != none {
		put(g, to, append((*g)[to], at))
	}
}

func (g groups[G]) clone() groups[G] { return cloneWith(g, slices.Clone) }

// cloneWith copies a map, and each of its values with clone.
func cloneWith[M ~map[K]V, K comparable, V any](m M, clone func(V) V) M {
	c := maps.Clone(m)
	for key, value := range c {
		c[key] = clone(value)
	}
	return c
}
