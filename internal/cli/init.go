package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"inflight/internal/config"
	"inflight/internal/config/starter"
	"inflight/internal/text"
)

func initCommand() *cobra.Command {
	var options starter.Options
	var observer bool
	command := &cobra.Command{
		Use:   "init [DIR] [-- AGENT-COMMAND...]",
		Short: "Write matching hub, runtime and dashboard files with fresh keys",
		Long: `Write the files for a hub, a primary, a worker and the dashboard into DIR, or the current
directory. They hold fresh keys and only you can read them. Nothing is overwritten.

With --observer, write only a dashboard context, and print the entry to add to a hub that you have.`,
		Example: `  inflight init fleet -- opencode acp
  inflight init --observer --url wss://hub.example.com/cp --namespace prod`,
		RunE: func(c *cobra.Command, args []string) error {
			dir, err := initArguments(c, args, observer, &options)
			if err != nil {
				return err
			}
			if observer {
				return initObserver(c, dir, options)
			}
			return initFleet(c, dir, options)
		},
	}
	flags, listen := command.Flags(), config.DefaultHub().Listen
	flags.BoolVar(&observer, "observer", false, "write only a dashboard context, for a hub that exists")
	flags.StringVar((*string)(&options.Namespace), "namespace", "default", "the namespace of every identity")
	flags.StringVar((*string)(&options.Name), "name", "dashboard", "the dashboard's name on the hub")
	flags.StringVar(&options.Listen, "listen", listen, "the new hub's loopback `address`")
	flags.StringVar(&options.URL, "url", "ws://"+listen+"/cp", "with --observer: the hub's URL")
	flags.StringVar(&options.CAFile, "ca-file", "", "with --observer: the `file` of the CA that signed the hub's certificate")
	flags.BoolVar(&options.AllowInsecure, "allow-insecure-transport", false, "with --observer: allow ws:// to another machine")
	return command
}

// initArguments completes options, and returns the directory as it was typed.
func initArguments(c *cobra.Command, args []string, observer bool, options *starter.Options) (dir string, err error) {
	if dash := c.ArgsLenAtDash(); dash >= 0 {
		args, options.Agent = args[:dash], args[dash:]
	}
	changed := c.Flags().Changed
	switch {
	case len(args) > 1:
		return "", usagef("init takes one directory; an agent's command goes after --")
	case observer && (len(options.Agent) > 0 || changed("listen")):
		return "", usagef("--observer writes no hub and no worker, so it takes neither --listen nor an agent's command")
	case !observer && (changed("url") || changed("ca-file") || changed("allow-insecure-transport")):
		return "", usagef("--url, --ca-file and --allow-insecure-transport go with --observer; a new hub takes --listen")
	case len(args) == 1:
		dir = config.ExpandHome(args[0])
	}
	if options.CAFile != "" {
		options.CAFile, err = filepath.Abs(config.ExpandHome(options.CAFile))
		if err != nil {
			return "", err
		}
	}
	options.Dir, err = filepath.Abs(dir)
	return dir, err
}

func initFleet(c *cobra.Command, dir string, options starter.Options) (err error) {
	if len(options.Agent) == 0 {
		options.Agent = usualAgent()
	}
	if strings.Contains(options.Agent[0], "/") { // the worker runs it from another directory
		options.Agent[0], err = filepath.Abs(config.ExpandHome(options.Agent[0]))
		if err != nil {
			return err
		}
	}
	if err := starter.Fleet(options); err != nil {
		return err
	}
	in := func(name string) string { return pasteable(filepath.Join(dir, name)) }
	fmt.Fprintf(c.OutOrStdout(), `Wrote %s, %s, %s, %s and %s in %s.
They hold keys, so keep them out of version control.
The worker runs %s and grants whatever it asks for; see [agent] in %[3]s.

Start each of these in a terminal of its own:

  inflight hub -c %[8]s
  inflight run -c %s
  inflight run -c %s
  inflight --config %s

Then press n in the dashboard, or run:

  inflight spawn --config %[11]s --target worker --wait --prompt 'Say hello'
`, starter.HubFile, starter.PrimaryFile, starter.WorkerFile, starter.DashboardFile, starter.KeyFile, text.Line(options.Dir),
		pasteable(options.Agent...),
		in(starter.HubFile), in(starter.WorkerFile), in(starter.PrimaryFile), in(starter.DashboardFile))
	if _, err := exec.LookPath(options.Agent[0]); err != nil {
		fmt.Fprintf(c.ErrOrStderr(), "Warning: %s was not found. Install it, or set command in %s to your own ACP agent.\n",
			pasteable(options.Agent[0]), in(starter.WorkerFile))
	}
	return nil
}

// usualAgent returns the agent that OpenAB's variable names, or else the first well-known one that is installed.
func usualAgent() []string {
	if words := strings.Fields(os.Getenv("OPENAB_AGENT_COMMAND")); len(words) > 0 {
		return words
	}
	known := [][]string{{"opencode", "acp"}, {"claude-agent-acp"}, {"claude-code-acp"}, {"gemini", "--acp"}, {"codex-acp"}}
	for _, agent := range known {
		if _, err := exec.LookPath(agent[0]); err == nil {
			return agent
		}
	}
	return known[0]
}

// initObserver prints only TOML on stdout, so that it can be appended to the hub's file.
func initObserver(c *cobra.Command, dir string, options starter.Options) error {
	entry, err := starter.Observer(options)
	if err != nil {
		return err
	}
	fmt.Fprintf(c.OutOrStdout(), "\n# Add this to the end of the hub's file.\n%s\n", entry)
	fmt.Fprintf(c.ErrOrStderr(), `Wrote %s and %s in %s.
Warning: a stock OpenAB hub must restart to take a new identity, and that ends all work in flight.
An inflight hub takes it within two seconds. Then run:

  inflight --config %s
`, starter.DashboardFile, starter.KeyFile, text.Line(options.Dir), pasteable(filepath.Join(dir, starter.DashboardFile)))
	return nil
}
