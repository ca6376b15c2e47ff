package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"inflight/internal/config"
	"inflight/internal/node/acp"
	"inflight/model/wire"
)

const (
	maxInputBytes = 4096
	lastingOnly   = "(approving allows every call like this one: the agent offers no single approval)\n"
)

var (
	deniedByMode = acp.Verdict{Choice: acp.Reject, Reason: `this worker runs it with permissions = "deny"`}
	nobodyToAsk  = acp.Verdict{Choice: acp.Reject, Reason: `permissions = "ask" needs an operator, and this hub cannot ask one; use inflight's hub, or set permissions = "allow"`}
)

// hold is a request that an operator can see. Its fields do not change.
type hold struct {
	wire.Hold
	decided chan acp.Verdict // has room for the one decision
}

// denials is what the initiator is told of the requests that were refused.
type denials struct {
	count        int
	title, why   string // of the last
	unanswerable bool
}

func (d denials) String() string {
	note := fmt.Sprintf("[permission denied for %q: %s", d.title, d.why)
	if d.count > 1 {
		note += fmt.Sprintf("; %d denied in all", d.count)
	}
	return note + "]"
}

// warden answers one agent's permission requests, and passes its updates on.
type warden struct {
	*progress
	mode   config.Permissions
	canAsk bool
	ended  <-chan struct{}
	turn   chan struct{} // requests are held one at a time
}

// Permit implements [acp.Listener].
func (w warden) Permit(ctx context.Context, request acp.Permission) acp.Verdict {
	select {
	case <-w.ended:
		return acp.Verdict{}
	default:
	}
	asked := w.describe(request)
	var verdict acp.Verdict
	switch {
	case w.mode == config.Allow:
		verdict.Choice = acp.AllowAlways
	case w.mode != config.Ask:
		verdict = deniedByMode
	case !w.canAsk:
		verdict = nobodyToAsk
	default:
		verdict = w.ask(ctx, asked)
	}
	switch verdict.Choice {
	case acp.Reject:
		w.deny(request.Tool.ID, asked, verdict)
	case acp.AllowOnce, acp.AllowAlways: // not every agent says that it has begun
		w.Update(acp.Update{Kind: acp.ToolChanged, Tool: acp.Tool{ID: request.Tool.ID, Status: wire.StepInProgress}})
	}
	return verdict
}

func (w warden) ask(ctx context.Context, asked wire.Hold) acp.Verdict {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-w.ended:
		return acp.Verdict{}
	case <-ctx.Done():
		return acp.Verdict{}
	}
	// Random, so that an id copied from one attempt can never approve a request of another.
	asked.Request = wire.RequestID(strings.ToLower(rand.Text()[:8]))
	asked.Since = wire.At(w.clock.Now())
	h := &hold{Hold: asked, decided: make(chan acp.Verdict, 1)}
	w.show(h)
	defer w.show(nil)
	select {
	case verdict := <-h.decided:
		return verdict
	case <-w.ended:
	case <-ctx.Done():
	}
	return acp.Verdict{}
}

// describe joins a request to what earlier updates said of its call.
func (p *progress) describe(request acp.Permission) wire.Hold {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.activity.LastActivity = wire.At(p.clock.Now())
	request.Tool.Status = wire.StepPending // some agents call it running while they ask
	c, changed := p.ledger.note(request.Tool, true, p.activity.LastActivity)
	if changed {
		p.raiseLocked(vital)
	}
	asked := wire.Hold{ToolCall: c.ToolCall, Input: c.input}
	if own := request.Tool; own.Command == "" && own.Title != "" && shortened(own.Title, maxTitleBytes) != c.Title {
		// The title is an earlier update's command, which must not hide what the request itself says.
		asked.Input = shortened("(asked as: "+shortened(own.Title, maxTitleBytes)+")\n"+asked.Input, maxInputBytes)
	}
	if request.OnlyLasting {
		asked.Input = shortened(lastingOnly+asked.Input, maxInputBytes)
	}
	return asked
}

func (p *progress) show(h *hold) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.activity.Phase != wire.PhaseStopping {
		// The wait for an operator is not the agent's silence.
		p.hold, p.activity.LastActivity = h, wire.At(p.clock.Now())
		p.raiseLocked(prompt)
	}
}

// deny closes the call in the ledger, which not every agent does.
func (p *progress) deny(id acp.ToolID, asked wire.Hold, verdict acp.Verdict) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ledger.note(acp.Tool{ID: id, Status: wire.StepFailed}, false, wire.At(p.clock.Now()))
	last := denials{count: 1, title: wire.Headline(cmp.Or(asked.Title, string(asked.Kind))), why: verdict.Reason, unanswerable: verdict == nobodyToAsk}
	p.sayLocked(last.String() + "\n")
	last.count += p.denied.count
	p.denied = last
	p.raiseLocked(vital)
}

func (p *progress) denials() denials {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.denied
}

// decide settles the hold that d names, once.
func (p *progress) decide(d wire.Decision) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hold == nil || p.hold.Request != d.Request {
		return false
	}
	verdict := acp.Verdict{Choice: acp.AllowOnce}
	if !d.Approve {
		why := "denied by " + cmp.Or(string(d.Actor.By), "an operator")
		if d.Actor.Reason != "" {
			why += ": " + d.Actor.Reason
		}
		verdict = acp.Verdict{Choice: acp.Reject, Reason: shortened(why, maxTitleBytes)}
	}
	p.hold.decided <- verdict
	p.hold = nil
	return true
}
