package text

import (
	"cmp"

	"inflight/model/wire"
)

// Overlap says which file other work also changed, or returns "".
func Overlap(o wire.Overlap) string {
	if o == (wire.Overlap{}) {
		return ""
	}
	return cmp.Or(o.Path, "a file") + " was also changed by " + o.With.Label()
}
