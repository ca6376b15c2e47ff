package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"inflight/internal/config"
	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

func pluginCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "plugin",
		Short: "Add, remove and reload a running worker's plugins",
		Long: `Add, remove and reload a running worker's plugins, through its socket.

Each verb returns without waiting for activation. Work that is admitted afterwards never runs
on the older plugins: it waits for the new revision, or fails with the plugin's name.
"inflight get plugins" shows how activation is going.`,
		Example: `  inflight plugin add catalog --socket ~/.openab/run/builder.sock -- ./catalog.sh
  inflight plugin reload --socket ~/.openab/run/builder.sock`,
	}
	at := addSocketFlag(command, "the worker's")
	return withVerbs(command, pluginAddCommand(at), pluginRemoveCommand(at), pluginReloadCommand(at))
}

func pluginAddCommand(at *socketFlag) *cobra.Command {
	var spec wire.PluginSpec
	command := &cobra.Command{
		Use:   "add NAME -- COMMAND [ARG...]",
		Short: "Add a plugin, or replace one of that name, until the worker stops",
		Example: `  inflight plugin add catalog -- ./catalog.sh --team db
  inflight plugin add search --kind mcp --optional -- search-server --stdio`,
		Args: func(c *cobra.Command, args []string) error {
			if c.ArgsLenAtDash() != 1 || len(args) < 2 {
				return usagef("give the plugin's name, then --, then its command")
			}
			return nil
		},
		RunE: func(c *cobra.Command, args []string) error {
			spec.Name, spec.Command, spec.Args = wire.PluginName(args[0]), asTypedHere(args[1]), args[2:]
			if err := config.CheckPlugin(spec); err != nil {
				return usageError{err}
			}
			return changePlugins(c, at, wire.PluginAddOp{PluginSpec: spec}, "added "+args[0])
		},
	}
	command.Flags().StringVar((*string)(&spec.Kind), "kind", string(wire.PluginExec), "exec, a set-up program, or mcp, an MCP server")
	command.Flags().Var(secondsFlag(&spec.TimeoutSecs), "timeout-secs", "fail the plugin after this many `seconds` (default 60)")
	command.Flags().BoolVar(&spec.Optional, "optional", false, "never hold work back for it")
	return command
}

// asTypedHere keeps ./setup.sh meaning the file in this directory, although the worker will run
// it in another. A path that leads nowhere here is left for each location to resolve.
func asTypedHere(program string) string {
	if _, err := os.Stat(program); err == nil && strings.Contains(program, "/") {
		if absolute, err := filepath.Abs(program); err == nil {
			return absolute
		}
	}
	return program
}

func pluginRemoveCommand(at *socketFlag) *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Short:   "Remove a plugin",
		Example: "  inflight plugin remove catalog",
		Args:    cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			return changePlugins(c, at, wire.PluginRemoveOp{Name: wire.PluginName(args[0])}, "removed "+args[0])
		},
	}
}

func pluginReloadCommand(at *socketFlag) *cobra.Command {
	return &cobra.Command{
		Use:     "reload",
		Short:   "Run every plugin again",
		Example: "  inflight plugin reload",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return changePlugins(c, at, wire.PluginReloadOp{}, "reloading")
		},
	}
}

func changePlugins(c *cobra.Command, at *socketFlag, request wire.SocketRequest, done string) error {
	path, err := at.path()
	if err != nil {
		return err
	}
	reply, err := socket.Call[wire.RevisionReply](c.Context(), path, request)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(c.OutOrStdout(), "%s; new work requires revision %d\n", done, reply.Revision)
	return err
}
