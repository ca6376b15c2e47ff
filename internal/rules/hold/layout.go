package hold

import (
	"strings"

	"inflight/model/wire"
)

// PartKind says how a [Part] is best shown.
type PartKind int

// The kinds of part.
const (
	Warning PartKind = iota
	Command
	Diff
	Plain
)

// Part is one piece of a request. Its texts are remote, and may have several lines.
type Part struct {
	Kind        PartKind
	Label, Text string
}

// Layout returns a request's title, and all the rest of it in reading order. Warnings come first,
// so that they are seen without scrolling.
func Layout(h *wire.Hold) (title string, parts []Part) {
	add := func(holds bool, kind PartKind, label, text string) {
		if holds {
			parts = append(parts, Part{kind, label, text})
		}
	}
	add(h.Excerpt, Warning, "", "This is only the start of the request. Its initiator and operators can read the rest, through a socket.")
	add(h.Cut && !h.Excerpt, Warning, "", "This request was cut: it holds more than is shown here.")
	add(h.Lasting, Warning, "", "Approving allows every call like this one: the agent offers no single approval.")
	add(h.Kind == wire.ToolSubagent, Warning, "", "A sub-agent may edit files and run commands that are neither shown nor held.")
	add(h.Command != "", Command, "", h.Command)
	add(h.Text != "", Plain, "", h.Text)
	for _, path := range h.Paths {
		add(!strings.Contains(h.Diff, path+"\n"), Plain, "path", path)
	}
	for _, field := range h.Fields {
		add(true, Plain, field.Name, field.Value)
	}
	add(h.Diff != "", Diff, "", h.Diff)
	// An older worker sends only Input.
	add(h.Input != "" && !h.Lasting && h.Command+h.Diff+h.Text == "" && len(h.Fields) == 0, Plain, "input", h.Input)

	titleIsCommand := h.Command != "" && strings.HasPrefix(h.Command, strings.TrimSuffix(h.Title, "…"))
	if titleIsCommand {
		return "", parts
	}
	return h.Title, parts
}
