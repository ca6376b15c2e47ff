package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"inflight/client"
	"inflight/internal/export"
	"inflight/internal/rules/talk"
	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
)

// receiptWait is how long `send` waits to hear what became of a message before it says how far it has got.
const receiptWait = 10 * time.Second

func sendCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "send REF TEXT",
		Short: "Send a message to live work, or follow ended work up",
		Long: `Send a message to a delegation's agent. With - as TEXT, it is read from stdin.

Live work gets it at once if its agent takes messages in mid-turn, and otherwise as its next turn.
For ended work it starts a follow-up, which resumes the agent's session, and prints its id#admission.`,
		Example: `  inflight send migrate-7f3a 'Use staging, not prod.'
  inflight wait "$(inflight send 'fix-tests#412' 'Now add a test for it.')"`,
		Args:              cobra.MatchAll(cobra.ExactArgs(2), noneEmpty),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := addReadFlags(command)
	command.Flags().Lookup("output").Usage = "the output's format; csv is not offered here"
	command.Flags().BoolP("yes", "y", false, "accepted as by the other acts; send never asks")
	command.RunE = func(c *cobra.Command, args []string) error {
		if flags.format == export.CSV {
			return usagef("send prints a line or JSON")
		}
		message, err := messageText(c, args[1])
		if err != nil {
			return err
		}
		s, err := flags.writingSettings()
		if err != nil {
			return err
		}
		ctx, stop := interruptible(c)
		defer stop()
		return s.write(ctx, func(r reading, operator *client.Operator, access model.Access) error {
			return (&sender{r, c, flags.format, operator, access, s.Operator != ""}).send(ctx, parseRef(args[0]), message)
		})
	}
	return command
}

func messageText(c *cobra.Command, typed string) (string, error) {
	if typed == "-" {
		read, err := io.ReadAll(io.LimitReader(c.InOrStdin(), wire.MaxPromptBytes+1))
		if err != nil {
			return "", fmt.Errorf("cannot read the message from stdin: %w", err)
		}
		typed = string(read)
	}
	if strings.TrimSpace(typed) == "" {
		return "", errors.New("the message is empty; is a shell variable unset?")
	}
	return typed, nil
}

// sender is one run of `inflight send`.
type sender struct {
	reading
	command  *cobra.Command
	format   export.Format
	operator *client.Operator
	access   model.Access
	private  bool // the primary behind the socket ends with this command
}

func (s *sender) send(ctx context.Context, ref wire.Ref, message string) error {
	if err := talk.CanSend(s.Fleet, s.access, nil); err != nil {
		return err
	}
	detail, err := s.describe(ctx, ref)
	if err != nil {
		return withoutCode(err)
	}
	row := detail.Delegation
	if err := talk.CanSend(s.Fleet, s.access, &row); err != nil {
		return err
	}
	if !row.State.Live() {
		return s.followUp(ctx, &row, message)
	}
	if err := talk.CheckText(message); err != nil {
		return err
	}
	sent, err := s.operator.Send(ctx, row.Ref, message)
	switch code := wire.CodeOf(err); {
	case code == wire.CodeOutcomeUnknown:
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return fmt.Errorf("it is unknown whether the message was taken: %s\nFix: look with \"inflight describe %s\" before you send it again", cause, pasteable(row.Label()))
	case err != nil && code != wire.CodeTooLate:
		return err
	}
	receipt := wire.Receipt{ID: sent.Message, Delivery: wire.DeliveryStored}
	if err != nil {
		receipt.Delivery = wire.DeliveryFailed
	}
	row, receipt = s.awaitReceipt(ctx, row, receipt)
	switch {
	case receipt.Delivery == wire.DeliveryFailed && row.State == wire.StateCompleted:
		note(s.command, "%s completed before the message reached it, so the message starts a follow-up", row.Label())
		return s.followUp(ctx, &row, message)
	case receipt.Delivery == wire.DeliveryFailed, receipt.Delivery == wire.DeliveryUnconfirmed: // whoever cancelled it must not find it running again
		return fmt.Errorf("the message is %s (%s)\nFix: send it again to start a follow-up", talk.Status(&row, receipt.Delivery), row.State)
	}
	return s.print(row.Label()+": the message is "+talk.Status(&row, receipt.Delivery), struct {
		wire.Ref
		Message wire.Receipt `json:"message"`
	}{row.Ref, receipt})
}

// awaitReceipt returns the latest that is known of a message, and of its work, once that is worth telling.
func (s *sender) awaitReceipt(ctx context.Context, row wire.Delegation, receipt wire.Receipt) (wire.Delegation, wire.Receipt) {
	ctx, cancel := context.WithTimeout(ctx, receiptWait)
	defer cancel()
	for {
		if detail, err := s.describe(ctx, row.Ref); err == nil {
			row = detail.Delegation
			if i := slices.IndexFunc(detail.Messages, func(m wire.Message) bool { return m.ID == receipt.ID }); i >= 0 {
				receipt = detail.Messages[i].Receipt
			}
		}
		inStep := row.State.Live() == receipt.Delivery.Pending() || receipt.Delivery.Delivered()
		if inStep && talk.AtRest(&row, receipt.Delivery) || s.advance(ctx) != nil {
			return row, receipt
		}
	}
}

func (s *sender) followUp(ctx context.Context, row *wire.Delegation, message string) error {
	if !row.Resumable {
		return fmt.Errorf("%s cannot be followed up: %s\nFix: retry it, with R on the dashboard or \"inflight spawn\", which starts a new session",
			row.Label(), talk.WhyNotResumable(row))
	}
	cannotDetach := s.CanDetach(s.access)
	if cannotDetach != nil && s.private {
		return fmt.Errorf("a follow-up would end with this command: %w\nFix: send it through a running primary, with --socket", cannotDetach)
	}
	request, detached := talk.FollowUp(s.Fleet, s.access, row, message), cannotDetach == nil
	if err := s.CanSpawn(s.access, request); err != nil {
		return err
	}
	spawned, err := s.operator.SpawnWith(ctx, talk.FollowUpID(s.Fleet, row), request, wire.Ref{}, wire.Scheduling{Detached: detached})
	if err != nil {
		return err
	}
	return s.print(spawned.Ref.Label(), struct {
		wire.Ref
		To       wire.AgentID `json:"to"`
		Follows  wire.Ref     `json:"follows"`
		Detached bool         `json:"detached,omitzero"`
		Queued   bool         `json:"queued,omitzero"`
	}{spawned.Ref, spawned.AssignedTo, row.Ref, detached, spawned.AssignedTo == ""})
}

func (s *sender) print(line string, document any) (err error) {
	if line = text.Line(line); s.format == export.JSON {
		line, err = export.Marshal(document)
	}
	if err == nil {
		_, err = fmt.Fprintln(s.command.OutOrStdout(), line)
	}
	return err
}

// messageLines are an attempt's messages, for `describe`.
func messageLines(d *wire.Detail) (lines []string) {
	for _, m := range d.Messages {
		status := talk.Status(&d.Delegation, m.Delivery)
		if !m.Delivered.IsZero() {
			status += " at " + m.Delivered.Local().Format(time.TimeOnly)
		}
		lines = append(lines, text.Line(fmt.Sprintf("%s  by %s, %s", m.Actor.At.Local().Format(time.DateTime), text.Actor(m.Actor), status)))
		if m.Text != "" {
			lines = append(lines, "  "+strings.ReplaceAll(strings.TrimSpace(m.Text), "\n", "\n  "))
		}
	}
	return lines
}
