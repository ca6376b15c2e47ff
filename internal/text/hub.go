package text

import (
	"time"

	"inflight/model/wire"
)

// ActiveHub says which of several hubs is active, and since when.
func ActiveHub(name string, since wire.Time) string {
	return Line(name) + " has been the active hub since " + since.UTC().Format(time.RFC3339)
}
