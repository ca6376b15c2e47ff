package transcriptview

import (
	"slices"
	"strings"

	"inflight/internal/rules/transcript"
	"inflight/internal/rules/transcript/diff"
	"inflight/internal/text"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/diffview"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/syntax"
)

var indent = draw.Styled(theme.Plain, "  ")

func (b *builder) call() {
	c := b.block.Call
	b.heading(c)
	for _, field := range c.Input() {
		lead := draw.Styled(theme.Muted, "  "+text.Line(wire.Clip(field.Name, 24))+": ")
		b.head(lead, lead.Blank(), theme.Muted, field.Value, foldedInput)
	}
	for _, file := range c.Diffs() {
		if len(c.Diffs()) > 1 || !strings.Contains(c.Heading(), file.Path()) {
			b.line(indent, diffview.Title(file))
		}
		b.hunks(file)
	}
	for _, hold := range c.Holds {
		if hold.Request != "" || hold.Verdict != wire.VerdictApproved || b.unfolded { // under "allow" every call would say it
			b.line(draw.Styled(theme.Held, "  ◆ "), draw.Styled(holdStyle(hold), text.Line(hold.String())))
		}
	}
	style := theme.Muted
	if c.Failed() {
		style = theme.Plain
	}
	if b.unfolded || c.Failed() || len(c.Diffs()) == 0 { // what an edit returns adds nothing to its diff
		b.tail(draw.Styled(theme.Border, "  │ "), style, foldedOutput)
	}
}

// holdStyle lets an approval, which is routine, recede.
func holdStyle(hold *transcript.Hold) theme.Style {
	if hold.Verdict == wire.VerdictApproved {
		return theme.Muted
	}
	return theme.Held
}

func callMark(c *transcript.Call) (glyph string, style theme.Style) {
	switch {
	case c.Held():
		return "◆", theme.Held
	case c.Denied(), c.Failed():
		return "✗", theme.Bad
	case c.Unfinished:
		return "?", theme.Warn
	case exitUnknown(c):
		return "?", theme.Muted
	case c.Over() && !c.Background:
		return "✓", theme.Good
	}
	return "●", theme.Active
}

// exitUnknown holds for a command that ended with no word on how. As in the ledger, it gets no tick.
func exitUnknown(c *transcript.Call) bool {
	return !c.Background && !c.Denied() && text.ExitUnknown(wire.LedgerEntry{ToolCall: wire.ToolCall{Kind: c.Kind}, Status: c.Status, ExitCode: c.ExitCode})
}

// heading shows a command's first line with the outcome, and any others under it.
func (b *builder) heading(c *transcript.Call) {
	glyph, style := callMark(c)
	whole := strings.TrimSpace(c.Heading())
	first, _, _ := strings.Cut(wire.Clip(whole, pieceBytes), "\n")
	line := draw.Styled(theme.Bold, first)
	switch {
	case c.Kind == "setup":
		line = slices.Concat(draw.Styled(theme.Muted, "setup $ "), syntax.Lines("sh", first)[0])
	case c.Command != "" || c.Kind == wire.ToolExecute:
		line = slices.Concat(draw.Styled(theme.Muted, "$ "), syntax.Lines("sh", first)[0])
	case len(c.Diffs()) == 1 && strings.Contains(first, c.Diffs()[0].Path()):
		line = append(line, diffview.Counts(diff.Counts(c.Diffs()...))...)
	}
	if c.Command == "" && c.Kind != "" && c.Kind != wire.ToolExecute && c.Kind != wire.ToolOther && !strings.Contains(first, " ") {
		line = slices.Concat(draw.Styled(theme.Muted, text.Line(string(c.Kind))+" "), line) // some agents' title is only a path
	}
	outcomeStyle := style
	if style == theme.Good {
		outcomeStyle = theme.Muted
	}
	outcome := c.Outcome(b.Now)
	if exitUnknown(c) {
		outcome = text.Joined(" · ", "exit code not reported", outcome)
	}
	outcome = strings.ReplaceAll(outcome, " ", "\u00a0") // with spaces that do not break, it wraps as a whole
	b.line(draw.Styled(style|theme.Bold, glyph+" "), line.Add(outcomeStyle, text.Prefixed("  ", outcome)))
	lead := draw.Styled(theme.Plain, "    ")
	b.head(lead, lead, theme.Plain, strings.TrimPrefix(whole[len(first):], "\n"), foldedInput)
}

func (b *builder) hunks(file diff.File) {
	rows := diffview.Rows(file, false)
	hidden := 0
	if !b.unfolded && len(rows) > foldedDiff+1 {
		rows, hidden = rows[:foldedDiff], len(rows)-foldedDiff
	}
	for _, piece := range rowPieces(rows, indent) {
		b.add(piece.Source, piece.Layout)
	}
	if hidden > 0 {
		b.line(indent, draw.Styled(theme.Muted, "… "+text.Plural(hidden, "more line")))
	}
}
