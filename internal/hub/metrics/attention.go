package metrics

import (
	"inflight/model"
	"inflight/model/wire"
)

var (
	workCauses = []model.Cause{
		model.CauseUnresponsive, model.CauseSilent, model.CauseHeld, model.CausePlugins, model.CauseOverdue, model.CauseDeadline, model.CauseLooping,
		model.CauseOverlap, model.CauseAway, model.CauseUnstopped,
	}
	agentCauses = []model.Cause{model.CauseUnresponsive, model.CausePlugins, model.CauseFailing}
)

// collectAttention counts what a dashboard that connected now would flag.
func collectAttention(s scrape, boot wire.BootID, ns Namespace) {
	now, fleet := ns.Snapshot.Now, model.New()
	fleet.Apply(model.Change{At: now, Watching: &wire.Watching{Boot: boot, Namespace: ns.Name, Now: now}})
	fleet.Apply(model.Change{At: now, Changes: ns.Snapshot})

	work, agents := map[model.Cause]int{}, map[model.Cause]int{}
	for _, d := range fleet.Delegations(model.Filter[model.Delegation]{}, model.Sort{}).All() {
		work[d.Cause]++
	}
	for _, a := range fleet.Agents(model.Filter[model.Agent]{}, model.Sort{}).All() {
		agents[a.Cause]++
	}
	gaugeBy(s, "delegations_needing_attention", "Delegations that need attention, by cause.", "cause", workCauses, work)
	gaugeBy(s, "agents_needing_attention", "Agents that need attention, by cause.", "cause", agentCauses, agents)
}
