// Package transcriptview lays a transcript and its diff out as content for a widget.Pager.
// It cuts long texts into pieces, so that only what is in view is ever wrapped or coloured.
package transcriptview

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"inflight/internal/rules/transcript"
	"inflight/internal/text"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/describe"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/markdown"
	"inflight/ui/internal/widget"
)

const (
	clockWidth  = len("15:04:05  ")
	roomToClock = 60  // in a narrower page the times are left out
	proseWidth  = 120 // longer lines are hard to read

	// What a folded block shows.
	foldedPrompt = 12
	foldedOutput = 5
	foldedStderr = 2
	foldedDiff   = 14
	foldedInput  = 3
)

// View is a transcript's blocks.
type View struct {
	Now time.Time // for the calls that are running

	fold     *transcript.Fold
	unfolded bool
	layouts  map[*transcript.Block]*layout
}

// layout is a block's pieces as of one revision.
type layout struct {
	revision wire.Seq
	outcome  string // of a call: it changes with the time
	pieces   []*widget.Piece

	// Markdown only grows, so the pieces before its last cut are final, and a long message is not read again for each chunk.
	lastCut     markdownCut
	finalPieces int
}

// Show sets what is shown. It is cheap when nothing changes.
func (v *View) Show(fold *transcript.Fold, unfolded bool) {
	if fold != v.fold || unfolded != v.unfolded {
		v.fold, v.unfolded, v.layouts = fold, unfolded, map[*transcript.Block]*layout{}
	}
}

// Len implements [widget.Content].
func (v *View) Len() int {
	if v.fold == nil {
		return 0
	}
	return len(v.fold.Blocks)
}

// Pieces implements [widget.Content].
func (v *View) Pieces(item int) []*widget.Piece {
	block, outcome := v.fold.Blocks[item], ""
	old := v.layouts[block]
	if call := block.Call; call != nil && !call.Over() {
		outcome = call.Outcome(v.Now)
	}
	if old != nil && old.revision == block.Revision && old.outcome == outcome {
		return old.pieces
	}
	b := builder{View: v, block: block, old: cmp.Or(old, &layout{})}
	b.layout = &layout{revision: block.Revision, outcome: outcome}
	if item > 0 && (!isAside(block) || !isAside(v.fold.Blocks[item-1])) {
		b.gap()
	}
	b.build()
	v.layouts[block] = b.layout
	return b.pieces
}

// isAside holds for the worker's own remarks, which need no gap between them.
func isAside(b *transcript.Block) bool {
	return b.Kind == transcript.Notice || b.Kind == transcript.Stderr
}

// builder makes the pieces of one block.
type builder struct {
	*View
	*layout
	block *transcript.Block
	old   *layout // of an earlier revision, or empty
	begun bool
}

func (b *builder) gap() {
	b.pieces = append(b.pieces, &widget.Piece{Layout: func(int) []draw.Line { return nil }})
}

// add makes a piece. The block's first has the time in its margin.
func (b *builder) add(source string, lay func(width int) []draw.Line) {
	first, at := !b.begun, b.block.At
	b.begun = true
	b.pieces = append(b.pieces, &widget.Piece{Source: source, Layout: func(width int) []draw.Line {
		if width < roomToClock {
			return lay(width)
		}
		lines := draw.Indent(draw.Styled(theme.Plain, draw.Pad("", clockWidth)), lay(width-clockWidth))
		if first && len(lines) > 0 && !at.IsZero() {
			lines[0][0] = draw.Span{Style: theme.Muted, Text: draw.Pad(widget.ClockTime(at), clockWidth)}
		}
		return lines
	}})
}

// line adds one line of spans, which wraps under its lead.
func (b *builder) line(lead, content draw.Line) {
	b.add(content.String(), func(width int) []draw.Line { return draw.Flow(lead, lead.Blank(), content, width) })
}

