package acpupdate

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"inflight/model/wire"
)

// SwitchMode is the kind of a call that changes the session's mode, such as leaving a plan.
const SwitchMode wire.ToolKind = "switch_mode"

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
	Status     wire.StepStatus
	Input      string // the arguments, as JSON
	Command    string // the argument of that name, which says more than most titles
	Edits      []Edit
	Text       string // all of its content that is not a diff; it replaces the last
	Printed    string // by its command since the last update
	ExitCode   *int
	Background bool // the command goes on after the call has completed
}

// Edit is a file, or a part of one, before and after. Before is nil for a new file.
type Edit struct {
	Path   string
	Before *string
	After  string
}

// Over reports whether the call has ended.
func (t Tool) Over() bool { return t.Status == wire.StepCompleted || t.Status == wire.StepFailed }

// ParseTool reads the toolCall member of a permission request.
func ParseTool(raw wire.Raw) Tool {
	var r rawTool
	_ = json.Unmarshal(raw, &r) // as in Parse
	return r.tool()
}

type rawTool struct {
	ToolCallID ToolID
	Title      string
	Kind       wire.ToolKind
	Status     wire.StepStatus
	Content    content
	Locations  []struct{ Path string }
	RawInput   json.RawMessage
	RawOutput  struct {
		exitStatus
		Metadata exitStatus
	}
	Meta struct {
		TerminalOutput struct{ Data string } `json:"terminal_output"`
		TerminalExit   exitStatus            `json:"terminal_exit"`
		ClaudeCode     struct {
			ToolName     string
			ToolResponse struct{ BackgroundTaskID string }
		}
		Reset bool
		Codex struct{ ThreadStatus struct{ Type string } }
	} `json:"_meta"`
}

// exitStatus has the spellings that agents use: ACP defines none for a command that the agent runs itself.
type exitStatus struct {
	Exit  json.RawMessage
	Snake json.RawMessage `json:"exit_code"`
	Camel json.RawMessage `json:"exitCode"`
}

func (s exitStatus) code() *int {
	for _, spelling := range []json.RawMessage{s.Exit, s.Snake, s.Camel} {
		if code, err := strconv.ParseInt(string(spelling), 10, 32); err == nil {
			return new(int(code))
		}
	}
	return nil
}

// arguments are those that mean the same to most tools.
type arguments struct {
	Command         string
	Path            string
	CamelPath       string `json:"filePath"`
	SnakePath       string `json:"file_path"`
	SubagentType    string `json:"subagent_type"`
	RunInBackground bool   `json:"run_in_background"`
	IsBackground    bool   `json:"is_background"`
}

func (r *rawTool) tool() Tool {
	var args arguments
	_ = json.Unmarshal(r.RawInput, &args) // each tool has its own shape
	t := Tool{
		ID: r.ToolCallID, ToolCall: wire.ToolCall{Kind: r.Kind, Title: r.Title}, Status: knownStatus(r.Status, ""),
		Command: args.Command, Printed: r.Meta.TerminalOutput.Data,
		ExitCode:   cmp.Or(r.Meta.TerminalExit.code(), r.RawOutput.code(), r.RawOutput.Metadata.code()),
		Background: args.RunInBackground || args.IsBackground || r.Meta.ClaudeCode.ToolResponse.BackgroundTaskID != "",
	}
	if args.SubagentType != "" {
		t.Kind = wire.ToolSubagent // agents class it as thinking, although it may do anything
	}
	if r.Meta.ClaudeCode.ToolName == "AskUserQuestion" {
		t.Kind = "think" // Claude classes it as "other", which may have changed something
	}
	if input := strings.TrimSpace(string(r.RawInput)); input != "null" && input != "{}" {
		t.Input = input
	}
	for _, location := range r.Locations {
		t.Paths = append(t.Paths, location.Path)
	}
	var texts []string
	for _, item := range r.Content {
		if item.Type == "diff" || item.Path != "" {
			t.Paths, t.Edits = append(t.Paths, item.Path), append(t.Edits, Edit{item.Path, item.OldText, item.NewText})
		} else if text := item.text(); text != "" {
			texts = append(texts, text)
		}
	}
	t.Text = strings.Join(texts, "\n")
	if len(t.Paths) == 0 {
		t.Paths = []string{args.Path, args.CamelPath, args.SnakePath}
	}
	t.Paths = slices.DeleteFunc(t.Paths, func(path string) bool { return path == "" })
	return t
}
