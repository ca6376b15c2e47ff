// Package stats defines what the statistics count, once for the dashboard and for history.
package stats

import "inflight/model/wire"

// Counted reports whether work in this state is one of the endings that statistics sum up. Lost
// work is not, since neither its outcome nor its duration is known.
func Counted(state wire.State) bool { return !state.Live() && state != wire.StateLost }

// Failed reports whether an ending is a failure. Cancelled work is counted, and has not failed.
func Failed(state wire.State) bool {
	return state == wire.StateFailed || state == wire.StateTimeout || state == wire.StateDisconnected
}

// Rank returns which of n sorted values is a percentile, by nearest rank and counting from 1.
func Rank(percent, n int) int { return (n*percent + 99) / 100 }
