package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"inflight/model"
	"inflight/model/wire"
)

var (
	workAttentionDesc  = gauge("delegations_needing_attention", "Delegations that need attention, by cause.", "namespace", "cause")
	agentAttentionDesc = gauge("agents_needing_attention", "Agents that need attention, by cause.", "namespace", "cause")

	workCauses = []model.Cause{
		model.CauseUnresponsive, model.CauseSilent, model.CauseHeld, model.CausePlugins, model.CauseOverdue, model.CauseDeadline, model.CauseLooping,
		model.CauseOverlap, model.CauseAway, model.CauseUnstopped,
	}
	agentCauses = []model.Cause{model.CauseUnresponsive, model.CausePlugins, model.CauseFailing}
)

// collectAttention counts what a dashboard that connected now would flag.
func collectAttention(out chan<- prometheus.Metric, boot wire.BootID, ns Namespace) {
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
	for _, cause := range workCauses {
		out <- level(workAttentionDesc, work[cause], string(ns.Name), string(cause))
	}
	for _, cause := range agentCauses {
		out <- level(agentAttentionDesc, agents[cause], string(ns.Name), string(cause))
	}
}
