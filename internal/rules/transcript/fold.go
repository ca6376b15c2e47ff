// Package transcript turns a delegation's entries into what people read: its blocks and its diff.
// The screen, `inflight logs` and search all use the one [Fold].
//
// It promises that the same entries give the same blocks however they were paged, and that any
// entries at all can be folded, from any starting point. Texts in blocks are the source, and as
// unsafe as any remote text.
package transcript

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"inflight/internal/rules/transcript/acpupdate"
	"inflight/internal/text"
	"inflight/model/wire"
)

// Kind says which fields of a [Block] are set.
type Kind int

// The kinds of block.
const (
	Prompt  Kind = iota // Text and By; with Label, a later message, question or answer
	Said                // Text is Markdown
	Thought             // Text is Markdown
	Called              // Call
	Planned             // Plan
	Stderr              // Text
	Notice              // Text
	Cut                 // Text
	Ended               // Status and Text
)

// Block is one thing to show. Later entries may add to it.
type Block struct {
	Kind      Kind
	Seq       wire.Seq // of its first entry
	Revision  wire.Seq // of its latest
	At        time.Time
	By        wire.Actor
	Label     string // what a later Prompt is, such as a message or an answer, and from whom
	Call      *Call
	Plan      []wire.PlanStep
	SameSteps bool // Plan is the one before it, further on
	Status    wire.Status

	text strings.Builder
}

// Text returns the block's text. For a call it is the output.
func (b *Block) Text() string {
	if b.Call != nil {
		return b.Call.output()
	}
	return b.text.String()
}

// Fold is a transcript so far. The zero Fold is empty.
type Fold struct {
	Blocks  []*Block
	Last    wire.Seq // the latest entry
	Changed wire.Seq // the latest entry that may have altered [Fold.Changes]
	Bytes   int      // of the entries' texts

	entry     wire.Entry // being added
	dir       string
	speaking  *Block // the message or thought that the next chunk may continue
	message   acpupdate.MessageID
	callEnded bool // since the last chunk, so the next starts another message unless its id says otherwise
	calls     map[acpupdate.ToolID]*Block
	asking    map[wire.RequestID]*Block
	question  map[wire.RequestID]bool // those that wait for an answer
	setup     *Block
	plan      []wire.PlanStep
	parts     strings.Builder
	partsSeen int
	worktree  worktree
	wasCut    bool
	closed    bool
	cutCount  uint64 // in the latest cut
}

// Add folds entries in. One that it already has is ignored.
func (f *Fold) Add(entries ...wire.Entry) {
	if f.calls == nil {
		f.question = map[wire.RequestID]bool{}
		f.calls, f.asking = map[acpupdate.ToolID]*Block{}, map[wire.RequestID]*Block{}
	}
	for _, e := range entries {
		if e.Seq <= f.Last {
			continue
		}
		f.Last, f.Bytes = e.Seq, f.Bytes+len(e.Text)+len(e.Update)
		if whole, ok := f.join(e); ok {
			f.entry = whole
			f.apply(whole)
		}
	}
}

// join puts an entry that came in parts together again. One that lost a part to a cut is dropped.
func (f *Fold) join(e wire.Entry) (whole wire.Entry, ok bool) {
	if e.Kind != wire.EntryPart || e.Part != f.partsSeen+1 {
		f.parts.Reset()
		f.partsSeen = 0
	}
	if e.Kind != wire.EntryPart || e.Part != f.partsSeen+1 {
		return e, e.Kind != wire.EntryPart
	}
	f.parts.WriteString(e.Text)
	f.partsSeen++
	if e.Part < e.Parts {
		return whole, false
	}
	err := wire.Unmarshal([]byte(f.parts.String()), &whole)
	f.parts.Reset()
	f.partsSeen, whole.Seq = 0, e.Seq
	return whole, err == nil
}

