package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"inflight/internal/rules/hold"
	"inflight/model/wire"
)

func answerCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "answer REF --request ID (VALUE | KEY=VALUE...)",
		Short: "Answer the question that a held delegation asks",
		Long: `Answer the question that a held delegation asks. "inflight deny" declines it.

"inflight describe REF" shows the question, its id and its fields. A VALUE alone goes to the one
required field, or else to the first. Repeat a KEY to make several choices.`,
		Example: `  inflight answer deploy-91c0 --request ID staging
  inflight answer deploy-91c0 --request ID env=staging replicas=3`,
		Args: cobra.MatchAll(cobra.MinimumNArgs(1), noneEmpty),
	}
	flags, request := addDecisionFlags(command, "the question to answer")
	command.RunE = func(c *cobra.Command, args []string) error {
		return flags.run(c, func(ctx context.Context, conn *connection) ([]item, error) {
			act := wire.Act{Kind: wire.ActApprove, Request: *request, Answer: &wire.Answer{}}
			items := itemsFor(ctx, conn, act, args[:1])
			if items[0].Error != "" || conn.Link().Stock {
				return items, nil
			}
			detail, err := conn.describe(ctx, items[0].Ref)
			if err == nil {
				err = conn.completeHold(ctx, &detail)
			}
			if err != nil {
				return nil, err
			}
			// Anything other than that question is refused further on, with the reason.
			if asked := detail.Hold; asked != nil && asked.Request == items[0].Request && asked.Kind == wire.ToolQuestion {
				*act.Answer, err = parseAnswer(asked.Form, args[1:])
			}
			return items, err
		})
	}
	return command
}

func parseAnswer(form []wire.Input, args []string) (answer wire.Answer, err error) {
	for _, arg := range args {
		key, value, paired := strings.Cut(arg, "=")
		known := slices.ContainsFunc(form, func(in wire.Input) bool { return in.Key == key })
		switch main, exists := mainInput(form); {
		case paired && (known || len(args) > 1):
		case !exists:
			return answer, errors.New("a value alone cannot answer this question; it has " + cmp.Or(strings.Join(formLines(form), "; "), "no fields"))
		default:
			key, value = main.Key, arg
		}
		answer.Values = append(answer.Values, wire.Field{Name: key, Value: value})
	}
	for _, input := range form {
		if len(hold.ValuesOf(answer, input.Key)) == 0 {
			for _, value := range input.Default {
				answer.Values = append(answer.Values, wire.Field{Name: input.Key, Value: value})
			}
		}
	}
	if len(answer.Values) == 0 && len(form) > 0 {
		return answer, usagef("give the answer; the question has %s", strings.Join(formLines(form), "; "))
	}
	return answer, hold.CheckAnswer(form, answer)
}

// mainInput is the one that a value with no key is for.
func mainInput(form []wire.Input) (main wire.Input, exists bool) {
	required := slices.DeleteFunc(slices.Clone(form), func(in wire.Input) bool { return !in.Required || in.Default != nil })
	if len(form) == 0 || len(required) > 1 {
		return main, false
	}
	return append(required, form[0])[0], true
}

// formLines say, a line for each input, how to answer it.
func formLines(form []wire.Input) (lines []string) {
	for _, input := range form {
		line := fmt.Sprintf("%s: %s", input.Key, hold.Takes(input))
		if input.Required {
			line += ", required"
		}
		if about := cmp.Or(input.Description, input.Title); about != "" {
			line += " (" + wire.Headline(about) + ")"
		}
		lines = append(lines, line)
	}
	return lines
}
