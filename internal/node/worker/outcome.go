package worker

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"inflight/internal/node/acp"
	"inflight/model/wire"
)

// Caps on a result's texts, in bytes as they are sent.
const (
	maxResultBytes = acp.MaxTextBytes
	maxErrorBytes  = 64 << 10
	envelopeBytes  = 256 // of a result's frame, beside its text and its id
)

const noResponse = "_(no response)_"

// ending is an outcome before it is fitted to a frame.
type ending struct {
	status wire.Status
	kind   wire.ErrorKind
	text   string // the result when completed, else the error
	unkept int    // bytes of the text that were dropped as it arrived
}

func endf(status wire.Status, format string, args ...any) ending {
	return ending{status: status, text: fmt.Sprintf(format, args...)}
}

// finished maps a turn to its ending. Whatever the stop reason, a turn that was not silent completed.
func finished(turn acp.Turn, denied denials) ending {
	e := ending{status: wire.Completed, text: turn.Text, unkept: turn.TextBytes - len(turn.Text)}
	// Some agents end without a word when they are denied, and none knows why nobody was asked.
	if denied.count > 0 && (e.text == "" || denied.unanswerable) {
		if e.unkept > 0 {
			e.text = denied.String() + "\n\n" + e.text // the end is about to be cut
		} else {
			e.text = strings.TrimPrefix(e.text+"\n\n", "\n\n") + denied.String()
		}
	} else if turn.Silent {
		return endf(wire.Failed, "the agent ended with an empty turn (0 output tokens); check its model, login and quota")
	}
	e.text = cmp.Or(e.text, noResponse)
	return e
}

// result fits the ending to one frame.
func (e ending) result(attempt wire.Attempt) wire.Result {
	r := wire.Result{Attempt: attempt, Outcome: wire.Outcome{Status: e.status, ErrorKind: e.kind}}
	_, idBytes := fit(string(attempt.DelegationID), wire.MaxFrameBytes)
	room := wire.MaxFrameBytes - envelopeBytes - idBytes
	switch {
	case e.status == wire.Completed:
		r.Result = new(capped(e.text, len(e.text)+e.unkept, min(maxResultBytes, room)))
	case e.text != "":
		r.Error = new(capped(e.text, len(e.text), min(maxErrorBytes, room)))
	}
	return r
}

// capped returns text, which is the head of total bytes, within limit bytes once escaped.
func capped(text string, total, limit int) string {
	if head, _ := fit(text, limit); len(head) == total {
		return text
	}
	marker := fmt.Sprintf("\n...[truncated by worker: %d bytes total exceeded the transport budget]", total)
	marker, markerBytes := fit(marker, limit)
	head, _ := fit(text, limit-markerBytes)
	return head + marker
}

// shortened is capped for a text on screen. It returns a copy, so that no report keeps a long text alive.
func shortened(text string, limit int) string {
	if head, _ := fit(text, limit); len(head) == len(text) {
		return strings.Clone(text)
	}
	head, _ := fit(text, limit-len("…"))
	return head + "…"
}

// fit returns the longest head of text that [wire.Marshal] writes in limit bytes, and that size.
func fit(text string, limit int) (head string, size int) {
	for i, r := range text {
		width := utf8.RuneLen(r) // an invalid byte is sent as U+FFFD
		switch {
		case r == '"', r == '\\', r == '\b', r == '\f', r == '\n', r == '\r', r == '\t':
			width = 2
		case r < ' ':
			width = 6
		}
		if size+width > limit {
			return text[:i], size
		}
		size += width
	}
	return text, size
}
