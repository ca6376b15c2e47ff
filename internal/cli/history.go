package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"inflight/internal/export"
	"inflight/internal/query"
	"inflight/model"
	"inflight/model/wire"
)

const (
	historyTableRows = 100
	historyPageRows  = 500
)

type historyFlags struct {
	*connectFlags
	since, until string
	limit        uint
	stats, notes bool
}

func historyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "history [FILTER]",
		Short: "List what the hub remembers, newest first",
		Long: `List the delegations that the hub remembers, newest first.

A time is an age (90m, 2d), a local time (03:00, 2027-03-04, "2027-03-04 03:00") or RFC 3339.`,
		Example: `  inflight history is:failed --since 02:30 --until 03:30
  inflight history to:db-1 -o csv > db-1.csv
  inflight history --stats --since 7d
  inflight history --notes`,
		ValidArgsFunction: completeFilter[model.Delegation],
	}
	f := historyFlags{connectFlags: addConnectFlags(command, needs{afterUp: true})}
	flags := command.Flags()
	flags.StringVar(&f.since, "since", "", "only what started at or after this `time`")
	flags.StringVar(&f.until, "until", "", "only what started before this `time`")
	flags.UintVar(&f.limit, "limit", 0, "stop after this many `rows`; 0 means all (default 100 for a table, else all)")
	flags.BoolVar(&f.stats, "stats", false, "sum up by agent: success rate, p50, p95, tokens and cost")
	flags.BoolVar(&f.notes, "notes", false, "list arrivals, departures, readiness changes, refusals and operator acts")
	command.MarkFlagsMutuallyExclusive("stats", "notes")
	command.RunE = func(c *cobra.Command, args []string) error {
		if f.format == export.Table && !flags.Changed("limit") && !f.stats {
			f.limit = historyTableRows
		}
		var err error
		if f.notes {
			_, err = parseFilter[model.Event](args)
		} else {
			_, err = parseFilter[model.Delegation](args)
		}
		if err != nil {
			return err
		}
		if _, err := f.query(args, time.Now()); err != nil { // a mistake is a mistake with no hub in reach too
			return err
		}
		return f.connect(c, func(ctx context.Context, conn *connection) error { return f.print(ctx, conn, args) })
	}
	return command
}

func (f historyFlags) query(filter []string, now time.Time) (q wire.HistoryQuery, err error) {
	q.Filter = strings.Join(filter, " ")
	q.Since, err = parseMoment(f.since, now)
	if err != nil {
		return q, err
	}
	q.Until, err = parseMoment(f.until, now)
	if err != nil {
		return q, err
	}
	backwards := func() bool { return !q.Until.IsZero() && q.Since.After(q.Until.Time) }
	if _, age := query.ParseDuration(f.until); backwards() && !age { // at 03:00, 02:30 to 03:30 ends today
		q.Until, _ = parseMoment(f.until, now.Local().AddDate(0, 0, 1))
	}
	if backwards() {
		return q, usagef("--since (%s) is later than --until (%s)", q.Since.Local().Format(time.DateTime), q.Until.Local().Format(time.DateTime))
	}
	return q, nil
}

func (f historyFlags) print(ctx context.Context, conn *connection, filter []string) error {
	q, err := f.query(filter, conn.Now())
	if err != nil {
		return err
	}
	switch health := conn.Status().History; {
	case conn.Link().Stock: // the query's own error says it
	case !health.Persistent:
		note(conn.command, "this hub remembers only recent endings, until it stops; set [history] path in its file to keep them")
	case health.Error != "":
		note(conn.command, "history is not being written, and lacks the latest records (%d dropped): %s", health.Dropped, health.Error)
	case health.Dropped > 0:
		note(conn.command, "history is incomplete: %d records were dropped", health.Dropped)
	}
	switch {
	case f.stats:
		q.View = wire.HistoryStats
		return printPages(ctx, f, conn, q, func(page wire.HistoryPage) []wire.AgentStats { return page.Stats })
	case f.notes:
		q.View = wire.HistoryNotes
		return printPages(ctx, f, conn, q, func(page wire.HistoryPage) (events []model.Event) {
			for _, n := range page.Notes {
				events = append(events, model.EventOf(n))
			}
			return events
		})
	}
	return printPages(ctx, f, conn, q, func(page wire.HistoryPage) (rows []export.Past) {
		for _, d := range page.Delegations {
			rows = append(rows, export.Past{Delegation: model.Delegation{Delegation: d}})
		}
		return rows
	})
}

// printPages holds one page at a time, however many there are.
func printPages[R export.Row](ctx context.Context, f historyFlags, conn *connection, q wire.HistoryQuery, rowsOf func(wire.HistoryPage) []R) error {
	out := export.NewWriter[R](conn.command.OutOrStdout(), f.format)
	for printed := uint(0); ; {
		q.Limit = historyPageRows
		if f.limit > 0 {
			q.Limit = int(min(f.limit-printed, historyPageRows))
		}
		page, err := conn.observer.History(ctx, q)
		if err != nil {
			return withoutCode(err)
		}
		rows := rowsOf(page)
		if err := out.Write(rows, conn.Now()); err != nil {
			return err
		}
		q.Cursor = page.Next
		if q.Cursor == "" {
			return out.Close()
		}
		printed += uint(len(rows))
		if f.limit > 0 && printed >= f.limit {
			defer note(conn.command, "stopped after %d rows; --limit 0 lists them all", printed)
			return out.Close()
		}
	}
}

// parseMoment reads a flag that may be left out.
func parseMoment(typed string, now time.Time) (wire.Time, error) {
	if typed == "" {
		return wire.Time{}, nil
	}
	moment, err := query.ParseMoment(typed, now)
	if err != nil {
		return wire.Time{}, usageError{err}
	}
	return wire.At(moment), nil
}
