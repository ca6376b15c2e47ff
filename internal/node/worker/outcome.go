package worker

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"inflight/internal/node/acp"
	"inflight/internal/text"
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
	status       wire.Status
	kind         wire.ErrorKind
	text         string // the error
	answer       string // all of a completed turn's, or what the agent had said so far
	droppedBytes int    // bytes of the answer that were dropped as it arrived

	cancelReason string // the hub's, which only the transcript needs
}

func endf(status wire.Status, format string, args ...any) ending {
	return ending{status: status, text: fmt.Sprintf(format, args...)}
}

func failed(kind wire.ErrorKind, cause string) ending {
	return ending{status: wire.Failed, kind: kind, text: string(kind) + ": " + cause}
}

// finished maps a turn to its ending. Only a turn that ended normally is completed.
func finished(turn acp.Turn, err error, denied denials) ending {
	e := ending{status: wire.Completed}
	switch {
	case turn.Failure != "":
		e = failed(turn.Failure, causeOf(turn, err))
		if denied.count > 0 { // Codex cancels its turn when it is denied
			e.text += "\n" + denied.String()
		}
	case err != nil:
		return failed(wire.ErrorAgent, err.Error())
	case turn.Silent && denied.count == 0:
		return failed(wire.ErrorModel, "the agent ended with an empty turn (0 output tokens); check its model, login and quota")
	}
	e.answer, e.droppedBytes = turn.Text, turn.TextBytes-len(turn.Text)
	if e.status != wire.Completed {
		return e
	}
	// Some agents end without a word when they are denied, and none knows that the worker's setting was the cause.
	if denied.count > 0 && (e.answer == "" || !denied.spokeSince || denied.needsSetting) {
		if e.droppedBytes > 0 {
			e.answer = denied.String() + "\n\n" + e.answer // the end is about to be cut
		} else {
			e.answer = strings.TrimPrefix(e.answer+"\n\n", "\n\n") + denied.String()
		}
	}
	e.answer = cmp.Or(e.answer, noResponse)
	return e
}

func causeOf(turn acp.Turn, err error) string {
	if refusal, ok := errors.AsType[*acp.Refusal](err); ok {
		return refusal.Cause()
	}
	if err != nil {
		return err.Error()
	}
	if turn.Failure == wire.ErrorModel { // the agent gives the cause as its last message
		return "a call to the model failed" + text.Prefixed(": ", shortened(strings.TrimSpace(turn.Text[strings.LastIndex(turn.Text, "\n\n")+1:]), maxInputBytes))
	}
	cause := map[wire.StopReason]string{
		wire.StopRefusal:         "the model declined to go on",
		wire.StopMaxTokens:       "the answer reached the model's limit on tokens",
		wire.StopMaxTurnRequests: "the turn reached the agent's limit on model calls",
		wire.StopCancelled:       "the agent cancelled its own turn",
	}[turn.StopReason]
	return fmt.Sprintf("%s (stop reason %s)", cmp.Or(cause, "the turn did not end normally"), cmp.Or(wire.Headline(string(turn.StopReason)), "not given"))
}

// result fits the ending to one frame.
func (e ending) result(attempt wire.Attempt) wire.Result {
	r := wire.Result{Attempt: attempt, Outcome: wire.Outcome{Status: e.status, ErrorKind: e.kind}}
	_, idBytes := fit(string(attempt.DelegationID), wire.MaxFrameBytes)
	room := wire.MaxFrameBytes - envelopeBytes - idBytes
	if e.text != "" {
		r.Error = new(capped(e.text, len(e.text), min(maxErrorBytes, room)))
		room -= maxErrorBytes
	}
	if e.status == wire.Completed || e.answer != "" && room > 0 {
		r.Result = new(capped(e.answer, len(e.answer)+e.droppedBytes, min(maxResultBytes, room)))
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
