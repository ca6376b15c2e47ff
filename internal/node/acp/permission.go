package acp

import (
	"context"
	"encoding/json"
	"slices"

	sdk "github.com/coder/acp-go-sdk"
)

// Permission is an agent's request to run a tool call.
type Permission struct {
	Tool        Tool
	OnlyLasting bool // the agent offers no way to allow this call alone
}

// Choice is the answer to a [Permission].
type Choice int

// The choices. The zero one approves nothing.
const (
	Withdraw Choice = iota // the turn is being cancelled
	Reject
	AllowOnce
	AllowAlways
)

// Verdict is a choice, and for a refusal the reason that the agent is given.
type Verdict struct {
	Choice Choice
	Reason string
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

var preferences = map[Choice][]sdk.PermissionOptionKind{
	Reject:      {rejectOnce, rejectAlways},
	AllowOnce:   {allowOnce, allowAlways, unknownKind},
	AllowAlways: {allowAlways, allowOnce, unknownKind},
}

func (o option) is(kind sdk.PermissionOptionKind) bool {
	if kind == unknownKind {
		return o.Kind != rejectOnce && o.Kind != rejectAlways
	}
	return o.Kind == kind
}

func pick(options []option, kinds ...sdk.PermissionOptionKind) (id string, found bool) {
	for _, kind := range kinds {
		if i := slices.IndexFunc(options, func(o option) bool { return o.is(kind) }); i >= 0 {
			return options[i].OptionID, true
		}
	}
	return "", false
}

// serve answers the agent's requests. We declare no capability, so there is only one.
func (a *Agent) serve(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, sdk.NewMethodNotFound(method)
	}
	var request struct {
		ToolCall rawUpdate
		Options  []option
	}
	_ = json.Unmarshal(params, &request) // what cannot be read is still put to the listener
	if request.Options == nil {
		request.Options = []option{{string(allowAlways), allowAlways}} // as OpenAB assumes
	}
	_, once := pick(request.Options, allowOnce)
	verdict := a.options.Listener.Permit(ctx, Permission{Tool: request.ToolCall.tool(), OnlyLasting: !once})
	outcome := map[string]string{"outcome": "cancelled"}
	if id, found := pick(request.Options, preferences[verdict.Choice]...); found {
		outcome = map[string]string{"outcome": "selected", "optionId": id}
	}
	response := map[string]map[string]string{"outcome": outcome}
	if verdict.Reason != "" {
		response["_meta"] = map[string]string{"reason": verdict.Reason}
	}
	return response, nil
}
