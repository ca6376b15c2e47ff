package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"inflight/internal/export"
	"inflight/internal/mcp"
	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

func agentCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "agent",
		Short: "Spawn, check and cancel delegations through a primary's socket",
		Long: `Spawn, check and cancel delegations through a primary's socket, as "openab agent" does.

Each verb prints the runtime's reply as JSON. It exits 0 for any reply but an error, so read
"status" to learn how a delegation ended.`,
		Example: `  inflight agent list
  inflight agent spawn --target builder --prompt 'Run the tests.'`,
	}
	at := addSocketFlag(command, "the primary's")
	return withVerbs(command, agentSpawnCommand(at), agentListCommand(at), agentStatusCommand(at), agentCancelCommand(at))
}

// agentCaller carries the credential that a worker gave to its agent, if this runs with one.
func agentCaller() wire.Caller { return wire.Caller{Token: wire.Token(os.Getenv(mcp.TokenVariable))} }

func agentSpawnCommand(at *socketFlag) *cobra.Command {
	f := requestFlags{Request: wire.Request{DeadlineSecs: wire.DefaultDeadlineSecs}}
	var parent string
	var async, queue bool
	command := &cobra.Command{
		Use:   "spawn (--target NAME | --label KEY=VALUE...) --prompt TEXT",
		Short: "Delegate a prompt and wait for its result",
		Long:  "Delegate a prompt and wait for its result. Interrupting the wait does not cancel the work.",
		Example: `  inflight agent spawn --target builder --prompt 'Run the tests.'
  inflight agent spawn --label lang=go --label zone=north --deadline-secs 900 --prompt-file task.md
  inflight agent spawn --target builder --profile reviewer --location api --async --prompt 'Review HEAD.'`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			request, err := f.request(c)
			if err != nil {
				return err
			}
			op := wire.SpawnOp{DelegationID: socket.NewDelegationID(), Request: request, Scheduling: wire.Scheduling{Queue: queue}, Caller: agentCaller()}
			if c.Flags().Changed("parent") {
				op.Parent = new(wire.Handle(parent))
			}
			return printReply(c, at, func(path string) (wire.SocketReply, error) { return socket.Spawn(c.Context(), path, op, async) })
		},
	}
	f.register(command)
	flags := command.Flags()
	flags.Var(secondsFlag(&f.DeadlineSecs), "deadline-secs", "stop the work after this many `seconds`, from 1 to the hub's limit")
	flags.BoolVar(&queue, "queue", false, "wait for a free slot, within the deadline, instead of being refused")
	flags.BoolVar(&async, "async", false, "print a handle at once instead of waiting")
	flags.StringVar(&parent, "parent", "", "the parent delegation's `handle`")
	return command
}

func agentListCommand(at *socketFlag) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the agents that are connected to the hub",
		Example: `  inflight agent list | jq -r '.agents[].name'`,
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return printAnswer(c, at, wire.ListAgentsOp{Caller: agentCaller()})
		},
	}
}

func agentStatusCommand(at *socketFlag) *cobra.Command {
	return &cobra.Command{
		Use:   "status HANDLE",
		Short: "Say whether a delegation is running, or how it ended",
		Example: `  handle=$(inflight agent spawn --async --target builder --prompt 'Run the tests.' | jq -r .handle)
  inflight agent status "$handle"`,
		Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			return printAnswer(c, at, wire.CheckOp{Handle: wire.Handle(args[0]), Caller: agentCaller()})
		},
	}
}

func agentCancelCommand(at *socketFlag) *cobra.Command {
	var reason string
	command := &cobra.Command{
		Use:     "cancel HANDLE",
		Short:   "Cancel a delegation by its handle",
		Long:    `Cancel a delegation by its handle. To cancel by id, use "inflight cancel".`,
		Example: `  inflight agent cancel "$handle" --reason 'wrong branch'`,
		Args:    cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			return printAnswer(c, at, wire.CancelOp{Handle: wire.Handle(args[0]), Reason: reason, Caller: agentCaller()})
		},
	}
	command.Flags().StringVar(&reason, "reason", "cancelled by operator", "why, for the worker and for observers")
	return command
}

func printAnswer(c *cobra.Command, at *socketFlag, request wire.SocketRequest) error {
	return printReply(c, at, func(path string) (wire.SocketReply, error) {
		return socket.Call[wire.SocketReply](c.Context(), path, request)
	})
}

func printReply(c *cobra.Command, at *socketFlag, ask func(path string) (wire.SocketReply, error)) error {
	path, err := at.path()
	if err != nil {
		return err
	}
	reply, err := ask(path)
	if err != nil {
		return err
	}
	line, err := wire.EncodeSocketReply(reply)
	if err != nil {
		return err
	}
	printable, err := export.Marshal(wire.Raw(line))
	if err != nil {
		return err
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte(printable), "", "  "); err != nil {
		return err
	}
	_, err = fmt.Fprintln(c.OutOrStdout(), &indented)
	return err
}
