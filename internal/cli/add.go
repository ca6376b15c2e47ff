package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"inflight/internal/config"
	"inflight/internal/config/starter"
	"inflight/model/wire"
)

func addCommand() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:   "add worker|oncall NAME [DIR]",
		Short: "Add a worker or an on-call person to a fleet that init made",
		Long: `Add a worker or an on-call person to the fleet in DIR, or the current directory: fresh keys, their
files, and their entries in hub.toml. A running hub takes them within two seconds. Nothing is overwritten.`,
		Example: "  inflight add worker reviewer fleet\n  inflight add oncall night-shift fleet",
	}, addWorkerCommand(), addOnCallCommand())
}

func addWorkerCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "worker NAME [DIR]",
		Short:   "Write NAME.toml, a copy of a worker's file with its own name, key and socket",
		Example: "  inflight add worker reviewer fleet\n  inflight add worker reviewer-2 fleet --like reviewer.toml",
		Args:    cobra.MatchAll(cobra.RangeArgs(1, 2), noneEmpty),
	}
	like := command.Flags().String("like", starter.WorkerFile, "the worker's `file` to copy, within DIR")
	command.RunE = func(c *cobra.Command, args []string) error {
		path, err := starter.AddWorker(fleetDir(args), wire.AgentName(args[0]), *like)
		if err != nil {
			return err
		}
		fmt.Fprintf(c.OutOrStdout(), `Wrote %s and added %s to %s.
It has the agent, permissions and labels of %s. Start it with:

  inflight run -c %[1]s
`, pasteable(path), args[0], starter.HubFile, pasteable(*like))
		return nil
	}
	return command
}

func addOnCallCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "oncall NAME [DIR]",
		Short:   "Write a folder NAME with the dashboard's file and keys of a new operator",
		Example: "  inflight add oncall night-shift fleet --url wss://hub.example.com/cp",
		Args:    cobra.MatchAll(cobra.RangeArgs(1, 2), noneEmpty),
	}
	url := command.Flags().String("url", "", "the hub's `URL` from their machine (default: the one in "+starter.DashboardFile+")")
	command.RunE = func(c *cobra.Command, args []string) error {
		path, err := starter.AddOnCall(fleetDir(args), wire.AgentName(args[0]), *url)
		if err != nil {
			return err
		}
		fmt.Fprintf(c.OutOrStdout(), `Wrote the folder %s, and added the operator %s and the observer %[2]s-dashboard to %s.
The folder holds their keys and can be moved, so hand it over privately. They then run:

  inflight --config %s
`, pasteable(filepath.Dir(path)), args[0], starter.HubFile, pasteable(path))
		return nil
	}
	return command
}

func fleetDir(args []string) string {
	if len(args) < 2 {
		return "."
	}
	return config.ExpandHome(args[1])
}
