package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"inflight/internal/node/acp"
	"inflight/internal/rules/hold"
	"inflight/internal/text"
	"inflight/model/wire"
)

// This file has the line of requests that wait for an operator. There are three kinds: permission for
// a tool call, a question, and more budget. The oldest is the delegation's hold.

// request lives from its arrival to its verdict. The progress's lock guards it.
type request struct {
	wire.Hold
	call    *call           // nil unless it is for permission
	wanted  context.Context // ends when the agent withdraws the request
	verdict acp.Verdict
	settled chan struct{} // closed when it has its verdict
}

func newRequest(wanted context.Context, h wire.Hold) *request {
	return &request{Hold: h, wanted: wanted, settled: make(chan struct{})}
}

// withdrawn answers a request that comes when the agent is being stopped or interrupted.
func withdrawn() acp.Verdict { return acp.Verdict{Choice: acp.Withdraw} }

// heldLocked returns the request that operators are shown, or nil.
func (p *progress) heldLocked() *request {
	if len(p.requests) == 0 {
		return nil
	}
	return p.requests[0]
}

// holdLocked puts a request in line. Its id is random, so that one copied from an attempt can never
// approve a request of another.
func (p *progress) holdLocked(r *request) {
	r.Request = wire.RequestID(strings.ToLower(rand.Text()[:8]))
	p.requests = append(p.requests, r)
	if p.heldLocked() == r {
		p.holdChangedLocked()
	}
}

func (p *progress) holdChangedLocked() {
	held := p.heldLocked()
	p.holdTime.runWhile(held != nil, p.clock)
	if !p.stoppingLocked() {
		now := p.activeLocked() // the wait for an operator is not the agent's silence
		if held != nil {
			held.Since = now
		}
	}
	p.raiseLocked(urgent)
}

func (p *progress) awaitVerdict(r *request) acp.Verdict {
	select {
	case <-r.settled:
	case <-r.wanted.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.withdrawLocked(func(other *request) bool { return other == r })
	return r.verdict
}

// decide settles the hold that d names, once. It returns false when the agent will not get the decision.
func (p *progress) decide(d wire.Decision) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := p.heldLocked()
	if held == nil || held.Request != d.Request || held.wanted.Err() != nil {
		return false
	}
	verdict := acp.Verdict{Choice: acp.Allow, Answer: d.Answer}
	if !d.Approve {
		why := "denied by " + cmp.Or(string(d.Actor.By), "an operator") + text.Prefixed(": ", d.Actor.Reason)
		verdict = acp.Verdict{Choice: acp.Reject, Reason: shortened(why, maxTitleBytes)}
	}
	p.settleLocked(held, verdict, d.Actor)
	if !d.Approve && d.Actor.Reason != "" {
		p.explainDenialLocked(held, d.Actor.Reason)
	}
	return true
}

// explainDenialLocked passes an operator's reason on as a message. ACP has no place for one in a
// denial, and no agent that we know reads the one that we put in its _meta.
func (p *progress) explainDenialLocked(r *request, reason string) {
	what := "denied your request"
	if r.Kind == wire.ToolQuestion {
		what = "declined your question"
	}
	p.tellLocked("The operator " + what + " \"" + r.name() + "\", and said: " + reason)
}

func (r *request) name() string { return wire.Headline(cmp.Or(r.Title, string(r.Kind))) }

func anyRequest(*request) bool { return true }

// withdrawLocked ends the requests that match and are still waiting, and approves nothing.
func (p *progress) withdrawLocked(matches func(*request) bool) {
	for _, r := range slices.Clone(p.requests) {
		if matches(r) {
			p.settleLocked(r, withdrawn(), wire.Actor{})
		}
	}
}

// settleLocked is the one place where a request gets its verdict, whether it was ever in line or not.
// The actor is zero unless an operator gave it.
func (p *progress) settleLocked(r *request, verdict acp.Verdict, by wire.Actor) {
	r.verdict = verdict
	close(r.settled)
	p.transcript.Add(r.decisionEntry(by))
	if r.call != nil {
		p.concludePermissionLocked(r)
	} else if r.Kind == wire.ToolBudget {
		p.concludeBudgetLocked(r, by)
	}
	wasHeld := p.heldLocked() == r
	p.requests = slices.DeleteFunc(p.requests, func(other *request) bool { return other == r })
	if wasHeld {
		p.holdChangedLocked()
	}
	p.inbox.changed.Notify()
	p.raiseLocked(vital)
}

// decisionEntry gives the reason for a verdict only if it is the worker's: an operator's is in the actor.
func (r *request) decisionEntry(by wire.Actor) wire.Entry {
	entry := wire.Entry{Kind: wire.EntryDecision, Request: r.Request, Actor: by}
	if by == (wire.Actor{}) {
		entry.Text = r.verdict.Reason
	}
	switch isQuestion := r.Kind == wire.ToolQuestion; {
	case r.verdict.Choice == acp.Withdraw:
		entry.Verdict = wire.VerdictWithdrawn
	case isQuestion && r.verdict.Answer != nil:
		entry.Verdict, entry.Text = wire.VerdictAnswered, hold.AnswerText(*r.verdict.Answer)
	case isQuestion:
		entry.Verdict = wire.VerdictDeclined
	case r.verdict.Choice == acp.Reject:
		entry.Verdict = wire.VerdictDenied
	case by == wire.Actor{}:
		entry.Verdict, entry.Text = wire.VerdictApproved, `permissions = "allow"`
	default:
		entry.Verdict = wire.VerdictApproved
	}
	return entry
}
