package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"inflight/model"
	"inflight/model/wire"
)

func actCommands() []*cobra.Command {
	return []*cobra.Command{
		cancelCommand(),
		decideCommand(wire.ActApprove, "Let a held delegation do the one thing that it asked"),
		decideCommand(wire.ActDeny, "Refuse a held delegation the one thing that it asked"),
		answerCommand(),
		cordonCommand(wire.ActCordon, "Give a worker no new work; it finishes what it has"),
		cordonCommand(wire.ActUncordon, "Give a cordoned worker work again"),
	}
}

func cancelCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "cancel REF... | --filter FILTER",
		Short: "Cancel delegations, and wait to see them stop",
		Long: `Cancel delegations, with the work that they delegated, and wait to see them stop.

REF is id#admission, or an id alone for its latest attempt. The attempts are fixed before you are
asked, so one that starts meanwhile is never touched.`,
		Example: `  inflight cancel 'migrate-7f3a#412' --reason 'holds a lock on orders'
  inflight cancel --filter 'to:db-1 is:stuck' --dry-run
  inflight cancel --filter 'to:db-1 is:stuck' --operator oncall --yes`,
		Args: noneEmpty,
	}
	flags := addActFlags(command)
	source := command.Flags().String("filter", "", "cancel every live delegation that matches this `filter`")
	_ = command.RegisterFlagCompletionFunc("filter", completeFilter[model.Delegation])
	command.RunE = func(c *cobra.Command, args []string) error {
		filtered := c.Flags().Changed("filter")
		switch {
		case filtered == (len(args) > 0):
			return usagef("name the delegations, or give --filter; not both")
		case filtered && strings.TrimSpace(*source) == "":
			return usagef("the filter is empty; to cancel everything say --filter is:live")
		}
		filter, err := parseFilter[model.Delegation]([]string{*source})
		if err != nil {
			return err
		}
		return flags.run(c, func(ctx context.Context, conn *connection) (items []item, _ error) {
			if !filtered {
				return itemsFor(ctx, conn, wire.Act{Kind: wire.ActCancel}, args), nil
			}
			if earlier := conn.Counts().Earlier; earlier > 0 { // finding none of it must not pass for having cancelled it
				return nil, fmt.Errorf("a stock hub cannot list the work in flight (%d), so no filter can select from it; name each id, or run inflight hub", earlier)
			}
			for _, row := range conn.Delegations(filter, model.Sort{}).All() {
				if row.State.Live() {
					items = append(items, item{Act: wire.Act{Kind: wire.ActCancel, Ref: row.Ref}})
				}
			}
			return items, nil
		})
	}
	return command
}

func decideCommand(kind wire.ActKind, short string) *cobra.Command {
	command := &cobra.Command{
		Use: string(kind) + " REF --request ID", Short: short,
		Long:    short + ".\n\n\"inflight describe REF\" shows the request and its id. Each request is decided once.",
		Example: fmt.Sprintf("  inflight %s deploy-91c0 --request ID --reason 'checked the diff'", kind),
		Args:    cobra.MatchAll(cobra.ExactArgs(1), noneEmpty),
	}
	flags, request := addDecisionFlags(command, "the request to decide")
	command.RunE = func(c *cobra.Command, args []string) error {
		return flags.run(c, func(ctx context.Context, conn *connection) ([]item, error) {
			return itemsFor(ctx, conn, wire.Act{Kind: kind, Request: *request}, args), nil
		})
	}
	return command
}

// addDecisionFlags adds the flags of an act, and --request, to a command whose first argument is a REF.
// The id may be left out only when the request will be shown and confirmed.
func addDecisionFlags(command *cobra.Command, what string) (*actFlags, *wire.RequestID) {
	flags, request := addActFlags(command), new(wire.RequestID)
	command.Flags().StringVar((*string)(request), "request", "", "the `id` of "+what+" (default, when you are asked to confirm: the present one)")
	command.Args = cobra.MatchAll(command.Args, func(c *cobra.Command, args []string) error {
		confirmed := !flags.yes && !flags.dryRun && stdinIsTerminal()
		if *request == "" && (!confirmed || c.Flags().Changed("request")) {
			return fmt.Errorf("--request is needed; \"inflight describe %s\" shows its id", pasteable(args[0]))
		}
		return nil
	})
	return flags, request
}

func cordonCommand(kind wire.ActKind, short string) *cobra.Command {
	command := &cobra.Command{
		Use: string(kind) + " AGENT...", Short: short,
		Example: fmt.Sprintf("  inflight %s db-1 --reason 'disk is failing'\n  inflight %[1]s builder --instance ID", kind),
		Args:    cobra.MatchAll(cobra.MinimumNArgs(1), noneEmpty),
	}
	flags := addActFlags(command)
	instance := command.Flags().String("instance", "", "only the replica with this instance `id`")
	command.RunE = func(c *cobra.Command, args []string) error {
		return flags.run(c, func(_ context.Context, conn *connection) (items []item, _ error) {
			for _, name := range args {
				agent := wire.AgentID(name).In(conn.Link().Namespace)
				items = appendOnce(items, item{Act: wire.Act{Kind: kind, Agent: agent, InstanceID: wire.InstanceID(*instance)}})
			}
			return items, nil
		})
	}
	return command
}

// itemsFor fixes each typed name to one attempt, and a decision with no request to the one that it asks now.
func itemsFor(ctx context.Context, conn *connection, act wire.Act, typed []string) (items []item) {
	for _, name := range typed {
		it := item{Act: act}
		var err error
		it.Ref, err = conn.resolve(ctx, name)
		switch row, found := conn.Find(it.Ref); {
		case err != nil:
			it.fail(err)
		case found:
			it.Ref = row.Ref
			if act.Kind != wire.ActCancel && act.Request == "" {
				it.Request = row.Request
			}
		case !conn.Link().Stock: // a stock hub lists nothing, and the socket may still know it
			it.fail(errors.New("the hub has no such live or recent delegation"))
		}
		items = appendOnce(items, it)
	}
	return items
}

// appendOnce keeps a target that was named twice from failing as too late for itself.
func appendOnce(items []item, it item) []item {
	if slices.ContainsFunc(items, func(other item) bool { return other.Act == it.Act }) {
		return items
	}
	return append(items, it)
}
