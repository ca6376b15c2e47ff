// Package hold fits a permission request to a frame, and lays it out for an operator. It promises
// that a request from which anything was cut is marked as cut.
package hold

import (
	"slices"
	"strings"

	"inflight/model/wire"
)

// MaxBytes bounds the command, diff, text and fields of a request together, as JSON.
const MaxBytes = 128 << 10

const (
	maxFields    = 200
	maxNameBytes = 200
)

// Fit cuts the longest parts of h until it is within [MaxBytes]. It does not change what h points to.
func Fit(h *wire.Hold) {
	h.Cut = h.Cut || len(h.Fields) > maxFields
	h.Fields = slices.Clone(h.Fields[:min(len(h.Fields), maxFields)])
	clip := func(text *string, limit int) {
		if len(*text) > limit {
			*text, h.Cut = strings.Clone(wire.Clip(*text, limit)), true
		}
	}
	for limit := MaxBytes; ; limit = limit * 7 / 8 {
		clip(&h.Command, limit)
		clip(&h.Diff, limit)
		clip(&h.Text, limit)
		size := len(h.Command) + len(h.Diff) + len(h.Text)
		for i := range h.Fields {
			clip(&h.Fields[i].Name, min(limit, maxNameBytes))
			clip(&h.Fields[i].Value, limit)
			size += len(h.Fields[i].Value)
		}
		if size <= MaxBytes && encodedSize(h) <= MaxBytes {
			return
		}
	}
}

func encodedSize(h *wire.Hold) int {
	encoded, _ := wire.Marshal(wire.Hold{Command: h.Command, Diff: h.Diff, Text: h.Text, Fields: h.Fields}) // strings always encode
	return len(encoded)
}
