package worker

import (
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/jonboulle/clockwork"

	"inflight/internal/node/acp"
	"inflight/model/wire"
)

const (
	maxPlanSteps     = 50
	maxCurrencyBytes = 16
)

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
	clock   clockwork.Clock
	changed chan struct{} // holds one token once the urgency has risen

	mu       sync.Mutex
	unsent   urgency
	activity wire.Activity
	plan     []wire.PlanStep
	output   []byte
	ledger   ledger
	hold     *hold
	holdTime stopwatch
	denied   denials
}

func newProgress(clock clockwork.Clock) *progress {
	return &progress{clock: clock, changed: make(chan struct{}, 1)}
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
		p.activity.LastActivity = wire.At(p.clock.Now())
	}
	p.activity.Phase, p.activity.WaitingOn, p.hold = phase, "", nil
	p.raiseLocked(prompt)
}

// whereabouts completes "the deadline elapsed".
func (p *progress) whereabouts() string {
	p.mu.Lock()
	defer p.mu.Unlock()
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

// Update implements [acp.Listener].
func (p *progress) Update(u acp.Update) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := wire.At(p.clock.Now())
	p.activity.LastActivity = now
	p.raiseLocked(routine)
	switch u.Kind {
	case acp.Said:
		p.sayLocked(u.Text)
	case acp.ToolCalled, acp.ToolChanged:
		if _, changed := p.ledger.note(u.Tool, u.Kind == acp.ToolCalled, now); changed {
			p.raiseLocked(vital)
		}
		// What the agent says next is a new thought, and agents do not start it on a new line.
		if n := len(p.output); n > 0 && p.output[n-1] != '\n' {
			p.sayLocked("\n")
		}
	case acp.Planned:
		p.plan = boundedPlan(u.Plan)
	case acp.Spent:
		p.spendLocked(u.Usage)
	}
}

func (p *progress) sayLocked(text string) {
	const kept = wire.MaxOutputBytes
	if p.output = append(p.output, text[max(0, len(text)-kept):]...); len(p.output) > 2*kept {
		p.output = append(p.output[:0], p.output[len(p.output)-kept:]...)
	}
}

func (p *progress) spend(usage wire.Usage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spendLocked(usage)
}

// Agents count the tokens of their context or of their last model call, so the highest is the best figure.
func (p *progress) spendLocked(usage wire.Usage) {
	spent := &p.activity.Usage
	spent.Tokens = max(spent.Tokens, usage.Tokens)
	if usage.Cost > 0 {
		spent.Cost, spent.Currency = usage.Cost, shortened(usage.Currency, maxCurrencyBytes)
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
	tail := p.output[max(0, len(p.output)-wire.MaxOutputBytes):]
	for len(tail) > 0 && !utf8.RuneStart(tail[0]) {
		tail = tail[1:]
	}
	r := wire.Report{
		Attempt: attempt, Sent: wire.At(p.clock.Now()), Activity: p.activity,
		Progress: wire.Progress{Plan: p.plan, Output: string(tail), Ledger: p.ledger.entries(), LedgerCut: p.ledger.cut},
	}
	said := strings.TrimSpace(r.Output)
	r.Tool, r.Said = p.ledger.current(), wire.Headline(said[strings.LastIndexByte(said, '\n')+1:])
	if p.hold != nil {
		r.Phase, r.Hold = wire.PhaseHeld, &p.hold.Hold
	}
	return r
}
