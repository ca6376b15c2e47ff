package sqlstore

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"
)

const (
	prunedPerStep      = 512
	prunedBytesPerStep = 16 << 20
	// ageSlack has retention by age remove rows in batches, and not one after each commit.
	ageSlack = time.Minute
	// ageEvery is how often it looks, which may mean reading past a long queue.
	ageEvery = 15 * time.Second
	// orphansEvery is how often chunks are looked for whose attempt was never recorded.
	orphansEvery = time.Hour
)

// The bytes of a delegation d and of a note, as retention counts them.
const (
	delegationBytes = `256 + octet_length(d.words) + octet_length(d.record)
		+ coalesce((SELECT octet_length(whole) FROM main.wholes AS w WHERE w.key = d.key), 0)
		+ coalesce((SELECT sum(octet_length(data)) FROM main.chunks AS c WHERE c.key = d.key), 0)`
	NoteBytes = "64 + octet_length(note)"
)

// candidate is a settled delegation or a note that retention may remove.
type candidate struct {
	id, at, bytes int64
	note          bool
}

// prune takes one step towards the limits, and reports whether it did anything.
func (s *Store) prune(ctx context.Context) (bool, error) {
	keep, u := *s.retention.Load(), &s.upkeep
	if keep.Bytes <= 0 {
		u.excess = 0
	} else if now := time.Now(); !now.Before(u.sizeDue) {
		size, again, err := s.backend.Size(ctx)
		if err != nil {
			return false, err
		}
		u.excess, u.sizeDue = size-keep.Bytes, now.Add(again)
	}
	cutoff := int64(math.MinInt64)
	if keep.Age > 0 && !time.Now().Before(u.ageDue) {
		cutoff = s.clock.Now().Add(-keep.Age).UnixMilli()
	}
	// A row may take several times its own bytes on disk, so go part of the way and measure again.
	candidates, err := s.choose(ctx, cutoff, (u.excess+3)/4)
	if len(candidates) == 0 && cutoff != math.MinInt64 {
		u.ageDue = time.Now().Add(ageEvery)
	}
	switch {
	case err != nil:
		return false, err
	case len(candidates) > 0:
		return true, s.remove(ctx, candidates)
	case time.Since(u.swept) > orphansEvery:
		u.swept = time.Now()
		return true, s.removeOrphans(ctx)
	}
	return s.backend.Shrink(ctx)
}

// choose returns the oldest entries that are older than cutoff, or needed to make up excess.
func (s *Store) choose(ctx context.Context, cutoff, excess int64) ([]candidate, error) {
	if excess <= 0 { // the usual answer is "nothing", and one entry of each kind is enough to tell
		if cutoff == math.MinInt64 {
			return nil, nil
		}
		if first, err := s.oldest(ctx, 1); err != nil || len(first) == 0 || first[0].at+ageSlack.Milliseconds() >= cutoff {
			return nil, err
		}
	}
	candidates, err := s.oldest(ctx, prunedPerStep)
	var freed int64
	for i, c := range candidates {
		if freed >= excess && c.at >= cutoff || freed >= prunedBytesPerStep {
			return candidates[:i], err
		}
		freed += c.bytes
	}
	return candidates, err
}

// oldest merges the first n settled rows of each namespace with the first n notes.
func (s *Store) oldest(ctx context.Context, n int64) (candidates []candidate, err error) {
	collect := func(note bool, query Statement) error {
		return s.backend.Read(ctx, query, func(row Row) error {
			c := candidate{note: note}
			err := row.Scan(&c.id, &c.at, &c.bytes)
			candidates = append(candidates, c)
			return err
		})
	}
	for _, space := range s.allSpaces() {
		const settled = "SELECT key, ended, " + delegationBytes + " FROM main.delegations AS d WHERE key BETWEEN $1 AND $2 AND stage > 0 ORDER BY key LIMIT $3"
		if err := collect(false, SQL(settled, int64(space.keys().First), int64(space.keys().Last), n)); err != nil {
			return nil, err
		}
	}
	if err := collect(true, SQL("SELECT id, at, "+NoteBytes+" FROM main.notes ORDER BY id LIMIT $1", n)); err != nil {
		return nil, err
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.at, b.at) })
	return candidates[:min(len(candidates), int(n))], nil
}

func (s *Store) remove(ctx context.Context, candidates []candidate) error {
	var statements []Statement
	var keys []Key
	var freed int64
	for _, c := range candidates {
		freed += c.bytes
		if c.note {
			statements = append(statements, SQL("DELETE FROM main.notes WHERE id = $1", c.id))
		} else {
			keys = append(keys, Key(c.id))
		}
	}
	if len(keys) > 0 {
		statements = append(statements, s.backend.Delete(keys)...)
	}
	if err := s.backend.Write(ctx, upkeepLane, statements); err != nil {
		return err
	}
	s.upkeep.excess -= freed
	return nil
}

// removeOrphans removes the chunks of attempts that retention would have removed, had they been
// recorded: those that come before the first row of their namespace.
func (s *Store) removeOrphans(ctx context.Context) error {
	const orphans = " FROM main.chunks WHERE key >= $1 AND key < (SELECT min(key) FROM main.delegations WHERE key BETWEEN $1 AND $2)"
	var statements []Statement
	for _, space := range s.allSpaces() {
		keys := []any{int64(space.keys().First), int64(space.keys().Last)}
		err := s.backend.Read(ctx, SQL("SELECT 1"+orphans+" LIMIT 1", keys...), func(Row) error {
			statements = append(statements, SQL("DELETE"+orphans, keys...))
			return nil
		})
		if err != nil {
			return err
		}
	}
	if len(statements) == 0 {
		return nil
	}
	return s.backend.Write(ctx, upkeepLane, statements)
}
