package hub

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"inflight/internal/config"
	"inflight/internal/hub/store"
	"inflight/internal/hub/store/sqlite"
	"inflight/model/wire"
)

func retention(cfg config.History) store.Retention {
	const day, century = 24 * time.Hour, 36500
	return store.Retention{Age: time.Duration(min(cfg.RetainDays, century)) * day, Bytes: min(int64(cfg.MaxMegabytes), 1<<40) << 20}
}

// resumeFromStore puts the configuration into force, and resumes what earlier hubs left in the store.
func (h *Hub) resumeFromStore(o Options) (err error) {
	h.store = o.Store
	if cfg := o.Config.History; h.store == nil && cfg.Path != "" {
		options := store.Options{Retention: retention(cfg), OnFault: func() { h.changed.Notify() }, Clock: h.clock, Log: h.log}
		if h.store, err = sqlite.Open(cfg.Path, options); err != nil {
			return err
		}
	}
	var past store.Loaded
	if h.store != nil {
		h.store = &stallWatch{Store: h.store, after: commitStall, changed: func() { h.changed.Notify() }}
		if past, err = h.store.Load(h.ctx); err != nil {
			return errors.Join(err, h.store.Close())
		}
	}
	if err := h.startNotifier(); err != nil {
		return errors.Join(err, h.store.Close()) // only reading a store can fail
	}
	if h.store != nil {
		h.loops.Go(h.haltOnceStoreIsLost)
	}
	h.update(func() {
		h.admissionFloor = past.Floor
		for name, recovered := range past.Namespaces {
			h.addNamespaceLocked(name, recovered.Admission)
		}
		h.configureLocked(o.Config)
		for name, recovered := range past.Namespaces {
			h.namespaces[name].recoverLocked(recovered, past.Written)
		}
	})
	return nil
}

func (ns *namespace) recoverLocked(past store.Recovered, written wire.Time) {
	for _, cordon := range past.Cordons {
		ns.cordons[cordonKey{cordon.Agent, cordon.InstanceID}] = cordon.By
	}
	for _, note := range past.Notes {
		ns.notes.keep(note)
	}
	if ns.policy.MetadataOnly {
		ns.withholdAllLocked()
	}
	resumed, lost := ns.work.Recover(ns.hub.clock.Now(), past.Open, past.Recent, written)
	if resumed > 0 {
		ns.hub.log.Info("took up work from before the restart", "namespace", ns.name, "count", resumed)
	}
	if lost > 0 {
		ns.hub.log.Warn("delegations were in flight when the hub last stopped, and are now lost", "namespace", ns.name, "count", lost)
	}
}

func (h *Hub) haltOnceStoreIsLost() {
	select {
	case <-h.store.Lost():
		h.halt()
	case <-h.stop:
	}
}

// holdsStore reports whether the hub is sure that no other has taken its store over. If not, it must send nothing.
func (h *Hub) holdsStore() bool { return !isClosed(h.halted) && (h.store == nil || h.store.Held()) }

// closeStore writes what is left. The committers have stopped.
func (h *Hub) closeStore() (err error) {
	if h.store == nil {
		return nil
	}
	var namespaces []*namespace
	h.update(func() {
		for _, ns := range h.namespaces {
			ns.makeAllDueLocked()
			ns.committer.due = ns.committer.due || ns.work.Fault() != ""
			namespaces = append(namespaces, ns)
		}
	})
	for _, ns := range namespaces {
		for more := !isClosed(h.halted); more && err == nil; {
			err = ns.commit()
			h.update(func() { more = ns.work.CommitDue() && !isClosed(h.halted) })
		}
	}
	if err != nil {
		err = fmt.Errorf("the last changes were not stored: %w", err)
	}
	return errors.Join(err, h.store.Close())
}

func (h *Hub) healthLocked() wire.HistoryHealth {
	if h.store == nil {
		return wire.HistoryHealth{}
	}
	health := wire.HistoryHealth{Persistent: true}
	if tenure := h.store.Tenure(); tenure.Holder != "" {
		health.ActiveHub, health.ActiveSince = tenure.Holder, tenure.Since
	}
	for _, ns := range h.namespaces {
		health.Error = max(health.Error, ns.work.Fault()) // any one, but the same each time
		health.Dropped += ns.droppedLocked()
	}
	health.Error = cmp.Or(health.Error, h.store.Fault())
	return health
}
