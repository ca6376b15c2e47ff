package hub

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"inflight/model/wire"
)

// register takes a connection's first frame. Any refusal ends the connection.
func (c *conn) register(message []byte) {
	id, params, refusal := c.parseRegister(message)
	if refusal == nil {
		refusal = c.locked(func() *wire.Error { return c.joinLocked(id, &params) })
	}
	if refusal != nil {
		c.hub.log.Warn("refused a registration", "agent", c.id, "cause", refusal.Message)
		c.link.Push(encodeRefusal(id, refusal))
		c.hub.update(func() { c.dropLocked(closeSilently) })
	}
}

func (c *conn) parseRegister(message []byte) (id wire.CallID, p wire.Register, refusal *wire.Error) {
	frame, err := wire.ParseFrame(message)
	if err != nil {
		return 0, p, malformed(err)
	}
	if id, refusal = checkEnvelope(&frame); refusal != nil {
		return id, p, refusal
	}
	if frame.Method == nil || *frame.Method != wire.MethodRegister {
		return id, p, wire.Errorf(wire.CodeNotRegistered, "the first frame must be %s", wire.MethodRegister)
	}
	if refusal = decode(frame.Params, &p); refusal != nil {
		return id, p, refusal
	}
	return id, p, c.checkRegister(&p)
}

func (c *conn) checkRegister(p *wire.Register) *wire.Error {
	mismatch := func(field, claimed string) *wire.Error {
		return wire.Errorf(wire.CodeIdentityMismatch, "this key does not belong to the %s %q", field, clip(claimed, maxNameBytes))
	}
	switch {
	case p.ProtocolVersion != wire.ProtocolVersion:
		return wire.Errorf(wire.CodeUnsupportedVersion, "protocol version %d is not supported; this hub speaks %d", p.ProtocolVersion, wire.ProtocolVersion)
	case p.Namespace != c.ns.name:
		return mismatch("namespace", string(p.Namespace))
	case p.Namespace.Agent(p.Name) != c.id:
		return mismatch("name", string(p.Name))
	case p.Type != c.role:
		return mismatch("type", string(p.Type))
	case strings.TrimSpace(string(p.InstanceID)) == "":
		return invalid("instance_id must not be blank")
	}
	return cmp.Or(checkName("instance_id", p.InstanceID), checkLabels("labels", p.Labels))
}

func (c *conn) joinLocked(id wire.CallID, p *wire.Register) *wire.Error {
	h, ns, cfg := c.hub, c.ns, c.hub.config()
	if limit := cfg.MaxObserversPerNamespace; c.role == wire.Observer && len(ns.observers) >= limit {
		return wire.Errorf(wire.CodeSaturated, "the namespace has %d observers, which is max_observers_per_namespace; close one or raise it", limit)
	}
	reattaches := c.role != wire.Observer && slices.Contains(boundFeatures(p.Features), wire.FeatureReattach)
	if !reattaches && c.identity.online >= cfg.MaxConnectionsPerIdentity {
		return c.identity.tooManyConnections()
	}
	c.granted = min(*cmp.Or(p.MaxSessions, new(uint32(1))), c.identity.capacity)
	c.beatEvery, c.lease, c.renewed = cfg.HeartbeatIntervalSecs.Duration(), cfg.LeaseExpirySecs.Duration(), h.clock.Now()
	c.stopRegisterTimerLocked()
	h.registrations++
	c.row = wire.Agent{
		AgentKey: wire.AgentKey{Name: p.Name, Registration: h.registrations},
		Type:     c.role,
		Seat:     wire.Seat{InstanceID: p.InstanceID, Labels: p.Labels, MaxSessions: c.granted},
		Online:   true,
		Since:    wire.At(c.renewed),
		Features: boundFeatures(p.Features),
	}
	if c.row.Labels == nil {
		c.row.Labels = wire.Labels{}
	}
	_ = replyAtOnce(c, id, wire.Registered{ // four numbers always fit
		ProtocolVersion: wire.ProtocolVersion,
		HeartbeatSecs:   uint64(cfg.HeartbeatIntervalSecs),
		LeaseSecs:       uint64(cfg.LeaseExpirySecs),
		MaxSessions:     c.granted,
	})
	ns.agents[c.row.Registration] = c
	c.refreshLocked()
	if reattaches {
		return nil
	}
	c.announceLocked()
	if c.role == wire.Observer {
		return nil
	}
	c.peer = ns.work.Join(c.renewed, c.row)
	return nil
}

