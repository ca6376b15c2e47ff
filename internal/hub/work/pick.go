package work

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"inflight/model"
	"inflight/model/wire"
)

// maxExplained is how many workers a refusal gives a reason for.
const maxExplained = 8

// place returns the worker for a new entry. With mayWait, no worker and no refusal mean that it should queue.
func (m *Machine) place(from *Peer, e *entry, mayWait bool) (*Peer, *Refusal) {
	r := &e.Whole.Request
	var worker *Peer
	switch {
	case !mayWait:
		worker = m.pick(r, model.FitFailing, func(w *Peer) bool { return m.canContinue(e, w) })
	case !m.Capacity.full() && (m.queue.lines[keyOf(e)] == nil || !m.Durable()):
		worker = m.pickPatiently(e)
	}
	switch name := r.Target.Name; {
	case worker != nil:
		return worker, nil
	case name != nil && (from.row.Type == wire.Primary && *name == from.row.Name || mayWait && slices.Contains(e.Chain, m.Namespace.Agent(*name))):
		return nil, cycle(m.Namespace.Agent(*name))
	case !mayWait || !m.worthWaiting(e):
		return nil, m.explain(r)
	case m.rules.MetadataOnly && !e.Detached:
		why := m.explain(r)
		why.Message += fmt.Sprintf("; %s is metadata_only, and work that queues needs its prompt stored", m.Namespace)
		return nil, why
	}
	return nil, nil
}

// pick takes the best worker of the best fit, by the rule that the spawn form shows.
func (m *Machine) pick(r *wire.Request, worst model.Fit, accept func(*Peer) bool) *Peer {
	for fit := model.FitReady; fit <= worst; fit++ {
		if worker, found := m.workers.Pick(r.Target, func(w *Peer) bool { return model.FitOf(&w.row, r) <= fit && accept(w) }); found {
			return worker
		}
	}
	return nil
}

// pickPatiently is pick for work that can wait. A worker on which it would fail at once would burn
// through a whole queue, so it waits for a failed plugin to be mended. It goes to a worker that lacks its
// location or profile only if no other has them, to fail there with the reason.
func (m *Machine) pickPatiently(e *entry) *Peer {
	r, chain := &e.Whole.Request, e.Chain
	usable := func(w *Peer) bool {
		return !slices.Contains(chain, w.id) && m.canContinue(e, w) && m.Host.HasRoom(w.row.Registration, len(r.Prompt)+assignmentBytes)
	}
	if worker := m.pick(r, model.FitActivating, usable); worker != nil {
		return worker
	}
	failing := m.pick(r, model.FitFailing, usable)
	if failing == nil {
		return nil
	}
	for w := range m.workers.Matching(r.Target) {
		if !slices.Contains(chain, w.id) && (fitWhenFree(w, r) <= model.FitActivating || locationFailed(w, r)) {
			return nil
		}
	}
	return failing
}

// assignmentBytes is about the most that an assignment has beside its prompt.
const assignmentBytes = 4096

// fitWhenFree is how a worker would suit a request if it had a slot and were open.
func fitWhenFree(w *Peer, r *wire.Request) model.Fit {
	row := w.row
	row.Active, row.MaxSessions, row.Cordon = 0, 1, nil
	if row.Readiness != nil {
		row.Readiness = &wire.Readiness{Locations: row.Readiness.Locations}
	}
	return model.FitOf(&row, r)
}

func locationFailed(w *Peer, r *wire.Request) bool {
	return w.row.Readiness != nil && slices.ContainsFunc(w.row.Readiness.Locations, func(l wire.Location) bool {
		return l.Name == cmp.Or(r.Location, wire.DefaultLocation) && l.State == wire.LocationFailed
	})
}

// worthWaiting reports whether some worker, connected or configured, might come to take the entry.
func (m *Machine) worthWaiting(e *entry) bool {
	r := &e.Whole.Request
	for w := range m.workers.Matching(r.Target) {
		if fitWhenFree(w, r).CanTake() && !slices.Contains(e.Chain, w.id) && (len(e.Custody.Ancestors) == 0 || m.willFreeASlot(w)) {
			return true
		}
	}
	offline := func(name wire.AgentName) bool {
		return m.rules.Roster[name] == wire.Worker && m.online[name] == 0 && !slices.Contains(e.Chain, m.Namespace.Agent(name))
	}
	if r.Target.Name != nil {
		return offline(*r.Target.Name)
	}
	for name := range m.rules.Roster {
		// Labels come with a registration, so a worker that has yet to connect may have any.
		if labels, seen := m.lastLabels[name]; offline(name) && (!seen || labels.Satisfy(r.Target.Labels)) {
			return true
		}
	}
	return false
}

// willFreeASlot is false when all of a worker's work waits for queued children. One more child
// that waited for that worker could close a circle.
func (m *Machine) willFreeASlot(w *Peer) bool {
	waiting := uint32(0)
	for e := range w.serving {
		for descendant := range m.descendants[e.Admission] {
			if descendant.Queued {
				waiting++
				break
			}
		}
	}
	return waiting < w.row.MaxSessions
}

// explain says why each of a few workers cannot take a request, matching ones first.
func (m *Machine) explain(r *wire.Request) *Refusal {
	var matching []*Peer
	capable := false
	for w := range m.workers.Matching(r.Target) {
		capable = capable || model.FitOf(&w.row, r) != model.FitUnsupported
		if len(matching) <= maxExplained {
			matching = append(matching, w)
		} else if capable {
			break
		}
	}
	reasons := m.reasons(r, matching)
	if capable {
		return refuse(Saturated, wire.CodeSaturated, "no worker that matches %q can take more work: %s", r.Target, reasons)
	}
	return refuse(NoTarget, wire.CodeNoTarget, "no worker in %s can serve %q: %s", m.Namespace, r.Target, reasons)
}

func (m *Machine) reasons(r *wire.Request, candidates []*Peer) string {
	if name := r.Target.Name; name != nil && len(candidates) == 0 {
		switch role, known := m.rules.Roster[*name]; {
		case !known:
			return "there is no agent with that name"
		case role != wire.Worker:
			return fmt.Sprintf("%s has the type %s", *name, role)
		}
		return string(*name) + " is offline"
	}
	for w := range m.workers.Matching(wire.Target{}) {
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
		if m.online[w.row.Name] > 1 {
			who += " (" + string(w.row.InstanceID) + ")"
		}
		reasons = append(reasons, who+": "+model.ExplainFit(&w.row, r))
	}
	if len(candidates) > maxExplained {
		reasons = append(reasons, "and others")
	}
	return strings.Join(reasons, "; ")
}
