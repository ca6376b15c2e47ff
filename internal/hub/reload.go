package hub

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"log/slog"

	"inflight/internal/config"
	"inflight/internal/hub/work"
	"inflight/internal/secret"
	"inflight/model/wire"
)

// keyHash is looked up in place of a key, so that the time a lookup takes says nothing about any key.
type keyHash [sha256.Size]byte

func hashKey(key secret.Key) keyHash { return sha256.Sum256([]byte(key)) }

// Reload puts keys, policy, limits and the certificate into force, and closes the connections of
// identities that are gone or changed. A runtime whose key alone changed keeps its work for the grace.
// On an error the last good configuration stays in force.
func (h *Hub) Reload(cfg config.Hub) error {
	if err := h.admitReload(&cfg, h.config(), h.log); err != nil {
		return h.Reject(err)
	}
	if h.store != nil {
		h.store.SetRetention(retention(cfg.History))
	}
	h.notifier.Configure(cfg)
	h.update(func() { h.configureLocked(cfg) })
	h.log.Info(textReloaded, "identities", len(cfg.Agents))
	return nil
}

// Reject shows watchers, until the next good [Hub.Reload], why an edit was refused. It returns cause.
func (h *Hub) Reject(cause error) error {
	h.log.Error(textKeepingConfig, "cause", cause)
	h.update(func() { h.configError = clip(cause.Error(), maxMessageBytes) })
	h.changed.Notify()
	return cause
}

const (
	textReloaded      = "reloaded the configuration"
	textKeepingConfig = "keeping the last good configuration"
)

// admitReload checks a new configuration, and puts its certificate into force.
func (d *door) admitReload(cfg, old *config.Hub, log *slog.Logger) error {
	if err := cfg.Validate(); err != nil {
		return err
	}
	if len(cfg.Agents) == 0 {
		return errors.New("it has no [[agents]], which would revoke every key")
	}
	keepFixedSettings(cfg, old, log)
	return d.loadCertificate(cfg)
}

// keepFixedSettings undoes changes to what was bound or opened at the start.
func keepFixedSettings(cfg, old *config.Hub, log *slog.Logger) {
	keep := func(key string, value *string, was string) {
		if *value != was {
			log.Warn("this setting changes only on a restart", "key", key)
			*value = was
		}
	}
	keep("listen", &cfg.Listen, old.Listen)
	keep("metrics_listen", &cfg.MetricsListen, old.MetricsListen)
	keep("history.path", &cfg.History.Path, old.History.Path)
	keep("history.url", (*string)(&cfg.History.URL), string(old.History.URL))
	if (cfg.TLSCertFile == "") != (old.TLSCertFile == "") {
		keep("tls_cert_file", &cfg.TLSCertFile, old.TLSCertFile)
		cfg.TLSKeyFile = old.TLSKeyFile
	}
}

func (h *Hub) configureLocked(cfg config.Hub) {
	h.settings.Store(&cfg)
	h.configError = ""
	h.capacity.MaxInFlight, h.capacity.MaxQueued = cfg.MaxInflightDelegations, cfg.MaxQueuedDelegations
	old, rosters := h.keys, map[*namespace]map[wire.AgentName]wire.AgentType{}
	h.keys = make(map[keyHash]*identity, len(cfg.Agents))
	for _, agent := range cfg.Agents {
		ns, key := h.namespaceLocked(agent.Namespace), hashKey(agent.Key)
		who := ns.identities[agent.Name]
		if who == nil || who.key != key || who.role != agent.Type {
			who = &identity{ns: ns, name: agent.Name, role: agent.Type, key: key, sockets: map[*conn]struct{}{}}
			ns.identities[agent.Name] = who
			ns.markAgentLocked(who.offlineKey())
		}
		h.keys[key] = who
		if rosters[ns] == nil {
			rosters[ns] = map[wire.AgentName]wire.AgentType{}
		}
		rosters[ns][agent.Name] = agent.Type
		capacity := *cmp.Or(agent.MaxDelegatedSessionsCap, &cfg.DefaultMaxDelegatedSessionsCap)
		if who.operator != agent.Operator || who.capacity != capacity {
			who.operator, who.capacity = agent.Operator, capacity
			who.refreshLocked()
		}
	}
	for _, ns := range h.namespaces {
		was := ns.policy
		ns.policy = cfg.Policy(ns.name)
		ns.work.SetRules(h.clock.Now(), rulesOf(&cfg, ns.name, rosters[ns]))
		if ns.policy.MetadataOnly && !was.MetadataOnly {
			ns.withholdAllLocked()
		}
	}
	for key, who := range old {
		if h.keys[key] != who {
			who.revokeLocked()
		}
	}
	h.changed.Notify()
}

func (i *identity) revokeLocked() {
	if i.ns.identities[i.name] == i {
		delete(i.ns.identities, i.name)
	}
	i.ns.markAgentLocked(i.offlineKey())
	for c := range i.sockets {
		c.dropLocked(closeRevoked)
	}
}

// refreshLocked brings the identity's rows up to date with its grants and cordons.
func (i *identity) refreshLocked() {
	i.ns.markAgentLocked(i.offlineKey())
	for c := range i.sockets {
		if c.registered() {
			c.refreshLocked()
		}
	}
}

// withholdAllLocked applies metadata_only to what the namespace took in before it was turned on.
func (ns *namespace) withholdAllLocked() {
	for _, c := range ns.agents {
		if c.row.Readiness != nil {
			c.row.Readiness = work.WithholdReadiness(c.row.Readiness)
			c.rowChangedLocked()
		}
	}
	for _, notes := range ns.notes.byKind {
		work.WithholdNotes(notes)
	}
	for key, by := range ns.cordons {
		if actor := *by; actor.Reason != "" {
			actor.Reason = ""
			ns.setCordonLocked(key, &actor)
		}
	}
}