func (b *builder) build() {
	block := b.block
	switch block.Kind {
	case transcript.Prompt:
		bar := draw.Styled(theme.Accent, "▌ ")
		b.line(bar, draw.Styled(theme.Accent|theme.Bold, text.Line(cmp.Or(block.Label, text.Actor(block.By)))))
		b.head(bar, bar, theme.Plain, block.Text(), foldedPrompt)
	case transcript.Said:
		b.markdown(theme.Plain)
	case transcript.Thought:
		b.markdown(theme.Muted)
	case transcript.Called:
		b.call()
	case transcript.Planned:
		b.plan()
	case transcript.Stderr:
		b.tail(draw.Styled(theme.Warn, "stderr ").Add(theme.Border, "│ "), theme.Muted, foldedStderr)
	case transcript.Notice:
		lead := draw.Styled(theme.Muted, "· ")
		b.head(lead, lead.Blank(), theme.Muted, block.Text(), foldedPrompt)
	case transcript.Cut:
		b.line(draw.Styled(theme.Warn|theme.Bold, "… "), draw.Styled(theme.Warn, widget.Sentence(block.Text())))
	case transcript.Ended:
		badge := describe.StateBadge(wire.State(block.Status))
		b.line(nil, draw.Styled(badge.Style|theme.Bold, badge.Label))
		lead := draw.Styled(theme.Plain, "  ")
		b.head(lead, lead, theme.Plain, block.Text(), foldedPrompt)
	}
	if !b.begun {
		b.line(nil, nil)
	}
}

// plan folds one that was shown before to how far it has come.
func (b *builder) plan() {
	steps := b.block.Plan
	if b.block.SameSteps && !b.unfolded {
		done, current := 0, ""
		for _, step := range steps {
			if step.Status == wire.StepCompleted {
				done++
			} else if step.Status == wire.StepInProgress && current == "" {
				current = wire.Headline(step.Text)
			}
		}
		b.line(nil, draw.Styled(theme.Muted, fmt.Sprintf("Plan: %d of %d done%s", done, len(steps), text.Prefixed(" › ", current))))
		return
	}
	b.line(nil, draw.Styled(theme.Bold, "Plan"))
	for _, step := range steps {
		badge := describe.StepBadge(step.Status)
		b.line(draw.Styled(badge.Style, badge.Label+" "), draw.Styled(theme.Plain, wire.Clip(step.Text, pieceBytes)))
	}
}

func (b *builder) markdown(style theme.Style) {
	if b.old.lastCut.at > 0 {
		b.pieces, b.begun = b.old.pieces[:b.old.finalPieces], true
	}
	for _, part := range splitMarkdown(b.block.Text(), b.old.lastCut) {
		b.lastCut, b.finalPieces = part.markdownCut, len(b.pieces)
		if part.afterGap {
			b.gap()
		}
		b.add(part.source, func(width int) []draw.Line { return markdown.Lines(part.source, style, min(width, proseWidth)) })
	}
}

// head adds plain text, or only its first lines while folded.
func (b *builder) head(lead, hang draw.Line, style theme.Style, s string, limit int) {
	s = strings.TrimRight(s, " \r\n")
	hidden := ""
	if !b.unfolded {
		s, hidden = firstLines(s, limit)
	}
	for i, part := range splitText(s) {
		start := lead
		if i > 0 {
			start = hang
		}
		b.add(part, func(width int) []draw.Line { return draw.Flow(start, hang, draw.Styled(style, part), width) })
	}
	if hidden != "" {
		b.line(hang, draw.Styled(theme.Muted, "… "+hidden))
	}
}

// tail adds a program's output, or only its last lines while folded.
func (b *builder) tail(lead draw.Line, style theme.Style, limit int) {
	s := strings.TrimRight(b.block.Text(), " \r\n")
	hidden := ""
	if !b.unfolded {
		s, hidden = lastLines(s, limit)
	}
	hang := draw.Styled(theme.Border, draw.Pad("", lead.Width()-2)+"│ ")
	if hidden != "" {
		b.line(lead, draw.Styled(theme.Muted, "… "+hidden))
		lead = hang
	}
	for _, part := range splitText(s) {
		start := lead
		b.add(part, func(width int) []draw.Line {
			return draw.Flow(start, hang, draw.Styled(style, transcript.Readable(part)), width)
		})
		lead = hang
	}
}
