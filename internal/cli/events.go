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
	flags := addReadFlags(command)
	earlier := command.Flags().Bool("earlier", false, "start with the recent events that the hub remembers")
	command.RunE = func(c *cobra.Command, args []string) error {
		filter, err := parseFilter[model.Event](args)
		if err != nil {
			return err
		}
		ctx, stop := interruptible(c)
		defer stop()
		return flags.read(ctx, func(r reading) error {
			stream := export.NewStream[model.Event](c.OutOrStdout(), flags.format)
			events := r.EventsAfter(0)
			if !*earlier {
				events = slices.DeleteFunc(events, func(e model.Event) bool { return e.Earlier })
			}
			for {
				events = slices.DeleteFunc(events, func(e model.Event) bool { return e.Kind != model.EventGap && !filter.Match(&e, r.Now()) })
				if err := stream.Write(events, r.Now()); err != nil {
					return err
				}
				printed, before := r.LastEvent(), r.Link()
				if r.advanceOrTick(ctx) != nil {
					return stream.Close()
				}
				if link := r.Link(); link.Cause != "" && link.Cause != before.Cause {
					note(c, "%s; reconnecting", link.Cause)
				}
				events = r.EventsAfter(printed)
			}
		})
	}
	return command
}

// advanceOrTick waits at most a second for changes, since time alone can make a row need attention.
func (r reading) advanceOrTick(ctx context.Context) error {
	second, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := r.advance(second); second.Err() == nil || ctx.Err() != nil {
		return err
	}
	r.Tick(time.Now())
	return nil
}
