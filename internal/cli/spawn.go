package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"inflight/internal/export"
	"inflight/internal/text"
	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

// detachedFlags are those of `inflight spawn`.
type detachedFlags struct {
	*connectFlags
	request   requestFlags
	id        string
	deadline  durationFlag
	wait      bool
	anyWorker bool // no target was given
}

func spawnCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "spawn (--target NAME | --label KEY=VALUE...) --prompt TEXT",
		Short: "Start work that belongs to the fleet, and print its name",
		Long: `Start detached work, and print id#admission. The work belongs to the fleet: it waits in the hub's
queue for a free slot, and runs on whether or not this machine stays connected.

"inflight wait" gives its result later, from any operator's machine. On the fleet of "up" it needs
no target: any worker takes it.`,
		Example: `  inflight spawn --target builder --deadline 2h --prompt-file task.md
  inflight spawn --label lang=go --priority 5 --wait --prompt 'Fix the failing test.'`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("give the task with --prompt, or its file with --prompt-file")
			}
			return nil
		},
	}
	f, flags := &detachedFlags{connectFlags: addConnectFlags(command, needs{socket: writes})}, command.Flags()
	f.request.register(command)
	acceptYes(command)
	flags.StringVar(&f.id, "id", "", "a `name` for the work, unique while it is in flight (default: a random one)")
	flags.Var(&f.deadline, "deadline", "how long it may run, such as 90m; time queued or held does not count (default: the hub's)")
	flags.Var(decimal(&f.request.Priority, "such as 5 or -1"), "priority", "its place in the queue: higher goes first")
	flags.BoolVar(&f.wait, "wait", false, `go on as "inflight wait" does`)
	command.MarkFlagsMutuallyExclusive("target", "label")
	command.RunE = func(c *cobra.Command, _ []string) error { return f.run(c) }
	return command
}

func (f *detachedFlags) run(c *cobra.Command) error {
	request, err := f.authored(c)
	if err != nil {
		return err
	}
	return f.connect(c, func(ctx context.Context, conn *connection) error {
		work, err := f.spawn(ctx, conn, request)
		if err != nil {
			return err
		}
		if f.wait && f.format == export.JSON { // the one document is that of the ending
			note(c, "waiting for %s", work.Label())
		} else if err := printResult(conn, work.Label(), work); err != nil || !f.wait {
			return err
		}
		return waitFor(ctx, conn, []wire.Ref{work.Ref})
	})
}

func (f *detachedFlags) authored(c *cobra.Command) (request wire.Request, err error) {
	deadline := time.Duration(f.deadline)
	f.anyWorker = !c.Flags().Changed("target") && !c.Flags().Changed("label")
	if f.anyWorker {
		f.request.labels = []string{upLabels.String()}
	}
	target, err := f.request.selector(c)
	switch err = cmp.Or(err, socket.ValidateTarget(target)); {
	case err != nil:
		return request, usageError{err}
	case c.Flags().Changed("deadline") && deadline < time.Second:
		return request, usagef("--deadline must be at least 1s")
	case c.Flags().Changed("id") && (f.id == "" || f.id != strings.TrimSpace(f.id) || f.id != text.Line(f.id)):
		return request, usagef("--id must not be empty, start or end with a space, or hold a control character")
	}
	if request, err = f.request.request(c); err != nil {
		return request, err
	}
	if strings.TrimSpace(request.Prompt) == "" {
		return request, errors.New("the prompt is empty; is a shell variable unset?")
	}
	request.DeadlineSecs = uint64(deadline.Round(time.Second) / time.Second)
	return request, nil
}

func (f *detachedFlags) spawn(ctx context.Context, conn *connection, request wire.Request) (admitted, error) {
	if f.anyWorker && conn.settings.upDir == "" {
		return admitted{}, usagef("say where it goes, with --target NAME or --label KEY=VALUE; \"inflight get agents\" shows both")
	}
	if err := conn.CanDetach(conn.access); err != nil {
		return admitted{}, fmt.Errorf("cannot detach: %w\nFor work that ends with its primary, use \"inflight agent spawn\"", err)
	}
	usual, limit := conn.Deadlines(conn.access)
	if request.DeadlineSecs = cmp.Or(request.DeadlineSecs, usual); request.DeadlineSecs > limit {
		return admitted{}, fmt.Errorf("--deadline is over the hub's limit of %s; shorten it, or raise max_deadline_secs in the hub's file",
			text.Span(time.Duration(limit)*time.Second))
	}
	return conn.spawn(ctx, wire.DelegationID(f.id), request, wire.Scheduling{Detached: true})
}

// admitted is new work, as `spawn` and `send` print it.
type admitted struct {
	wire.Ref
	To       wire.AgentID `json:"to"`
	Follows  wire.Ref     `json:"follows,omitzero"`
	Detached bool         `json:"detached,omitzero"`
	Queued   bool         `json:"queued,omitzero"`
}

// spawn starts work under id, or under a new one if that is empty.
func (conn *connection) spawn(ctx context.Context, id wire.DelegationID, request wire.Request, how wire.Scheduling) (admitted, error) {
	if err := conn.CanSpawn(conn.access, request); err != nil {
		return admitted{}, err
	}
	id = cmp.Or(id, socket.NewDelegationID()) // chosen here, so that an unknown outcome can name it
	spawned, err := conn.writer.SpawnWith(ctx, id, request, wire.Ref{}, how)
	if err != nil {
		return admitted{}, explainUnknown(err, string(id)+" was admitted", wire.Ref{ID: id})
	}
	return admitted{spawned.Ref, spawned.AssignedTo, request.Follows, how.Detached, spawned.AssignedTo == ""}, nil
}
