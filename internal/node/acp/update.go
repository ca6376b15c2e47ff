package acp

import (
	"encoding/json"
	"slices"
	"strings"

	"inflight/model/wire"
)

// UpdateKind says which fields of an [Update] are set.
type UpdateKind string

// The updates that carry something. Any other shows only that the agent is alive.
const (
	Said        UpdateKind = "agent_message_chunk"
	ToolCalled  UpdateKind = "tool_call"
	ToolChanged UpdateKind = "tool_call_update"
	Planned     UpdateKind = "plan"
	Spent       UpdateKind = "usage_update"
)

// Update is one session/update. All of its text is the agent's, and unbounded.
type Update struct {
	Kind  UpdateKind
	Text  string
	Tool  Tool
	Plan  []wire.PlanStep
	Usage wire.Usage
}

// ToolID names a tool call within a session. It is empty when the agent gave none.
type ToolID string

// UnmarshalJSON also takes a number, which would otherwise make every call the same one.
func (id *ToolID) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(id)) != nil {
		*id = ToolID(data)
	}
	return nil
}

// Tool is news of a tool call. A field that is empty has not changed.
type Tool struct {
	ID ToolID
	wire.ToolCall
	Status  wire.StepStatus
	Input   string // the arguments, as JSON
	Command string // the argument of that name, which says more than most titles
}

// Over reports whether the call has ended.
func (t Tool) Over() bool { return t.Status == wire.StepCompleted || t.Status == wire.StepFailed }

// rawUpdate reads what it can of every kind of update. The SDK's types refuse a whole update for
// one missing field, which would leave a hole in the ledger.
type rawUpdate struct {
	SessionUpdate UpdateKind      `json:"sessionUpdate"`
	Content       content         `json:"content"`
	ToolCallID    ToolID          `json:"toolCallId"`
	Title         string          `json:"title"`
	Kind          wire.ToolKind   `json:"kind"`
	Status        wire.StepStatus `json:"status"`
	RawInput      json.RawMessage `json:"rawInput"`
	Locations     []struct{ Path string }
	Entries       []struct {
		Content string
		Status  wire.StepStatus
	}
	Used uint64
	Cost struct {
		Amount   float64
		Currency string
	}
}

// content is a block in a message chunk, and a list in a tool call, where a diff names its file.
type content struct {
	text  string
	paths []string
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		var block struct{ Text string }
		_ = json.Unmarshal(data, &block) // an error would stop the rest of the update being read
		c.text = block.Text
		return nil
	}
	var items []struct{ Path string }
	_ = json.Unmarshal(data, &items)
	for _, item := range items {
		c.paths = append(c.paths, item.Path)
	}
	return nil
}

func (r *rawUpdate) parse() Update {
	u := Update{Kind: r.SessionUpdate}
	switch u.Kind {
	case Said:
		u.Text = r.Content.text
	case ToolCalled, ToolChanged:
		u.Tool = r.tool()
	case Planned:
		for _, entry := range r.Entries {
			u.Plan = append(u.Plan, wire.PlanStep{Text: entry.Content, Status: knownStatus(entry.Status, wire.StepPending)})
		}
	case Spent:
		u.Usage = wire.Usage{Tokens: r.Used, Cost: r.Cost.Amount, Currency: r.Cost.Currency}
	}
	return u
}

func (r *rawUpdate) tool() Tool {
	t := Tool{ID: r.ToolCallID, ToolCall: wire.ToolCall{Kind: r.Kind, Title: r.Title}, Status: knownStatus(r.Status, "")}
	for _, location := range r.Locations {
		t.Paths = append(t.Paths, location.Path)
	}
	var arguments struct {
		Command   string
		Path      string
		CamelPath string `json:"filePath"`
		SnakePath string `json:"file_path"`
	}
	_ = json.Unmarshal(r.RawInput, &arguments) // each tool has its own shape
	t.Command = arguments.Command
	if t.Paths = append(t.Paths, r.Content.paths...); len(t.Paths) == 0 {
		t.Paths = []string{arguments.Path, arguments.CamelPath, arguments.SnakePath}
	}
	t.Paths = slices.DeleteFunc(t.Paths, func(path string) bool { return path == "" })
	if input := strings.TrimSpace(string(r.RawInput)); input != "null" && input != "{}" {
		t.Input = input
	}
	return t
}

func knownStatus(status, otherwise wire.StepStatus) wire.StepStatus {
	switch status {
	case wire.StepPending, wire.StepInProgress, wire.StepCompleted, wire.StepFailed:
		return status
	}
	return otherwise
}
