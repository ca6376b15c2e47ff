package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"inflight/internal/config"
	"inflight/internal/transport/socket"
)

func runtimeCommands() []*cobra.Command {
	return []*cobra.Command{runCommand(), agentCommand(), mcpCommand(), pluginCommand()}
}

// socketFlag is the --socket of a command that talks to a runtime and to nothing else.
type socketFlag struct{ given string }

func addSocketFlag(command *cobra.Command, whose string) *socketFlag {
	flag := new(socketFlag)
	command.PersistentFlags().StringVar(&flag.given, "socket", "",
		"`path` of "+whose+" socket (default $"+socket.PathVariable+", else ~/.openab/run/agent.sock)")
	return flag
}

func (f *socketFlag) path() (string, error) {
	if f.given == "" {
		return socket.DefaultPath()
	}
	return config.ExpandHome(f.given), nil
}

// secondsFlag is always decimal. The library's own integers would read a script's 0300 as octal.
type secondsFlag uint64

func (s *secondsFlag) Type() string   { return "seconds" }
func (s *secondsFlag) String() string { return strconv.FormatUint(uint64(*s), 10) }

func (s *secondsFlag) Set(text string) error {
	seconds, err := strconv.ParseUint(strings.TrimPrefix(text, "+"), 10, 64)
	if err != nil {
		return errors.New("give a whole number of seconds, such as 300")
	}
	*s = secondsFlag(seconds)
	return nil
}

// withVerbs makes a missing or unknown verb a mistake, where cobra would print the help and succeed.
func withVerbs(group *cobra.Command, verbs ...*cobra.Command) *cobra.Command {
	var names []string
	for _, verb := range verbs {
		names = append(names, verb.Name())
	}
	group.AddCommand(verbs...)
	group.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return usagef("unknown verb %q: use one of %s", args[0], strings.Join(names, ", "))
		}
		return usagef("a verb is needed: one of %s", strings.Join(names, ", "))
	}
	return group
}
