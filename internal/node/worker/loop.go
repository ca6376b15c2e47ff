package worker

import (
	"cmp"
	"fmt"
	"hash/crc64"
	"hash/maphash"
	"strings"

	"inflight/internal/rules/transcript/acpupdate"
	"inflight/model/wire"
)

// This file finds loops: calls that come round again with the same arguments and the same outcome.
// A different edit or a different output is progress, so edit-and-test rounds and polls are not loops.

const (
	longestCycle = 5 // calls
	loopRepeats  = 5
)

// trace gathers hashes of what a call was asked and what it gave, from all of its updates.
type trace struct {
	command, input, edits, text uint64
	printed                     uint64 // a running checksum, so how the output is cut into updates makes no difference
	counted                     bool   // the detector has had it
}

func (t *trace) merge(tool acpupdate.Tool) {
	replace := func(sum *uint64, text string) {
		if text != "" {
			*sum = maphash.String(hashSeed, text)
		}
	}
	replace(&t.command, tool.Command)
	replace(&t.input, tool.Input)
	replace(&t.text, tool.Text)
	if len(tool.Edits) > 0 {
		t.edits = 0
	}
	for _, edit := range tool.Edits {
		t.edits = maphash.Comparable(hashSeed, [4]string{fmt.Sprint(t.edits), edit.Path, wire.Text(edit.Before), edit.After})
	}
	t.printed = crc64.Update(t.printed, crc64.MakeTable(crc64.ECMA), []byte(tool.Printed))
}

// signature is equal for two calls that did the same and got the same.
type signature struct {
	kind                            wire.ToolKind
	title                           string
	arguments, edits, text, printed uint64
	status                          wire.StepStatus
	exitCode                        int
	unknown                         bool // it equals no other
}

func signatureOf(c *call) signature {
	t := c.trace
	// A command stands for all the arguments: a model words its description of one anew each time.
	s := signature{kind: c.Kind, title: c.Title, arguments: cmp.Or(t.command, t.input), edits: t.edits, text: t.text, printed: t.printed, status: c.Status}
	if c.ExitCode != nil {
		s.exitCode = *c.ExitCode
	}
	// Two edits of one file are not the same merely because the agent shows neither.
	s.unknown = c.Kind == wire.ToolEdit && t.input == 0 && t.edits == 0
	return s
}

// loopDetector follows the calls that have ended, in constant space.
type loopDetector struct {
	recent []signature          // newest first, at most longestCycle
	runs   [longestCycle]uint64 // runs[n-1] counts the latest calls that each equal the call n before it
}

// add returns the loop that the call is the latest part of, or the zero one.
func (d *loopDetector) add(s signature) wire.Loop {
	for i, earlier := range d.recent {
		d.runs[i]++
		if s != earlier || s.unknown {
			d.runs[i] = 0
		}
	}
	d.recent = append([]signature{s}, d.recent[:min(len(d.recent), longestCycle-1)]...)
	for i, run := range d.runs {
		if length := uint64(i + 1); run/length+1 >= loopRepeats {
			return wire.Loop{Calls: d.cycle(length, run), Repeats: run/length + 1}
		}
	}
	return wire.Loop{}
}

// cycle names the calls from the one that the loop began with, so that the text stays the same as it goes round.
func (d *loopDetector) cycle(length, run uint64) string {
	names := make([]string, length)
	for age, s := range d.recent[:length] {
		names[(run+length-1-uint64(age))%length] = wire.Headline(cmp.Or(s.title, string(s.kind)))
	}
	return wire.Headline(strings.Join(names, " → "))
}

// watchForLoopLocked takes news of a call that the ledger has had.
func (p *progress) watchForLoopLocked(c *call, tool acpupdate.Tool) {
	c.trace.merge(tool)
	// A call that we cut off ends unlike the others, and does not show that the loop is over.
	cutOff := p.activity.OverBudget || p.stoppingLocked()
	if c.over() && !c.trace.counted && !cutOff {
		c.trace.counted = true
		p.activity.Loop = p.loops.add(signatureOf(c))
	}
}
