package config

import (
	"cmp"

	"inflight/model/wire"
)

// Work holds the keys of a hub's file for work that outlives a connection, queues or runs long.
type Work struct {
	ReattachSecs         Seconds `toml:"reattach_secs"` // 0: work ends with its connection
	MaxQueuedDelegations int     `toml:"max_queued_delegations"`
	MaxQueueWaitSecs     Seconds `toml:"max_queue_wait_secs"`
	MaxHoldSecs          Seconds `toml:"max_hold_secs"`         // for one hold of detached work
	DefaultDeadlineSecs  Seconds `toml:"default_deadline_secs"` // read it through [Hub.DefaultDeadline]
}

// DefaultWork returns what a file without those keys means.
func DefaultWork() Work {
	const day = 24 * 60 * 60
	return Work{ReattachSecs: 120, MaxQueuedDelegations: 10_000, MaxQueueWaitSecs: day, MaxHoldSecs: day}
}

// DefaultDeadline returns the length of work whose author names none.
func (h Hub) DefaultDeadline() Seconds {
	return min(cmp.Or(DefaultWork().DefaultDeadlineSecs, wire.DefaultDeadlineSecs), h.MaxDeadlineSecs)
}
