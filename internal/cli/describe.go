package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"inflight/client"
	"inflight/internal/export"
	"inflight/internal/text"
	"inflight/internal/words"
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
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := addReadFlags(command)
	command.RunE = func(c *cobra.Command, args []string) error {
		return flags.read(c.Context(), func(r reading) error {
			described, err := r.observer.Describe(c.Context(), parseRef(args[0]))
			if errors.Is(err, client.ErrStockHub) {
				return fmt.Errorf("cannot describe %s: %w", args[0], err)
			} else if err != nil {
				return err
			}
			r.Apply(model.Change{At: wire.At(time.Now()), Detail: &described})
			detail, _ := r.Detail(described.Ref)
			return printDetail(c.OutOrStdout(), flags.format, detail, r.Now())
		})
	}
	return command
}

func printDetail(out io.Writer, format export.Format, d model.Detail, now time.Time) (err error) {
	var printed string
	switch format {
	case export.CSV:
		return export.Write(out, format, []model.Delegation{d.Row()}, now)
	case export.JSON:
		if printed, err = export.Marshal(d); err != nil {
			return err
		}
	default:
		var s sheet
		s.facts(d, now)
		s.sections(d)
		printed = strings.TrimRight(s.String(), "\n")
	}
	_, err = fmt.Fprintln(out, printed)
	return err
}

// sheet is a detail as text. What is empty is left out.
type sheet struct{ strings.Builder }

func (s *sheet) fact(name, value string) {
	if value != "" {
		fmt.Fprintf(s, "%-12s %s\n", name+":", text.Line(value))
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
	s.fact("From", withInstance(d.From, d.FromInstance))
	s.fact("To", withInstance(d.To, d.ToInstance))
	s.fact("Profile", string(d.Profile))
	s.fact("Location", string(d.Location))
	s.fact("Started", moment(d.Started, now))
	s.fact("Deadline", moment(d.Deadline, now))
	s.fact("Ended", moment(d.Ended, now))
	if d.State.Live() {
		s.fact("Phase", cmp.Or(string(d.Phase), "not reported"))
		s.fact("Tool", d.Tool)
		s.fact("Waiting on", d.WaitingOn)
	}
	s.fact("Request", string(d.Request))
	s.fact("Asks", d.Asks)
	s.fact("Cancelled by", words.Actor(d.CancelledBy))
	s.fact("Stop", string(d.Stop))
	if d.Usage != (wire.Usage{}) {
		s.fact("Usage", strings.TrimSpace(fmt.Sprintf("%d tokens, cost %.4f %s", d.Usage.Tokens, d.Usage.Cost, d.Usage.Currency)))
	}
	s.fact("Parent", labels(d.Parent))
	s.fact("Children", labels(d.Children...))
	s.fact("Retry of", labels(d.RetryOf))
	s.fact("Retried as", labels(d.Retries...))
	if d.Withheld {
		s.fact("Withheld", "this namespace is metadata_only")
	}
}

func (s *sheet) sections(d model.Detail) {
	s.section("Prompt", d.Prompt)
	if d.Hold != nil {
		s.section("Asks to run", toolCall(d.Hold.ToolCall), d.Hold.Input)
	}
	var plan, ledger, acts []string
	for _, step := range d.Plan {
		plan = append(plan, fmt.Sprintf("%-11s  %s", step.Status, text.Line(step.Text)))
	}
	s.section("Plan", plan...)
	for _, entry := range d.Ledger {
		ledger = append(ledger, fmt.Sprintf("%-11s  %s", entry.Status, toolCall(entry.ToolCall)))
	}
	switch {
	case d.LedgerCut > 0:
		ledger = append(ledger, fmt.Sprintf("and %d more that were cut", d.LedgerCut))
	case ledger == nil && d.Phase == "":
		ledger = []string{"not reported"}
	case ledger == nil:
		ledger = []string{"no change was reported"}
	}
	s.section("Ledger", ledger...)
	s.section("Output", d.Output)
	s.section("Result", d.Result)
	s.section("Error", d.Error)
	for _, n := range d.Acts {
		if n.Act != nil {
			by := words.Actor(wire.Actor{By: n.Agent, User: n.Act.User, Reason: n.Act.Reason})
			acts = append(acts, text.Line(fmt.Sprintf("%s  %s by %s", n.At.Local().Format(time.DateTime), n.Act.Kind, by)))
		}
	}
	s.section("Operator acts", acts...)
}

func toolCall(call wire.ToolCall) string {
	line := fmt.Sprintf("%-7s  %s", call.Kind, call.Title)
	for _, path := range call.Paths {
		if !strings.Contains(call.Title, path) {
			line += "  " + path
		}
	}
	return text.Line(line)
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
	if ago := now.Sub(t.Time).Round(time.Second); ago >= 0 {
		return fmt.Sprintf("%s (%s ago)", t.Local().Format(time.DateTime), ago)
	}
	return fmt.Sprintf("%s (in %s)", t.Local().Format(time.DateTime), t.Sub(now).Round(time.Second))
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
