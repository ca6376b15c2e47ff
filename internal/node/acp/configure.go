package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"inflight/internal/rules/transcript/acpupdate"
	"inflight/internal/text"
	"inflight/model/wire"
)

// The options that have a method of their own in agents that predate config options.
const (
	modeOption  = "mode"
	modelOption = "model"
)

// OptionError means that the agent would not take an option. Work must not run without it.
type OptionError struct {
	ID, Value string
	Cause     error
}

func (e *OptionError) Error() string {
	return fmt.Sprintf("cannot set %s = %q from [pool] default_config_options: %v", e.ID, e.Value, e.Cause)
}

func (a *Agent) configure(ctx context.Context, offered offer, s Session) error {
	a.enterMode(cmp.Or(wire.Mode(offered.ConfigOptions.Mode().CurrentValue), offered.Modes.CurrentModeID))
	for _, id := range slices.Sorted(maps.Keys(s.ConfigOptions)) {
		if err := a.setOption(ctx, offered, id, s.ConfigOptions[id]); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return &OptionError{id, s.ConfigOptions[id], err}
		}
	}
	_, named := s.ConfigOptions[modeOption]
	if asking := a.vendor.askingModes; !s.MustAsk || named || len(asking) == 0 || slices.Contains(asking, a.Control().Mode) {
		return nil
	}
	err := a.setOption(ctx, offered, modeOption, string(a.vendor.askingModes[0]))
	if _, refused := errors.AsType[*Refusal](err); refused {
		// The listener will be told that the agent does not ask, and shows it.
		a.options.Log.Warn("cannot make the agent ask before it acts", "error", text.Line(err.Error()))
		return nil
	}
	return err
}

func (a *Agent) setOption(ctx context.Context, offered offer, id, value string) error {
	listed := slices.ContainsFunc(offered.ConfigOptions, func(o acpupdate.Option) bool { return o.ID == id })
	method, params := sdk.AgentMethodSessionSetConfigOption, map[string]string{"configId": id, "value": value}
	switch {
	case listed:
	case id == modeOption && offered.ConfigOptions.Mode().ID != "":
		params["configId"] = offered.ConfigOptions.Mode().ID
	case id == modeOption && offered.Modes.CurrentModeID != "":
		method, params = sdk.AgentMethodSessionSetMode, map[string]string{"modeId": value}
	case id == modelOption && offered.Models.CurrentModelID != "":
		method, params = "session/set_model", map[string]string{"modelId": value}
	}
	params["sessionId"] = string(offered.SessionID)
	var now offer
	if err := a.conn.call(ctx, method, params, &now, replyTimeout); err != nil {
		return err
	}
	mode := now.ConfigOptions.Mode().CurrentValue
	if id == modeOption {
		if mode = cmp.Or(mode, value); mode != value {
			return &Refusal{Method: method, Message: fmt.Sprintf("it stayed in the mode %q", mode)}
		}
	}
	if mode != "" {
		a.enterMode(wire.Mode(mode))
	}
	return nil
}

// enterMode tells the listener under the lock, so that an older mode cannot replace a newer one.
func (a *Agent) enterMode(mode wire.Mode) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.mode = mode
	if a.configured {
		a.options.Listener.Control(a.controlLocked())
	}
}

// Control returns the session's mode now, and what the agent asks about in it.
func (a *Agent) Control() Control {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.controlLocked()
}

func (a *Agent) controlLocked() Control {
	return Control{Mode: a.mode, Asks: slices.Contains(a.askingModes, a.mode), Sandboxed: a.vendor.sandboxesCommands}
}
