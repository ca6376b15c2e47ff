package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"inflight/internal/config"
	"inflight/internal/node/proc"
	"inflight/internal/rules/budget"
	"inflight/internal/text"
	"inflight/model/wire"
)

// defaultProfile names the agent of the worker's own file.
const defaultProfile wire.ProfileName = "default"

// Launch is all that is needed to start an agent. Its slices are the caller's own.
type Launch struct {
	Profile      wire.ProfileName
	Command      string
	Args         []string
	Env          []string // the whole environment
	Instructions string   // the plugins' in their order, then the profile's; may be empty
	Permissions  config.Permissions
	Budget       wire.Budget // the lower of the file's and the profile's
	MCPServers   []MCPServer // sorted by name
}

// generation is never modified once it is made.
type generation struct {
	revision     wire.Revision
	dir          string
	agent        config.Agent
	env          []string
	profiles     map[wire.ProfileName]profile
	servers      map[string]MCPServer
	instructions string
	absent       []wire.PluginName // optional plugins that are not part of it
}

// generationLocked merges what the plugins have given so far. The later one wins a collision,
// except that it cannot loosen a permission mode or a budget.
func (a *activation) generationLocked() *generation {
	g := &generation{
		revision: a.revision, dir: a.dir, agent: a.file.agent,
		profiles: map[wire.ProfileName]profile{defaultProfile: {}}, servers: map[string]MCPServer{},
	}
	env := map[string]string{}
	for _, s := range a.steps {
		if s.state != wire.PluginReady {
			g.absent = append(g.absent, s.spec.Name)
			continue
		}
		for name, p := range s.gave.Profiles {
			p.Permissions = p.Permissions.Strictest(g.profiles[name].Permissions)
			p.Budget = budget.Lowest(p.Budget, g.profiles[name].Budget)
			g.profiles[name] = p
		}
		maps.Copy(g.servers, s.gave.Servers)
		maps.Copy(env, s.gave.Env)
		g.instructions = text.Joined("\n\n", g.instructions, s.gave.Instructions)
	}
	g.env = proc.With(a.file.env, env)
	return g
}

// Resolve says how to run a profile, or the file's default one when name is empty.
// The error is an [*Error] that lists the profiles there are.
func (l *Lease) Resolve(name wire.ProfileName) (Launch, error) {
	g := l.generation
	name = cmp.Or(name, g.agent.Profile, defaultProfile)
	p, found := g.profiles[name]
	if !found {
		return Launch{}, g.unknownProfile(name)
	}
	if p.Command == "" {
		if p.Command = g.agent.Command; p.Args == nil {
			p.Args = g.agent.Args
		}
	}
	launch := Launch{
		Profile: name, Command: p.Command, Args: slices.Clone(p.Args), Env: slices.Clone(g.env),
		Instructions: text.Joined("\n\n", g.instructions, p.Instructions),
		Permissions:  config.Allow.Strictest(l.floor).Strictest(g.agent.Permissions).Strictest(p.Permissions),
		Budget:       budget.Lowest(l.ceiling, g.agent.Budget(), p.Budget),
	}
	for _, server := range slices.Sorted(maps.Keys(g.servers)) {
		launch.MCPServers = append(launch.MCPServers, g.servers[server].located(g.dir, g.env))
	}
	return launch, nil
}

func (g *generation) profileNames() []wire.ProfileName { return slices.Sorted(maps.Keys(g.profiles)) }

func (g *generation) unknownProfile(name wire.ProfileName) *Error {
	err := fmt.Errorf("there is no profile %.64q here; the profiles are: %s", name, listed(g.profileNames()))
	if len(g.absent) > 0 {
		err = fmt.Errorf("%w (optional plugins not loaded: %s)", err, listed(g.absent))
	}
	return &Error{wire.ErrorAgentNotFound, err}
}
