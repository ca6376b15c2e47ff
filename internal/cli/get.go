package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"inflight/internal/export"
	"inflight/model"
)

func getCommand() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:   "get",
		Short: "List delegations, agents or plugins",
		Example: `  inflight get delegations is:stuck
  inflight get delegations 'state:running -to:w1 age:>5m' -o json
  inflight get agents --sort -active
  inflight get plugins state:failed`,
	},
		listCommand("delegations", "List live and recently ended delegations", (*model.Fleet).Delegations),
		listCommand("agents", "List agents, with capacity and readiness", (*model.Fleet).Agents),
		listCommand("plugins", "List each worker's locations and their plugins", (*model.Fleet).Plugins),
	)
}

type listable interface {
	model.Delegation | model.Agent | model.PluginRow
}

func listCommand[K comparable, R listable](noun, short string, list func(*model.Fleet, model.Filter[R], model.Sort) *model.List[K, R]) *cobra.Command {
	command := &cobra.Command{
		Use: noun + " [FILTER]", Aliases: []string{strings.TrimSuffix(noun, "s")}, Short: short,
		Long:              short + ".\n\nA filter that starts with a minus goes after --.",
		ValidArgsFunction: completeFilter[R],
	}
	flags := addConnectFlags(command, needs{})
	sortBy := command.Flags().String("sort", "", "sort by this `field`; -field is descending")
	_ = command.RegisterFlagCompletionFunc("sort", cobra.FixedCompletions(model.SortFields[R](), cobra.ShellCompDirectiveNoFileComp))
	command.RunE = func(c *cobra.Command, args []string) error {
		filter, err := parseFilter[R](args)
		if err != nil {
			return err
		}
		var order model.Sort
		order.By, order.Descending = strings.CutPrefix(*sortBy, "-")
		if *sortBy != "" && !slices.Contains(model.SortFields[R](), order.By) {
			return usagef("cannot sort by %q: use one of %s", order.By, strings.Join(model.SortFields[R](), ", "))
		}
		return flags.connect(c, func(_ context.Context, conn *connection) error {
			rows := list(conn.Fleet, filter, order).All()
			if _, ok := any(rows).([]model.Delegation); ok && conn.Link().Stock { // its short list must not pass for the whole
				note(c, "%d earlier, details unavailable: a stock hub cannot list work that began before we connected; inflight hub can", conn.Counts().Earlier)
			}
			if fault := conn.Status().History.Error; fault != "" {
				note(c, "the hub is not durable, so a restart would lose work: %s", fault)
			}
			return export.Write(c.OutOrStdout(), flags.format, rows, conn.Now())
		})
	}
	return command
}
