package hub

import (
	"cmp"
	"slices"
	"strings"

	"inflight/model/wire"
)

// Bounds on what a peer can make the hub hold. Escaping can make text six times longer, and even
// so each record fits a frame. docs/reference/limits.md lists them with their policies.
const (
	maxIDBytes      = 1024
	maxNameBytes    = 256
	maxWordBytes    = 64
	maxLabels       = 64
	maxLabelBytes   = 8 << 10 // all keys and values together
	maxFeatures     = 32
	maxReasonBytes  = 1024
	maxMessageBytes = 4096
	maxNumber       = 1 << 53 // exact in JavaScript and in SQLite

	maxListed       = 16384 // in each list of an x/reattach
	maxCordons      = 4096
	maxNotesOfAKind = 200
	maxRefusalNotes = 100 // a second
	maxQueries      = 4   // for each connection
	smallQueueBytes = 64 << 10
)

func checkLength[T ~string](field string, value T, limit int) *wire.Error {
	if len(value) > limit {
		return invalid("%s is %d bytes, over the limit of %d", field, len(value), limit)
	}
	return nil
}

func checkName[T ~string](field string, value T) *wire.Error {
	return checkLength(field, value, maxNameBytes)
}

func checkRef(field string, ref wire.Ref) *wire.Error {
	if len(ref.Boot) > maxWordBytes || len(ref.ID) > maxIDBytes || ref.Admission > maxNumber {
		return invalid("%s cannot name a delegation: its boot, id or admission is too large", field)
	}
	return nil
}

func checkLabels(field string, labels wire.Labels) *wire.Error {
	size := 0
	for key, value := range labels {
		size += len(key) + len(value)
	}
	if len(labels) > maxLabels || size > maxLabelBytes {
		return invalid("%s has %d entries and %d bytes; the limits are %d and %d", field, len(labels), size, maxLabels, maxLabelBytes)
	}
	return nil
}

func checkTarget(target wire.Target) *wire.Error {
	return cmp.Or(checkLength("target.name", *cmp.Or(target.Name, new(wire.AgentName)), maxIDBytes), checkLabels("target.labels", target.Labels))
}

func boundFeatures(features []wire.Feature) []wire.Feature {
	return clipAll(features, maxFeatures, maxWordBytes)
}

// clip cuts text to limit, as a copy so that the rest can be freed.
func clip[T ~string](text T, limit int) T {
	if len(text) <= limit {
		return text
	}
	return T(wire.Clip(string(text), limit-len("…")) + "…")
}

// clipAll cuts a list, and in place each text in it.
func clipAll[T ~string](texts []T, count, limit int) []T {
	texts = first(texts, count)
	for i := range texts {
		texts[i] = clip(texts[i], limit)
	}
	return texts
}

// first returns at most count items, as a copy if that leaves any out.
func first[T any](items []T, count int) []T {
	if len(items) <= count {
		return items
	}
	return slices.Clone(items[:count])
}

// tail returns the last limit bytes of text.
func tail(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.Clone(strings.ToValidUTF8(text[len(text)-limit:], ""))
}

func (h *Hub) excerpt(text string) string {
	return wire.Truncate(text, h.config().MaxEventExcerptBytes)
}

// halve drops the second half of a list, and reports whether it had anything to drop.
func halve[T any](items *[]T) bool {
	had := len(*items) > 0
	*items = (*items)[:len(*items)/2]
	return had
}

// encodeFitting encodes an answer, calling shrink until it fits a frame or shrink gives up.
func encodeFitting[R any](id wire.CallID, result *R, shrink func() bool) ([]byte, *wire.Error) {
	for {
		if frame, refusal := encodeReply(id, result); refusal == nil || !shrink() {
			return frame, refusal
		}
	}
}
