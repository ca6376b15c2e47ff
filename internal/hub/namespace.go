package hub

import (
	"inflight/internal/config"
	"inflight/internal/hub/metrics"
	"inflight/internal/hub/work"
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
	cordons    map[cordonKey]*wire.Actor

	work      *work.Machine
	committer committer

	eventSeq uint64
	notes    notebook
	changes  changeLog
}

func (h *Hub) namespaceLocked(name wire.Namespace) *namespace {
	if h.namespaces[name] == nil {
		h.addNamespaceLocked(name, h.admissionFloor)
	}
	return h.namespaces[name]
}

// addNamespaceLocked takes the highest admission that may have been used.
func (h *Hub) addNamespaceLocked(name wire.Namespace, admission wire.Admission) {
	ns := &namespace{
		hub:        h,
		name:       name,
		policy:     h.config().Policy(name),
		counters:   h.metrics.Counters(name),
		identities: map[wire.AgentName]*identity{},
		agents:     map[wire.Registration]*conn{},
		cordons:    map[cordonKey]*wire.Actor{},
	}
	options := work.Options{Namespace: name, Boot: h.boot, Salt: h.salt, Admission: admission, Capacity: &h.capacity, Host: workHost{ns}}
	if h.store != nil {
		tenure := h.store.Tenure()
		options.Stored, options.Store, options.Epoch = true, tenure.Store, tenure.Epoch
	}
	ns.work = work.New(options, rulesOf(h.config(), name, nil))
	h.namespaces[name] = ns
	ns.startCommitterLocked()
}

func rulesOf(cfg *config.Hub, name wire.Namespace, roster map[wire.AgentName]wire.AgentType) work.Rules {
	return work.Rules{
		Policy:          cfg.Policy(name),
		Roster:          roster,
		MaxDeadline:     cfg.MaxDeadlineSecs.Duration(),
		DefaultDeadline: cfg.DefaultDeadline().Duration(),
		MaxQueueWait:    cfg.MaxQueueWaitSecs.Duration(),
		MaxHold:         cfg.MaxHoldSecs.Duration(),
		Grace:           cfg.ReattachSecs.Duration(),
		Heartbeat:       cfg.HeartbeatIntervalSecs.Duration(),
		ExcerptBytes:    cfg.MaxEventExcerptBytes,
	}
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

func (i *identity) tooManyConnections() *wire.Error {
	limit := i.ns.hub.config().MaxConnectionsPerIdentity
	return wire.Errorf(wire.CodeSaturated, "%s has %d connections, which is max_connections_per_identity", i.ns.name.Agent(i.name), limit)
}

// spareSocketsLocked is how many sockets the identity may open beyond its limit: one for each
// connection that may be dead, and that its process would replace.
func (i *identity) spareSocketsLocked() (spare int) {
	for c := range i.sockets {
		if c.announced && c.has(wire.FeatureReattach) {
			spare++
		}
	}
	return spare
}

func (i *identity) offlineKey() wire.AgentKey { return wire.AgentKey{Name: i.name} }

// agentLocked returns the row with this key, if there is one now.
func (ns *namespace) agentLocked(key wire.AgentKey) (wire.Agent, bool) {
	if c := ns.agents[key.Registration]; c != nil && c.announced {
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
		if c.announced {
			rows = append(rows, c.rowLocked())
		}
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
		ns.work.Post(work.Outgoing{To: o.row.Registration, Kind: work.Event, Frame: frame})
	}
}
