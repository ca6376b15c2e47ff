package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"inflight/client"
	"inflight/internal/export"
	"inflight/internal/rules/hold"
	"inflight/internal/rules/talk"
	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
)

func describeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "describe REF",
		Short: "Show one delegation: its prompt, progress and ledger",
		Long:  "Show one delegation. REF is id#admission, or an id alone for its latest attempt.",
		Example: `  inflight describe migrate-7f3a
  inflight describe 'migrate-7f3a#412' -o json`,
		Args: cobra.MatchAll(cobra.ExactArgs(1), noneEmpty),
	}
	flags := addConnectFlags(command, needs{afterUp: true})
	command.RunE = func(c *cobra.Command, args []string) error {
		return flags.connect(c, func(ctx context.Context, conn *connection) error {
			detail, err := conn.describeTyped(ctx, args[0])
			if errors.Is(err, client.ErrStockHub) {
				return fmt.Errorf("cannot describe %s: a stock hub tells of work only as it happens; "+
					"keep the dashboard or \"inflight events\" open, ask its initiator with \"inflight agent status\", or run inflight hub", args[0])
			} else if err != nil {
				return err
			}
			if err := conn.completeHold(ctx, &detail); err != nil {
				note(c, "only the start of its request is shown: %v", err)
			}
			switch conn.format {
			case export.CSV:
				return export.Write(c.OutOrStdout(), conn.format, []model.Delegation{detail.Row()}, conn.Now())
			case export.JSON:
				return printJSON(c, detail)
			}
			var s sheet
			s.facts(detail, conn.Now())
			s.sections(detail)
			_, err = io.WriteString(c.OutOrStdout(), s.String())
			return err
		})
	}
	return command
}

// sheet is a detail as text. What is empty is left out.
type sheet struct{ strings.Builder }

func (s *sheet) fact(name, value string) {
	if value != "" {
		fmt.Fprintf(s, "%-13s %s\n", name+":", text.Line(value))
	}
}

func (s *sheet) section(title string, lines ...string) {
	if body := strings.TrimRight(strings.Join(lines, "\n"), "\n"); body != "" {
		fmt.Fprintf(s, "\n%s:\n  %s\n", title, strings.ReplaceAll(text.Block(body), "\n", "\n  "))
	}
}

func (s *sheet) facts(d model.Detail, now time.Time) {
	s.fact("Delegation", d.Label())
	s.fact("State", string(d.State))
	s.fact("Attention", d.Attention)
	s.fact("Queued", text.InQueue(d.Position, d.WaitsFor))
	s.fact("From", withInstance(d.From, d.FromInstance))
	s.fact("To", withInstance(d.To, d.ToInstance))
	if d.To == "" {
		s.fact("Target", d.Target.String())
	}
	s.fact("Scheduling", text.Scheduling(d.Durability))
	s.fact("Profile", string(d.Profile))
	s.fact("Location", string(d.Location))
	s.fact("Branch", d.Branch)
	s.fact("Overlap", text.Overlap(d.Overlap))
	if d.To == "" || !d.Assigned.IsZero() { // it went through the queue
		s.fact("Admitted", moment(d.Started, now))
		s.fact("Started", moment(d.Assigned, now))
	} else {
		s.fact("Started", moment(d.Started, now))
	}
	s.fact("Ended", moment(d.Ended, now))
	if d.State.Live() && d.Queued {
		s.fact("Gives up", moment(d.QueuedUntil, now))
	} else if d.State.Live() {
		s.fact("Deadline", moment(d.Deadline, now))
		s.fact("Phase", cmp.Or(string(d.Phase), "not reported"))
		s.fact("Tool", d.Tool)
		s.fact("Processes", string(d.Processes))
		s.fact("Waiting on", d.WaitingOn)
	}
	s.fact("Request", string(d.Request))
	s.fact("Asks", d.Asks)
	s.fact("Cancelled by", text.Actor(d.CancelledBy))
	s.fact("Stop", cmp.Or(text.StoredStop(&d.Delegation), string(d.Stop)))
	s.fact("Stop reason", string(d.StopReason))
	s.fact("Mode", text.Supervision(d.Supervision))
	s.fact("Requests", text.Denied(d.Denied))
	s.fact("Context", text.Context(d.Context))
	if d.Phase != "" || d.Usage != (wire.Usage{}) {
		s.fact("Usage", text.Spent(d.Usage))
	}
	s.fact("Child cost", text.Costs(d.ChildCosts...))
	s.fact("Budget", text.Budget(&d.Delegation))
	s.fact("Parent", labels(d.Parent))
	s.fact("Children", labels(d.Children...))
	s.fact("Follows", labels(d.Follows))
	s.fact("Retry of", labels(d.RetryOf))
	s.fact("Retried as", labels(d.Retries...))
	if d.Withheld {
		s.fact("Withheld", "this namespace is metadata_only")
	}
}

