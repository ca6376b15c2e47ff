package worker

import (
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/jonboulle/clockwork"

	"inflight/internal/config"
	"inflight/internal/node/acp"
	"inflight/internal/node/scribe"
	"inflight/internal/text"
	"inflight/internal/transcript/acpupdate"
	"inflight/model/wire"
)

const maxPlanSteps = 50

// urgency is how soon the hub should hear of what has changed since the last report.
type urgency int

const (
	nothingNew urgency = iota
	routine
	prompt // the phase or the hold
	vital  // the ledger, which is all that the hub will have if this process dies
)

// progress is the state of one delegation, from which each report is cut.
type progress struct {
	clock      clockwork.Clock
	changed    chan struct{}  // holds one token once the urgency has risen
	toolEnded  chan struct{}  // holds one token once a tool call has ended
	transcript *scribe.Scribe // is added to under the lock, so that it has the same order

	mu       sync.Mutex
	unsent   urgency
	activity wire.Activity
	plan     []wire.PlanStep
	output   tail
	message  acpupdate.MessageID // that the output ends with
	stderr   tail
	ledger   ledger

	loops     loopDetector
	allowance allowance

	activities  uint64     // counts the signs of life
	lastOther   [16]uint64 // hashes of the last updates of the kinds that are not read
	networkHint string
	dir         string // the agent's

	permissions  config.Permissions
	control      acp.Control
	opened       bool // control is known
	actedUnasked bool
	waiting      []*permissionRequest // oldest first; the connection bounds their number
	hold         *permissionRequest   // the first of them
	holdTime     stopwatch
	denied       denials

	inbox inbox
}

// tail keeps the end of a text.
type tail []byte

func (t *tail) add(text string) {
	const kept = wire.MaxOutputBytes
	if *t = append(*t, text[max(0, len(text)-kept):]...); len(*t) > 2*kept {
		*t = append((*t)[:0], (*t)[len(*t)-kept:]...)
	}
}

func (t tail) String() string {
	t = t[max(0, len(t)-wire.MaxOutputBytes):]
	for len(t) > 0 && !utf8.RuneStart(t[0]) {
		t = t[1:]
	}
	return string(t)
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return wire.Headline(text[strings.LastIndexByte(text, '\n')+1:])
}

func newProgress(clock clockwork.Clock) *progress {
	return &progress{clock: clock, changed: make(chan struct{}, 1), toolEnded: make(chan struct{}, 1), inbox: inbox{changed: make(chan struct{}, 1)}}
}

func (p *progress) raiseLocked(u urgency) {
	p.holdTime.runWhile(p.hold != nil, p.clock) // every change of the hold passes here
	if u > p.unsent {
		p.unsent = u
		notify(p.changed)
	}
}

func notify(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func (p *progress) urgency() urgency {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.unsent
}

func (p *progress) enter(phase wire.Phase) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.activity.Phase == wire.PhaseStopping {
		return
	}
	if p.ledger.ended = phase == wire.PhaseStopping; !p.ledger.ended { // being stopped is no sign of life
		p.activeLocked()
	}
	p.activity.Phase, p.activity.WaitingOn = phase, ""
	if phase == wire.PhaseStopping {
		p.withdrawLocked(func(*permissionRequest) bool { return true })
	}
	p.raiseLocked(prompt)
}

// whereabouts completes "the deadline elapsed".
func (p *progress) whereabouts() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	where := p.whereLocked()
	if p.hold != nil {
		return where
	}
	if state := p.activity.Processes; state != "" {
		where += " (its processes were " + string(state) + ")"
	}
	return where + p.cluesLocked(true)
}

// clues returns what to add to the text of a failure.
func (p *progress) clues(networkMayBeAtFault bool) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cluesLocked(networkMayBeAtFault)
}

func (p *progress) cluesLocked(networkMayBeAtFault bool) string {
	clues := text.Prefixed("\nThe end of its stderr:\n", strings.TrimSpace(p.stderr.String()))
	if networkMayBeAtFault {
		clues += text.Prefixed("\n", p.networkHint)
	}
	return clues
}

func (p *progress) whereLocked() string {
	switch tool := p.ledger.current(); {
	case p.hold != nil:
		return " while held for a decision on: " + wire.Headline(p.hold.Title)
	case p.activity.Phase == wire.PhasePlugins:
		return " while waiting for plugins " + p.activity.WaitingOn
	case p.activity.Phase != wire.PhaseWorking:
		return " before the agent was prompted"
	case tool != "":
		return " during: " + tool
	}
	return ""
}

// waitOn asks under the lock, so that an older answer cannot replace a newer one.
func (p *progress) waitOn(ask func() string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.activity.Phase != wire.PhasePlugins {
		return
	}
	if plugin := wire.Headline(ask()); plugin != "" && plugin != p.activity.WaitingOn {
		p.activity.WaitingOn = plugin
		p.raiseLocked(prompt)
	}
}

func boundedPlan(steps []wire.PlanStep) []wire.PlanStep {
	plan := make([]wire.PlanStep, 0, min(len(steps), maxPlanSteps))
	for i, step := range steps {
		if i == maxPlanSteps-1 && len(steps) > maxPlanSteps {
			return append(plan, wire.PlanStep{Text: fmt.Sprintf("… and %d more", len(steps)-i), Status: wire.StepPending})
		}
		step.Text = wire.Headline(step.Text)
		plan = append(plan, step)
	}
	return plan
}

// report returns the whole state, and counts it as sent.
func (p *progress) report(attempt wire.Attempt) wire.Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unsent = nothingNew
	r := wire.Report{
		Attempt: attempt, Sent: wire.At(p.clock.Now()), Activity: p.activity,
		Progress: wire.Progress{Plan: p.plan, Output: p.output.String(), Stderr: p.stderr.String(), Ledger: p.ledger.entries(), LedgerCut: p.ledger.cut},
	}
	r.Tool, r.Said, r.StderrLine, r.Denied = p.ledger.current(), lastLine(r.Output), lastLine(r.Stderr), p.denied.count
	if p.dir != "" {
		r.Workplace = wire.Workplace{Host: hostName(), Dir: p.dir}
	}
	r.Conversation = p.inbox.report()
	if p.opened {
		control := p.control
		control.Asks = control.Asks && !p.actedUnasked
		r.Supervision = supervision(p.permissions, control)
	}
	if p.hold != nil {
		r.Phase, r.Hold = wire.PhaseHeld, new(p.hold.Hold)
	}
	return r
}
