package acp

import (
	"strings"
	"unicode"

	"inflight/internal/rules/transcript/acpupdate"
	"inflight/model/wire"
)

// MaxTextBytes is how much of an answer is kept.
const MaxTextBytes = 512 << 10

// answer gathers what a turn's updates say about its result. What the agent says between tool
// calls is commentary, so text after a call replaces the text before it.
type answer struct {
	head     []byte // the first MaxTextBytes
	size     int
	trimmed  int // size, less the white space at the end
	newlines int // in that white space
	message  acpupdate.MessageID

	usedTools   bool
	toolEnded   bool // since the last text
	modelFailed bool
	peakContext uint64
}

func (a *answer) follow(u acpupdate.Update) {
	switch u.Kind {
	case acpupdate.ToolCalled, acpupdate.ToolChanged:
		a.usedTools, a.toolEnded = true, a.toolEnded || u.Tool.Over()
	case acpupdate.Spent:
		a.peakContext = max(a.peakContext, u.Context.Used)
	case acpupdate.Said:
		if u.Restarts {
			a.forget()
		}
		a.say(u.Message, u.Text)
	}
	if u.Health != acpupdate.HealthUnsaid {
		a.modelFailed = u.Health == acpupdate.ModelFailed
	}
}

func (a *answer) say(message acpupdate.MessageID, text string) {
	continued := message != "" && message == a.message
	switch {
	case a.toolEnded && !continued && strings.TrimSpace(text) == "":
		return // it must not replace an answer
	case a.toolEnded && !continued:
		a.forget()
	case message != a.message && a.trimmed > 0:
		a.write(strings.Repeat("\n", max(0, 2-a.newlines)))
	}
	a.message, a.toolEnded = message, false
	a.write(text)
}

func (a *answer) forget() { a.head, a.size, a.trimmed, a.newlines = a.head[:0], 0, 0, 0 }

func (a *answer) write(text string) {
	if len(a.head) == a.size {
		a.head = append(a.head, wire.Clip(text, MaxTextBytes-a.size)...)
	}
	solid := len(strings.TrimRightFunc(text, unicode.IsSpace))
	if solid > 0 {
		a.trimmed, a.newlines = a.size+solid, 0
	}
	a.size, a.newlines = a.size+len(text), a.newlines+strings.Count(text[solid:], "\n")
}

func (a answer) turn() Turn {
	return Turn{Text: string(a.head[:min(a.trimmed, len(a.head))]), TextBytes: a.trimmed}
}
