package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"inflight/internal/config"
	"inflight/internal/text"
	"inflight/internal/transport/hubclient"
	"inflight/model"
	"inflight/model/wire"
	"inflight/ui"
)

func doctorCommand() *cobra.Command {
	var flags hubFlags
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the settings, the hub and the socket, and say what to fix",
		Long: `Check what the dashboard would need with the same flags: its file, the key, the hub, the
identity, the hub's features, the socket and what you may do through it. It exits 1 if any fails.`,
		Example: `  inflight doctor
  inflight doctor --context prod --operator oncall`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			ctx, stop := interruptible(c)
			defer stop()
			d := doctor{command: c}
			if s, ok := d.checkConfig(&flags); ok && d.checkKey(s) {
				d.checkHub(ctx, s)
			}
			if d.failed {
				return errors.New("a check failed; those that depend on it were not run")
			}
			return nil
		},
	}
	flags.register(command)
	return command
}

type doctor struct {
	command *cobra.Command
	failed  bool
}

type verdict string

const (
	passes verdict = "ok"
	limits verdict = "note"
	fails  verdict = "FAIL"
)

func (d *doctor) say(v verdict, check, finding, fix string) (ok bool) {
	if fix != "" {
		finding += "\nFix: " + fix
	}
	fmt.Fprintf(d.command.OutOrStdout(), "%-4s  %-11s  %s\n", v, check, strings.ReplaceAll(text.Block(finding), "\n", "\n"+strings.Repeat(" ", 19)))
	d.failed = d.failed || v == fails
	return v != fails
}

func (d *doctor) fail(check string, err error) (ok bool) {
	if problem, ok := errors.AsType[*hubclient.Problem](err); ok {
		return d.say(fails, check, problem.Cause, problem.Fix)
	}
	return d.say(fails, check, err.Error(), "")
}

func (d *doctor) checkConfig(flags *hubFlags) (s settings, ok bool) {
	file, warnings, err := flags.load()
	if err == nil {
		s, err = flags.resolve(file)
	}
	if err == nil {
		var options ui.Options
		if options, err = new(lookFlags).options(file); err == nil {
			err = options.Check()
		}
	}
	if err == nil {
		err = s.complete()
	}
	if err != nil {
		return s, d.fail("config", err)
	}
	for _, warning := range warnings {
		d.say(limits, "config", warning.Error(), "")
	}
	if s.upDir != "" {
		return s, d.say(passes, "config", "the fleet of 'inflight up' in "+s.upDir, "")
	}
	if s.contextName == "" {
		return s, d.say(passes, "config", "from flags and the environment", "")
	}
	return s, d.say(passes, "config", fmt.Sprintf("context %s in %s", s.contextName, cmp.Or(flags.namedFile(), config.DashboardPath())), "")
}

func (d *doctor) checkKey(s settings) bool {
	if _, err := s.observerEndpoint(); err != nil {
		if _, aboutTheHub := errors.AsType[*hubclient.Problem](err); aboutTheHub {
			return d.fail("hub", err)
		}
		return d.fail("key", err)
	}
	for _, path := range []string{s.KeyFile, s.OperatorKeyFile} {
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
			d.say(limits, "permissions", "other users can read "+path, pasteable("chmod", "600", path))
		}
	}
	if s.upDir != "" {
		return d.say(passes, "key", "from 'inflight up'", "")
	}
	return d.say(passes, "key", "from "+cmp.Or(s.KeyFile, "INFLIGHT_KEY"), "")
}

func (d *doctor) checkHub(ctx context.Context, s settings) {
	conn, err := s.open(ctx, noSocket)
	if err != nil {
		stage, answered := map[hubclient.ProblemKind]string{hubclient.WrongKey: "key", hubclient.Mismatch: "identity"}[hubclient.ProblemOf(err).Kind]
		if answered {
			d.say(passes, "hub", s.URL+" answers", "")
		}
		if ctx.Err() != nil {
			err = errors.New("interrupted before it answered")
		}
		d.fail(cmp.Or(stage, "hub"), err)
		return
	}
	defer conn.close()
	d.say(passes, "hub", conn.Link().URL+" answers", "")
	d.say(passes, "identity", "the observer "+string(s.Namespace.Agent(s.Name)), "")
	if conn.Link().Stock {
		d.say(limits, "features", "a stock hub: no earlier work, progress, readiness, history or operator acts", "run inflight hub on the same file")
	} else {
		d.checkFeatures(conn)
		d.checkAgents(conn)
	}
	d.checkSocket(ctx, conn)
}

