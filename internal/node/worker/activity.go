package worker

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"

	"inflight/internal/config"
	"inflight/internal/node/acp"
	"inflight/internal/rules/transcript/acpupdate"
	"inflight/model/wire"
)

// This file folds what an agent says and does into its delegation's progress.

const maxWordBytes = 64 // a mode, a stop reason or a currency

// Update implements [acp.Listener]. An update that changes nothing is not activity: a stuck agent
// may repeat one for ever.
func (p *progress) Update(u acpupdate.Update) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.transcript.Add(wire.Entry{Kind: wire.EntryUpdate, Update: u.Raw})
	if p.applyLocked(u) {
		p.activeLocked()
		p.raiseLocked(routine)
	}
}

func (p *progress) applyLocked(u acpupdate.Update) (changed bool) {
	switch u.Kind {
	case acpupdate.Said:
		if u.Message != p.message {
			p.endLineLocked()
		}
		p.message = u.Message
		if strings.TrimSpace(u.Text) != "" {
			p.denied.spokeSince, p.allowance.spokeSinceCall = true, true
		}
		p.output.Add(u.Text)
		return u.Text != ""
	case acpupdate.Thought:
		return u.Text != ""
	case acpupdate.ToolCalled:
		return p.noteToolLocked(u.Tool, announced)
	case acpupdate.ToolChanged:
		return p.noteToolLocked(u.Tool, updated)
	case acpupdate.Planned:
		before := p.plan
		p.plan = boundedPlan(u.Plan)
		return !slices.Equal(before, p.plan)
	case acpupdate.Spent:
		before := p.activity
		if u.Context.Used > 0 {
			p.activity.Context = u.Context
		}
		if u.Usage.Cost > 0 { // opencode gives zero for a model whose price it does not know
			p.activity.Usage.Cost, p.activity.Usage.Currency = p.ownCostLocked(u.Usage.Cost), shortened(u.Usage.Currency, maxWordBytes)
		}
		p.checkBudgetLocked()
		return p.activity != before
	}
	// Any other kind is a change if it differs from the last of that kind. The agent can invent any
	// number of kinds, so they are hashed into a fixed table.
	last := &p.lastOther[maphash.String(hashSeed, string(u.Kind))%uint64(len(p.lastOther))]
	before := *last
	*last = maphash.Bytes(hashSeed, u.Raw)
	return *last != before
}

func (p *progress) noteToolLocked(tool acpupdate.Tool, how news) (changed bool) {
	c, change := p.ledger.note(tool, how, wire.At(p.clock.Now()))
	if change == entriesChanged {
		p.raiseLocked(vital)
	}
	if tool.Over() {
		p.toolEnded.Notify()
	}
	if c.held && c.over() { // the agent has stopped waiting for the answer
		p.withdrawLocked(func(r *request) bool { return r.call == c })
	}
	p.watchForLoopLocked(c, tool)
	p.countCallsLocked()
	if c.actedUnasked(p.control.Sandboxed) {
		p.actedUnasked = true
	}
	p.endLineLocked() // what the agent says next is a new thought, and agents do not start it on a new line
	return change != nothingChanged
}

// activeLocked records a sign of life, and returns its time.
func (p *progress) activeLocked() wire.Time {
	p.activity.LastActivity, p.activity.Processes = wire.At(p.clock.Now()), ""
	p.activities++
	return p.activity.LastActivity
}

func (p *progress) activityCount() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.activities
}

func (p *progress) endLineLocked() {
	if n := len(p.output); n > 0 && p.output[n-1] != '\n' {
		p.output.Add("\n")
	}
}

// Control implements [acp.Listener].
func (p *progress) Control(control acp.Control) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.control, p.opened = control, true
	p.raiseLocked(routine)
}

// supervision is what to show for an agent under a setting.
func supervision(permissions config.Permissions, control acp.Control) wire.Supervision {
	return wire.Supervision{
		Mode: wire.Mode(shortened(string(control.Mode), maxWordBytes)), Permissions: wire.Permissions(cmp.Or(permissions, config.Allow)),
		NotEnforced: (permissions == config.Ask || permissions == config.Deny) && !control.Asks,
	}
}

func (p *progress) noteStderr(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.transcript.Add(wire.Entry{Kind: wire.EntryStderr, Text: text})
	p.stderr.Add(text)
	p.stderrIsNews = true
	p.raiseLocked(routine)
}

func (p *progress) noteProcesses(state wire.ProcessState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.activity.Processes != state && p.heldLocked() == nil {
		p.activity.Processes = state
		p.raiseLocked(routine)
	}
}

// endTurn raises the urgency so that the hub has the stop reason before it has the result.
func (p *progress) endTurn(turn acp.Turn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.activity.Usage.Tokens += turn.Tokens
	p.tokensUnknown = p.tokensUnknown || turn.Tokens == 0
	if p.tokensUnknown {
		p.activity.Usage.Tokens = 0
	}
	p.activity.StopReason, p.activity.Processes = wire.StopReason(shortened(string(turn.StopReason), maxWordBytes)), ""
	p.raiseLocked(vital)
}
