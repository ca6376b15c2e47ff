package describe

import (
	"fmt"
	"slices"
	"strings"

	"inflight/internal/rules/hold"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/diffview"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/syntax"
	"inflight/ui/internal/widget"
)

const maxFieldLabelWidth = 20

// Hold writes all that a held delegation asks for.
func Hold(d *widget.Document, detail *model.Detail) {
	switch request := detail.Hold; {
	case HoldWithheld(detail):
		d.Item(draw.Styled(theme.Held, "  "+string(request.Kind)+"  "), theme.Warn, "This namespace is metadata_only, so only its initiator can read what it asks.")
		if request.Lasting {
			d.Lines = append(d.Lines, holdLines(request, d.Width)[1:]...) // the warning, without the empty title
		}
	case request.Kind == wire.ToolQuestion:
		question(d, request)
	default:
		d.Remembered(fmt.Sprint("hold ", request.Request, request.Excerpt, request.Title), func() []draw.Line { return holdLines(request, d.Width) })
	}
}

// HoldWithheld reports whether metadata_only has left nothing of a held request but its kind.
func HoldWithheld(detail *model.Detail) bool {
	return detail.Withheld && detail.Hold != nil && detail.Hold.Title+detail.Hold.Command+detail.Hold.Text == ""
}

func holdLines(request *wire.Hold, width int) []draw.Line {
	title, parts := hold.Layout(request)
	indent := draw.Styled(theme.Plain, "  ")
	kind, commandLead := draw.Styled(theme.Held, "  "+string(request.Kind)+"  "), indent
	var lines []draw.Line
	if request.Kind == wire.ToolBudget { // its title says so
		kind = indent
	}
	if title == "" && request.Command != "" { // the command is its own title
		commandLead = kind
	} else {
		lines = draw.Wrap(kind, theme.Bold, title, width)
	}
	labels := 0
	for _, part := range parts {
		labels = max(labels, min(draw.Width(part.Label), maxFieldLabelWidth))
	}
	for _, part := range parts {
		body := strings.TrimRight(part.Text, "\n")
		switch {
		case part.Kind == hold.Warning:
			lines = append(lines, draw.Wrap(draw.Styled(theme.Warn, "  ▲ "), theme.Warn, body, width)...)
		case part.Kind == hold.Command:
			lead := slices.Concat(commandLead, draw.Styled(theme.Muted, "$ "))
			hang := lead.Blank()
			for _, line := range syntax.Lines("sh", body) {
				lines, lead = append(lines, draw.Flow(lead, hang, line, width)...), hang
			}
		case part.Kind == hold.Diff:
			lines = append(lines, draw.Indent(indent, diffview.Patch(part.Text, width-2))...)
		case part.Label == "":
			lines = append(lines, draw.Wrap(indent, theme.Plain, body, width)...)
		case draw.Width(part.Label) > maxFieldLabelWidth:
			lines = append(lines, draw.Wrap(indent, theme.Muted, part.Label, width)...)
			lines = append(lines, draw.Wrap(draw.Styled(theme.Plain, "    "), theme.Plain, body, width)...)
		default:
			lines = append(lines, draw.Wrap(draw.Styled(theme.Muted, "  "+draw.Pad(part.Label, labels+2)), theme.Plain, body, width)...)
		}
	}
	return lines
}
