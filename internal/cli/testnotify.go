package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"inflight/internal/config"
	"inflight/internal/hub/notify"
	"inflight/internal/text"
)

func testNotifyCommand(path *string) *cobra.Command {
	return &cobra.Command{
		Use:   "test-notify [RULE...]",
		Short: "Send a test through the [[notify]] rules of the hub's file",
		Long: `Send a made-up row, as firing and then as resolved, through each [[notify]] rule of the hub's
file, or through the named ones. Run it as the hub's user, with the hub's environment. It needs no
running hub, and exits 1 if any delivery fails.`,
		Example:           "  inflight hub test-notify -c cp.toml",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(c *cobra.Command, names []string) error { return testNotify(c, *path, names) },
	}
}

func testNotify(c *cobra.Command, path string, names []string) error {
	cfg, warnings, err := config.LoadHub(path)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		note(c, "%v", warning)
	}
	rules, err := rulesNamed(cfg.Rules(), names)
	if err != nil {
		return fmt.Errorf("%s %w", path, err)
	}
	ctx, stop := interruptible(c)
	defer stop()
	failed := 0
	for _, rule := range rules {
		outcome := "delivered"
		if err := notify.SendTest(ctx, cfg, rule); err != nil {
			failed++
			outcome = err.Error()
			if command, ok := errors.AsType[*notify.CommandError](err); ok {
				outcome += text.Prefixed(": ", strings.TrimSpace(command.Stderr))
			}
		}
		fmt.Fprintln(c.OutOrStdout(), text.Line(rule.Name+": "+outcome))
	}
	if failed > 0 {
		return fmt.Errorf("%d of %s failed", failed, text.Plural(len(rules), "rule"))
	}
	return nil
}

// rulesNamed returns them all when there are no names.
func rulesNamed(rules []config.NotifyRule, names []string) ([]config.NotifyRule, error) {
	if len(rules) == 0 {
		return nil, errors.New("has no [[notify]] rules")
	}
	var known []string
	for _, rule := range rules {
		known = append(known, rule.Name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("has no rule named %q; its rules are %q", name, known)
		}
	}
	return slices.DeleteFunc(rules, func(r config.NotifyRule) bool { return len(names) > 0 && !slices.Contains(names, r.Name) }), nil
}
