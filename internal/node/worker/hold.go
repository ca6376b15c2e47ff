package worker

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"inflight/internal/node/acp"
	"inflight/internal/rules/hold"
	"inflight/internal/rules/transcript/acpupdate"
	"inflight/internal/rules/transcript/diff"
	"inflight/model/wire"
)

const (
	maxInputBytes     = 4096
	maxFieldsCompared = 1000 // to find repeats, which takes quadratic time; far fewer are shown
	lastingOnly       = "(approving allows every call like this one: the agent offers no single approval)\n"
)

// details is the unabridged content of a call, kept while the call may yet be held.
type details struct {
	title, command, text string
	inputs               [2]string // the last two: opencode sends other arguments with its request than with its call
	paths                []string
	edits                []acpupdate.Edit
	lost                 bool // some was dropped to bound memory
}

// merge reports whether anything changed.
func (d *details) merge(tool acpupdate.Tool) (changed bool) {
	changed = tool.Text != "" && tool.Text != d.text
	d.title, d.command, d.text = cmp.Or(tool.Title, d.title), cmp.Or(tool.Command, d.command), cmp.Or(tool.Text, d.text)
	if tool.Input != "" && !slices.Contains(d.inputs[:], tool.Input) {
		d.inputs, changed = [2]string{tool.Input, d.inputs[0]}, true
	}
	if tool.Edits != nil {
		d.edits = tool.Edits
	}
	if len(tool.Paths) > 0 {
		d.paths = tool.Paths
	}
	return changed
}

func (d *details) size() int {
	size := len(d.title) + len(d.command) + len(d.text) + len(d.inputs[0]) + len(d.inputs[1])
	for _, path := range d.paths {
		size += len(path)
	}
	for _, edit := range d.edits {
		size += len(wire.Text(edit.Before)) + len(edit.After)
	}
	return size
}

// describe returns all that a call and its request hold, saying each thing once.
func describe(c *call, asked acp.Permission, dir string) wire.Hold {
	d := c.details
	h := wire.Hold{ToolCall: c.ToolCall, Command: d.command, Text: d.text, Lasting: asked.OnlyLasting, Cut: d.lost}
	switch {
	case h.Command == "" && c.Kind == wire.ToolExecute && d.inputs[0] == "":
		h.Command = d.title // Gemini gives a command only as its title
	case d.title != c.Title && d.title != h.Command && !slices.Contains(d.paths, d.title):
		h.Text = strings.TrimSpace(d.title + "\n" + h.Text) // the ledger's title is cut, or is the command
	}
	shown := []string{h.Command, h.Text}
	for _, edit := range d.edits {
		if edit.Before == nil { // Claude says so of every file that it writes whole, new or not
			var unread bool
			if edit.Before, unread = existingContent(dir, edit.Path); unread {
				h.Text = strings.TrimSpace(edit.Path + " already exists. What it holds now would be replaced, and is not shown.\n" + h.Text)
			}
		}
		file := diff.Created(edit.Path, edit.After)
		if edit.Before != nil {
			file = diff.Between(edit.Path, *edit.Before, edit.After)
		}
		h.Diff += file.Unified()
		if edit.After != wire.Text(edit.Before) {
			shown = append(shown, wire.Text(edit.Before), edit.After)
		}
	}
	if slices.ContainsFunc(d.paths, func(path string) bool { return !slices.Contains(c.Paths, path) }) {
		h.Fields = append(h.Fields, wire.Field{Name: "paths", Value: strings.Join(d.paths, "\n")})
	}
	for _, field := range append(fieldsOf(d.inputs[0]), fieldsOf(d.inputs[1])...) {
		switch {
		case field.Value != "" && slices.Contains(shown, field.Value), slices.Contains(c.Paths, relativePath(dir, field.Value)):
		case len(h.Fields) < maxFieldsCompared && slices.Contains(h.Fields, field):
		case field.Name == "diff" && h.Diff != "" && slices.Equal(changedLines(field.Value), changedLines(h.Diff)):
		default:
			h.Fields = append(h.Fields, field)
		}
	}
	hold.Fit(&h)
	h.Input = cmp.Or(d.inputs[0], h.Diff, h.Text)
	if h.Lasting {
		h.Input = lastingOnly + h.Input
	}
	h.Input = shortened(h.Input, maxInputBytes)
	return h
}

// changedLines returns the lines that a unified diff adds and removes, sorted.
func changedLines(patch string) (lines []string) {
	_, hunks, _ := strings.Cut(patch, "\n@@")
	for line := range strings.Lines(hunks) {
		if line[0] == '+' || line[0] == '-' {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
	}
	slices.Sort(lines)
	return lines
}

// fieldsOf flattens a call's arguments, so that a text with line breaks is shown with them.
func fieldsOf(input string) []wire.Field {
	decoder := json.NewDecoder(strings.NewReader(input))
	decoder.UseNumber()
	var arguments any
	if decoder.Decode(&arguments) != nil {
		return nil // the input is JSON or empty
	}
	return appendFields(nil, "", arguments)
}

func appendFields(fields []wire.Field, name string, value any) []wire.Field {
	below := func(key string) string { return shortened(strings.TrimPrefix(name+"."+key, "."), maxPathBytes) }
	before := len(fields)
	switch value := value.(type) {
	case string:
		return append(fields, wire.Field{Name: cmp.Or(name, "input"), Value: value})
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			fields = appendFields(fields, below(key), value[key])
		}
	case []any:
		for i, item := range value {
			fields = appendFields(fields, below(strconv.Itoa(i)), item)
		}
	}
	if len(fields) == before { // a number, a boolean, null, or an empty list or object
		encoded, _ := json.Marshal(value)
		fields = append(fields, wire.Field{Name: cmp.Or(name, "input"), Value: string(encoded)})
	}
	return fields
}
