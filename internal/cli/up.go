package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"inflight/internal/config"
	"inflight/internal/hub/store/sqlite"
	"inflight/internal/local"
	"inflight/internal/node/acp"
	"inflight/internal/node/proc"
	"inflight/internal/rules/budget"
	"inflight/internal/text"
	"inflight/model/wire"
	"inflight/ui"
)

const (
	maxUpWorkers     = 64
	upSlots          = 2
	upCommandsAtOnce = 128

	upNamespace   wire.Namespace = "local"
	upLongestWork config.Seconds = 24 * 60 * 60
	upUsualWork   config.Seconds = 60 * 60
)

// upLabels are those of every worker of "up".
var upLabels = wire.Labels{"pool": "local"}

type upFlags struct {
	workers      int
	permissions  string
	maxToolCalls uint64
	headless     bool
	script       string
	isolation    upIsolation
	unenforced   bool // the agent cannot be made to ask
}

func upCommand() *cobra.Command {
	var flags hubFlags
	up := upFlags{maxToolCalls: budget.Usual.MaxToolCalls}
	command := &cobra.Command{
		Use:   "up [--workers N] -- COMMAND...",
		Short: "Open the dashboard on a local fleet of your own ACP agent",
		Long: `Open the dashboard on a local fleet of your own ACP agent. Each delegation starts COMMAND in
this directory, with your environment less inflight's keys, so that your agent's login works.

While it runs, inflight's other commands find it from this directory with no flags. Quitting ends
the fleet and cancels its work, queued work too. Its history is kept, for "inflight history" and
the next "up" here.`,
		Example: `  inflight up -- opencode acp
  inflight up -- npx -y @agentclientprotocol/claude-agent-acp
  inflight up --workers 4 --isolate --permissions allow -- gemini --acp
  inflight up --permissions allow --exec ./fan-out.sh -- opencode acp`,
	}
	flags.registerFile(command)
	screen := addScreenFlags(command)
	command.Flags().SetInterspersed(false)
	command.Flags().IntVar(&up.workers, "workers", 2, fmt.Sprintf("how many workers, of %d slots each", upSlots))
	command.Flags().Var(decimal(&up.maxToolCalls, "of calls, such as 300"), "max-tool-calls", "hold each delegation for you after this `many` tool calls; 0 means no limit")
	command.Flags().StringVar(&up.permissions, "permissions", string(config.Ask), "the `mode` in which permission requests are answered: ask, allow or deny")
	command.Flags().BoolVar(&up.headless, "headless", false, "open no dashboard: run until interrupted")
	command.Flags().StringVar(&up.script, "exec", "", "open no dashboard: run this shell `script` once the fleet is ready, then quit, and fail if it did")
	up.isolation.register(command)
	command.RunE = func(c *cobra.Command, args []string) error {
		agent, err := up.agent(args)
		if err != nil {
			return err
		}
		headless := up.headless || c.Flags().Changed("exec")
		if headless {
			if err := up.checkHeadless(c); err != nil {
				return err
			}
		}
		file, _, err := flags.load()
		if err != nil {
			return err
		}
		ctx, stop := interruptible(c)
		defer stop()
		if err := up.isolation.prepare(ctx, c, agent.WorkingDir); err != nil {
			return err
		}
		note(c, "Checking that %s speaks ACP…", pasteable(args...))
		spec := proc.Spec{Command: agent.Command, Args: agent.Args, Env: proc.WithoutKeys(os.Environ())}
		info, err := acp.Probe(ctx, spec, acp.Session{MustAsk: agent.Permissions != config.Allow})
		if err != nil {
			return err
		}
		if agent.Permissions != config.Allow && !info.Asks {
			up.unenforced = true
			note(c, "%s.", text.NotEnforced(wire.Permissions(agent.Permissions)))
		}
		if headless {
			err = up.runHeadless(ctx, c, agent)
		} else {
			err = screen.show(ctx, file, func(options *ui.Options) {
				rememberPrompts(options)
				options.Open = func(string) (ui.Session, error) { return up.session(ctx, agent) }
			})
		}
		if err == nil && up.isolation.Isolate {
			note(c, `Each task's changes are on a branch inflight/ID-ADMISSION. See "git branch --list 'inflight/*'", and "inflight history" for the tasks.`)
		}
		return err
	}
	return command
}

