package hub

import (
	"slices"

	"inflight/internal/hub/work"
	"inflight/internal/rules/hold"
	"inflight/model/wire"
)

// Reports are cut to these bounds rather than refused: a refusal would leave the last report on
// show as if it were current.
const (
	maxPlanSteps   = 64
	maxTitleBytes  = 2048
	maxPathBytes   = 1024
	maxPaths       = 32
	maxInputBytes  = 16 << 10
	maxLedgerBytes = 128 << 10

	maxReceipts     = 64
	maxSessionBytes = 2048

	maxLocations      = 128
	maxPlugins        = 128 // in each location
	maxContributed    = 128 // names in each list
	maxErrorBytes     = 4096
	maxReadinessBytes = 256 << 10 // as JSON
)

func boundReport(p *wire.Report) {
	p.Phase = clip(p.Phase, maxWordBytes)
	p.Tool, p.Said, p.WaitingOn = wire.Headline(p.Tool), wire.Headline(p.Said), wire.Headline(p.WaitingOn)
	p.Usage = wire.Usage{Tokens: min(p.Usage.Tokens, maxNumber), Cost: min(max(p.Usage.Cost, 0), maxNumber), Currency: clip(p.Usage.Currency, maxWordBytes)}
	p.Context = wire.Context{Used: min(p.Context.Used, maxNumber), Size: min(p.Context.Size, maxNumber)}
	p.ToolCalls, p.Loop = min(p.ToolCalls, maxNumber), wire.Loop{Calls: wire.Headline(p.Loop.Calls), Repeats: min(p.Loop.Repeats, maxNumber)}
	p.Limit = wire.Budget{MaxToolCalls: min(p.Limit.MaxToolCalls, maxNumber), MaxCost: min(max(p.Limit.MaxCost, 0), maxNumber)}
	boundSupervision(&p.Supervision)
	p.Denied, p.StderrLine = min(max(p.Denied, 0), 1<<30), wire.Headline(p.StderrLine)
	p.Processes, p.StopReason = clip(p.Processes, maxWordBytes), clip(p.StopReason, maxWordBytes)
	p.Branch, p.Workplace = wire.Headline(p.Branch), wire.Workplace{Host: clip(p.Workplace.Host, maxNameBytes), Dir: clip(p.Workplace.Dir, maxReasonBytes)}
	p.Output, p.Stderr = tail(p.Output, wire.MaxOutputBytes), tail(p.Stderr, wire.MaxOutputBytes)
	p.Plan = first(p.Plan, maxPlanSteps)
	for i, step := range p.Plan {
		p.Plan[i] = wire.PlanStep{Text: clip(step.Text, maxNameBytes), Status: clip(step.Status, maxWordBytes)}
	}
	if p.Hold != nil {
		boundHold(p.Hold)
	}
	boundLedger(&p.Progress)
	boundConversation(&p.Conversation)
}

func boundSupervision(s *wire.Supervision) {
	s.Mode, s.Permissions = clip(s.Mode, maxWordBytes), clip(s.Permissions, maxWordBytes)
}

func boundConversation(c *wire.Conversation) {
	c.Receipts = c.Receipts[max(0, len(c.Receipts)-maxReceipts):]
	for i := range c.Receipts {
		c.Receipts[i].Delivery = clip(c.Receipts[i].Delivery, maxWordBytes)
	}
	if s := c.Session; len(s.ID)+len(s.Host)+len(s.Dir)+len(s.Branch) > maxSessionBytes { // a part of one would be another session
		c.Session = wire.AgentSession{}
	}
}

func boundHold(h *wire.Hold) {
	h.Request, h.Input = clip(h.Request, maxNameBytes), wire.Truncate(h.Input, maxInputBytes)
	h.Excerpt = false // only the hub makes one
	size := work.ToolCallBytes(h.ToolCall)
	boundToolCall(&h.ToolCall)
	h.Cut = h.Cut || work.ToolCallBytes(h.ToolCall) < size
	if h.Form != nil && !hold.FormFits(h.Form) {
		h.Form, h.Cut = nil, true
	}
	hold.Fit(h)
}

