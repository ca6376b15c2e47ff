package hub

import (
	"cmp"

	"inflight/internal/hub/work"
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

func (ns *namespace) cordonLocked(o *work.Order) *wire.Error {
	if !o.Operator {
		return work.LacksGrant(o.Actor.By, string(o.Kind)+" a worker")
	}
	key, actor := cordonKey{o.Agent, o.InstanceID}, o.Actor
	actor.Reason = o.Note.Text // as metadata_only left it
	keys, by := []cordonKey{key}, &actor
	var refusal *wire.Error
	if o.Kind == wire.ActCordon {
		refusal = ns.checkCordonLocked(key)
	} else {
		keys, refusal = ns.cordonsToLiftLocked(key)
		by = nil
	}
	if refusal != nil || o.DryRun {
		return refusal
	}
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
		return work.TooLate(key.String()+" was already cordoned", *earlier)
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
		if act := note.Act; act != nil && act.Kind == wire.ActUncordon && act.Agent == key.name && (act.InstanceID == "" || act.InstanceID == key.instance) {
			refusal = work.TooLate(key.String()+" was already uncordoned", work.ActorOf(&note))
		}
	}
	return refusal
}

// setCordonLocked cordons key, or lifts its cordon when by is nil.
func (ns *namespace) setCordonLocked(key cordonKey, by *wire.Actor) {
	ns.cordons[key] = by
	if by == nil {
		delete(ns.cordons, key)
	}
	ns.saveCordonLocked(key, by)
	if i := ns.identities[key.name]; i != nil {
		i.refreshLocked()
	}
}
