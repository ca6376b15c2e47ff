package hub

import (
	"time"

	"inflight/internal/config"
	"inflight/internal/hub/store/sqlite"
	"inflight/model/wire"
)

func retention(cfg config.History) sqlite.Retention {
	const day, century = 24 * time.Hour, 36500
	return sqlite.Retention{Age: time.Duration(min(cfg.RetainDays, century)) * day, Bytes: min(int64(cfg.MaxMegabytes), 1<<40) << 20}
}

func (h *Hub) openHistory() (err error) {
	cfg := h.config().History
	if cfg.Path == "" {
		return nil
	}
	h.store, err = sqlite.Open(cfg.Path, sqlite.Options{
		Retention: retention(cfg),
		OnHealth:  func(wire.HistoryHealth) { signal(h.changed) },
		Clock:     h.clock,
		Log:       h.log,
	})
	if err != nil {
		return err
	}
	past := h.store.Resume()
	if past.Lost > 0 {
		h.log.Warn("delegations were in flight when the hub last stopped, and are now lost", "count", past.Lost)
	}
	h.update(func() { h.resumeLocked(past) })
	return nil
}

// resumeLocked takes up the admission numbers, cordons, endings and notes of earlier runs.
func (h *Hub) resumeLocked(past sqlite.Resume) {
	h.admissionAtStart = admissionAtStart(past)
	for key, by := range past.Cordons {
		h.namespaceLocked(key.Namespace).cordons[cordonKey{key.Agent, key.InstanceID}] = &by
	}
	for _, detail := range past.Ended {
		e := &entry{Detail: detail, ns: h.namespaceLocked(detail.Namespace)}
		e.ns.attempts[e.Admission] = e
		e.ns.recent.resumed++
		e.keepLocked()
	}
	for _, note := range past.Notes {
		h.namespaceLocked(note.Namespace).notes.keep(note)
	}
	for _, ns := range h.namespaces {
		if ns.admissions = past.Admission(ns.name); ns.policy.MetadataOnly {
			ns.withholdAllLocked()
		}
	}
}

// admissionAtStart keeps only the numbers of a [sqlite.Resume], for namespaces that a reload adds.
func admissionAtStart(past sqlite.Resume) func(wire.Namespace) wire.Admission {
	past.Ended, past.Notes, past.Cordons = nil, nil, nil
	return past.Admission
}

func (h *Hub) historyHealth() wire.HistoryHealth {
	if h.store == nil {
		return wire.HistoryHealth{}
	}
	return h.store.Health()
}

// recordLocked passes the whole texts only when they have changed, which is at the start and the end.
func (h *Hub) recordLocked(e *entry) {
	if h.store == nil {
		return
	}
	record := sqlite.Record{Detail: e.Detail}
	if e.whole != e.storedWhole && !e.Withheld {
		record.Whole, e.storedWhole = e.whole, e.whole
	}
	h.store.Put(record)
}

func (h *Hub) recordNoteLocked(note wire.Note) {
	if h.store != nil {
		h.store.PutNote(note)
	}
}

func (ns *namespace) recordCordonLocked(key cordonKey, by *wire.Actor) {
	if store := ns.hub.store; store != nil {
		store.PutCordon(sqlite.CordonKey{Namespace: ns.name, Agent: key.name, InstanceID: key.instance}, by)
	}
}
