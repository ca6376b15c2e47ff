package text

import (
	"strconv"
	"time"

	"inflight/model/wire"
)

// InQueue says where a queued delegation stands. It is empty for position 0.
func InQueue(position int, waitsFor string) string {
	if position == 0 {
		return ""
	}
	return ordinal(position) + ", waits for " + waitsFor
}

// ordinal returns "1st" or "112th". A number after # would read as an admission.
func ordinal(n int) string {
	if last := n % 10; last >= 1 && last <= 3 && n%100/10 != 1 {
		return Count(n) + [...]string{1: "st", 2: "nd", 3: "rd"}[last]
	}
	return Count(n) + "th"
}

// Stored says what becomes of a stop that cannot reach its worker yet.
func Stored(until wire.Time) string {
	return "stored while its worker is away; the agent stops by " + until.Local().Format(time.TimeOnly) + " regardless"
}

// StoredStop is [Stored] for a row whose stop waits for its worker's return, and otherwise empty.
func StoredStop(d *wire.Delegation) string {
	if d.Stop != wire.StopRequested || d.WorkerAwayUntil.IsZero() {
		return ""
	}
	return Stored(d.WorkerAwayUntil)
}

// Scheduling says how a delegation differs from attached work of priority 0.
func Scheduling(d wire.Durability) string {
	var parts []string
	if d.Detached {
		parts = append(parts, "detached")
	}
	if d.Priority != 0 {
		parts = append(parts, "priority "+strconv.Itoa(int(d.Priority)))
	}
	return List(parts)
}

// ActiveHub says which of several hubs is active, and since when.
func ActiveHub(name string, since wire.Time) string {
	return Line(name) + " has been the active hub since " + since.UTC().Format(time.RFC3339)
}