func (s *sheet) sections(d model.Detail) {
	s.section("Prompt", d.Prompt)
	switch {
	case d.Hold == nil:
	case d.Asking:
		s.section("Question", d.Hold.Text)
		s.section("Fields", formLines(d.Hold.Form)...)
	case d.Hold.Kind == wire.ToolBudget:
		s.section("Asks for", holdLines(d.Hold)...)
	default:
		s.section("Asks to run", holdLines(d.Hold)...)
	}
	var plan, acts []string
	for _, step := range d.Plan {
		plan = append(plan, fmt.Sprintf("%-11s  %s", step.Status, text.Line(step.Text)))
	}
	s.section("Plan", plan...)
	s.section("Ledger", ledgerLines(d.Detail)...)
	s.section("Output", d.Output)
	s.section("Result", d.Result)
	if d.State != wire.StateCancelled || d.CancelledBy.By == "" { // "Cancelled by" has said it
		s.section("Error", d.Error)
	}
	if d.State != wire.StateCompleted && !strings.Contains(d.Error, strings.TrimSpace(d.Stderr)) {
		s.section("Stderr", d.Stderr)
	}
	for _, n := range d.Acts {
		if n.Act != nil {
			by := text.Actor(wire.Actor{By: n.Agent, User: n.Act.User, Reason: n.Act.Reason})
			if n.TooLate {
				by += " (too late: the agent had withdrawn its request)"
			}
			did := string(n.Act.Kind)
			if n.Act.Answer != nil {
				did, by = "answer", by+text.Prefixed(": ", hold.AnswerText(*n.Act.Answer))
			}
			acts = append(acts, text.Line(fmt.Sprintf("%s  %s by %s", n.At.Local().Format(time.DateTime), did, by)))
		}
	}
	s.section("Messages", messageLines(&d.Detail)...)
	s.section("Operator acts", acts...)
}

func ledgerLines(d wire.Detail) (lines []string) {
	for _, entry := range d.Ledger {
		lines = append(lines, fmt.Sprintf("%-11s  %s", entry.Status, toolCall(entry.ToolCall)+callOutcome(entry, d.State)))
	}
	switch {
	case d.LedgerCut > 0:
		return append(lines, fmt.Sprintf("and %d more that were cut", d.LedgerCut))
	case d.To == "":
		return []string{"nothing: it has had no worker"}
	case lines == nil && d.Phase == "":
		return []string{"not reported"}
	case lines == nil:
		return []string{"no change was reported"}
	}
	return lines
}

func callOutcome(entry wire.LedgerEntry, state wire.State) string {
	if outcome := text.CallOutcome(entry, state.Live()); outcome != "" {
		return "  (" + outcome + ")"
	}
	return ""
}

// holdLines is the whole of a request, for describe and for the question before a decision.
func holdLines(request *wire.Hold) []string {
	title, parts := hold.Layout(request)
	lines := []string{strings.TrimSpace(text.Line(string(request.Kind) + "  " + title))}
	for _, part := range parts {
		lead := map[hold.PartKind]string{hold.Warning: "Warning: ", hold.Command: "$ "}[part.Kind]
		if part.Label != "" {
			lead = text.Line(part.Label) + ": "
		}
		for line := range strings.SplitSeq(strings.TrimRight(part.Text, "\n"), "\n") {
			lines = append(lines, lead+line)
			lead = strings.Repeat(" ", min(len(lead), 16))
		}
	}
	return lines
}

func toolCall(call wire.ToolCall) string {
	parts := []string{fmt.Sprintf("%-7s  %s", call.Kind, call.Title)}
	for _, path := range call.Paths {
		if !strings.Contains(call.Title, path) {
			parts = append(parts, path)
		}
	}
	return text.Line(strings.TrimSpace(strings.Join(parts, "  ")))
}

func withInstance(agent wire.AgentID, instance wire.InstanceID) string {
	if instance == "" {
		return string(agent)
	}
	return fmt.Sprintf("%s (instance %s)", agent, instance)
}

func moment(t wire.Time, now time.Time) string {
	if t.IsZero() {
		return ""
	}
	if t.After(now) {
		return fmt.Sprintf("%s (in %s)", t.Local().Format(time.DateTime), text.Span(t.Sub(now)))
	}
	return fmt.Sprintf("%s (%s ago)", t.Local().Format(time.DateTime), text.Span(now.Sub(t.Time)))
}

func labels(refs ...wire.Ref) string {
	var all []string
	for _, ref := range refs {
		if ref != (wire.Ref{}) {
			all = append(all, ref.Label())
		}
	}
	return strings.Join(all, ", ")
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
