package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"inflight/client"
	"inflight/internal/export"
	"inflight/internal/text"
	"inflight/internal/transport/socket"
	"inflight/model"
	"inflight/model/wire"
)

// detachedFlags are those of `inflight spawn`.
type detachedFlags struct {
	*readFlags
	request  requestFlags
	id       string
	deadline time.Duration
	wait     bool
}

func spawnCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "spawn (--target NAME | --label KEY=VALUE...) --prompt TEXT",
		Short: "Start work that belongs to the fleet, and print its name",
		Long: `Start detached work, and print id#admission. The work belongs to the fleet: it waits in the hub's
queue for a free slot, and runs on whether or not this machine stays connected.

"inflight wait" gives its result later, from any operator's machine.`,
		Example: `  inflight spawn --target builder --deadline 2h --prompt-file task.md
  inflight spawn --label lang=go --priority 5 --wait --prompt 'Fix the failing test.'`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f, flags := &detachedFlags{readFlags: addReadFlags(command)}, command.Flags()
	flags.Lookup("output").Usage = "the output's format; csv is not offered here"
	f.request.register(command)
	flags.StringVar(&f.id, "id", "", "a `name` for the work, unique while it is in flight (default: a random one)")
	flags.DurationVar(&f.deadline, "deadline", 0, "how long it may run, such as 90m; time queued or held does not count (default: the hub's)")
	flags.Int32Var((*int32)(&f.request.Priority), "priority", 0, "its place in the queue: higher goes first")
	flags.BoolVar(&f.wait, "wait", false, `go on as "inflight wait" does`)
	command.MarkFlagsOneRequired("target", "label")
	command.MarkFlagsMutuallyExclusive("target", "label")
	command.RunE = func(c *cobra.Command, _ []string) error { return f.run(c) }
	return command
}

func (f *detachedFlags) run(c *cobra.Command) error {
	request, err := f.authored(c)
	if err != nil {
		return err
	}
	s, err := f.writingSettings()
	if err != nil {
		return err
	}
	ctx, stop := interruptible(c)
	defer stop()
	return s.write(ctx, func(r reading, operator *client.Operator, access model.Access) error {
		spawned, err := f.spawn(ctx, r, operator, access, request)
		if err != nil {
			return err
		}
		if err := f.print(c, spawned); err != nil || !f.wait {
			return err
		}
		return (&waiter{reading: r, command: c, operator: operator}).run(ctx, f.format, []wire.Ref{spawned.Ref})
	})
}

func (f *detachedFlags) authored(c *cobra.Command) (request wire.Request, err error) {
	switch {
	case f.format == export.CSV:
		return request, usagef("spawn prints a name or JSON")
	case c.Flags().Changed("deadline") && f.deadline < time.Second:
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
	request.DeadlineSecs = uint64(f.deadline.Round(time.Second) / time.Second)
	return request, socket.ValidateTarget(request.Target)
}

func (f *detachedFlags) spawn(ctx context.Context, r reading, operator *client.Operator, access model.Access, request wire.Request) (model.Spawned, error) {
	if err := r.CanDetach(access); err != nil {
		return model.Spawned{}, fmt.Errorf("cannot detach: %w\nFor work that ends with its primary, use \"inflight agent spawn\"", err)
	}
	usual, limit := r.Deadlines(access)
	if request.DeadlineSecs = cmp.Or(request.DeadlineSecs, usual); request.DeadlineSecs > limit {
		return model.Spawned{}, fmt.Errorf("--deadline is over the hub's limit of %s; shorten it, or raise max_deadline_secs in the hub's file",
			text.Span(time.Duration(limit)*time.Second))
	}
	if err := r.CanSpawn(access, request); err != nil {
		return model.Spawned{}, err
	}
	id := cmp.Or(wire.DelegationID(f.id), socket.NewDelegationID())
	spawned, err := operator.SpawnWith(ctx, id, request, wire.Ref{}, wire.Scheduling{Detached: true})
	if wire.CodeOf(err) == wire.CodeOutcomeUnknown {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		err = fmt.Errorf("it is unknown whether %s was admitted: %s\nFix: look with \"inflight describe %s\" before you spawn it again", id, cause, pasteable(string(id)))
	}
	return spawned, err
}

// print writes the work's name at once. Under --wait, JSON's one document is that of the ending.
func (f *detachedFlags) print(c *cobra.Command, spawned model.Spawned) (err error) {
	printed := text.Line(spawned.Ref.Label())
	if f.format == export.JSON && f.wait {
		note(c, "waiting for %s", printed)
		return nil
	}
	if f.format == export.JSON {
		printed, err = export.Marshal(struct {
			wire.Ref
			To       wire.AgentID `json:"to"`
			Detached bool         `json:"detached"`
			Queued   bool         `json:"queued,omitzero"`
		}{spawned.Ref, spawned.AssignedTo, true, spawned.AssignedTo == ""})
	}
	if err == nil {
		_, err = fmt.Fprintln(c.OutOrStdout(), printed)
	}
	return err
}