func (d *doctor) checkFeatures(conn *connection) {
	d.say(passes, "features", "inflight hub "+conn.Link().Version+": earlier work, progress, readiness and operator acts", "")
	status := conn.Status()
	if status.ConfigError != "" {
		d.say(limits, "features", "the hub refused the last edit of its file: "+status.ConfigError, "correct the file")
	}
	if status.NotifyError != "" {
		d.say(limits, "features", "notifications are failing: "+status.NotifyError, "run inflight hub test-notify on the hub's host")
	}
	if h := status.History; h.ActiveHub != "" {
		d.say(passes, "store", "PostgreSQL; "+text.ActiveHub(h.ActiveHub, h.ActiveSince), "")
	}
	if status.History.Error != "" {
		d.say(limits, "features", "the hub cannot write its history: "+status.History.Error, "see the hub's disk and log")
	} else if !status.History.Persistent {
		d.say(limits, "features", "history lasts only until the hub stops", "set [history] path in the hub's file")
	}
	if stock := conn.Counts().Unreported; stock > 0 {
		d.say(limits, "features", fmt.Sprintf("%d workers report no readiness or progress", stock), "run them with inflight run")
	}
}

// checkAgents passes on what the workers found when they opened a session with their agents.
func (d *doctor) checkAgents(conn *connection) {
	const maxListed = 10
	found := 0
	for _, worker := range conn.Candidates(wire.Request{}) {
		if !worker.Online || worker.Readiness == nil {
			continue
		}
		for _, location := range worker.Readiness.Locations {
			check := location.AgentCheck
			if check == nil || check.State != wire.PluginFailed && !check.NotEnforced {
				continue
			}
			where := fmt.Sprintf("%s, in location %s: ", worker.Name, location.Name)
			switch found++; {
			case found > maxListed:
			case check.State == wire.PluginFailed:
				d.say(limits, "agents", where+"its agent cannot serve: "+check.Error, check.Fix)
			default:
				d.say(limits, "agents", where+text.NotEnforced(check.Permissions), "set the agent itself to ask, or name a mode that asks in [pool] default_config_options")
			}
		}
	}
	if found > maxListed {
		d.say(limits, "agents", fmt.Sprintf("and %d more", found-maxListed), "see inflight get plugins")
	}
}

func (d *doctor) checkSocket(ctx context.Context, conn *connection) {
	s := conn.settings
	switch err := conn.openSocket(ctx); {
	case errors.Is(err, errNoSocket):
		d.say(limits, "socket", "none, so the dashboard is read-only", "give --socket, or --operator with a primary's name and key")
		return
	case err != nil:
		d.fail("socket", err)
		return
	case conn.access.Socket == model.SocketStock:
		d.say(passes, "socket", s.Socket+" is a stock runtime's", "")
		d.say(limits, "permissions", "you can spawn, and cancel what your dashboard spawned", "for more, use --operator or the socket of inflight run")
		if err := conn.writer.HandlesProblem(); err != nil {
			d.fail("socket", err)
		}
		return
	}
	d.say(passes, "socket", fmt.Sprintf("%s belongs to %q, a primary on this hub", cmp.Or(s.Socket, "a private socket"), conn.access.Info.Name), "")
	switch {
	case s.ReadOnly:
		d.say(limits, "permissions", "read-only was asked for", "drop --read-only, or read_only in the context")
	case conn.access.Info.Operator:
		d.say(passes, "permissions", "you can act on anything in "+string(s.Namespace), "")
	default:
		d.say(limits, "permissions", "you can act only on what that primary initiated", "set operator = true on its [[agents]] entry, on inflight hub")
	}
}
