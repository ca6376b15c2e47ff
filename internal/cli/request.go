package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"inflight/internal/rules/budget"
	"inflight/internal/text"
	"inflight/internal/transport/socket"
	"inflight/model/wire"
)

// requestFlags say what work is and where it goes. `spawn` and `agent spawn` share them.
type requestFlags struct {
	wire.Request
	target, promptFile string
	labels             []string
}

func (f *requestFlags) register(c *cobra.Command) {
	flags := c.Flags()
	flags.StringVar(&f.Prompt, "prompt", "", "the task")
	flags.StringVar(&f.promptFile, "prompt-file", "", "read the task from a `file`, or from stdin with -")
	flags.StringVar(&f.target, "target", "", "the worker's `name`, without the namespace")
	flags.StringArrayVar(&f.labels, "label", nil, "any worker with this `key=value`; repeat to require more")
	flags.StringVar((*string)(&f.Profile), "profile", "", "run the agent with the worker's profile of this `name`")
	flags.StringVar((*string)(&f.Location), "location", "", "run the agent in the worker's location of this `name`")
	flags.Var(decimal(&f.MaxToolCalls, "of calls, such as 300"), "max-tool-calls", "hold it for an operator after this `many` tool calls; a worker's lower limit wins")
	flags.Float64Var(&f.MaxCost, "max-cost", 0, "hold it once it and its children have cost this `amount`, if the agent reports its cost in time")
	c.MarkFlagsOneRequired("prompt", "prompt-file")
	c.MarkFlagsMutuallyExclusive("prompt", "prompt-file")
}

func (f *requestFlags) request(c *cobra.Command) (request wire.Request, err error) {
	request = f.Request
	if err := f.checkBudget(c); err != nil {
		return request, err
	}
	if request.Target, err = f.selector(c); err != nil {
		return request, err
	}
	if c.Flags().Changed("prompt-file") {
		request.Prompt, err = readPrompt(f.promptFile, c.InOrStdin())
	}
	return request, err
}

func (f *requestFlags) selector(c *cobra.Command) (target wire.Target, err error) {
	switch named := c.Flags().Changed("target"); {
	case named == (len(f.labels) > 0):
		return target, fmt.Errorf("%w\nFix: pass either --target NAME or --label KEY=VALUE", socket.ValidateTarget(target))
	case named:
		return wire.ByName(wire.AgentName(f.target)), nil
	}
	target.Labels, err = labelSelector(f.labels)
	return target, err
}

// checkBudget refuses an explicit zero, which on the wire would mean no limit.
func (f *requestFlags) checkBudget(c *cobra.Command) error {
	switch {
	case c.Flags().Changed("max-tool-calls") && (f.MaxToolCalls == 0 || budget.Check(wire.Budget{MaxToolCalls: f.MaxToolCalls}) != nil):
		return usagef("--max-tool-calls must be from 1 to %.0f; leave it out to keep the worker's limit", budget.Largest)
	case c.Flags().Changed("max-cost") && (f.MaxCost == 0 || budget.Check(f.Budget) != nil):
		return usagef("--max-cost must be above 0 and at most %.0f; leave it out to keep the worker's limit", budget.Largest)
	case f.MaxCost > 0 && f.MaxToolCalls == 0:
		note(c, "%s", text.CostLimitCaveat)
	}
	return nil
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
	prompt, err := io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), wire.MaxFrameBytes+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read the prompt: %w", err)
	case len(prompt) > wire.MaxFrameBytes:
		return "", fmt.Errorf("the prompt is over the socket's limit of %d bytes: shorten it", wire.MaxFrameBytes)
	case !utf8.Valid(prompt):
		return "", fmt.Errorf("the prompt in %s is not UTF-8 text: save it as UTF-8", path)
	}
	return string(prompt), nil
}
