package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"inflight/internal/config"
	"inflight/internal/node/acp"
	"inflight/internal/transcript/acpupdate"
	"inflight/model/wire"
)

var (
	allowed      = acp.Verdict{Choice: acp.Allow}
	deniedByMode = acp.Verdict{Choice: acp.Reject, Reason: `this worker runs it with permissions = "deny"`}
	keepsItsMode = acp.Verdict{Choice: acp.Reject, Reason: `permissions = "allow" does not change an agent's mode`}
	nobodyToAsk  = acp.Verdict{Choice: acp.Reject, Reason: `permissions = "ask" needs an operator, and this hub cannot ask one; use inflight's hub, or set permissions = "allow"`}
)

// permissionRequest is an agent's request, from its arrival to its verdict. The progress's lock guards it.
type permissionRequest struct {
	wire.Hold
	call    *call           // nil for a question, and for more budget
	wanted  context.Context // ends when the agent withdraws the request
	verdict acp.Verdict
	settled chan struct{} // closed when it has its verdict
}

// denials is what the initiator is told of the requests that were refused.
type denials struct {
	count        int
	title, why   string // of the last
	unanswerable bool
	spokeSince   bool // the agent has said something since the last
}

func (d denials) String() string {
	note := fmt.Sprintf("[permission denied for %q: %s", d.title, d.why)
	if d.count > 1 {
		note += fmt.Sprintf("; %d denied in all", d.count)
	}
	return note + "]"
}

// permissionGate answers one agent's permission requests, and passes its updates on.
type permissionGate struct {
	*progress
	mode   config.Permissions
	canAsk bool
}

// Permit implements [acp.Listener].
func (g permissionGate) Permit(ctx context.Context, asked acp.Permission) func() acp.Verdict {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.activity.Phase == wire.PhaseStopping {
		return func() acp.Verdict { return acp.Verdict{} }
	}
	r := g.receiveLocked(asked)
	r.wanted = ctx
	verdict, automatic := g.ruleFor(asked)
	if !automatic {
		r.Hold = describe(r.call, asked)
		r.Request = newRequestID()
		g.waiting = append(g.waiting, r)
		g.showNextLocked()
	}
	g.transcript.Add(wire.Entry{Kind: wire.EntryPermission, Request: r.Request, Update: asked.Raw})
	if automatic {
		g.settleLocked(r, verdict, wire.Actor{})
	}
	return func() acp.Verdict { return g.awaitVerdict(r) }
}

// newRequestID is random, so that an id copied from one attempt can never approve a request of another.
func newRequestID() wire.RequestID { return wire.RequestID(strings.ToLower(rand.Text()[:8])) }

// ruleFor returns the verdict that the worker's setting gives, unless an operator must be asked.
func (g permissionGate) ruleFor(asked acp.Permission) (verdict acp.Verdict, automatic bool) {
	switch {
	case g.activity.OverBudget: // its turn is being cancelled
		return acp.Verdict{}, true
	case g.mode == config.Allow && asked.Tool.Kind == acpupdate.SwitchMode:
		return keepsItsMode, true
	case g.mode == config.Allow:
		return allowed, true
	case g.mode != config.Ask:
		return deniedByMode, true
	case !g.canAsk:
		return nobodyToAsk, true
	}
	return verdict, false
}

// receiveLocked joins a request to what earlier updates said of its call.
func (p *progress) receiveLocked(asked acp.Permission) *permissionRequest {
	asked.Tool.Status = wire.StepPending // some agents call it running while they ask
	c, _ := p.ledger.note(asked.Tool, true, p.activeLocked())
	c.asked, c.held = true, true
	p.watchForLoopLocked(c, asked.Tool)
	p.countCallsLocked()
	p.raiseLocked(vital)
	return &permissionRequest{Hold: wire.Hold{ToolCall: c.ToolCall}, call: c, settled: make(chan struct{})}
}

func (p *progress) awaitVerdict(r *permissionRequest) acp.Verdict {
	select {
	case <-r.settled:
	case <-r.wanted.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.withdrawLocked(func(other *permissionRequest) bool { return other == r })
	return r.verdict
}

// withdrawLocked ends the requests that match and are still waiting, and approves nothing.
func (p *progress) withdrawLocked(matches func(*permissionRequest) bool) {
	for _, r := range slices.Clone(p.waiting) {
		if matches(r) {
			p.settleLocked(r, acp.Verdict{}, wire.Actor{})
		}
	}
}

// settleLocked is the one place where a request gets its verdict. The actor is zero unless an operator gave it.
func (p *progress) settleLocked(r *permissionRequest, verdict acp.Verdict, by wire.Actor) {
	if verdict.Choice == acp.Reject && by != (wire.Actor{}) {
		why := "denied by " + cmp.Or(string(by.By), "an operator")
		if by.Reason != "" {
			why += ": " + by.Reason
		}
		verdict.Reason = shortened(why, maxTitleBytes)
	}
	r.verdict = verdict
	close(r.settled)
	switch r.Kind {
	case wire.ToolBudget:
		p.concludeBudgetLocked(r, by)
	case wire.ToolQuestion:
		p.concludeQuestionLocked(r, by)
	default:
		p.concludePermissionLocked(r, by)
	}
	if verdict.Choice == acp.Reject && by.Reason != "" {
		p.explainDenialLocked(r, by)
	}
	p.waiting = slices.DeleteFunc(p.waiting, func(other *permissionRequest) bool { return other == r })
	p.showNextLocked()
	notify(p.inbox.changed)
	p.raiseLocked(vital)
}

func (p *progress) concludePermissionLocked(r *permissionRequest, by wire.Actor) {
	verdict := r.verdict
	p.transcript.Add(decisionEntry(r.Request, verdict, by))
	r.call.held = false
	switch verdict.Choice {
	case acp.Allow: // not every agent says that it has begun
		r.call.setStatus(wire.StepInProgress, wire.Time{})
	case acp.Reject: // nor that it has given up
		r.call.setStatus(wire.StepFailed, wire.At(p.clock.Now()))
		r.call.Denied = true
		last := denials{count: 1, title: wire.Headline(cmp.Or(r.Title, string(r.Kind))), why: verdict.Reason, unanswerable: verdict == nobodyToAsk}
		p.endLineLocked()
		p.output.add(last.String() + "\n")
		last.count += p.denied.count
		p.denied = last
	}
}

// showNextLocked holds the oldest request that waits: an operator is shown one at a time.
func (p *progress) showNextLocked() {
	var next *permissionRequest
	if len(p.waiting) > 0 {
		next = p.waiting[0]
	}
	if next == p.hold {
		return
	}
	if p.hold = next; p.activity.Phase != wire.PhaseStopping {
		now := p.activeLocked() // the wait for an operator is not the agent's silence
		if next != nil {
			next.Since = now
		}
	}
	p.raiseLocked(prompt)
}

func (p *progress) denials() denials {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.denied
}

// decide settles the hold that d names, once. It returns false when the agent will not get the decision.
func (p *progress) decide(d wire.Decision) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hold == nil || p.hold.Request != d.Request || p.hold.wanted.Err() != nil {
		return false
	}
	verdict := acp.Verdict{Choice: acp.Reject, Reason: "denied by an operator"}
	if d.Approve {
		verdict = acp.Verdict{Choice: acp.Allow, Answer: d.Answer}
	}
	p.settleLocked(p.hold, verdict, d.Actor)
	return true
}
