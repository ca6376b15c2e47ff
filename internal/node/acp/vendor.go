package acp

import (
	"context"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"inflight/internal/node/proc"
	"inflight/model/wire"
)

// vendor is what ACP does not tell us about one agent. The zero one is an agent that we do not know.
type vendor struct {
	name  string // part of the name that the agent gives itself, in lower case
	login string
	// hasToken is set for an agent that opens a session with no login, and only says that it has none.
	// It reports whether the agent has a token that it does not count as a login.
	hasToken func(proc.Spec) bool

	askingModes []wire.Mode // those in which it changes nothing unasked; the first is the one to set
	askByMeta   sdk.Meta    // the _meta of session/new that makes it ask
	// askByEnv returns the environment that makes it ask, and the modes in which it then does.
	askByEnv func(context.Context, proc.Spec) (env []string, modes []wire.Mode, err error)
	// hasSavedGrant is set for an agent whose saved approvals we cannot override. It reports whether there is one.
	hasSavedGrant     func(proc.Spec) bool
	sandboxesCommands bool   // see [Control]
	commandIsTitle    bool   // it gives no arguments with a call, and a command only as the title
	stopsWhenDenied   bool   // see [Agent.StopsWhenDenied]
	steeringNote      string // follows each message in mid-turn

	forgetsCancelledTurn bool      // it drops all of such a turn from the session, the prompt too
	countsLastCallOnly   bool      // the usage of a turn covers only its last model call
	failures             []failure // the first that matches counts
}

// failure types the error that ends a turn, by a text in its data.
type failure struct {
	data string
	kind wire.ErrorKind
}

var vendors = []vendor{
	{
		name: "claude", login: "log in by running `claude` once, or set ANTHROPIC_API_KEY", hasToken: claudeHasToken,
		// It starts in "auto", in which a model decides what to ask about.
		askingModes: []wire.Mode{"default", "plan", "dontAsk"},
		// A saved allow rule skips the question in any mode. An ask rule beats it, and a deny rule beats both.
		askByMeta: sdk.Meta{"claudeCode": []byte(`{"options":{"settings":{"permissions":{"ask":["Bash","Edit","Write","NotebookEdit"]}}}}`)},
		// A message moves its running command to the background, and its model is told that it will be notified.
		steeringNote: "(If this message has moved a command to the background, wait for that command before you end your turn, " +
			"unless it is no longer wanted: every process is stopped when the turn ends.)",
		// A turn that fails or is cut off ends with an error, never with a stop reason.
		failures: []failure{{`"max_output_tokens"`, wire.ErrorCutOff}, {`"errorKind"`, wire.ErrorModel}},
	},
	{
		name: "codex", login: "log in with `codex login`, or set OPENAI_API_KEY",
		// Every other mode edits the workspace unasked. No mode asks before each command.
		askingModes: []wire.Mode{"read-only"}, sandboxesCommands: true, stopsWhenDenied: true,
		// A command that a saved rule allows runs outside the sandbox, and looks like one that ran inside.
		hasSavedGrant: codexHasSavedGrant,
	},
	{
		name: "gemini", login: "log in by running `gemini` once, or set GEMINI_API_KEY",
		// It starts in "default" unless the user's settings or flags say otherwise.
		askingModes:          []wire.Mode{"default", "plan"},
		forgetsCancelledTurn: true,
		commandIsTitle:       true,
	},
	{
		name: "opencode", login: "log in with `opencode auth login`",
		// None of its modes asks: its rules come from its configuration alone.
		askByEnv:           opencodeAskingEnv,
		countsLastCallOnly: true,
		failures:           []failure{{`"APIError"`, wire.ErrorModel}},
	},
	// The scripted agent of "inflight demo". It starts in "auto", in which it never asks.
	{name: "inflight-demo", askingModes: []wire.Mode{"ask"}},
}

func vendorNamed(name string) vendor {
	for _, v := range vendors {
		if strings.Contains(strings.ToLower(name), v.name) {
			return v
		}
	}
	return vendor{}
}

// ForgetsCancelledTurn reports whether the prompt of a cancelled turn must be given again for the agent to go on with it.
func (a *Agent) ForgetsCancelledTurn() bool { return a.vendor.forgetsCancelledTurn }
