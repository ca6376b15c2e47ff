package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"inflight/client"
	"inflight/internal/secret"
	"inflight/ui"
)

const waysToStart = `There are three ways to start:

  inflight demo                  A fleet of scripted agents. It needs nothing else.
  inflight up -- opencode acp    A local fleet of your own ACP agent, in this directory.
  inflight --url ws://127.0.0.1:9800/cp --namespace NS --name NAME --socket PATH
                                 Any OpenAB v1 hub, with an observer's key in INFLIGHT_KEY.

For files of your own run "inflight init"; for every command, "inflight --help"`

func dashboardCommand() *cobra.Command {
	var flags hubFlags
	command := &cobra.Command{
		Use:  "inflight",
		Long: "A terminal dashboard for fleets of AI agents that delegate work, and the control plane under it.\n\nWith no command it opens the dashboard. Flags beat the environment, which beats the file.",
		Example: `  inflight demo
  inflight up -- opencode acp
  inflight --context prod
  inflight --url wss://hub.example.com/cp --namespace prod --name laptop --operator oncall`,
	}
	flags.register(command)
	screen := addScreenFlags(command)
	command.RunE = func(c *cobra.Command, _ []string) error {
		file, _, err := flags.load()
		if err != nil {
			return err
		}
		first, err := flags.resolve(file)
		switch {
		case err != nil:
			return err
		case first.upHasQuit():
			return fmt.Errorf("%w.\n\n%s", errUpHasQuit(first.upDir), waysToStart)
		case first.URL == "" && first.Name == "" && first.Namespace == "" && len(file.Contexts) > 1:
			return fmt.Errorf("choose a context with --context, or set current_context: %v", file.ContextNames())
		case first.URL == "" && first.Name == "" && first.Namespace == "":
			return errors.New("no hub is configured.\n\n" + waysToStart)
		}
		if _, err := first.observerEndpoint(); err != nil {
			return err
		}
		settingsOf := func(name string) settings {
			if name == first.contextName {
				return first
			}
			// The flags and the environment's keys were meant for the first hub only.
			other := settings{Context: file.Contexts[name], contextName: name}
			other.ReadOnly = other.ReadOnly || flags.given.ReadOnly
			return other
		}
		screen.keys = func(name string) []secret.Key { return settingsOf(name).keys() }
		ctx, stop := interruptible(c)
		defer stop()
		return screen.show(ctx, file, func(options *ui.Options) {
			options.Context, options.Contexts = first.contextName, file.ContextNames()
			if first.upDir != "" {
				options.Contexts = append(options.Contexts, first.contextName)
			}
			options.Open = func(name string) (ui.Session, error) { return settingsOf(name).session(ctx) }
			rememberPrompts(options)
		})
	}
	return command
}

// session does not wait for the network.
func (s settings) session(ctx context.Context) (ui.Session, error) {
	endpoint, err := s.observerEndpoint()
	if err != nil {
		return ui.Session{}, err
	}
	observer := observe(endpoint, s.Namespace, s.Name)
	session := ui.Session{Source: observer, ReadOnly: s.ReadOnly, Close: observer.Close}
	if s.ReadOnly {
		if s.Socket != "" { // reading a transcript writes nothing
			session.Transcripts = client.NewOperator(client.OperatorOptions{Socket: s.Socket})
		}
		return session, nil
	}
	w, err := s.writer(ctx)
	if errors.Is(err, errNoSocket) {
		session.NoCommands = err.Error()
		return session, nil
	} else if err != nil {
		return session, errors.Join(err, observer.Close())
	}
	session.Commands, session.OwnsSpawned = w.Operator, w.private != nil
	session.Close = func() error {
		w.close()
		return errors.Join(observer.Close(), w.HandlesProblem())
	}
	return session, nil
}
