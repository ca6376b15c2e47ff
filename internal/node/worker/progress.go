package worker

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/jonboulle/clockwork"

	"inflight/internal/config"
	"inflight/internal/node/acp"
	"inflight/internal/node/proc"
	"inflight/internal/node/scribe"
	"inflight/internal/rules/transcript/acpupdate"
	"inflight/internal/text"
	"inflight/internal/wake"
	"inflight/model/wire"
)

const maxPlanSteps = 50

// urgency is how soon the hub should hear of what has changed since the last report.
type urgency int

const (
	nothingNew urgency = iota
	routine            // it can wait for routineGap
	urgent             // the phase, the hold or a message's arrival
	vital              // as urgent, and also sent before the result: the ledger, a verdict, a delivery, the stop reason
)

// terms are what an agent runs under. They are fixed before it starts.
type terms struct {
	permissions    config.Permissions
	budget         wire.Budget // what the work begins with, and what each approval adds
	canHold        bool        // the hub can put a request for permission or budget to an operator
	takesQuestions bool        // it can put a question to one
	inheritedCost  float64     // what earlier attempts spent in the session that this one resumes
	networkHint    string      // added to a failure that the network may have caused
}

// progress is the state of one delegation, from which each report is cut. It is its agent's [acp.Listener].
type progress struct {
	clock      clockwork.Clock
	changed    wake.Signal    // notified once the urgency has risen
	toolEnded  wake.Signal    // notified once a tool call has ended
	overspent  wake.Signal    // notified once the budget may have been reached
	transcript *scribe.Scribe // is added to under the lock, so that it has the same order

	mu       sync.Mutex
	terms    terms
	unsent   urgency
	activity wire.Activity

	// What the agent has said and done.
	plan          []wire.PlanStep
	output        proc.Tail
	message       acpupdate.MessageID // that the output ends with
	stderr        proc.Tail
	stderrIsNews  bool // its last line came after the agent had started, so it may explain a silence
	ledger        ledger
	loops         loopDetector
	tokensUnknown bool       // of some turn, so the sum of the others must not pass for the whole
	activities    uint64     // counts the signs of life
	lastOther     [16]uint64 // hashes of the last updates of the kinds that are not read

	control      acp.Control
	opened       bool // control is known
	actedUnasked bool
	requests     []*request // oldest first; the connection bounds their number
	holdTime     stopwatch
	denied       denials

	allowance allowance
	inbox     inbox
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return wire.Headline(text[strings.LastIndexByte(text, '\n')+1:])
}

func newProgress(clock clockwork.Clock) *progress {
	return &progress{clock: clock, changed: wake.NewSignal(), toolEnded: wake.NewSignal(), overspent: wake.NewSignal(), inbox: inbox{changed: wake.NewSignal()}}
}

// begin is called before the agent starts.
func (p *progress) begin(t terms) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.terms, p.allowance.sessionCost = t, t.inheritedCost
	p.activity.Limit, p.activity.CostUnenforced = t.budget, t.budget.MaxCost > 0
	p.checkBudgetLocked()
	p.raiseLocked(routine)
}

func (p *progress) stoppingLocked() bool { return p.activity.Phase == wire.PhaseStopping }

func (p *progress) raiseLocked(u urgency) {
	if u > p.unsent {
		p.unsent = u
		p.changed.Notify()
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
	if p.stoppingLocked() {
		return
	}
	p.activity.Phase, p.activity.WaitingOn = phase, ""
	if phase == wire.PhaseWorking {
		p.stderrIsNews = false
	}
	if p.stoppingLocked() { // which is no sign of life
		p.ledger.ended = true
		p.withdrawLocked(anyRequest)
	} else {
		p.activeLocked()
	}
	p.raiseLocked(urgent)
}

// whereabouts completes "the deadline elapsed".
func (p *progress) whereabouts() (where string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch held := p.heldLocked(); {
	case held != nil:
		return " while held for a decision on: " + wire.Headline(held.Title)
	case p.activity.Phase == wire.PhasePlugins:
		where = " while waiting for plugins " + p.activity.WaitingOn
	case p.activity.Phase != wire.PhaseWorking:
		where = " before the agent was prompted"
	default:
		where = text.Prefixed(" during: ", p.ledger.current())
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
		clues += text.Prefixed("\n", p.terms.networkHint)
	}
	return clues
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
		p.raiseLocked(urgent)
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
	r.Tool, r.Said, r.Denied = p.ledger.current(), lastLine(r.Output), p.denied.count
	if p.stderrIsNews {
		r.StderrLine = lastLine(r.Stderr)
	}
	if p.ledger.dir != "" {
		r.Workplace = wire.Workplace{Host: hostName(), Dir: p.ledger.dir}
	}
	r.Conversation = p.inbox.conversation
	r.Conversation.Receipts = slices.Clone(r.Conversation.Receipts)
	if r.Conversation.Session.ID != "" {
		r.Conversation.Session.Cost = p.allowance.sessionCost
	}
	if p.opened {
		control := p.control
		control.Asks = control.Asks && !p.actedUnasked
		r.Supervision = supervision(p.terms.permissions, control)
	}
	if held := p.heldLocked(); held != nil {
		r.Phase, r.Hold = wire.PhaseHeld, new(held.Hold)
	}
	return r
}
