package hub

import (
	"cmp"

	"inflight/model/wire"
)

// cordonKey names a worker, or with an instance, one process of it. It outlives connections.
type cordonKey struct {
	name     wire.AgentName
	instance wire.InstanceID
}

func (k cordonKey) String() string {
	if k.instance == "" {
		return string(k.name)
	}
	return string(k.name) + " (instance " + string(k.instance) + ")"
}

func (ns *namespace) cordonOfLocked(name wire.AgentName, instance wire.InstanceID) *wire.Actor {
	return cmp.Or(ns.cordons[cordonKey{name: name}], ns.cordons[cordonKey{name, instance}])
}

func (c *conn) cordonLocked(p *wire.Act, actor wire.Actor) *wire.Error {
	if !c.isOperatorLocked() {
		return c.lacksGrant(string(p.Kind) + " a worker")
	}
	ns, key := c.ns, cordonKey{p.Agent, p.InstanceID}
	keys, by := []cordonKey{key}, &actor
	var refusal *wire.Error
	if p.Kind == wire.ActCordon {
		refusal = ns.checkCordonLocked(key)
	} else {
		keys, refusal = ns.cordonsToLiftLocked(key)
		by = nil
	}
	if refusal != nil || p.DryRun {
		return refusal
	}
	actor.Reason = c.auditLocked(p, key.String()).Text // as metadata_only left it
	for _, key := range keys {
		ns.setCordonLocked(key, by)
	}
	return nil
}

func (ns *namespace) checkCordonLocked(key cordonKey) *wire.Error {
	i := ns.identities[key.name]
	switch earlier := ns.cordonOfLocked(key.name, key.instance); {
	case i == nil:
		return wire.Errorf(wire.CodeNotFound, "%s has no agent named %q", ns.name, key.name)
	case i.role != wire.Worker:
		return invalid("%s has the type %s; only workers are given work", key.name, i.role)
	case earlier != nil:
		return tooLate(key.String()+" was already cordoned", *earlier)
	case key.instance == "":
		return nil
	case len(ns.cordons) >= maxCordons:
		return wire.Errorf(wire.CodeSaturated, "%s has %d cordons; uncordon some, or cordon by name", ns.name, len(ns.cordons))
	}
	for c := range i.sockets {
		if c.row.InstanceID == key.instance {
			return nil
		}
	}
	return wire.Errorf(wire.CodeNotFound, "%s is not connected; cordon it by name", key)
}

// cordonsToLiftLocked returns an instance's cordon, or for a name, its own and its instances'.
func (ns *namespace) cordonsToLiftLocked(key cordonKey) (keys []cordonKey, _ *wire.Error) {
	if key.instance != "" && ns.cordons[cordonKey{name: key.name}] != nil {
		return nil, invalid("every instance of %s is cordoned; uncordon it by name", key.name)
	}
	for held := range ns.cordons {
		if held == key || key.instance == "" && held.name == key.name {
			keys = append(keys, held)
		}
	}
	switch {
	case len(keys) > 0:
		return keys, nil
	case ns.identities[key.name] == nil:
		return nil, wire.Errorf(wire.CodeNotFound, "%s has no agent named %q", ns.name, key.name)
	}
	return nil, ns.notCordonedLocked(key)
}

func (ns *namespace) notCordonedLocked(key cordonKey) *wire.Error {
	refusal := wire.Errorf(wire.CodeTooLate, "%s is not cordoned", key)
	for _, note := range ns.notes.byKind[wire.EventAct] {
		if act := note.Act; act.Kind == wire.ActUncordon && act.Agent == key.name && (act.InstanceID == "" || act.InstanceID == key.instance) {
			refusal = tooLate(key.String()+" was already uncordoned", actorOf(&note))
		}
	}
	return refusal
}

// setCordonLocked cordons key, or lifts its cordon when by is nil.
func (ns *namespace) setCordonLocked(key cordonKey, by *wire.Actor) {
	if ns.cordons[key] = by; by == nil {
		delete(ns.cordons, key)
	}
	ns.recordCordonLocked(key, by)
	if i := ns.identities[key.name]; i != nil {
		i.refreshLocked()
	}
}
