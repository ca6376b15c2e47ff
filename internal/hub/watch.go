package hub

import (
	"slices"
	"sync"

	"inflight/internal/hub/work"
	"inflight/internal/version"
	"inflight/model/wire"
)

// watch is one x/watch, as the feed sees it. A second call on the connection replaces it.
type watch struct {
	conn     *conn
	mu       sync.Mutex // keeps a replaced watch's frames from following the new one's answer
	replaced bool
}

func (w *watch) Send(frame []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.replaced {
		w.conn.link.Push(frame)
	}
}

func (w *watch) Unsent() int { return w.conn.link.Unsent() }

func (w *watch) Gone() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.replaced || w.conn.dropped.Load()
}

func (w *watch) GiveUp() { w.conn.hub.update(func() { w.conn.dropLocked(closeLagging) }) }

func (w *watch) replace() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.replaced = true
}

var release = sync.OnceValue(version.Release)

func (c *conn) startWatch(id wire.CallID, _ wire.Raw) *wire.Error {
	if c.watch != nil {
		c.watch.replace()
	}
	return c.locked(func() *wire.Error {
		h, log := c.hub, &c.ns.changes
		log.joining = slices.DeleteFunc(log.joining, func(w *watch) bool { return w == c.watch })
		c.watch = &watch{conn: c}
		log.joining, log.watched = append(log.joining, c.watch), true
		h.changed.Notify()
		return replyAtOnce(c, id, wire.Watching{Boot: h.boot, Namespace: c.ns.name, Version: release(), Now: wire.At(h.clock.Now())})
	})
}

// changeLog names what has changed since the publisher last came by. It holds keys, not records,
// so changes to one thing conflate, and it stays empty while nobody watches.
type changeLog struct {
	watched bool
	joining []*watch
	status  wire.HubStatus // as last published
	agents  map[wire.AgentKey]struct{}
	records []*work.Record
	marked  map[*work.Record]struct{}
	notes   []wire.Note
}

// markAgentLazilyLocked leaves the change for the publisher's next round, a second away at most.
// Heartbeats use it, so that an idle fleet costs each watcher one frame a second.
func (ns *namespace) markAgentLazilyLocked(key wire.AgentKey) {
	if log := &ns.changes; log.watched {
		if log.agents == nil {
			log.agents = map[wire.AgentKey]struct{}{}
		}
		log.agents[key] = struct{}{}
	}
}

func (ns *namespace) markAgentLocked(key wire.AgentKey) {
	if ns.changes.watched {
		ns.markAgentLazilyLocked(key)
		ns.hub.changed.Notify()
	}
}

func (ns *namespace) markRecordLocked(r *work.Record) {
	log := &ns.changes
	if _, marked := log.marked[r]; !marked && log.watched {
		log.addRecord(r)
		ns.hub.changed.Notify()
	}
}

func (log *changeLog) addRecord(r *work.Record) {
	if log.marked == nil {
		log.marked = map[*work.Record]struct{}{}
	}
	log.records, log.marked[r] = append(log.records, r), struct{}{}
}

func (ns *namespace) markNoteLocked(note wire.Note) {
	if log := &ns.changes; log.watched {
		log.notes = append(log.notes, note)
		ns.hub.changed.Notify()
	}
}

// takeChangesLocked turns the change log into whole records, reusing the slices of into. Whatever
// a crash would still undo stays in the log until it is committed.
func (ns *namespace) takeChangesLocked(into *wire.Changes, status wire.HubStatus) {
	log := &ns.changes
	*into = wire.Changes{Agents: into.Agents[:0], Delegations: into.Delegations[:0]}
	if status != log.status {
		log.status, into.Status = status, &status
	}
	for key := range log.agents {
		if row, exists := ns.agentLocked(key); exists {
			into.Agents = append(into.Agents, row)
		} else {
			into.Gone = append(into.Gone, key)
		}
	}
	log.agents = nil
	records, notes := log.records, log.notes
	log.records, log.marked, log.notes = nil, nil, nil
	for _, r := range records {
		if ns.work.AwaitsCommit(r) {
			log.addRecord(r)
		} else {
			into.Delegations = append(into.Delegations, r.Delegation)
		}
	}
	for _, note := range notes {
		if ns.awaitsCommitLocked(&note) {
			log.notes = append(log.notes, note)
		} else {
			into.Notes = append(into.Notes, note)
		}
	}
	log.watched = ns.hub.notifier.Covers(ns.name) || slices.ContainsFunc(ns.observers, func(o *conn) bool { return o.watch != nil })
}

func (ns *namespace) snapshotLocked(status wire.HubStatus) *wire.Changes {
	return &wire.Changes{Status: &status, Agents: ns.allAgentsLocked(), Delegations: ns.rowsLocked(), Notes: ns.notes.all()}
}

// rowsLocked returns every row in memory, oldest admission first.
func (ns *namespace) rowsLocked() []wire.Delegation {
	records := ns.work.Records()
	rows := make([]wire.Delegation, 0, len(records))
	for _, r := range records {
		rows = append(rows, r.Delegation)
	}
	return rows
}

func (ns *namespace) statusLocked(history wire.HistoryHealth) wire.HubStatus {
	h, cfg := ns.hub, ns.hub.config()
	return wire.HubStatus{
		StuckAfterSecs:  uint64(cfg.StuckAfterSecs),
		HeartbeatSecs:   uint64(cfg.HeartbeatIntervalSecs),
		LeaseSecs:       uint64(cfg.LeaseExpirySecs),
		MaxDeadlineSecs: uint64(cfg.MaxDeadlineSecs),
		MaxPromptBytes:  cfg.MaxPromptBytes,
		MetadataOnly:    ns.policy.MetadataOnly,
		Draining:        h.draining,
		ConfigError:     h.configError,
		NotifyError:     h.notifier.Trouble(ns.name),
		History:         history,

		ReattachSecs:        uint64(cfg.ReattachSecs),
		MaxQueued:           cfg.MaxQueuedDelegations,
		DefaultDeadlineSecs: uint64(cfg.DefaultDeadline()),
	}
}
