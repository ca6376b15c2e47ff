package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"inflight/model"
)

func noneEmpty(_ *cobra.Command, args []string) error {
	if slices.Contains(args, "") {
		return errors.New("an argument is empty; is a shell variable unset?")
	}
	return nil
}

// parseFilter reads a filter that the shell may have split into words.
func parseFilter[R model.Row](words []string) (model.Filter[R], error) {
	filter, err := model.ParseFilter[R](strings.Join(words, " "))
	if err != nil {
		return filter, usagef("the filter: %w", err)
	}
	return filter, nil
}

func completeFilter[R model.Row](_ *cobra.Command, _ []string, typed string) (words []string, _ cobra.ShellCompDirective) {
	for _, completion := range model.Complete[R](nil, typed) {
		words = append(words, cobra.CompletionWithDesc(typed[:completion.Start]+completion.Text, completion.Help))
	}
	return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

// withVerbs makes a missing or unknown verb a mistake, where cobra would print the help and succeed.
func withVerbs(group *cobra.Command, verbs ...*cobra.Command) *cobra.Command {
	var names []string
	for _, verb := range verbs {
		names = append(names, verb.Name())
	}
	group.AddCommand(verbs...)
	group.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return usagef("unknown verb %q: use one of %s", args[0], strings.Join(names, ", "))
		}
		return usagef("a verb is needed: one of %s", strings.Join(names, ", "))
	}
	return group
}