// holdExcerpt returns what an observer may read of a held request: its title, paths and input,
// which have small bounds of their own, and limit bytes of the rest.
func holdExcerpt(h wire.Hold, limit int) *wire.Hold {
	left := limit
	take := func(text string) string {
		kept := wire.Clip(text, left)
		left, h.Excerpt = left-len(kept), h.Excerpt || len(kept) < len(text)
		return kept
	}
	h.Command = take(h.Command)
	h.Text = take(h.Text)
	var fields []wire.Field
	for _, field := range h.Fields {
		if kept := (wire.Field{Name: take(field.Name), Value: take(field.Value)}); kept != (wire.Field{}) {
			fields = append(fields, kept)
		}
	}
	h.Fields = fields
	h.Diff = take(h.Diff)
	if form, _ := wire.Marshal(h.Form); h.Form != nil && len(form) > left { // part of a form could not be answered
		h.Form, h.Excerpt = nil, true
	}
	h.Cut = h.Cut || h.Excerpt
	return &h
}

// boundLedger keeps the newest entries and counts the others.
func boundLedger(p *wire.Progress) {
	kept, size := 0, 0
	for i := range slices.Backward(p.Ledger) {
		item := &p.Ledger[i]
		item.Status = clip(item.Status, maxWordBytes)
		boundToolCall(&item.ToolCall)
		if size += work.ToolCallBytes(item.ToolCall); size > maxLedgerBytes || kept == wire.MaxLedgerEntries {
			break
		}
		kept++
	}
	p.LedgerCut = min(max(p.LedgerCut, 0), 1<<30)
	cutLedger(p, kept)
}

func cutLedger(p *wire.Progress, keep int) {
	if cut := len(p.Ledger) - keep; cut > 0 {
		p.Ledger, p.LedgerCut = slices.Clone(p.Ledger[cut:]), p.LedgerCut+cut
	}
}

func boundToolCall(call *wire.ToolCall) {
	call.Kind, call.Title = clip(call.Kind, maxWordBytes), clip(call.Title, maxTitleBytes)
	cut := len(call.Paths) > maxPaths
	if call.Paths = clipAll(call.Paths, maxPaths, maxPathBytes); cut {
		call.Paths[maxPaths-1] = "…"
	}
}

// boundReadiness gives up detail in steps, and always keeps each location's state.
func boundReadiness(p *wire.Readiness) {
	p.Locations = first(p.Locations, maxLocations)
	for i := range p.Locations {
		l := &p.Locations[i]
		l.Name, l.State = clip(l.Name, maxNameBytes), clip(l.State, maxWordBytes)
		l.Profiles, l.Plugins = clipAll(l.Profiles, maxContributed, maxNameBytes), first(l.Plugins, maxPlugins)
		for j := range l.Plugins {
			boundPlugin(&l.Plugins[j])
		}
		if l.AgentCheck != nil {
			boundAgentCheck(l.AgentCheck)
		}
	}
	for _, giveUp := range []func(*wire.Location){dropPluginDetails, dropPlugins} {
		if encoded, _ := wire.Marshal(p); len(encoded) <= maxReadinessBytes {
			return
		}
		for i := range p.Locations {
			giveUp(&p.Locations[i])
		}
	}
}

func boundAgentCheck(a *wire.AgentCheck) {
	a.State, a.Name, a.Version = clip(a.State, maxWordBytes), clip(a.Name, maxNameBytes), clip(a.Version, maxWordBytes)
	a.Error, a.Fix = wire.Truncate(a.Error, maxErrorBytes), wire.Truncate(a.Fix, maxErrorBytes)
	boundSupervision(&a.Supervision)
}

func boundPlugin(p *wire.Plugin) {
	p.Name, p.Kind, p.State = clip(p.Name, maxNameBytes), clip(p.Kind, maxWordBytes), clip(p.State, maxWordBytes)
	p.Error = wire.Truncate(p.Error, maxErrorBytes)
	c := &p.Contributed
	c.Profiles = clipAll(c.Profiles, maxContributed, maxNameBytes)
	c.MCPServers = clipAll(c.MCPServers, maxContributed, maxNameBytes)
	c.Env = clipAll(c.Env, maxContributed, maxNameBytes)
}

func dropPluginDetails(l *wire.Location) {
	for i := range l.Plugins {
		l.Plugins[i].Contributed, l.Plugins[i].Error = wire.Contributed{}, wire.Headline(l.Plugins[i].Error)
	}
	if a := l.AgentCheck; a != nil {
		a.Error, a.Fix = wire.Headline(a.Error), wire.Headline(a.Fix)
	}
}

func dropPlugins(l *wire.Location) { l.Plugins, l.Profiles, l.AgentCheck = nil, nil, nil }
