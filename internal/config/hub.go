package config

import (
	"errors"
	"net"
	"strconv"
	"strings"

	"inflight/internal/secret"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

// Hub is OpenAB's cp.toml, with our additions.
type Hub struct {
	Listen            string `toml:"listen"`
	AllowInsecureBind bool   `toml:"allow_insecure_bind"`
	TLSCertFile       string `toml:"tls_cert_file"`
	TLSKeyFile        string `toml:"tls_key_file"`
	MetricsListen     string `toml:"metrics_listen"` // empty: no metrics

	HeartbeatIntervalSecs Seconds `toml:"heartbeat_interval_secs"`
	LeaseExpirySecs       Seconds `toml:"lease_expiry_secs"`
	RegisterTimeoutSecs   Seconds `toml:"register_timeout_secs"`
	WriteTimeoutSecs      Seconds `toml:"write_timeout_secs"`
	ShutdownDrainSecs     Seconds `toml:"shutdown_drain_secs"`
	MaxDeadlineSecs       Seconds `toml:"max_deadline_secs"`
	StuckAfterSecs        Seconds `toml:"stuck_after_secs"`
	DefaultDeadlineSecs   Seconds `toml:"default_deadline_secs"` // read it through [Hub.DefaultDeadline]
	ReattachSecs          Seconds `toml:"reattach_secs"`         // 0: work ends with its connection
	MaxQueueWaitSecs      Seconds `toml:"max_queue_wait_secs"`
	MaxHoldSecs           Seconds `toml:"max_hold_secs"` // for one hold of detached work

	MaxFrameBytes                  int    `toml:"max_frame_bytes"`
	MaxPromptBytes                 int    `toml:"max_prompt_bytes"`
	MaxResultBytes                 int    `toml:"max_result_bytes"`
	MaxOutboundQueueBytes          int    `toml:"max_outbound_queue_bytes"`
	MaxEventExcerptBytes           int    `toml:"max_event_excerpt_bytes"`
	MaxConnectionsPerIdentity      int    `toml:"max_connections_per_identity"`
	MaxObserversPerNamespace       int    `toml:"max_observers_per_namespace"`
	MaxInflightDelegations         int    `toml:"max_inflight_delegations"`
	MaxQueuedDelegations           int    `toml:"max_queued_delegations"`
	DefaultMaxDelegatedSessionsCap uint32 `toml:"default_max_delegated_sessions_cap"`

	Agents     []Identity                `toml:"agents"`
	Namespaces map[wire.Namespace]Policy `toml:"namespaces"` // read it through [Hub.Policy]
	History    History                   `toml:"history" unknown:"refuse"`
	Notify     []NotifyRule              `toml:"notify" unknown:"refuse"`
}

// Identity is what one key grants.
type Identity struct {
	Key                     secret.Key     `toml:"key"`
	Namespace               wire.Namespace `toml:"namespace"`
	Name                    wire.AgentName `toml:"name"`
	Type                    wire.AgentType `toml:"type"`
	MaxDelegatedSessionsCap *uint32        `toml:"max_delegated_sessions_cap"` // nil: the hub's default cap
	Operator                bool           `toml:"operator"`                   // counts only for a primary
}

// Policy holds a namespace's rules.
type Policy struct {
	MaxDepth              int  `toml:"max_depth"`
	AllowWorkerInitiation bool `toml:"allow_worker_initiation"`
	MetadataOnly          bool `toml:"metadata_only"`
}

func (p *Policy) setDefaults() { p.MaxDepth = 1 }

// History says where a hub keeps what happened, and how much of it.
type History struct {
	Path         string     `toml:"path"` // a SQLite file; with no URL either, only recent endings are kept, in memory
	URL          secret.Key `toml:"url"`  // a PostgreSQL database, which may hold a password
	RetainDays   int        `toml:"retain_days"`
	MaxMegabytes int        `toml:"max_megabytes"`
}

const maxExcerptBytes = 64 << 10

// DefaultHub returns what an empty file means.
func DefaultHub() Hub {
	const day = 24 * 60 * 60
	return Hub{
		Listen:                         "127.0.0.1:9800",
		HeartbeatIntervalSecs:          15,
		LeaseExpirySecs:                45,
		RegisterTimeoutSecs:            10,
		WriteTimeoutSecs:               30,
		ShutdownDrainSecs:              5,
		MaxDeadlineSecs:                wire.MaxDeadlineSecs,
		DefaultDeadlineSecs:            wire.DefaultDeadlineSecs,
		ReattachSecs:                   120,
		MaxQueueWaitSecs:               day,
		MaxHoldSecs:                    day,
		StuckAfterSecs:                 120,
		MaxFrameBytes:                  wire.MaxFrameBytes,
		MaxPromptBytes:                 wire.MaxPromptBytes,
		MaxResultBytes:                 256 << 10,
		MaxOutboundQueueBytes:          16 << 20,
		MaxEventExcerptBytes:           4096,
		MaxConnectionsPerIdentity:      8,
		MaxObserversPerNamespace:       16,
		MaxInflightDelegations:         4096,
		MaxQueuedDelegations:           10_000,
		DefaultMaxDelegatedSessionsCap: 16,
		History:                        History{RetainDays: 30, MaxMegabytes: 1024},
	}
}

// DefaultDeadline returns the length of work whose author names none.
func (h Hub) DefaultDeadline() Seconds { return min(h.DefaultDeadlineSecs, h.MaxDeadlineSecs) }

// Policy returns a namespace's rules, which are the defaults when it is not listed.
func (h Hub) Policy(ns wire.Namespace) Policy {
	policy, listed := h.Namespaces[ns]
	if !listed {
		policy.setDefaults()
	}
	return policy
}

// LoadHub reads a hub's file.
func LoadHub(path string) (Hub, Warnings, error) { return load(path, anyName, decodeHub) }

func decodeHub(d *document) (Hub, Warnings, error) {
	hub := DefaultHub()
	if d.has(at("control_plane")) && !d.has(at("agents")) {
		d.fail(at("control_plane"), "this is a runtime's file; start it with 'inflight run'")
	}
	d.decode(&hub, warnUnknown)
	d.resolve(&hub.TLSCertFile, &hub.TLSKeyFile, &hub.History.Path)
	hub.resolveCommands(d)
	hub.check(d)
	return outcome(d, hub)
}

// Validate holds a value that came from no file to the rules of [LoadHub].
func (h Hub) Validate() error { return validate(h.check) }

// checkReload refuses what an editor leaves between emptying a file and writing it.
func (h Hub) checkReload() error {
	if len(h.Agents) == 0 {
		return errors.New("it has no [[agents]], which would revoke every key")
	}
	return nil
}

func (h Hub) check(d *document) {
	h.checkListeners(d)
	if h.LeaseExpirySecs <= h.HeartbeatIntervalSecs {
		d.fail(d.either("lease_expiry_secs", "heartbeat_interval_secs"),
			"lease_expiry_secs (%d) must be greater than heartbeat_interval_secs (%d)", h.LeaseExpirySecs, h.HeartbeatIntervalSecs)
	}
	if h.MaxOutboundQueueBytes <= h.MaxFrameBytes {
		d.fail(d.either("max_outbound_queue_bytes", "max_frame_bytes"),
			"max_outbound_queue_bytes (%d) must be greater than max_frame_bytes (%d)", h.MaxOutboundQueueBytes, h.MaxFrameBytes)
	}
	if h.MaxEventExcerptBytes < 1 || h.MaxEventExcerptBytes > maxExcerptBytes {
		d.fail(at("max_event_excerpt_bytes"), "max_event_excerpt_bytes must be from 1 to %d", maxExcerptBytes)
	}
	atLeastOne(d, at("register_timeout_secs"), h.RegisterTimeoutSecs)
	atLeastOne(d, at("write_timeout_secs"), h.WriteTimeoutSecs)
	atLeastOne(d, at("shutdown_drain_secs"), h.ShutdownDrainSecs)
	atLeastOne(d, at("stuck_after_secs"), h.StuckAfterSecs)
	atLeastOne(d, at("default_deadline_secs"), h.DefaultDeadlineSecs)
	atLeastOne(d, at("max_queue_wait_secs"), h.MaxQueueWaitSecs)
	atLeastOne(d, at("max_hold_secs"), h.MaxHoldSecs)
	atLeastOne(d, at("max_queued_delegations"), h.MaxQueuedDelegations)
	atLeastOne(d, at("max_frame_bytes"), h.MaxFrameBytes)
	atLeastOne(d, at("max_connections_per_identity"), h.MaxConnectionsPerIdentity)
	atLeastOne(d, at("max_observers_per_namespace"), h.MaxObserversPerNamespace)
	atLeastOne(d, at("max_inflight_delegations"), h.MaxInflightDelegations)
	atLeastOne(d, at("default_max_delegated_sessions_cap"), h.DefaultMaxDelegatedSessionsCap)
	atLeastOne(d, at("history", "retain_days"), h.History.RetainDays)
	atLeastOne(d, at("history", "max_megabytes"), h.History.MaxMegabytes)
	switch url := string(h.History.URL); {
	case url != "" && h.History.Path != "":
		d.fail(at("history", "url"), "[history] has both a path and a url; keep one, and copy the file with 'inflight hub import'")
	case url != "" && !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://"):
		d.fail(at("history", "url"), "[history] url must begin with postgres://; for a SQLite file, use path")
	case url == "" && d.has(at("history", "url")):
		// A hub that went on with no store would serve beside the active one.
		d.fail(at("history", "url"), "[history] url is empty; set it, or remove it")
	case strings.Contains(h.History.Path, "postgres:/"), strings.Contains(h.History.Path, "postgresql:/"):
		d.fail(at("history", "path"), "[history] path names a SQLite file; for PostgreSQL, use url")
	case url == "" && h.History.Path == "" && d.has(at("history")):
		d.warn(at("history"), "[history] has no path, so nothing is kept across a restart")
	}
	h.checkIdentities(d)
	h.checkNotify(d)
}

// either picks, of two keys that disagree, one that the file has.
func (d *document) either(first, second string) place {
	if d.has(at(first)) {
		return at(first)
	}
	return at(second)
}

func (h Hub) checkListeners(d *document) {
	if (h.TLSCertFile == "") != (h.TLSKeyFile == "") {
		d.fail(d.either("tls_cert_file", "tls_key_file"), "tls_cert_file and tls_key_file must be set together")
	}
	if !listensOnLoopback(d, "listen", h.Listen) && !h.AllowInsecureBind && h.TLSCertFile == "" {
		d.fail(at("listen"), "listen is not a loopback address, so keys would cross the network in clear text; "+
			"set tls_cert_file and tls_key_file, or allow_insecure_bind = true behind a proxy that ends TLS")
	}
	if h.MetricsListen != "" && !listensOnLoopback(d, "metrics_listen", h.MetricsListen) && !h.AllowInsecureBind {
		d.fail(at("metrics_listen"), "metrics_listen is not a loopback address, and metrics are served in clear text with no key; "+
			"set allow_insecure_bind = true to allow that")
	}
}

func listensOnLoopback(d *document, key, address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		d.fail(at(key), `%s must be a host and a port, such as "127.0.0.1:9800"`, key)
	}
	return hubclient.IsLoopback(host)
}

