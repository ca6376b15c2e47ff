package hub

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"inflight/internal/metrics"
	"inflight/model/wire"
)

// maxExplained is how many workers a refusal gives a reason for.
const maxExplained = 8

// prospect is how soon a worker is likely to run a request. Lower goes first.
type prospect uint8

const (
	soon prospect = iota // ready, degraded, evicted or unreported
	afterActivation
	unlikely // its plugins failed, or it lacks the location or the profile
)

func (c *conn) pickLocked(r *wire.Request) (*conn, *refusal) {
	for worst := soon; worst <= unlikely; worst++ {
		accept := func(w *conn) bool { return w.lacks(r.Placement) == "" && w.prospectLocked(r.Placement) <= worst }
		if worker, found := c.ns.workers.Pick(r.Target, accept); found {
			return worker, nil
		}
	}
	if name := r.Target.Name; c.role == wire.Primary && name != nil && *name == c.row.Name {
		return nil, &refusal{metrics.Policy, cycle(c.id)}
	}
	return nil, c.ns.explainLocked(r)
}

// lacks returns a feature that the placement needs and the worker did not declare.
func (c *conn) lacks(p wire.Placement) wire.Feature {
	switch {
	case p.Profile != "" && !c.has(wire.FeatureProfile):
		return wire.FeatureProfile
	case p.Location != "" && !c.has(wire.FeatureLocation):
		return wire.FeatureLocation
	}
	return ""
}

func (c *conn) locationLocked(p wire.Placement) *wire.Location {
	if r := c.row.Readiness; r != nil {
		for i := range r.Locations {
			if r.Locations[i].Name == cmp.Or(p.Location, wire.DefaultLocation) {
				return &r.Locations[i]
			}
		}
	}
	return nil
}

func (c *conn) prospectLocked(p wire.Placement) prospect {
	switch l := c.locationLocked(p); {
	case l == nil && c.row.Readiness != nil && p.Location != "":
		return unlikely
	case l == nil:
		return soon
	case l.State == wire.LocationActivating:
		return afterActivation
	case l.State == wire.LocationFailed:
		return unlikely
	case p.Profile != "" && l.State != wire.LocationEvicted && !slices.Contains(l.Profiles, p.Profile):
		return unlikely
	}
	return soon
}

// explainLocked says why each of a few workers cannot take a request, matching ones first.
func (ns *namespace) explainLocked(r *wire.Request) *refusal {
	var matching []*conn
	capable := false
	for w := range ns.workers.Matching(r.Target) {
		capable = capable || w.lacks(r.Placement) == ""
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
		reasons = append(reasons, fmt.Sprintf("%s (%s): %s", w.row.Name, w.row.InstanceID, w.obstacleLocked(r)))
	}
	if len(candidates) > maxExplained {
		reasons = append(reasons, "and others")
	}
	return strings.Join(reasons, "; ")
}

func (c *conn) obstacleLocked(r *wire.Request) string {
	var why string
	switch feature := c.lacks(r.Placement); {
	case !c.row.Labels.Satisfy(r.Target.Labels):
		return "labels differ"
	case feature != "":
		return "takes no " + string(feature)
	case c.row.Cordon != nil:
		why = "cordoned"
	case c.row.Readiness != nil && c.row.Readiness.Draining:
		why = "draining"
	default:
		why = fmt.Sprintf("full (%d/%d)", c.row.Active, c.row.MaxSessions)
	}
	if l := c.locationLocked(r.Placement); l != nil && l.State == wire.LocationFailed {
		why += ", plugins failed"
	}
	return why
}
