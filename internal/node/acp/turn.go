package acp

import (
	"strings"
	"unicode"

	"inflight/model/wire"
)

// MaxTextBytes is how much of an answer is kept.
const MaxTextBytes = 512 << 10

// Turn is how a prompt ended.
type Turn struct {
	// Text is what the agent said after its last tool call ended, right-trimmed, up to MaxTextBytes.
	Text      string
	TextBytes int    // of the whole text
	Tokens    uint64 // zero when the agent did not say
	// Silent means that the agent did nothing and says that its model wrote nothing, which is how
	// a failed model call often looks.
	Silent bool
}

type turnEnd struct {
	StopReason string
	Usage      struct {
		OutputTokens *uint64
		TotalTokens  uint64
	}
}

// answer gathers a turn's text.
type answer struct {
	head      []byte
	size      int
	trimmed   int // size, less the white space at the end
	usedTools bool
}

func (a *answer) follow(u Update) {
	switch u.Kind {
	case ToolCalled:
		a.usedTools = true
	case ToolChanged:
		if u.Tool.Over() {
			*a = answer{head: a.head[:0]}
		}
		a.usedTools = true
	case Said:
		if len(a.head) == a.size {
			a.head = append(a.head, wire.Clip(u.Text, MaxTextBytes-a.size)...)
		}
		if solid := len(strings.TrimRightFunc(u.Text, unicode.IsSpace)); solid > 0 {
			a.trimmed = a.size + solid
		}
		a.size += len(u.Text)
	}
}

func (a answer) turn(end turnEnd) Turn {
	output := end.Usage.OutputTokens
	return Turn{
		Text: string(a.head[:min(a.trimmed, len(a.head))]), TextBytes: a.trimmed, Tokens: end.Usage.TotalTokens,
		Silent: a.trimmed == 0 && !a.usedTools && end.StopReason == "end_turn" && output != nil && *output == 0,
	}
}