func (f upFlags) agent(command []string) (agent config.Agent, err error) {
	if len(command) == 0 {
		return agent, usagef("give your agent's command after --, as in: inflight up -- opencode acp")
	}
	if f.workers < 1 || f.workers > maxUpWorkers {
		return agent, usagef("--workers must be from 1 to %d", maxUpWorkers)
	}
	if err := agent.Permissions.UnmarshalText([]byte(f.permissions)); err != nil {
		return agent, usagef("--permissions: %w", err)
	}
	agent.MaxToolCalls = f.maxToolCalls
	if err := budget.Check(agent.Budget()); err != nil {
		return agent, usagef("--max-tool-calls: %w", err)
	}
	agent.Command, agent.Args = command[0], command[1:]
	agent.WorkingDir, err = os.Getwd()
	return agent, err
}

// upHub allows long work, and a script that runs many commands at once.
func upHub() config.Hub {
	hub := config.DefaultHub()
	hub.MaxDeadlineSecs, hub.DefaultDeadlineSecs = upLongestWork, upUsualWork
	hub.MaxConnectionsPerIdentity, hub.MaxObserversPerNamespace = upCommandsAtOnce, upCommandsAtOnce
	return hub
}

func upWorker(index int) wire.AgentName { return wire.AgentName(fmt.Sprint("worker-", index+1)) }

func (f upFlags) plan(agent config.Agent) local.Plan {
	plan := local.Plan{Namespace: upNamespace, Hub: upHub(), Env: proc.WithoutKeys(os.Environ()), EndsAllWork: true}
	for n := range f.workers {
		worker := local.Runtime(upWorker(n), wire.Worker)
		worker.ControlPlane.Labels, worker.ControlPlane.MaxDelegatedSessions = upLabels, upSlots
		worker.Agent, worker.Pool.PromptHardTimeoutSecs = agent, upLongestWork
		worker.Locations = map[wire.LocationName]config.Location{wire.DefaultLocation: f.isolation.Location}
		plan.Runtimes = append(plan.Runtimes, worker)
	}
	return plan
}

// startAnnounced starts the directory's own fleet: the one with its history, which commands there find.
func startAnnounced(ctx context.Context, plan local.Plan, dir local.Directory) (*local.Fleet, error) {
	plan.Hub.History.Path = dir.History
	fleet, err := local.Start(ctx, plan)
	if err != nil {
		return nil, err
	}
	if err = fleet.Connected(ctx); err == nil {
		err = fleet.Announce(dir)
	}
	if err != nil {
		fleet.Close()
		return nil, err
	}
	return fleet, nil
}

// session falls back on a fleet that only its own dashboard can reach, where it cannot be the directory's.
func (f upFlags) session(ctx context.Context, agent config.Agent) (ui.Session, error) {
	permissions := "permissions " + string(agent.Permissions)
	if f.unenforced {
		permissions += " (not enforced)"
	}
	settings := []string{
		"agent " + pasteable(append([]string{agent.Command}, agent.Args...)...),
		permissions,
		f.isolation.place(agent.WorkingDir),
		"your environment, less inflight's keys",
	}
	var fleet *local.Fleet
	dir, unsaved := prepareDirectory(agent.WorkingDir)
	var err error
	if unsaved == nil {
		fleet, err = startAnnounced(ctx, f.plan(agent), dir)
	}
	if errors.Is(err, sqlite.ErrInUse) {
		unsaved = errors.New("another 'up' is running in this directory, and commands here reach that one")
	}
	if unsaved != nil {
		settings = append(settings, "history is not saved: "+unsaved.Error())
		fleet, err = local.Start(ctx, f.plan(agent))
	}
	if err != nil {
		return ui.Session{}, err
	}
	session := localSession(fleet, fleet.Close, nil)
	session.Settings, session.OwnsFleet = settings, true
	return session, nil
}

// prepareDirectory makes the place for a working directory's files.
func prepareDirectory(path string) (local.Directory, error) {
	dir, err := local.DirectoryAt(path)
	if err != nil {
		return dir, err
	}
	return dir, os.MkdirAll(filepath.Dir(dir.History), 0o700)
}
