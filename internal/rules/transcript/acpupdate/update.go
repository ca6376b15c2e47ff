// Package acpupdate reads an ACP session/update, for the worker and for transcripts alike.
//
// It promises to read what it can of any input and never to fail. The SDK's types refuse a whole
// update for one missing field, which would leave a hole in the ledger. All text is the agent's,
// and unbounded.
package acpupdate

import (
	"cmp"
	"encoding/json"
	"strings"

	"inflight/model/wire"
)

// Kind says which fields of an [Update] are set.
type Kind string

// The kinds of update that are read. Any other has only its Raw form.
const (
	Said            Kind = "agent_message_chunk"
	Thought         Kind = "agent_thought_chunk"
	ToolCalled      Kind = "tool_call"
	ToolChanged     Kind = "tool_call_update"
	Planned         Kind = "plan"
	Spent           Kind = "usage_update"
	ModeChanged     Kind = "current_mode_update"
	OptionsChanged  Kind = "config_option_update"
	CommandsOffered Kind = "available_commands_update"
	SessionChanged  Kind = "session_info_update"
)

// MessageID is shared by the chunks of one message. Not every agent gives one.
type MessageID string

// Health is whether a session's model calls work, for an agent that says so apart from its stop reason.
type Health int

// The states of [Health].
const (
	HealthUnsaid Health = iota
	Healthy
	ModelFailed
)

// Update is one session/update.
type Update struct {
	Kind Kind
	Raw  wire.Raw

	Text     string // a block of any type, as text
	Message  MessageID
	Restarts bool // the text replaces that of a model call which broke off, as Gemini marks it
	Tool     Tool
	Plan     []wire.PlanStep
	Usage    wire.Usage // the cost so far
	Context  wire.Context
	Mode     wire.Mode
	Commands []string // without their slash
	Health   Health
}

type rawUpdate struct {
	rawTool
	SessionUpdate Kind
	MessageID     MessageID
	Entries       []struct {
		Content string
		Status  wire.StepStatus
	}
	Used, Size uint64
	Cost       struct {
		Amount   float64
		Currency string
	}
	CurrentModeID     wire.Mode
	ConfigOptions     Options
	AvailableCommands []struct{ Name string }
}

// Parse reads the update member of a session/update.
func Parse(raw wire.Raw) Update {
	var r rawUpdate
	_ = json.Unmarshal(raw, &r) // a field of the wrong type stays zero, and the rest is read
	u := Update{Kind: r.SessionUpdate, Raw: raw}
	switch u.Kind {
	case Said, Thought:
		u.Message, u.Restarts = r.MessageID, r.Meta.Reset
		for _, item := range r.Content {
			u.Text += item.text()
		}
	case ToolCalled, ToolChanged:
		u.Tool = r.tool()
	case Planned:
		for _, entry := range r.Entries {
			u.Plan = append(u.Plan, wire.PlanStep{Text: entry.Content, Status: knownStatus(entry.Status, wire.StepPending)})
		}
	case Spent:
		u.Usage, u.Context = wire.Usage{Cost: r.Cost.Amount, Currency: r.Cost.Currency}, wire.Context{Used: r.Used, Size: r.Size}
	case ModeChanged:
		u.Mode = r.CurrentModeID
	case OptionsChanged:
		u.Mode = wire.Mode(r.ConfigOptions.Mode().CurrentValue)
	case CommandsOffered:
		for _, command := range r.AvailableCommands {
			u.Commands = append(u.Commands, strings.TrimPrefix(command.Name, "/"))
		}
	case SessionChanged:
		// Codex ends a turn whose model call failed with end_turn, and says so only here.
		u.Health = map[string]Health{"systemError": ModelFailed, "active": Healthy}[r.Meta.Codex.ThreadStatus.Type]
	}
	return u
}

// Option is one of a session's config options.
type Option struct{ ID, Category, CurrentValue string }

// Options are all of a session's config options.
type Options []Option

// Mode returns the option that selects the session's mode, or the zero one.
func (options Options) Mode() (mode Option) {
	for _, o := range options {
		if o.ID == "mode" || o.Category == "mode" && mode.ID == "" {
			mode = o
		}
	}
	return mode
}

// content is one block in a message chunk, and a list in a tool call.
type content []block

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = []byte("[" + string(data) + "]")
	}
	_ = json.Unmarshal(data, (*[]block)(c)) // an error would stop the rest of the update being read
	return nil
}

type block struct {
	Type, Text, Name, URI, MimeType string
	Resource                        struct{ Text, URI string }
	Content                         *block // of a tool call's item

	Path    string // of a diff
	OldText *string
	NewText string
}

// text names what it cannot quote, so that an answer made of a link or an image is not empty.
func (b block) text() string {
	switch {
	case b.Content != nil:
		return b.Content.text()
	case b.Type == "resource_link":
		return "[" + cmp.Or(b.Name, b.URI) + "](" + b.URI + ")"
	case b.Type == "resource":
		return cmp.Or(b.Resource.Text, "<"+b.Resource.URI+">")
	case b.Text != "", b.Type == "", b.Type == "text", b.Type == "diff", b.Type == "terminal":
		return b.Text
	}
	return "[" + strings.TrimSpace(b.Type+" "+cmp.Or(b.URI, b.MimeType)) + "]"
}

func knownStatus(status, otherwise wire.StepStatus) wire.StepStatus {
	switch status {
	case wire.StepPending, wire.StepInProgress, wire.StepCompleted, wire.StepFailed:
		return status
	}
	return otherwise
}