func (f *Fold) apply(e wire.Entry) {
	switch e.Kind {
	case wire.EntryPrompt:
		f.begin(Prompt, e.Text).By = e.Actor
		if e.Version > wire.TranscriptVersion {
			f.aside(Notice, fmt.Sprintf("This transcript is in format %d, and this inflight reads format %d, so parts may be missing; upgrade it.", e.Version, wire.TranscriptVersion))
		}
	case wire.EntryMessage:
		f.hearMessage(e)
	case wire.EntryQuestion:
		f.begin(Prompt, e.Text).Label = "question from the agent"
		f.question[e.Request] = true
	case wire.EntrySession:
		f.dir = e.Path
	case wire.EntryUpdate:
		f.update(acpupdate.Parse(updateOf(e)))
	case wire.EntryPermission:
		f.ask(e)
	case wire.EntryDecision:
		if !f.answer(e) {
			f.decide(e)
		}
	case wire.EntrySetup:
		f.runSetup(e)
	case wire.EntryStderr:
		f.stderr(e.Text)
	case wire.EntryNotice:
		f.aside(Notice, e.Text)
	case wire.EntryWorktree, wire.EntryFile, wire.EntryCommit:
		f.followWorktree(e)
	case wire.EntryCut:
		f.cut(e.Count)
	case wire.EntryEnd:
		f.begin(Ended, e.Text).Status = e.Status
		f.interruptCalls()
	case wire.EntryPart:
	}
}

func updateOf(e wire.Entry) wire.Raw {
	if e.Update == nil {
		return wire.Raw(e.Text)
	}
	return e.Update
}

// aside adds a block that does not interrupt what the agent is saying.
func (f *Fold) aside(kind Kind, s string) *Block {
	b := &Block{Kind: kind, Seq: f.entry.Seq, Revision: f.entry.Seq, At: f.entry.At.Time}
	b.text.WriteString(s)
	f.Blocks = append(f.Blocks, b)
	return b
}

func (f *Fold) begin(kind Kind, s string) *Block {
	f.speaking = nil
	return f.aside(kind, s)
}

func (f *Fold) touch(b *Block) *Block {
	b.Revision = f.entry.Seq
	return b
}

// latest returns the last block if it is of this kind.
func (f *Fold) latest(kind Kind) *Block {
	if n := len(f.Blocks); n > 0 && f.Blocks[n-1].Kind == kind {
		return f.Blocks[n-1]
	}
	return nil
}

func (f *Fold) update(u acpupdate.Update) {
	switch u.Kind {
	case acpupdate.Said:
		f.speak(Said, u)
	case acpupdate.Thought:
		f.speak(Thought, u)
	case acpupdate.ToolCalled, acpupdate.ToolChanged:
		f.followCall(u)
	case acpupdate.Planned:
		f.replan(u.Plan)
	case acpupdate.ModeChanged:
		f.aside(Notice, "The agent's mode is now "+string(u.Mode)+".")
	default: // the row shows the rest
	}
}

// replan adds nothing for a plan that has not changed, which agents send again at every step.
func (f *Fold) replan(steps []wire.PlanStep) {
	if slices.Equal(steps, f.plan) {
		return
	}
	same := slices.EqualFunc(steps, f.plan, func(a, b wire.PlanStep) bool { return a.Text == b.Text })
	b := f.latest(Planned)
	if b == nil {
		b = f.begin(Planned, "")
		b.SameSteps = true
	}
	f.touch(b).Plan, b.SameSteps, f.plan = steps, b.SameSteps && same, steps
}

func (f *Fold) speak(kind Kind, u acpupdate.Update) {
	another := f.callEnded
	if u.Message != "" && f.message != "" {
		another = u.Message != f.message
	}
	if f.speaking == nil || f.speaking.Kind != kind || another {
		if strings.TrimSpace(u.Text) == "" {
			return
		}
		f.speaking, f.message = f.begin(kind, ""), ""
	}
	f.message, f.callEnded = cmp.Or(u.Message, f.message), false
	f.touch(f.speaking).text.WriteString(u.Text)
}

func (f *Fold) stderr(s string) {
	if b := f.latest(Stderr); b != nil {
		f.touch(b).text.WriteString(s)
	} else if strings.TrimSpace(s) != "" {
		f.aside(Stderr, s)
	}
}

// cut leaves the calls that were running without an outcome: it may have been among what was cut.
func (f *Fold) cut(count uint64) {
	b := f.latest(Cut)
	if b == nil {
		b, f.cutCount = f.begin(Cut, ""), 0
	}
	f.cutCount, f.wasCut, f.worktree.whole = f.cutCount+count, true, false
	noun := "entries were"
	if f.cutCount == 1 {
		noun = "entry was"
	}
	f.Changed = f.entry.Seq
	f.touch(b).text.Reset()
	fmt.Fprintf(&b.text, "%s %s cut here; a long transcript keeps its start and its end", text.Count(f.cutCount), noun)
	f.interruptCalls()
}
