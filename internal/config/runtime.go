package config

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"inflight/internal/rules/budget"
	"inflight/internal/secret"
	"inflight/internal/transport/hubclient"
	"inflight/model/wire"
)

// Runtime is the part of OpenAB's config.toml that a primary or a worker uses, with our additions.
type Runtime struct {
	ControlPlane ControlPlane                   `toml:"control_plane" unknown:"refuse"`
	Agent        Agent                          `toml:"agent"`
	Pool         Pool                           `toml:"pool"`
	Locations    map[wire.LocationName]Location `toml:"locations" unknown:"refuse"` // see [Runtime.Dirs]
	Plugins      []wire.PluginSpec              `toml:"plugins" unknown:"refuse"`
	Socket       Socket                         `toml:"socket" unknown:"refuse"`
}

// ControlPlane says which hub a runtime joins, and as whom.
type ControlPlane struct {
	URL                    string         `toml:"url" list:"commas"`
	AuthKey                secret.Key     `toml:"auth_key"`
	Namespace              wire.Namespace `toml:"namespace"`
	Name                   wire.AgentName `toml:"name"`
	Type                   wire.AgentType `toml:"type"`
	Labels                 wire.Labels    `toml:"labels"`
	MaxDelegatedSessions   uint32         `toml:"max_delegated_sessions"`
	AllowInsecureTransport bool           `toml:"allow_insecure_transport"`
	CAFile                 string         `toml:"ca_file"`
}

// Agent says how a worker runs its ACP agent.
type Agent struct {
	Command         string            `toml:"command"`
	Args            []string          `toml:"args"`
	WorkingDir      string            `toml:"working_dir"`
	Env             map[string]string `toml:"env"`
	InheritEnv      []string          `toml:"inherit_env"`
	Permissions     Permissions       `toml:"permissions"`
	Profile         wire.ProfileName  `toml:"profile"`          // for a delegation that names none
	DelegationTools bool              `toml:"delegation_tools"` // offer the MCP tools on a hub that cannot say whether policy allows them
	MaxToolCalls    uint64            `toml:"max_tool_calls"`   // for each delegation; 0 means no limit
	MaxCost         float64           `toml:"max_cost"`         // likewise
}

// Budget returns the limits that the worker puts on each delegation.
func (a Agent) Budget() wire.Budget {
	return wire.Budget{MaxToolCalls: a.MaxToolCalls, MaxCost: a.MaxCost}
}

// Pool bounds a worker's agents.
type Pool struct {
	MaxSessions           int               `toml:"max_sessions"`
	PromptHardTimeoutSecs Seconds           `toml:"prompt_hard_timeout_secs"`
	LivenessCheckSecs     Seconds           `toml:"liveness_check_secs"`
	HungGraceSecs         Seconds           `toml:"hung_grace_secs"`
	SessionTTLHours       uint64            `toml:"session_ttl_hours"`
	DefaultConfigOptions  map[string]string `toml:"default_config_options"`
	LocationIdleSecs      Seconds           `toml:"location_idle_secs"`
	DrainSecs             Seconds           `toml:"drain_secs"`
}

// Location is a working directory that a delegation may name.
type Location struct {
	Dir     string `toml:"dir"`     // optional for the default location
	Isolate bool   `toml:"isolate"` // each delegation gets a git worktree and a branch
	Setup   string `toml:"setup"`   // a shell command, run in each new worktree
}

// Socket says where a runtime's local socket is.
type Socket struct {
	Path string `toml:"path"` // empty: OpenAB's default
}

// The sections of OpenAB's file that have no meaning here.
var ignoredSections = strings.Fields(`discord slack gateway telegram line lineworks wecom googlechat teams feishu
	agentcore mcp reactions stt markdown cron hooks workspace secrets ambient filestore`)

// DefaultRuntime returns the defaults, some of which come from the environment.
// The hub and the identity have none.
func DefaultRuntime() Runtime {
	agent := Agent{Command: "openab-agent", WorkingDir: cmp.Or(os.Getenv("HOME"), "/tmp"), Permissions: Allow}
	if words := strings.Fields(os.Getenv("OPENAB_AGENT_COMMAND")); len(words) > 0 {
		agent.Command, agent.Args = words[0], words[1:]
	}
	return Runtime{
		ControlPlane: ControlPlane{MaxDelegatedSessions: 1},
		Agent:        agent,
		Pool: Pool{
			MaxSessions:           10,
			PromptHardTimeoutSecs: 1800,
			LivenessCheckSecs:     30,
			HungGraceSecs:         120,
			SessionTTLHours:       4,
			LocationIdleSecs:      3600,
			DrainSecs:             25,
		},
	}
}

// Dirs returns the directory of every location. [wire.DefaultLocation] is the agent's working
// directory, unless the file lists a location of that name.
func (r Runtime) Dirs() map[wire.LocationName]string {
	dirs := map[wire.LocationName]string{wire.DefaultLocation: r.Agent.WorkingDir}
	for name, location := range r.Locations {
		dirs[name] = cmp.Or(location.Dir, dirs[name])
	}
	return dirs
}

// LoadRuntime reads a primary's or a worker's file.
func LoadRuntime(path string) (Runtime, Warnings, error) { return load(path, wordName, decodeRuntime) }

