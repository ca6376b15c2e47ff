package model

import (
	"time"

	"inflight/model/wire"
)

// Change is one thing that a source saw. Beside At, one field is set.
type Change struct {
	At       wire.Time      `json:"at"` // when it arrived, on the local clock
	Link     *Link          `json:"link,omitzero"`
	Watching *wire.Watching `json:"watching,omitzero"`
	Changes  *wire.Changes  `json:"changes,omitzero"`
	Event    *wire.Event    `json:"event,omitzero"`  // from a stock hub
	Roster   *wire.Roster   `json:"roster,omitzero"` // from a stock hub
	Detail   *wire.Detail   `json:"detail,omitzero"`
	Restore  *Fleet         `json:"-"` // replaces the whole state with a copy of this one
}

// LinkState says how far the rows can be trusted.
type LinkState string

// The states of a link. A source reports syncing and down; the fleet works out the others.
const (
	LinkConnecting LinkState = "connecting" // the first dial is under way
	LinkSyncing    LinkState = "syncing"    // connected, and waiting for the snapshot or the roster
	LinkLive       LinkState = "live"
	LinkDown       LinkState = "down"  // not connected, with nothing to show
	LinkStale      LinkState = "stale" // not connected; the rows are as of Heard
)

// Link is the connection to a hub. Its times are on the local clock.
type Link struct {
	State     LinkState      `json:"state"`
	URL       string         `json:"url,omitzero"`
	Namespace wire.Namespace `json:"namespace,omitzero"`
	Stock     bool           `json:"stock,omitzero"` // the hub offers no x/watch
	Boot      wire.BootID    `json:"boot,omitzero"`  // empty on a stock hub
	Version   string         `json:"version,omitzero"`
	Cause     string         `json:"cause,omitzero"` // why it is down or stale
	Fix       string         `json:"fix,omitzero"`
	Heard     wire.Time      `json:"heard,omitzero"` // the last sign of life before that
	RetryAt   wire.Time      `json:"retry_at,omitzero"`
}

// Playback is where a replay stands. Its times are on the clock of the machine that recorded it.
type Playback struct {
	Start, End, Position time.Time
	Paused               bool
	Speed                float64     // 1 is real time
	Cut                  bool        // the file ends in the middle of a line
	Seeking              bool        // the fleet has yet to reach Position, and must not be ticked with it
	Marks                []time.Time // when something came to need attention, in order
}
