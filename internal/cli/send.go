package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"inflight/internal/rules/talk"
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
		Args: cobra.MatchAll(cobra.ExactArgs(2), noneEmpty),
	}
	flags := addConnectFlags(command, needs{socket: writes})
	acceptYes(command)
	command.RunE = func(c *cobra.Command, args []string) error {
		message, err := messageText(c, args[1])
		if err != nil {
			return err
		}
		return flags.connect(c, func(ctx context.Context, conn *connection) error {
			return conn.send(ctx, args[0], message)
		})
	}
	return command
}

func messageText(c *cobra.Command, typed string) (_ string, err error) {
	if typed == "-" {
		if typed, err = readPrompt(typed, c.InOrStdin()); err != nil {
			return "", err
		}
	}
	if strings.TrimSpace(typed) == "" {
		return "", errors.New("the message is empty; is a shell variable unset?")
	}
	return typed, nil
}

func (conn *connection) send(ctx context.Context, typed, message string) error {
	if err := talk.CanSend(conn.Fleet, conn.access, nil); err != nil {
		return err
	}
	detail, err := conn.describeTyped(ctx, typed)
	if err != nil {
		return err
	}
	row := detail.Delegation
	if err := talk.CanSend(conn.Fleet, conn.access, &row); err != nil {
		return err
	}
	if !row.State.Live() {
		return conn.followUp(ctx, &row, message)
	}
	if err := talk.CheckText(message); err != nil {
		return err
	}
	sent, err := conn.writer.Send(ctx, row.Ref, message)
	if err != nil && wire.CodeOf(err) != wire.CodeTooLate {
		return explainUnknown(err, "the message was taken", row.Ref)
	}
	receipt := wire.Receipt{ID: sent.Message, Delivery: wire.DeliveryStored}
	if err != nil {
		receipt.Delivery = wire.DeliveryFailed
	}
	row, receipt = conn.awaitReceipt(ctx, row, receipt)
	switch {
	case receipt.Delivery == wire.DeliveryFailed && row.State == wire.StateCompleted:
		note(conn.command, "%s completed before the message reached it, so the message starts a follow-up", row.Label())
		return conn.followUp(ctx, &row, message)
	case receipt.Delivery == wire.DeliveryFailed, receipt.Delivery == wire.DeliveryUnconfirmed: // whoever cancelled it must not find it running again
		return fmt.Errorf("the message is %s (%s)\nFix: send it again to start a follow-up", talk.Status(&row, receipt.Delivery), row.State)
	}
	return printResult(conn, row.Label()+": the message is "+talk.Status(&row, receipt.Delivery), struct {
		wire.Ref
		Message wire.Receipt `json:"message"`
	}{row.Ref, receipt})
}

// awaitReceipt returns the latest that is known of a message, and of its work, once that is worth telling.
func (conn *connection) awaitReceipt(ctx context.Context, row wire.Delegation, receipt wire.Receipt) (wire.Delegation, wire.Receipt) {
	ctx, cancel := context.WithTimeout(ctx, receiptWait)
	defer cancel()
	for {
		if detail, err := conn.describe(ctx, row.Ref); err == nil {
			row = detail.Delegation
			if i := slices.IndexFunc(detail.Messages, func(m wire.Message) bool { return m.ID == receipt.ID }); i >= 0 {
				receipt = detail.Messages[i].Receipt
			}
		}
		// The row and the receipt change in separate steps. Until they agree, neither is the last word.
		inStep := row.State.Live() == receipt.Delivery.Pending() || receipt.Delivery.Delivered()
		if inStep && talk.AtRest(&row, receipt.Delivery) || conn.advance(ctx) != nil {
			return row, receipt
		}
	}
}

func (conn *connection) followUp(ctx context.Context, row *wire.Delegation, message string) error {
	if !row.Resumable {
		return fmt.Errorf("%s cannot be followed up: %s\nFix: retry it, with R on the dashboard or \"inflight spawn\", which starts a new session",
			row.Label(), talk.WhyNotResumable(row))
	}
	cannotDetach := conn.CanDetach(conn.access)
	if cannotDetach != nil && conn.writer.private != nil {
		return fmt.Errorf("a follow-up would end with this command: %w\nFix: send it through a running primary, with --socket", cannotDetach)
	}
	request := talk.FollowUp(conn.Fleet, conn.access, row, message)
	work, err := conn.spawn(ctx, talk.FollowUpID(conn.Fleet, row), request, wire.Scheduling{Detached: cannotDetach == nil})
	if err != nil {
		return err
	}
	return printResult(conn, work.Label(), work)
}
