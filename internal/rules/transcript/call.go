package transcript

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"inflight/internal/rules/transcript/acpupdate"
	"inflight/internal/rules/transcript/diff"
	"inflight/internal/text"
	"inflight/model/wire"
)

// Call is a tool call, or a worktree's setup.
type Call struct {
	Kind       wire.ToolKind
	Title      string
	Command    string
	Status     wire.StepStatus
	ExitCode   *int
	Background bool
	Unfinished bool // the transcript ended, or was cut, with no outcome for it
	Holds      []*Hold
	Started    time.Time // after its last hold
	Ended      time.Time

	dir      string
	input    string
	edits    []acpupdate.Edit
	diffs    []diff.File // of edits, once they are asked for
	content  string
	returned string
	printed  strings.Builder
}

// Hold is a permission request, and what became of it.
type Hold struct {
	Request wire.RequestID // empty if no operator was asked
	Verdict wire.Verdict   // empty while it waits
	By      wire.Actor
	Rule    string // what decided, if no one did
	Waited  time.Duration
	since   time.Time
}

// Over reports whether the call has an outcome.
func (c *Call) Over() bool { return c.Status == wire.StepCompleted || c.Status == wire.StepFailed }

// Held reports whether the call waits for a decision.
func (c *Call) Held() bool { return !c.Unfinished && c.lastVerdict() == "" && len(c.Holds) > 0 }

// Denied reports whether the call was refused permission.
func (c *Call) Denied() bool { return c.lastVerdict() == wire.VerdictDenied }

func (c *Call) lastVerdict() wire.Verdict {
	if len(c.Holds) == 0 {
		return ""
	}
	return c.Holds[len(c.Holds)-1].Verdict
}

// Failed reports whether the agent says so, or its command's exit code does.
func (c *Call) Failed() bool {
	return c.Status == wire.StepFailed || c.ExitCode != nil && *c.ExitCode != 0
}

// Heading returns the command, or else the title, with paths in the session's directory made relative.
func (c *Call) Heading() string {
	if c.Command != "" {
		return c.Command
	}
	if c.dir == "" || c.dir == "/" {
		return cmp.Or(c.Title, "a tool call")
	}
	return cmp.Or(strings.ReplaceAll(c.Title, c.dir+"/", ""), "a tool call")
}

// Outcome says how the call stands, such as "exit 3 · 1.2s". With a zero now, one that runs is given no time.
func (c *Call) Outcome(now time.Time) string {
	var words []string
	switch {
	case c.Denied():
		return "denied"
	case c.Held():
		return "held"
	case c.ExitCode != nil:
		words = append(words, "exit "+strconv.Itoa(*c.ExitCode))
	case c.Status == wire.StepFailed:
		words = append(words, "failed")
	case c.Background && c.Over():
		return "in the background"
	case c.Unfinished:
		return "no outcome"
	case !c.Over() && now.IsZero():
		return "running"
	case !c.Over():
		return "running " + text.Span(now.Sub(c.Started))
	}
	if c.Over() && c.Ended.After(c.Started) {
		words = append(words, text.Latency(c.Ended.Sub(c.Started)))
	}
	return strings.Join(words, " · ")
}

// String says who decided, such as "approved by prod/console (ana) after 12s: looks right".
func (h *Hold) String() string {
	switch {
	case h.Verdict == "":
		return "asked for permission"
	case h.By.By == "":
		return string(h.Verdict) + text.Prefixed(": ", h.Rule)
	}
	who := text.Actor(wire.Actor{By: h.By.By, User: h.By.User})
	if !h.since.IsZero() {
		who += " after " + text.Span(h.Waited)
	}
	return string(h.Verdict) + " by " + who + text.Prefixed(": ", h.By.Reason)
}

func (c *Call) output() string {
	if c.printed.Len() > 0 {
		return c.printed.String()
	}
	return cmp.Or(c.content, c.returned)
}

// Diffs returns the call's edits as the agent gave them. Often they are of a passage, not of a whole file.
func (c *Call) Diffs() []diff.File {
	if c.diffs == nil {
		for _, edit := range c.edits {
			c.diffs = append(c.diffs, diffOf(edit, c.dir))
		}
	}
	return c.diffs
}

func diffOf(edit acpupdate.Edit, dir string) diff.File {
	path := edit.Path
	if relative, within := strings.CutPrefix(path, dir+"/"); within && dir != "" {
		path = relative
	}
	if edit.Before == nil {
		return diff.Created(path, edit.After)
	}
	before, after := *edit.Before, edit.After
	// A passage stops in mid-line, which a patch would take for the end of the file.
	if before != "" && !strings.HasSuffix(before, "\n") && !strings.HasSuffix(after, "\n") {
		before += "\n"
		if after != "" {
			after += "\n"
		}
	}
	return diff.Between(path, before, after)
}

// Field is one argument of a call.
type Field struct{ Name, Value string }

// Arguments that a call's diff already shows.
var editArguments = []string{"content", "old_string", "new_string", "oldString", "newString", "diff", "path", "file_path", "filePath", "filepath"}

// Input returns the arguments that its heading and its diffs do not show, by name.
func (c *Call) Input() (fields []Field) {
	var arguments map[string]json.RawMessage
	if json.Unmarshal([]byte(c.input), &arguments) != nil && c.input != "" {
		return []Field{{"input", c.input}}
	}
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		value := string(arguments[name])
		_ = json.Unmarshal(arguments[name], &value) // what is not a string stays JSON
		if relative, within := strings.CutPrefix(value, c.dir+"/"); within && c.dir != "" {
			value = relative
		}
		shown := strings.HasSuffix(" "+c.Heading(), " "+value) || value == c.dir || len(c.edits) > 0 && slices.Contains(editArguments, name)
		if !shown && value != "" {
			fields = append(fields, Field{name, value})
		}
	}
	return fields
}
