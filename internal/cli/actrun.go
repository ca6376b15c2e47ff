package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"inflight/internal/export"
	"inflight/internal/rules/bulk"
	"inflight/internal/text"
	"inflight/model/wire"
)

// A hub calls a stop unconfirmed after ten seconds, so this ends a wait only when the hub is lost.
const stopWait = 15 * time.Second

type actFlags struct {
	*connectFlags
	yes, dryRun bool
	reason      string
}

func addActFlags(c *cobra.Command) *actFlags {
	f := &actFlags{connectFlags: addConnectFlags(c, needs{socket: writes})}
	c.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask; needed when there is no terminal")
	c.Flags().BoolVar(&f.dryRun, "dry-run", false, "check everything and change nothing")
	c.Flags().StringVar(&f.reason, "reason", "", "why, for the audit trail")
	return f
}

// item is one act and what came of it.
type item struct {
	wire.Act
	wire.Acted
	OK      bool      `json:"ok"`
	Error   string    `json:"error,omitzero"`
	Unknown bool      `json:"unknown,omitzero"` // it was sent, and no answer came: it may have been done
	Stop    wire.Stop `json:"stop,omitzero"`
	// UnconfirmedChildren ended with it and may still be running, whatever Stop says.
	UnconfirmedChildren []wire.Ref `json:"unconfirmed_children,omitzero"`
}

func (it *item) fail(err error) { it.OK, it.Error = false, err.Error() }

// run picks the items from the fleet as it stands, asks, and then does exactly those.
func (f *actFlags) run(c *cobra.Command, pick func(context.Context, *connection) ([]item, error)) error {
	asks := !f.yes && !f.dryRun
	if asks && !stdinIsTerminal() {
		return errors.New("there is no terminal to confirm on: add --yes, or --dry-run to see what would happen")
	}
	return f.connect(c, func(ctx context.Context, conn *connection) error {
		items, err := pick(ctx, conn)
		if err != nil {
			return err
		}
		for i := range items {
			it := &items[i]
			it.Reason, it.DryRun, it.OK = f.reason, f.dryRun, it.Error == ""
			if err := conn.CanAct(conn.access, it.Act); it.OK && err != nil {
				it.fail(err)
			}
		}
		if asks && slices.ContainsFunc(items, func(it item) bool { return it.OK }) && !confirm(ctx, conn, items) {
			return errors.New("not confirmed; nothing was changed")
		}
		perform(ctx, conn, items)
		awaitStops(ctx, conn, items)
		return report(c, f.format, items)
	})
}

func perform(ctx context.Context, conn *connection, items []item) {
	var run bulk.Run
	sent := map[*item]*bulk.Item{}
	for i := range items {
		if it := &items[i]; it.OK {
			row, _ := conn.Delegation(it.Ref)
			sent[it] = run.Add(it.Act, &row.Delegation)
		}
	}
	run.Finish(ctx, conn.writer.Act)
	for it, answer := range sent {
		it.Acted, it.Unknown = answer.Acted, answer.Outcome == bulk.Unknown
		if answer.Err != nil {
			it.fail(answer.Err)
		}
	}
}

// awaitStops follows each cancel until the workers of it and its children have said whether they stopped.
func awaitStops(ctx context.Context, conn *connection, items []item) {
	ctx, cancel := context.WithTimeout(ctx, stopWait)
	defer cancel()
	for i := range items {
		it := &items[i]
		if !it.OK || it.Kind != wire.ActCancel || it.DryRun {
			continue
		}
		if it.Stop = awaitStop(ctx, conn, it.Ref); it.Stop == wire.StopRequested { // also for one that ended with its parent
			row, _ := conn.Delegation(it.Ref)
			it.StoredUntil = row.WorkerAwayUntil
		}
		for _, child := range it.Children {
			if stop := awaitStop(ctx, conn, child); stop != wire.StopConfirmed && stop != "" {
				it.UnconfirmedChildren = append(it.UnconfirmedChildren, child)
			}
		}
	}
}

// awaitStop returns no stop for work that never had a worker, and does not wait for one that is away.
func awaitStop(ctx context.Context, conn *connection, ref wire.Ref) wire.Stop {
	for !conn.Link().Stock {
		switch row, found := conn.Delegation(ref); {
		case found && !row.State.Live() && row.To == "":
			return ""
		case row.Stop == wire.StopConfirmed, row.Stop == wire.StopUnconfirmed, text.StoredStop(&row.Delegation) != "":
			return row.Stop
		}
		if conn.advance(ctx) != nil {
			break
		}
	}
	return wire.StopUnconfirmed
}

func report(c *cobra.Command, format export.Format, items []item) error {
	failed, unknown := 0, 0
	var printErr error
	for _, it := range items {
		if it.Unknown {
			unknown++
		} else if !it.OK {
			failed++
		}
		if format == export.Table {
			_, printErr = fmt.Fprintln(c.OutOrStdout(), text.Line(it.target()+": "+it.outcome()))
		}
	}
	if format == export.JSON {
		printErr = printJSON(c, items)
	}
	switch {
	case len(items) == 0:
		note(c, "nothing live matches the filter")
	case len(items) == 1 && failed == 1:
		return errors.New(items[0].Error)
	case unknown > 0:
		return fmt.Errorf("the outcome of %d of %d is unknown, and %d failed; check before trying again", unknown, len(items), failed)
	case failed > 0:
		return fmt.Errorf("%d of %d failed", failed, len(items))
	}
	return printErr
}

func (it item) target() string {
	switch {
	case it.InstanceID != "":
		return withInstance(wire.AgentID(it.Agent), it.InstanceID)
	case it.Agent != "":
		return string(it.Agent)
	}
	return refName(it.Ref)
}

func (it item) outcome() string {
	done := map[wire.ActKind]string{
		wire.ActCancel: "cancelled", wire.ActApprove: "approved", wire.ActDeny: "denied",
		wire.ActCordon: "cordoned", wire.ActUncordon: "uncordoned",
	}[it.Kind]
	if it.Answer != nil {
		done = "answered"
	}
	if len(it.Children) > 0 {
		done += " with " + labels(it.Children...)
	}
	switch {
	case it.Unknown:
		return "unknown; it may or may not have been " + done + ": " + it.Error
	case !it.OK:
		return "failed: " + it.Error
	case it.DryRun:
		return "would be " + done
	case it.Stop == wire.StopConfirmed && len(it.UnconfirmedChildren) > 0:
		return done + "; its own stop is confirmed, but " + labels(it.UnconfirmedChildren...) + " may still be running"
	case it.Stop == wire.StopConfirmed:
		return done + "; stopped"
	case it.Kind == wire.ActCancel && it.Stop == "":
		return done + " before it started"
	case it.Kind != wire.ActCancel && !it.StoredUntil.IsZero():
		return done + "; stored until its worker returns"
	case it.Stop == wire.StopRequested:
		return done + "; " + text.Stored(it.StoredUntil)
	case it.Stop != "":
		return done + "; the stop is unconfirmed, so its processes may still be running"
	}
	return done
}
