package worker

import (
	"context"
	"fmt"

	"inflight/internal/config"
	"inflight/internal/node/acp"
	"inflight/internal/rules/transcript/acpupdate"
	"inflight/model/wire"
)

var (
	allowed       = acp.Verdict{Choice: acp.Allow}
	deniedByMode  = acp.Verdict{Choice: acp.Reject, Reason: `this worker runs it with permissions = "deny"`}
	keepsItsMode  = acp.Verdict{Choice: acp.Reject, Reason: `permissions = "allow" does not change an agent's mode`}
	leavesNoGrant = acp.Verdict{Choice: acp.Reject, Reason: `the agent offers only a lasting approval, which permissions = "allow" never gives; under "ask" an operator can`}
	nobodyToAsk   = acp.Verdict{Choice: acp.Reject, Reason: `permissions = "ask" needs an operator, and this hub cannot ask one; use inflight's hub, or set permissions = "allow"`}
)

// denials is what the initiator is told of the requests that were refused.
type denials struct {
	count        int
	title, why   string // of the last
	needsSetting bool   // the initiator must hear of it, since only another setting can change the verdict
	spokeSince   bool   // the agent has said something since the last
}

func (d denials) String() string {
	note := fmt.Sprintf("[permission denied for %q: %s", d.title, d.why)
	if d.count > 1 {
		note += fmt.Sprintf("; %d denied in all", d.count)
	}
	return note + "]"
}

// Permit implements [acp.Listener]. It joins a request to what earlier updates said of its call.
func (p *progress) Permit(ctx context.Context, asked acp.Permission) func() acp.Verdict {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stoppingLocked() {
		return withdrawn
	}
	asked.Tool.Status = wire.StepPending // some agents call it running while they ask
	c, _ := p.ledger.note(asked.Tool, requested, p.activeLocked())
	c.asked, c.held = true, true
	p.watchForLoopLocked(c, asked.Tool)
	p.countCallsLocked()
	p.raiseLocked(vital)

	r := newRequest(ctx, wire.Hold{ToolCall: c.ToolCall})
	r.call = c
	verdict, automatic := p.ruleForLocked(asked)
	if !automatic {
		r.Hold = describe(c, asked, p.ledger.dir)
		p.holdLocked(r)
	}
	p.transcript.Add(wire.Entry{Kind: wire.EntryPermission, Request: r.Request, Update: asked.Raw})
	if automatic {
		p.settleLocked(r, verdict, wire.Actor{})
	}
	return func() acp.Verdict { return p.awaitVerdict(r) }
}

// ruleForLocked returns the verdict that the worker's setting gives, unless an operator must be asked.
func (p *progress) ruleForLocked(asked acp.Permission) (verdict acp.Verdict, automatic bool) {
	switch setting := p.terms.permissions; {
	case p.activity.OverBudget: // its turn is being cancelled
		return withdrawn(), true
	case setting == config.Allow && asked.Tool.Kind == acpupdate.SwitchMode:
		return keepsItsMode, true
	case setting == config.Allow && asked.OnlyLasting:
		return leavesNoGrant, true
	case setting == config.Allow:
		return allowed, true
	case setting != config.Ask:
		return deniedByMode, true
	case !p.terms.canHold:
		return nobodyToAsk, true
	}
	return verdict, false
}

// concludePermissionLocked enters a verdict in the ledger, and counts a denial.
func (p *progress) concludePermissionLocked(r *request) {
	r.call.held = false
	switch r.verdict.Choice {
	case acp.Allow: // not every agent says that it has begun
		r.call.setStatus(wire.StepInProgress, wire.Time{})
	case acp.Reject: // nor that it has given up
		r.call.setStatus(wire.StepFailed, wire.At(p.clock.Now()))
		r.call.Denied = true
		p.denied = denials{count: p.denied.count + 1, title: r.name(), why: r.verdict.Reason, needsSetting: r.verdict == nobodyToAsk || r.verdict == leavesNoGrant}
	}
}

func (p *progress) denials() denials {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.denied
}
