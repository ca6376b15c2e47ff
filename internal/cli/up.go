package cli

import (
	"context"
	"crypto/sha256"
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
	"inflight/internal/statedir"
	"inflight/model/wire"
	"inflight/ui"
)

const (
	maxUpWorkers = 64
	upSlots      = 2
)

type upFlags struct {
	workers     int
	permissions string
}

func upCommand() *cobra.Command {
	var flags hubFlags
	var up upFlags
	command := &cobra.Command{
		Use:   "up [--workers N] -- COMMAND...",
		Short: "Open the dashboard on a local fleet of your own ACP agent",
		Long: `Open the dashboard on a local fleet of your own ACP agent. Each delegation starts COMMAND in
this directory, with your environment less inflight's keys, so that your agent's login works.

Quitting ends the fleet and its work. Its history is kept for the next "up" in this directory.`,
		Example: `  inflight up -- opencode acp
  inflight up -- npx -y @agentclientprotocol/claude-agent-acp
  inflight up --workers 4 --permissions allow -- gemini --acp`,
	}
	flags.registerFile(command)
	screen := addScreenFlags(command)
	command.Flags().SetInterspersed(false)
	command.Flags().IntVar(&up.workers, "workers", 2, fmt.Sprintf("how many workers, of %d slots each", upSlots))
	command.Flags().StringVar(&up.permissions, "permissions", string(config.Ask), "the `mode` in which permission requests are answered: ask, allow or deny")
	command.RunE = func(c *cobra.Command, args []string) error {
		agent, err := up.agent(args)
		if err != nil {
			return err
		}
		file, _, err := flags.load()
		if err != nil {
			return err
		}
		ctx, stop := interruptible(c)
		defer stop()
		note(c, "Checking that %s speaks ACP…", pasteable(args...))
		if _, err := acp.Probe(ctx, args...); err != nil {
			return err
		}
		return screen.show(ctx, file, func(options *ui.Options) {
			rememberPrompts(options)
			options.Open = func(string) (ui.Session, error) { return up.session(ctx, agent) }
		})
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
	agent.Command, agent.Args = command[0], command[1:]
	agent.WorkingDir, err = os.Getwd()
	return agent, err
}

func (f upFlags) session(ctx context.Context, agent config.Agent) (ui.Session, error) {
	plan := local.Plan{Namespace: "local", Hub: config.DefaultHub(), Env: proc.WithoutKeys(os.Environ())}
	for n := range f.workers {
		worker := local.Runtime(wire.AgentName(fmt.Sprint("worker-", n+1)), wire.Worker)
		worker.ControlPlane.Labels, worker.ControlPlane.MaxDelegatedSessions = wire.Labels{"pool": "local"}, upSlots
		worker.Agent = agent
		plan.Runtimes = append(plan.Runtimes, worker)
	}
	settings := []string{
		"agent " + pasteable(append([]string{agent.Command}, agent.Args...)...),
		"permissions " + string(agent.Permissions),
		"in " + agent.WorkingDir,
		"your environment, less inflight's keys",
	}
	var unsaved error
	plan.Hub.History.Path, unsaved = upHistoryPath(agent.WorkingDir)
	fleet, err := local.Start(ctx, plan)
	if errors.Is(err, sqlite.ErrInUse) {
		plan.Hub.History.Path, unsaved = "", errors.New("another 'up' is running in this directory")
		fleet, err = local.Start(ctx, plan)
	}
	if err != nil {
		return ui.Session{}, err
	}
	if unsaved != nil {
		settings = append(settings, "history is not saved: "+unsaved.Error())
	}
	session := localSession(fleet, fleet.Close, nil)
	session.Settings, session.OwnsFleet = settings, true
	return session, nil
}

// upHistoryPath gives each working directory a history of its own, outside it.
func upHistoryPath(dir string) (string, error) {
	sum := sha256.Sum256([]byte(dir))
	path := statedir.Path(fmt.Sprintf("up/%s-%x.db", wire.Clip(filepath.Base(dir), 64), sum[:4]))
	if path == "" {
		return "", errors.New("HOME is not set")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, nil
}
