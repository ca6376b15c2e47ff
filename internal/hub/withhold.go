package hub

import (
	"slices"

	"inflight/internal/hub/work"
	"inflight/model/wire"
)

// This file is metadata_only for agents, notes and cordons; package work has it for delegations. Each
// function replaces slices and pointers rather than change what they point to, and doing it twice changes nothing.

// withholdReadiness drops the errors of plugins and agents, which quote their output.
func withholdReadiness(r *wire.Readiness) *wire.Readiness {
	withheld := *r
	withheld.Locations = mapped(r.Locations, func(l wire.Location) wire.Location {
		l.Plugins = mapped(l.Plugins, func(p wire.Plugin) wire.Plugin {
			if p.Error != "" {
				p.Error = "withheld by metadata_only"
			}
			return p
		})
		if l.AgentCheck != nil && l.AgentCheck.Error != "" {
			agent := *l.AgentCheck
			agent.Error, agent.Fix = "withheld by metadata_only", ""
			l.AgentCheck = &agent
		}
		return l
	})
	return &withheld
}

// withholdAllLocked applies metadata_only to what the namespace took in before it was turned on.
func (ns *namespace) withholdAllLocked() {
	for _, c := range ns.agents {
		if c.row.Readiness != nil {
			c.row.Readiness = withholdReadiness(c.row.Readiness)
			c.rowChangedLocked()
		}
	}
	for kind, notes := range ns.notes.byKind {
		ns.notes.byKind[kind] = mapped(notes, work.WithholdNote)
	}
	for key, by := range ns.cordons {
		if actor := *by; actor.Reason != "" {
			actor.Reason = ""
			ns.setCordonLocked(key, &actor)
		}
	}
}

func mapped[T any](items []T, change func(T) T) []T {
	items = slices.Clone(items)
	for i := range items {
		items[i] = change(items[i])
	}
	return items
}
