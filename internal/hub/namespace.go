package hub

import (
	"inflight/internal/config"
	"inflight/internal/hub/metrics"
	"inflight/internal/hub/route"
	"inflight/model/wire"
)

// namespace is everything that one group of agents can see. It lasts as long as the hub, so that
// its admission numbers never repeat. The hub's lock guards it.
type namespace struct {
	hub      *Hub
	name     wire.Namespace
	policy   config.Policy
	counters *metrics.Counters

	identities map[wire.AgentName]*identity
	agents     map[wire.Registration]*conn
	observers  []*conn
	workers    route.Index[*conn]
	cordons    map[cordonKey]*wire.Actor

	admissions wire.Admission
	live       map[wire.DelegationID]*entry
	attempts   map[wire.Admission]*entry // live, settling and recent
	recent     recent

	eventSeq uint64
	notes    notebook
	changes  changeLog
}

func (h *Hub) namespaceLocked(name wire.Namespace) *namespace {
	if h.namespaces[name] == nil {
		h.namespaces[name] = &namespace{
			hub:        h,
			name:       name,
			policy:     h.config().Policy(name),
			admissions: h.admissionAtStart(name),
			counters:   h.metrics.Counters(name),
			identities: map[wire.AgentName]*identity{},
			agents:     map[wire.Registration]*conn{},
			cordons:    map[cordonKey]*wire.Actor{},
			live:       map[wire.DelegationID]*entry{},
			attempts:   map[wire.Admission]*entry{},
		}
	}
	return h.namespaces[name]
}

// identity is one [[agents]] entry of the configuration.
type identity struct {
	ns       *namespace
	name     wire.AgentName
	role     wire.AgentType
	key      keyHash
	operator bool
	capacity uint32

	sockets   map[*conn]struct{} // what counts against max_connections_per_identity
	upgrading int
	online    int
	lastSeen  wire.Time
}

func (i *identity) offlineKey() wire.AgentKey { return wire.AgentKey{Name: i.name} }

// agentLocked returns the row with this key, if there is one now.
func (ns *namespace) agentLocked(key wire.AgentKey) (wire.Agent, bool) {
	if c := ns.agents[key.Registration]; c != nil {
		return c.rowLocked(), true
	}
	i := ns.identities[key.Name]
	if key.Registration != 0 || i == nil || i.online > 0 {
		return wire.Agent{}, false
	}
	return wire.Agent{
		AgentKey: key,
		Type:     i.role,
		Since:    i.lastSeen,
		Operator: i.operator && i.role == wire.Primary,
		Cordon:   ns.cordons[cordonKey{name: i.name}],
	}, true
}

// allAgentsLocked returns a row for each connection and for each identity that has none.
func (ns *namespace) allAgentsLocked() []wire.Agent {
	rows := make([]wire.Agent, 0, len(ns.agents))
	for _, c := range ns.agents {
		rows = append(rows, c.rowLocked())
	}
	for _, i := range ns.identities {
		if row, offline := ns.agentLocked(i.offlineKey()); offline {
			rows = append(rows, row)
		}
	}
	return rows
}

// emitLocked sends a cp/event to the observers that do not watch. As in v1, one whose queue is
// full loses it and sees the gap in seq. build is called only when somebody wants the event.
func (ns *namespace) emitLocked(build func() wire.Event) {
	if len(ns.observers) == 0 {
		return
	}
	ns.eventSeq++
	var frame []byte
	for _, o := range ns.observers {
		if o.watch != nil {
			continue
		}
		if frame == nil {
			event := build()
			event.Seq, event.At, event.Namespace = ns.eventSeq, wire.At(ns.hub.clock.Now()), ns.name
			frame, _ = wire.EncodeNotification(wire.MethodEvent, event) // the hub's own types always encode
		}
		if o.link.HasRoom(len(frame)) {
			o.sendLocked(frame)
		}
	}
}
