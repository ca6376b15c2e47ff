package hub

import (
	"fmt"
	"strings"

	"inflight/internal/hub/metrics"
	"inflight/model"
	"inflight/model/wire"
)

// maxExplained is how many workers a refusal gives a reason for.
const maxExplained = 8

// pickLocked takes the best worker of the best fit, by the rule that the spawn form shows.
func (c *conn) pickLocked(r *wire.Request) (*conn, *refusal) {
	for worst := model.FitReady; worst.CanTake(); worst++ {
		if worker, found := c.ns.workers.Pick(r.Target, func(w *conn) bool { return model.FitOf(&w.row, r) <= worst }); found {
			return worker, nil
		}
	}
	if name := r.Target.Name; c.role == wire.Primary && name != nil && *name == c.row.Name {
		return nil, &refusal{metrics.Policy, cycle(c.id)}
	}
	return nil, c.ns.explainLocked(r)
}

// explainLocked says why each of a few workers cannot take a request, matching ones first.
func (ns *namespace) explainLocked(r *wire.Request) *refusal {
	var matching []*conn
	capable := false
	for w := range ns.workers.Matching(r.Target) {
		capable = capable || model.FitOf(&w.row, r) != model.FitUnsupported
		if len(matching) <= maxExplained {
			matching = append(matching, w)
		} else if capable {
			break
		}
	}
	reasons := ns.reasonsLocked(r, matching)
	if capable {
		return &refusal{metrics.Saturated, wire.Errorf(wire.CodeSaturated, "no worker that matches %q can take more work: %s", r.Target, reasons)}
	}
	return &refusal{metrics.NoTarget, wire.Errorf(wire.CodeNoTarget, "no worker in %s can serve %q: %s", ns.name, r.Target, reasons)}
}

func (ns *namespace) reasonsLocked(r *wire.Request, candidates []*conn) string {
	if name := r.Target.Name; name != nil && len(candidates) == 0 {
		switch who := ns.identities[*name]; {
		case who == nil:
			return "there is no agent with that name"
		case who.role != wire.Worker:
			return fmt.Sprintf("%s has the type %s", who.name, who.role)
		}
		return string(*name) + " is offline"
	}
	for w := range ns.workers.Matching(wire.Target{}) {
		if r.Target.Name != nil || len(candidates) > maxExplained {
			break
		}
		if !w.row.Labels.Satisfy(r.Target.Labels) {
			candidates = append(candidates, w)
		}
	}
	if len(candidates) == 0 {
		return "no worker is connected"
	}
	var reasons []string
	for _, w := range candidates[:min(len(candidates), maxExplained)] {
		who := string(w.row.Name)
		if w.identity.online > 1 {
			who += " (" + string(w.row.InstanceID) + ")"
		}
		reasons = append(reasons, who+": "+model.ExplainFit(&w.row, r))
	}
	if len(candidates) > maxExplained {
		reasons = append(reasons, "and others")
	}
	return strings.Join(reasons, "; ")
}
