package acp

import (
	"context"
	"encoding/json"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"inflight/internal/rules/transcript/acpupdate"
	"inflight/model/wire"
)

// Permission is an agent's request to run a tool call.
type Permission struct {
	Tool        acpupdate.Tool
	Raw         wire.Raw // the call as the request gave it
	OnlyLasting bool     // allowing it would allow every call like it: the agent offers nothing less
}

// Choice is the answer to a [Permission].
type Choice int

// The choices. The zero one approves nothing.
const (
	Withdraw Choice = iota // the turn is being cancelled
	Reject
	Allow // this call alone, wherever the agent offers that
)

// Verdict is a choice, and for a refusal the reason that the agent is given.
type Verdict struct {
	Choice Choice
	Reason string
	Answer *wire.Answer // to a [Question], which without one is declined
}

type option struct {
	OptionID string
	Kind     sdk.PermissionOptionKind
}

const (
	allowOnce    = sdk.PermissionOptionKindAllowOnce
	allowAlways  = sdk.PermissionOptionKindAllowAlways
	rejectOnce   = sdk.PermissionOptionKindRejectOnce
	rejectAlways = sdk.PermissionOptionKindRejectAlways
	unknownKind  = sdk.PermissionOptionKind("")
)

// preferences has the kinds of option that give each choice, best first. A lasting one comes last:
// agents save it in the user's settings, where it outlives the worker's own setting.
var preferences = map[Choice][]sdk.PermissionOptionKind{
	Reject: {rejectOnce, rejectAlways},
	Allow:  {allowOnce, unknownKind, allowAlways},
}

func (o option) is(kind sdk.PermissionOptionKind) bool {
	if kind == unknownKind {
		return !slices.Contains([]sdk.PermissionOptionKind{allowAlways, rejectOnce, rejectAlways}, o.Kind)
	}
	return o.Kind == kind
}

func pick(options []option, choice Choice) (picked option, found bool) {
	for _, kind := range preferences[choice] {
		if i := slices.IndexFunc(options, func(o option) bool { return o.is(kind) }); i >= 0 {
			return options[i], true
		}
	}
	return picked, false
}

func (a *Agent) permit(ctx context.Context, params json.RawMessage) responder {
	var request struct {
		ToolCall json.RawMessage
		Options  []option
	}
	_ = json.Unmarshal(params, &request) // what cannot be read is still put to the listener
	if request.Options == nil {          // OpenAB too takes an option's kind for its id then
		request.Options = []option{{string(allowOnce), allowOnce}}
	}
	permission := Permission{Tool: acpupdate.ParseTool(wire.Raw(request.ToolCall)), Raw: wire.Raw(request.ToolCall)}
	// An option that is named after a mode switches to it.
	if keepMode := slices.DeleteFunc(slices.Clone(request.Options), a.switchesMode); slices.ContainsFunc(keepMode, option.allows) {
		request.Options = keepMode
	} else if len(keepMode) < len(request.Options) {
		permission.Tool.Kind = acpupdate.SwitchMode
	}
	approval, _ := pick(request.Options, Allow)
	permission.OnlyLasting = approval.Kind == allowAlways
	decide := a.options.Listener.Permit(ctx, permission)
	return func() any {
		verdict := decide()
		outcome := map[string]string{"outcome": "cancelled"}
		if picked, found := pick(request.Options, verdict.Choice); found {
			outcome = map[string]string{"outcome": "selected", "optionId": picked.OptionID}
		}
		response := map[string]map[string]string{"outcome": outcome}
		if verdict.Reason != "" {
			response["_meta"] = map[string]string{"reason": verdict.Reason}
		}
		return response
	}
}

func (o option) allows() bool { return o.Kind != rejectOnce && o.Kind != rejectAlways }

func (a *Agent) switchesMode(o option) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return o.allows() && wire.Mode(o.OptionID) != a.mode && slices.Contains(a.modes, wire.Mode(o.OptionID))
}
