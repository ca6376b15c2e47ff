package cli

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"github.com/spf13/cobra"

	"inflight/client"
	"inflight/internal/local"
	"inflight/internal/local/demo"
	"inflight/model/wire"
	"inflight/ui"
)

func demoCommand() *cobra.Command {
	var flags hubFlags
	command := &cobra.Command{
		Use:   "demo",
		Short: "Open the dashboard on a fleet of scripted agents",
		Long: `Open the dashboard on a real hub and real runtimes inside this process. Only the agents are
scripted, and they touch nothing. Quitting leaves no process or file behind.

The first minute brings a stuck delegation with a queue behind it, a diff to approve, a question,
a runaway that is held at its budget, and a worker whose link drops and returns.

In a prompt of your own, the word "hang", "ask" or "fail" makes the agent do that. On ops-1 an
agent needs your approval for each edit and command.`,
		Example: "  inflight demo\n  inflight demo --seed 7 --theme light",
		Args:    cobra.NoArgs,
	}
	flags.registerFile(command)
	screen := addScreenFlags(command)
	seed := command.Flags().Uint64("seed", 0, "the same `number` gives the same work and ids (default random)")
	readOnly := command.Flags().Bool("read-only", false, "write nothing")
	command.RunE = func(c *cobra.Command, _ []string) error {
		if !c.Flags().Changed("seed") {
			*seed = rand.Uint64()
		}
		file, _, err := flags.load()
		if err != nil {
			return err
		}
		ctx, stop := interruptible(c)
		defer stop()
		return screen.show(ctx, file, func(options *ui.Options) {
			options.Open = func(string) (ui.Session, error) {
				d, err := demo.Start(ctx, *seed)
				if err != nil {
					return ui.Session{}, err
				}
				var spawned atomic.Uint32
				session := localSession(d.Fleet, d.Close, func() wire.DelegationID { return wire.DelegationID(fmt.Sprint("yours-", spawned.Add(1))) })
				session.Badge, session.ReadOnly = "DEMO", *readOnly
				return session, nil
			}
		})
	}
	command.AddCommand(&cobra.Command{
		Use: demo.RoleCommand, Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error { return demo.Play(args[0], c.InOrStdin(), c.OutOrStdout()) },
	})
	return command
}

func localSession(fleet *local.Fleet, closeFleet func(), newID func() wire.DelegationID) ui.Session {
	observer := observe(fleet.Endpoint, fleet.Namespace, local.Observer)
	return ui.Session{
		Source:   observer,
		Commands: client.NewOperator(client.OperatorOptions{Socket: fleet.Socket(local.Operator), NewID: newID}),
		Close: func() error {
			defer closeFleet()
			return observer.Close()
		},
	}
}
