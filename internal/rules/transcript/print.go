package transcript

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"inflight/internal/text"
	"inflight/model/wire"
)

var controlSequence = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")

// Readable returns a program's output as a terminal would leave it: without its colours, and with
// only the last state of a line that was rewritten. The result is not yet safe to show.
func Readable(output string) string {
	if !strings.ContainsAny(output, "\x1b\r") {
		return output
	}
	lines := strings.Split(controlSequence.ReplaceAllString(output, ""), "\n")
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		lines[i] = line[strings.LastIndexByte(line, '\r')+1:]
	}
	return strings.Join(lines, "\n")
}

// Printer writes a fold as plain text, safe for a terminal. It can be given the same fold again as
// that grows, and then writes only what is new. The zero Printer is ready.
type Printer struct {
	out     strings.Builder
	seen    wire.Seq
	open    map[*Block]*printed
	current *Block // the one written last
	midLine bool
}

// printed is how much of a block has been written.
type printed struct {
	headed, diffed bool
	holds          int
	text           string
	outcome        string
}

// Print returns the text that follows what it returned before. Unless final, it holds back a call
// that has not started, whose arguments are still arriving, and a program's unfinished line.
func (p *Printer) Print(f *Fold, final bool) string {
	if p.open == nil {
		p.open = map[*Block]*printed{}
	}
	p.out.Reset()
	for _, b := range f.Blocks {
		if b.Revision <= p.seen && !final {
			continue
		}
		if p.open[b] == nil {
			p.open[b] = &printed{}
		}
		p.block(b, p.open[b], final)
	}
	p.seen = f.Last
	if final {
		p.endLine()
	}
	return p.out.String()
}

// Forget bounds the memory of a reader that follows for hours. Once the fold is large it starts
// afresh, and a call that is still running comes back under a new heading.
func (p *Printer) Forget(f *Fold) {
	if f.Bytes > 2*wire.MaxTranscriptBytes {
		*f, p.open = Fold{Last: f.Last, dir: f.dir}, nil
	}
}

func (p *Printer) block(b *Block, done *printed, final bool) {
	switch b.Kind {
	case Called:
		p.call(b, done, final)
	case Stderr:
		p.output(b, done, final)
	case Planned:
		var steps strings.Builder
		for _, step := range b.Plan {
			steps.WriteString(map[wire.StepStatus]string{wire.StepCompleted: "[x] ", wire.StepInProgress: "[>] ", wire.StepFailed: "[!] ", wire.StepPending: "[ ] "}[step.Status])
			steps.WriteString(text.Line(step.Text) + "\n")
		}
		p.grown(b, done, steps.String(), func(s string) string { return s })
	default:
		if !done.headed {
			p.turnTo(b, done)
		}
		p.grown(b, done, b.Text(), func(s string) string { return s })
	}
}

func (p *Printer) call(b *Block, done *printed, final bool) {
	c := b.Call
	announced := c.Status == wire.StepPending && len(c.Holds) == 0 && !c.Unfinished && b.Text() == ""
	if announced && !final && (c.Command == "" && len(c.edits) == 0) {
		return
	}
	if !done.headed {
		p.turnTo(b, done)
		for _, field := range c.Input() {
			p.line(b, done, field.Name+": "+field.Value)
		}
	}
	if !done.diffed {
		for _, d := range c.Diffs() {
			done.diffed = true
			p.line(b, done, strings.TrimSuffix(d.Unified(), "\n"))
		}
	}
	for ; done.holds < len(c.Holds) && c.Holds[done.holds].Verdict != ""; done.holds++ {
		p.line(b, done, c.Holds[done.holds].String())
	}
	over := c.Over() || c.Unfinished
	p.output(b, done, final || over)
	outcome := c.Outcome(time.Time{})
	if c.Over() && !c.Failed() && c.ExitCode == nil && !c.Denied() && !c.Background {
		outcome = "completed" + text.Prefixed(" · ", outcome)
	}
	if c.Held() {
		outcome = "held, as request " + string(c.Holds[len(c.Holds)-1].Request)
	}
	if outcome != done.outcome && (over || final || c.Held()) {
		done.outcome = outcome
		p.line(b, done, "→ "+outcome)
	}
}

func (p *Printer) output(b *Block, done *printed, whole bool) {
	output := b.Text()
	if !whole {
		output = output[:strings.LastIndexByte(output, '\n')+1]
	}
	if !strings.HasPrefix(done.text, output) {
		p.grown(b, done, output, Readable)
	}
}

// grown writes what has been added to a text, or all of it if it was replaced.
func (p *Printer) grown(b *Block, done *printed, now string, prepare func(string) string) {
	added, extended := strings.CutPrefix(now, done.text)
	done.text = now
	if added == "" {
		return
	}
	p.turnTo(b, done)
	if !extended {
		p.endLine()
	}
	p.indented(prepare(added))
}

// turnTo writes a block's heading, unless it is the block that was written last.
func (p *Printer) turnTo(b *Block, done *printed) {
	if p.current == b {
		return
	}
	p.endLine()
	clock := "        "
	if !b.At.IsZero() {
		clock = b.At.Local().Format(time.TimeOnly)
	}
	p.out.WriteString(clock + " ")
	heading, rest, _ := strings.Cut(Heading(b), "\n")
	if done.headed {
		heading, rest = heading+" (continued)", ""
	}
	p.out.WriteString(text.Line(heading) + "\n")
	p.indented(rest)
	p.endLine()
	p.current, done.headed = b, true
}

// Heading names a block in plain words.
func Heading(b *Block) string {
	switch b.Kind {
	case Prompt:
		return cmp.Or(b.Label, "prompt"+text.Prefixed(" from ", text.Actor(b.By)))
	case Called:
		return strings.TrimSpace(string(b.Call.Kind) + " " + b.Call.Heading())
	case Ended:
		return "ended" + text.Prefixed(": ", string(b.Status))
	default:
		return map[Kind]string{Said: "agent", Thought: "thought", Planned: "plan", Stderr: "stderr", Notice: "notice", Cut: "cut"}[b.Kind]
	}
}

func (p *Printer) line(b *Block, done *printed, s string) {
	p.turnTo(b, done)
	p.endLine()
	p.indented(s + "\n")
}

// indented keeps remote text out of the margin, so that it cannot pass for a heading.
func (p *Printer) indented(s string) {
	for line := range strings.Lines(text.Block(s)) {
		if !p.midLine && line != "\n" {
			p.out.WriteString("         ")
		}
		p.out.WriteString(line)
		p.midLine = !strings.HasSuffix(line, "\n")
	}
}

func (p *Printer) endLine() {
	if p.midLine {
		p.out.WriteByte('\n')
	}
	p.midLine = false
}
