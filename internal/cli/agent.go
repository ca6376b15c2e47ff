package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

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

type spawnFlags struct {
	request            wire.Request
	target, promptFile string
	labels             []string
	parent             string
	async, queue       bool
}

func agentSpawnCommand(at *socketFlag) *cobra.Command {
	f := spawnFlags{request: wire.Request{DeadlineSecs: wire.DefaultDeadlineSecs}}
	command := &cobra.Command{
		Use:   "spawn (--target NAME | --label KEY=VALUE...) --prompt TEXT",
		Short: "Delegate a prompt and wait for its result",
		Long:  "Delegate a prompt and wait for its result. Interrupting the wait does not cancel the work.",
		Example: `  inflight agent spawn --target builder --prompt 'Run the tests.'
  inflight agent spawn --label lang=go --label zone=north --deadline-secs 900 --prompt-file task.md
  inflight agent spawn --target builder --profile reviewer --location api --async --prompt 'Review HEAD.'`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			op, err := f.op(c)
			if err != nil {
				return err
			}
			return printReply(c, at, func(path string) (wire.SocketReply, error) { return socket.Spawn(c.Context(), path, op, f.async) })
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.request.Prompt, "prompt", "", "the task")
	flags.StringVar(&f.promptFile, "prompt-file", "", "read the task from a `file`, or from stdin with -")
	flags.StringVar(&f.target, "target", "", "the worker's `name`, without the namespace")
	flags.StringArrayVar(&f.labels, "label", nil, "any worker with this `key=value`; repeat to require more")
	flags.Var((*secondsFlag)(&f.request.DeadlineSecs), "deadline-secs",
		"stop the work after this many `seconds`, from 1 to the hub's limit")
	flags.BoolVar(&f.queue, "queue", false, "wait for a free slot, within the deadline, instead of being refused")
	flags.BoolVar(&f.async, "async", false, "print a handle at once instead of waiting")
	flags.StringVar(&f.parent, "parent", "", "the parent delegation's `handle`")
	flags.StringVar((*string)(&f.request.Profile), "profile", "", "run the agent with the worker's profile of this `name`")
	flags.StringVar((*string)(&f.request.Location), "location", "", "run the agent in the worker's location of this `name`")
	command.MarkFlagsOneRequired("prompt", "prompt-file")
	command.MarkFlagsMutuallyExclusive("prompt", "prompt-file")
	return command
}

func (f *spawnFlags) op(c *cobra.Command) (op wire.SpawnOp, err error) {
	op = wire.SpawnOp{DelegationID: socket.NewDelegationID(), Request: f.request, Scheduling: wire.Scheduling{Queue: f.queue}, Caller: agentCaller()}
	named := c.Flags().Changed("target")
	if named == (len(f.labels) > 0) {
		return op, fmt.Errorf("%w\nFix: pass either --target NAME or --label KEY=VALUE", socket.ValidateTarget(op.Target))
	}
	if named {
		op.Target = wire.ByName(wire.AgentName(f.target))
	} else if op.Target.Labels, err = labelSelector(f.labels); err != nil {
		return op, err
	}
	if c.Flags().Changed("parent") {
		op.Parent = new(wire.Handle(f.parent))
	}
	if c.Flags().Changed("prompt-file") {
		op.Prompt, err = readPrompt(f.promptFile, c.InOrStdin())
	}
	return op, err
}

func labelSelector(pairs []string) (wire.Labels, error) {
	labels := wire.Labels{}
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		if key == "" || value == "" {
			return nil, fmt.Errorf("invalid label %q: write it as KEY=VALUE, with both sides", pair)
		}
		labels[key] = value
	}
	return labels, nil
}

func readPrompt(path string, input io.Reader) (string, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", fmt.Errorf("cannot read the prompt: %w", err)
		}
		defer file.Close()
		input = file
	}
	prompt, err := io.ReadAll(io.LimitReader(input, wire.MaxFrameBytes+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read the prompt: %w", err)
	case len(prompt) > wire.MaxFrameBytes:
		return "", fmt.Errorf("the prompt is over the socket's limit of %d bytes: shorten it", wire.MaxFrameBytes)
	case !utf8.Valid(prompt):
		return "", fmt.Errorf("the prompt in %s is not UTF-8 text: save it as UTF-8", path)
	}
	return strings.TrimPrefix(string(prompt), "\ufeff"), nil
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
