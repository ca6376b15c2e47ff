package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"inflight/internal/export"
	"inflight/model"
)

func eventsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "events [FILTER]",
		Short: "Print events as they happen, one a line",
		Long: `Print events as they happen, one a line, until interrupted. It reconnects by itself, and
prints a "gap" event wherever some may be missing.`,
		Example: `  inflight events
  inflight events is:attention
  inflight events event:operator_act --earlier -o json`,
		ValidArgsFunction: completeFilter[model.Event],
	}
	flags := addConnectFlags(command, needs{})
	earlier := command.Flags().Bool("earlier", false, "start with the recent events that the hub remembers")
	command.RunE = func(c *cobra.Command, args []string) error {
		filter, err := parseFilter[model.Event](args)
		if err != nil {
			return err
		}
		return flags.connect(c, func(_ context.Context, conn *connection) error {
			ctx, stop := interruptible(c) // which is how it is meant to end
			defer stop()
			stream := export.NewStream[model.Event](c.OutOrStdout(), flags.format)
			events := conn.EventsAfter(0)
			if !*earlier {
				events = slices.DeleteFunc(events, func(e model.Event) bool { return e.Earlier })
			}
			for {
				events = slices.DeleteFunc(events, func(e model.Event) bool { return e.Kind != model.EventGap && !filter.Match(&e, conn.Now()) })
				if err := stream.Write(events, conn.Now()); err != nil {
					return err
				}
				printed, before := conn.LastEvent(), conn.Link()
				if err := conn.advanceFor(ctx, time.Second); ctx.Err() != nil {
					return stream.Close()
				} else if err != nil {
					return err
				}
				if link := conn.Link(); link.Cause != "" && link.Cause != before.Cause {
					note(c, "%s; reconnecting", link.Cause)
				}
				events = conn.EventsAfter(printed)
			}
		})
	}
	return command
}
