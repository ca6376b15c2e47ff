package hub

import (
	"slices"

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
	p.Output = tail(p.Output, wire.MaxOutputBytes)
	p.Plan = first(p.Plan, maxPlanSteps)
	for i, step := range p.Plan {
		p.Plan[i] = wire.PlanStep{Text: clip(step.Text, maxNameBytes), Status: clip(step.Status, maxWordBytes)}
	}
	if hold := p.Hold; hold != nil {
		hold.Request, hold.Input = clip(hold.Request, maxNameBytes), wire.Truncate(hold.Input, maxInputBytes)
		boundToolCall(&hold.ToolCall)
	}
	boundLedger(&p.Progress)
}

// boundLedger keeps the newest entries and counts the others.
func boundLedger(p *wire.Progress) {
	kept, size := 0, 0
	for i := range slices.Backward(p.Ledger) {
		item := &p.Ledger[i]
		item.Status = clip(item.Status, maxWordBytes)
		boundToolCall(&item.ToolCall)
		if size += toolCallBytes(item.ToolCall); size > maxLedgerBytes || kept == wire.MaxLedgerEntries {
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

func toolCallBytes(call wire.ToolCall) int {
	const fixed = 128
	size := fixed + len(call.Title)
	for _, path := range call.Paths {
		size += len(path) + 16
	}
	return size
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
}

func dropPlugins(l *wire.Location) { l.Plugins, l.Profiles = nil, nil }