func (h Hub) checkIdentities(d *document) {
	type name struct {
		wire.Namespace
		wire.AgentName
	}
	owners, names, inUse := map[secret.Key]wire.AgentID{}, map[name]bool{}, map[wire.Namespace]bool{}
	for i, agent := range h.Agents {
		where, id := at("agents").index(i), agent.Namespace.Agent(agent.Name)
		require(d, where.key("key"), agent.Key)
		require(d, where.key("namespace"), agent.Namespace)
		require(d, where.key("name"), agent.Name)
		require(d, where.key("type"), agent.Type)
		if owner, taken := owners[agent.Key]; taken {
			d.fail(where.key("key"), "duplicate key: %s has the same key as %s; give each identity its own", id, owner)
		}
		if names[name{agent.Namespace, agent.Name}] {
			d.fail(where.key("name"), "duplicate identity %s; replicas share one entry and one key", id)
		}
		if agent.Operator && agent.Type != wire.Primary {
			d.warn(where.key("operator"), "operator is ignored: only a primary can be one, and the type of %s is %s", id, agent.Type)
		}
		warnOfSpace(d, where.key("key"), agent.Key, id)
		warnOfSpace(d, where.key("namespace"), agent.Namespace, id)
		warnOfSpace(d, where.key("name"), agent.Name, id)
		owners[agent.Key], names[name{agent.Namespace, agent.Name}], inUse[agent.Namespace] = id, true, true
	}
	if len(h.Agents) == 0 {
		d.warn(nil, "there are no [[agents]], so nothing can connect")
	}
	for ns := range h.Namespaces {
		if !inUse[ns] {
			h.refuseStrayPrivacy(d, ns)
			d.warn(at("namespaces", string(ns)), "no agent is in namespace %q, so its policy has no effect", ns)
		}
	}
}

func warnOfSpace[T ~string](d *document, where place, value T, owner wire.AgentID) {
	if strings.TrimSpace(string(value)) != string(value) {
		d.warn(where, "the %s of %q has white space at an end, so its client is unlikely to match it", where[len(where)-1], owner)
	}
}
