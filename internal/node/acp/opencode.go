package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"inflight/internal/node/proc"
	"inflight/model/wire"
)

const (
	opencodeConfigVariable = "OPENCODE_CONFIG_CONTENT"
	maxAgentListBytes      = 8 << 20
	agentListTimeout       = time.Minute
)

// The permissions that must ask. A task is among them because a sub-agent's own requests never reach
// us: it is approved as a whole, and keeps the user's rules.
var opencodeActs = []string{"bash", "edit", "task"}

var opencodePrimaryAgent = regexp.MustCompile(`(?m)^(.+) \(primary\)$`)

// opencodeRule is one of an agent's rules. The last that matches decides.
type opencodeRule struct{ Permission, Pattern, Action string }

// opencodeAskingEnv makes opencode ask wherever it would have allowed. Its settings replace one
// another, so a plain "ask" would undo a user's "deny". So we ask opencode for the rules in force,
// and repeat them with only "allow" changed.
func opencodeAskingEnv(ctx context.Context, spec proc.Spec) (env []string, modes []wire.Mode, err error) {
	list, err := opencodeAgentList(ctx, spec)
	if err != nil {
		return nil, nil, err
	}
	overrides, modes, err := opencodeOverrides(list)
	if err != nil {
		return nil, nil, err
	}
	// The order of a user's own rules matters, so their text is added to and not encoded again.
	// "mode" is an older name for the primary agents, which opencode applies after all else.
	theirs, _ := proc.Lookup(spec.Env, opencodeConfigVariable)
	rest, isObject := strings.CutPrefix(cmp.Or(strings.TrimSpace(theirs), "{}"), "{")
	if !isObject {
		return nil, nil, errors.New(opencodeConfigVariable + " is not a JSON object")
	}
	if rest = strings.TrimSpace(rest); !strings.HasPrefix(rest, "}") {
		rest = "," + rest
	}
	return proc.With(spec.Env, map[string]string{opencodeConfigVariable: `{"mode":` + overrides + rest}), modes, nil
}

func opencodeAgentList(ctx context.Context, spec proc.Spec) (string, error) {
	subcommand := slices.Index(spec.Args, "acp")
	if subcommand < 0 {
		return "", errors.New("opencode's rules cannot be read, because its command does not have the argument acp")
	}
	spec.Args, spec.OnStderr = append(slices.Clone(spec.Args[:subcommand]), "agent", "list"), nil
	process, err := proc.Start(spec)
	if err != nil {
		return "", err
	}
	defer process.Stop()
	_ = process.Stdin.Close() // a wrapper that ignores its arguments starts a server, which this ends
	ctx, cancel := context.WithTimeout(ctx, agentListTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, process.BeginStop)()
	list, err := io.ReadAll(io.LimitReader(process.Stdout, maxAgentListBytes+1))
	if len(list) > maxAgentListBytes {
		return "", fmt.Errorf("`opencode agent list` printed more than %d MiB", maxAgentListBytes>>20)
	}
	if err = cmp.Or(err, ctx.Err(), process.Wait()); err != nil {
		return "", fmt.Errorf("`opencode agent list` failed: %w: %s", err, wire.Headline(process.Stderr()))
	}
	return string(list), nil
}

// opencodeOverrides returns, as JSON, the settings that make each primary agent of a list ask.
func opencodeOverrides(list string) (overrides string, modes []wire.Mode, err error) {
	agents := map[string]map[string]map[string]json.RawMessage{}
	for _, heading := range opencodePrimaryAgent.FindAllStringSubmatchIndex(list, -1) {
		name := list[heading[2]:heading[3]]
		var rules []opencodeRule
		if err := json.NewDecoder(strings.NewReader(list[heading[1]:])).Decode(&rules); err != nil {
			return "", nil, fmt.Errorf("cannot read the rules of opencode's agent %q: %w", name, err)
		}
		permissions := map[string]json.RawMessage{}
		for _, act := range opencodeActs {
			// A key that the user has too would be merged with theirs, out of order. "bas?" is a new one that matches "bash".
			permissions[act[:len(act)-1]+"?"] = opencodeAskingRules(act, rules)
		}
		agents[name], modes = map[string]map[string]json.RawMessage{"permission": permissions}, append(modes, wire.Mode(name))
	}
	if modes == nil {
		return "", nil, errors.New("`opencode agent list` named no primary agent")
	}
	encoded, err := json.Marshal(agents)
	return string(encoded), modes, err
}

// opencodeAskingRules returns the rules for one act as a JSON object, in their order.
func opencodeAskingRules(act string, all []opencodeRule) json.RawMessage {
	var rules []opencodeRule
	for _, rule := range all {
		if applies, _ := path.Match(rule.Permission, act); applies {
			rules = append(slices.DeleteFunc(rules, func(earlier opencodeRule) bool { return earlier.Pattern == rule.Pattern }), rule)
		}
	}
	var members []string
	for _, rule := range rules {
		pattern, _ := json.Marshal(rule.Pattern) // a string always encodes
		action := `"ask"`
		if rule.Action == "deny" {
			action = `"deny"`
		}
		members = append(members, string(pattern)+":"+action)
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}
