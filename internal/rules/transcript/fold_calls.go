package transcript

import (
	"cmp"
	"encoding/json"
	"strings"

	"inflight/internal/rules/transcript/acpupdate"
	"inflight/model/wire"
)

func (f *Fold) beginCall() *Block {
	b := f.begin(Called, "")
	b.Call = &Call{Status: wire.StepPending, Started: b.At, dir: f.dir}
	return b
}

// callFor returns the block of a tool call. An agent may give an id again once its call is over.
func (f *Fold) callFor(id acpupdate.ToolID, announced bool) *Block {
	b := f.calls[id]
	if b == nil || announced && (b.Call.Over() || id == "") {
		b = f.beginCall()
		f.calls[id] = b
	}
	return f.touch(b)
}

func (f *Fold) followCall(u acpupdate.Update) {
	c := f.callFor(u.Tool.ID, u.Kind == acpupdate.ToolCalled).Call
	c.describe(u.Tool)
	c.Unfinished = false
	c.printed.WriteString(u.Tool.Printed)
	c.ExitCode, c.Background = cmp.Or(u.Tool.ExitCode, c.ExitCode), c.Background || u.Tool.Background
	if u.Tool.Over() && !c.Over() {
		c.Ended, f.callEnded = f.entry.At.Time, true
	}
	c.Status = cmp.Or(u.Tool.Status, c.Status)
	if f.worktree.files == nil && (c.Over() || u.Kind == acpupdate.ToolCalled) {
		f.Changed = f.entry.Seq
	}
	c.returned = cmp.Or(returnedText(u.Raw), c.returned)
	// Before it runs, a call's content describes it. That is not its output.
	if c.Status != wire.StepPending && u.Tool.Text != "" {
		c.content = unfenced(u.Tool.Text)
	}
}

// describe takes what says what the call is.
func (c *Call) describe(t acpupdate.Tool) {
	c.Kind, c.Title = cmp.Or(t.Kind, c.Kind), cmp.Or(t.Title, c.Title)
	c.Command, c.input = cmp.Or(t.Command, c.Command), cmp.Or(t.Input, c.input)
	if len(t.Edits) > 0 {
		c.edits, c.diffs = t.Edits, nil
	} else if len(c.edits) == 0 && c.Kind == wire.ToolEdit {
		c.edits = editsIn(t.Input)
	}
}

// editsIn reads an edit from its arguments, for an agent that gives no diff.
func editsIn(input string) []acpupdate.Edit {
	var arguments struct {
		FilePath           string
		Content, NewString *string
		OldString          string
	}
	_ = json.Unmarshal([]byte(input), &arguments) // each tool has its own shape
	if after := cmp.Or(arguments.NewString, arguments.Content); arguments.FilePath != "" && after != nil {
		return []acpupdate.Edit{{Path: arguments.FilePath, Before: &arguments.OldString, After: *after}}
	}
	return nil
}

// returnedText reads rawOutput, which has no set shape: a string, a member that holds the text, or else its JSON.
func returnedText(update wire.Raw) string {
	var raw struct{ RawOutput json.RawMessage }
	var whole string
	if json.Unmarshal(update, &raw) != nil || raw.RawOutput == nil || json.Unmarshal(raw.RawOutput, &whole) == nil {
		return whole
	}
	var members struct {
		Output, Stdout, Stderr, Error string
		Formatted                     string `json:"formatted_output"`
	}
	_ = json.Unmarshal(raw.RawOutput, &members)
	if found := cmp.Or(members.Output, members.Formatted, members.Stdout+members.Stderr, members.Error); found != "" {
		return found
	}
	if acpupdate.ParseTool(update).ExitCode != nil {
		return ""
	}
	return string(raw.RawOutput)
}

// unfenced drops the code fence that agents put around output for clients that render it as Markdown.
func unfenced(s string) string {
	opening, rest, _ := strings.Cut(s, "\n")
	fence := opening[:len(opening)-len(strings.TrimLeft(opening, "`"))]
	if inner, closed := strings.CutSuffix(strings.TrimRight(rest, "\n"), fence); closed && len(fence) >= 3 && !strings.Contains(inner, "\n"+fence) {
		return inner
	}
	return s
}

func (f *Fold) ask(e wire.Entry) {
	tool := acpupdate.ParseTool(updateOf(e))
	b := f.callFor(tool.ID, true)
	b.Call.describe(tool)
	b.Call.Holds = append(b.Call.Holds, &Hold{Request: e.Request, since: e.At.Time})
	f.asking[e.Request] = b
}

func (f *Fold) decide(e wire.Entry) {
	hold := &Hold{} // when it began is not known, unless it is a call's
	b := f.asking[e.Request]
	if b != nil {
		for _, asked := range f.touch(b).Call.Holds {
			if asked.Request == e.Request {
				hold = asked
			}
		}
		if !b.Call.Over() {
			b.Call.Started = e.At.Time
		}
	}
	delete(f.asking, e.Request)
	hold.Verdict, hold.By, hold.Rule = e.Verdict, e.Actor, e.Text
	if !hold.since.IsZero() {
		hold.Waited = e.At.Sub(hold.since)
	}
	if b == nil {
		f.aside(Notice, "A request was "+hold.String())
	}
}

func (f *Fold) runSetup(e wire.Entry) {
	if f.setup == nil {
		f.setup = f.beginCall()
		f.setup.Call.Kind, f.setup.Call.Status, f.setup.Call.Command = "setup", wire.StepInProgress, e.Command
	}
	c := f.touch(f.setup).Call
	c.printed.WriteString(e.Text)
	if e.Status != "" {
		c.Status, c.Ended, c.Unfinished = wire.StepFailed, e.At.Time, false
	}
	if e.Status == wire.Completed {
		c.Status = wire.StepCompleted
	}
}

// interruptCalls marks the calls that have no outcome, so that none is shown as running for ever.
func (f *Fold) interruptCalls() {
	for _, b := range f.Blocks {
		if b.Call != nil && !b.Call.Over() {
			f.touch(b).Call.Unfinished = true
		}
	}
}

// Close is for a transcript that is over. It matters when the worker never sent the end.
func (f *Fold) Close() {
	if f.closed || f.latest(Ended) != nil || len(f.Blocks) == 0 {
		return
	}
	f.closed, f.entry = true, wire.Entry{Seq: f.Last + 1}
	f.begin(Cut, "the transcript stops here; its worker did not send the rest")
	f.interruptCalls()
}