// announceLocked makes the connection part of the fleet.
func (c *conn) announceLocked() {
	ns := c.ns
	c.announced = true
	if c.role == wire.Observer {
		ns.observers = append(ns.observers, c)
	}
	c.identity.online++
	ns.markAgentLocked(c.identity.offlineKey())
	ns.markAgentLocked(c.row.AgentKey)
	ns.emitLocked(func() wire.Event {
		return wire.Event{Kind: wire.EventRegistered, Agent: c.id, Type: c.role, InstanceID: c.row.InstanceID, Labels: c.row.Labels}
	})
	ns.noteLocked(c.note(wire.EventRegistered, string(c.role)))
	c.hub.log.Log(c.hub.ctx, c.presenceLevel(), "registered", "agent", c.id, "type", c.role, "instance", c.row.InstanceID)
}

// departLocked announces the departure first, and then the endings that it causes.
func (c *conn) departLocked(why closeReason) {
	ns, now := c.ns, c.hub.clock.Now()
	delete(ns.agents, c.row.Registration)
	if !c.announced {
		return
	}
	if c.role == wire.Observer {
		ns.observers = slices.DeleteFunc(ns.observers, func(o *conn) bool { return o == c })
	}
	c.identity.online--
	c.identity.lastSeen = wire.At(now)
	ns.markAgentLocked(c.row.AgentKey)
	ns.markAgentLocked(c.identity.offlineKey())

	reason := wire.ReasonDisconnect
	if why == closeLease {
		reason = wire.ReasonLeaseExpired
	}
	ns.emitLocked(func() wire.Event {
		return wire.Event{Kind: wire.EventDeregistered, Agent: c.id, InstanceID: c.row.InstanceID, Reason: &reason}
	})
	if why != closeLease && why.text != "" {
		reason += ": " + why.text
	}
	ns.noteLocked(c.note(wire.EventDeregistered, reason))
	c.hub.log.Log(c.hub.ctx, c.presenceLevel(), "deregistered", "agent", c.id, "instance", c.row.InstanceID, "reason", reason)
	if c.peer != nil {
		ns.work.Disconnect(now, c.peer, c.renewed.Add(c.beatEvery))
	}
}

// presenceLevel keeps observers out of the usual log, since every command that reads is one.
func (c *conn) presenceLevel() slog.Level {
	if c.role == wire.Observer {
		return slog.LevelDebug
	}
	return slog.LevelInfo
}

func (c *conn) note(kind wire.EventKind, text string) wire.Note {
	return wire.Note{Kind: kind, Agent: c.id, InstanceID: c.row.InstanceID, Text: text}
}

// refreshLocked works out again what the row derives from the identity and its cordons.
func (c *conn) refreshLocked() {
	c.row.Operator = c.isOperatorLocked()
	c.row.MaxSessions = min(c.granted, c.identity.capacity)
	c.row.Cordon = c.ns.cordonOfLocked(c.row.Name, c.row.InstanceID)
	c.rowChangedLocked()
}

// rowChangedLocked follows any change to the row.
func (c *conn) rowChangedLocked() {
	if c.announced {
		c.ns.markAgentLocked(c.row.AgentKey)
	}
	if c.peer != nil && !c.dropped.Load() {
		c.ns.work.Update(c.hub.clock.Now(), c.peer, c.row)
	}
}

func (c *conn) isOperatorLocked() bool { return c.role == wire.Primary && c.identity.operator }

func (c *conn) heartbeat(id wire.CallID, _ *wire.Heartbeat) *wire.Error {
	return c.acknowledge(id, func() *wire.Error {
		// An answer would extend the runtime's grace past the one that the next hub gives it.
		if !c.hub.holdsStore() {
			return wire.Errorf(wire.CodeInternal, "this hub is not sure that it still holds its store")
		}
		c.renewed = c.hub.clock.Now()
		if c.announced {
			c.ns.markAgentLazilyLocked(c.row.AgentKey)
		}
		return nil
	})
}

// rowLocked returns the agent as watchers see it.
func (c *conn) rowLocked() wire.Agent {
	row := c.row
	row.LastHeartbeat = wire.At(c.renewed)
	if c.peer != nil {
		row.Active = c.peer.Active()
	}
	return row
}

// listAgents answers under the lock, so that every event sent before the roster is in it.
func (c *conn) listAgents(id wire.CallID, _ wire.Raw) *wire.Error {
	return c.locked(func() *wire.Error {
		roster := wire.Roster{Namespace: c.ns.name, Agents: make([]wire.RosterAgent, 0, len(c.ns.agents))}
		for _, registration := range slices.Sorted(maps.Keys(c.ns.agents)) {
			if agent := c.ns.agents[registration]; agent.announced {
				row := agent.rowLocked()
				roster.Agents = append(roster.Agents, wire.RosterAgent{Name: row.Name, Type: row.Type, Seat: row.Seat})
			}
		}
		refusal := c.replyLocked(encodeReply(id, roster))
		if refusal != nil {
			refusal.Message += "; list a fleet this large with `inflight get agents`"
		}
		return refusal
	})
}