func decodeRuntime(d *document) (Runtime, Warnings, error) {
	r := DefaultRuntime()
	if d.has(at("agent", "command")) {
		r.Agent.Args = nil
	}
	// Before decoding, whose message would offer every type that a hub's file takes.
	if plane, ok := d.tree["control_plane"].(map[string]any); ok {
		if role, _ := plane["type"].(string); role != "" {
			checkRole(d, wire.AgentType(role))
		}
	}
	if agent, ok := d.tree["agent"].(map[string]any); ok {
		d.refuseStrayPermissions(at("agent", "env"), agent["env"])
	}
	d.dropIgnoredSections()
	d.decode(&r, warnUnknown)
	if !d.has(at("control_plane")) {
		if d.has(at("agents")) {
			d.fail(at("agents"), "this is a hub's file; start it with 'inflight hub'")
		}
		d.fail(nil, "there is no [control_plane] section%s; 'inflight init' writes a file to start from", d.misspeltAs(at("control_plane")))
	}
	r.resolvePaths(d)
	r.ControlPlane.AuthKey = secret.Key(strings.TrimSpace(string(r.ControlPlane.AuthKey)))
	r.check(d)
	return outcome(d, r)
}

func (d *document) dropIgnoredSections() {
	var present []string
	for _, name := range ignoredSections {
		if section, ok := d.tree[name]; ok {
			d.refuseStrayPermissions(at(name), section)
			present = append(present, "["+name+"]")
			delete(d.tree, name)
		}
	}
	if len(present) > 0 {
		d.warn(nil, "ignoring OpenAB sections that inflight does not use: %s", strings.Join(present, ", "))
	}
}

func (r *Runtime) resolvePaths(d *document) {
	d.resolve(&r.ControlPlane.CAFile, &r.Socket.Path)
	for name, location := range r.Locations {
		d.resolve(&location.Dir)
		r.Locations[name] = location
	}
	if r.Agent.WorkingDir != "" { // relative to the process, as in OpenAB
		r.Agent.WorkingDir = absolute(ExpandHome(r.Agent.WorkingDir))
	}
	r.Agent.Command = ExpandHome(r.Agent.Command)
	for i := range r.Plugins {
		r.Plugins[i].Command = ExpandHome(r.Plugins[i].Command)
	}
}

// Validate holds a value that came from no file to the rules of [LoadRuntime].
func (r Runtime) Validate() error { return validate(r.check) }

func (r *Runtime) check(d *document) {
	r.ControlPlane.check(d)
	checkBudget(d, r.Agent)
	atLeastOne(d, at("pool", "liveness_check_secs"), r.Pool.LivenessCheckSecs)
	atLeastOne(d, at("pool", "location_idle_secs"), r.Pool.LocationIdleSecs)
	if r.ControlPlane.Type == wire.Worker {
		require(d, at("agent", "command"), r.Agent.Command)
		require(d, at("agent", "working_dir"), r.Agent.WorkingDir)
		if int(r.ControlPlane.MaxDelegatedSessions) > r.Pool.MaxSessions {
			d.warn(at("control_plane", "max_delegated_sessions"),
				"max_delegated_sessions (%d) is above pool.max_sessions (%d); raise both", r.ControlPlane.MaxDelegatedSessions, r.Pool.MaxSessions)
		}
	} else if len(r.Plugins)+len(r.Locations) > 0 {
		d.warn(d.either("plugins", "locations"), "a primary runs no agent, so its plugins and locations are ignored")
	}
	if len(r.Locations) > MaxLocations {
		d.fail(at("locations"), "there are %d locations, and the limit is %d", len(r.Locations), MaxLocations)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Locations)) {
		if err := CheckName("location", name); err != nil {
			d.fail(at("locations", string(name)), "%v", err)
		}
		location := r.Locations[name]
		if name != wire.DefaultLocation {
			require(d, at("locations", string(name), "dir"), location.Dir)
		}
		if location.Setup != "" && !location.Isolate {
			d.fail(at("locations", string(name), "setup"), "setup runs in each new worktree, so it needs isolate = true")
		}
	}
	checkPlugins(d, r.Plugins)
}

func checkBudget(d *document, a Agent) {
	if err := budget.Check(wire.Budget{MaxToolCalls: a.MaxToolCalls}); err != nil {
		d.fail(at("agent", "max_tool_calls"), "agent.%v", err)
	}
	if err := budget.Check(wire.Budget{MaxCost: a.MaxCost}); err != nil {
		d.fail(at("agent", "max_cost"), "agent.%v", err)
	}
}

func (c *ControlPlane) check(d *document) {
	where := at("control_plane")
	require(d, where.key("url"), c.URL)
	require(d, where.key("auth_key"), c.AuthKey)
	require(d, where.key("namespace"), c.Namespace)
	require(d, where.key("name"), c.Name)
	require(d, where.key("type"), c.Type)
	checkRole(d, c.Type)
	atLeastOne(d, where.key("max_delegated_sessions"), c.MaxDelegatedSessions)
	c.URL = checkURL(d, where.key("url"), c.URL)
	if hubclient.Cleartext(c.URL) != "" && !c.AllowInsecureTransport {
		d.fail(where.key("url"), "control_plane.url would send the key over the network in clear text; use wss://, or set allow_insecure_transport = true")
	}
}

func checkRole(d *document, role wire.AgentType) {
	const valid = `control_plane.type must be "primary" or "worker"`
	switch where := at("control_plane", "type"); role {
	case wire.Primary, wire.Worker:
	case wire.Observer:
		d.fail(where, valid+"; an observer's key goes in a dashboard context")
	default:
		d.fail(where, valid+", not %.20q", role)
	}
}
