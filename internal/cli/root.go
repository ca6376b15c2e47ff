// Package cli is the command line: flags, output and exit codes. It wires the other packages
// together and holds no logic that the dashboard would also need.
//
// A command exits 0 on success, 1 on failure and 2 on bad usage, with "Error: cause" on stderr.
package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"inflight/internal/text"
)

// Main runs the command in os.Args and returns its exit code.
func Main() int {
	cobra.EnableCommandSorting = false
	root := newRoot()
	ran := false
	markRuns(root, &ran)
	command, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "Error:", text.Block(err.Error()))
	if _, usage := errors.AsType[usageError](err); usage || !ran {
		if !ran && command.Args != nil && command.ValidateArgs(command.Flags().Args()) != nil {
			fmt.Fprintln(os.Stderr, "Usage:", command.UseLine()) // cobra only counts the arguments
		}
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", command.CommandPath())
		return 2
	}
	return 1
}

// usageError marks a mistake in the command line that only a command's own code can see.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// markRuns tells a command's own failure from cobra's refusal of its flags and arguments.
func markRuns(command *cobra.Command, ran *bool) {
	if run := command.RunE; run != nil {
		command.RunE = func(c *cobra.Command, args []string) error {
			*ran = true
			return run(c, args)
		}
	}
	for _, child := range command.Commands() {
		markRuns(child, ran)
	}
}

func newRoot() *cobra.Command {
	root := dashboardCommand()
	root.SilenceUsage, root.SilenceErrors, root.Version = true, true, versionLine()
	root.SetVersionTemplate("inflight {{.Version}}\n")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Watch:", []*cobra.Command{demoCommand(), upCommand(), replayCommand()}},
		{"Read:", []*cobra.Command{getCommand(), describeCommand(), logsCommand(), diffCommand(), eventsCommand(), historyCommand()}},
		{"Act:", append([]*cobra.Command{spawnCommand(), waitCommand(), sendCommand()}, actCommands()...)},
		{"Run a fleet:", []*cobra.Command{initCommand(), addCommand(), hubCommand(), runCommand(), agentCommand(), mcpCommand(), pluginCommand()}},
		{"Check:", []*cobra.Command{doctorCommand(), discoverCommand(), versionCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	return root
}
