package page

import (
	"cmp"
	"slices"
	"strings"

	"inflight/internal/text"
	"inflight/model"
	"inflight/model/wire"
	"inflight/theme"
	"inflight/ui/internal/describe"
	"inflight/ui/internal/draw"
	"inflight/ui/internal/markdown"
	"inflight/ui/internal/session"
	"inflight/ui/internal/widget"
)

// Overview is the kind of [NewOverview].
var Overview = session.Kind{Name: "Overview", Traits: Delegations.Traits}

// overview is the list of delegations above the workers and a preview of the selected row.
type overview struct {
	*workPage
	workers *model.List[wire.AgentKey, model.Agent]
	preview widget.Document
}

// NewOverview returns the Overview.
func NewOverview(s *session.Session) session.Page {
	workers, _ := model.ParseFilter[model.Agent]("type:worker") // a constant that parses
	o := &overview{workPage: newWorkPage(s), workers: s.Fleet.Agents(workers, model.Sort{})}
	o.tree = true
	o.reload()
	return o
}

func (o *overview) Kind() session.Kind { return Overview }

func (o *overview) Follows() wire.Ref {
	d, _ := o.selected()
	return d.Ref
}

func (o *overview) Draw(host session.Host, area draw.Area) {
	if area.H < 15 || (!o.s.Live() && !o.s.Stale()) {
		o.workPage.Draw(host, area)
		return
	}
	lower := area.CutBottom(min(max((area.CanvasHeight()-3)*2/5, 7), 20, area.H-7))
	o.workPage.Draw(host, area)
	if lower.W >= 76 {
		o.drawWorkers(lower.CutLeft(min(max(lower.W*2/5, 36), 72)))
	}
	o.drawPreview(lower)
}

func (o *overview) drawWorkers(area draw.Area) {
	frame, total := widget.Titled("Agents"), o.workers.Len()
	shown := o.workers.Window(0, area.H-2)
	if total > len(shown) {
		frame.Foot = draw.Styled(theme.Muted, text.Count(total-len(shown))+" more")
	}
	inside := area.Box(frame).Pad(1)
	if total == 0 {
		widget.Placeholder(inside, theme.Plain, "No workers", "Start one with inflight run.")
	}
	nameWidth, loadWidth, barWidth, gap := 0, 0, 0, 1
	if inside.W >= 44 {
		gap = 2
	}
	for i := range shown {
		nameWidth = max(nameWidth, min(draw.Width(string(shown[i].Name)), inside.W/3))
		loadWidth = max(loadWidth, len(describe.Slots(&shown[i])))
		barWidth = max(barWidth, int(min(shown[i].MaxSessions, uint32(4*gap))))
	}
	for y := range shown {
		agent, row := &shown[y], inside.Row(y)
		row.CutLeft(nameWidth+gap).Sub(0, 0, nameWidth, 1).Text(0, theme.Plain, string(agent.Name))
		paintSlots(row.CutLeft(barWidth), agent)
		row.CutLeft(loadWidth + 1).Right(draw.Styled(theme.Muted, describe.Slots(agent)))
		b := describe.AgentBadge(agent)
		if x := row.Text(gap, b.Style, b.Label); row.W-x > 5 {
			row.Text(x+gap, theme.Muted, cmp.Or(agent.Note, strings.TrimPrefix(agent.Attention, "failing everything: "))) // the badge has said that
		}
	}
}

func (o *overview) drawPreview(area draw.Area) {
	row, why := o.selected()
	if why != "" {
		widget.Placeholder(area.Box(widget.Titled("Details")), theme.Muted, "Nothing selected", "")
		return
	}
	detail, _ := o.s.Fleet.Detail(row.Ref)
	frame := draw.Frame{Style: theme.Border, Title: describe.RefTitle(row.Ref), Note: draw.Styled(theme.Muted, describe.Route(&row.Delegation))}
	if left, _, known := row.TimeLeft(o.s.Now()); known && left > 0 && area.W < 50 { // the list is too narrow to say so
		frame.Foot = draw.Styled(theme.Muted, text.Span(left)+" left")
	} else if !row.State.Live() && row.Branch != "" && area.W < 104 { // from there on, the facts beside it say so
		frame.Foot = draw.Styled(theme.Muted, row.Branch)
	}
	inside := area.Box(frame).Pad(1)
	if inside.W >= 100 {
		main := inside.CutLeft(inside.W * 11 / 20)
		o.preview.Reset(inside.W)
		describe.Facts(o.s, &o.preview, &detail, &row)
		describe.Plan(&o.preview, detail.Plan)
		inside.Lines(widget.Clipped(o.preview.Lines, inside.H))
		inside = main.Sub(0, 0, main.W-3, main.H)
	}
	o.preview.Reset(inside.W)
	o.writePreview(&o.preview, &detail, &row, inside.H)
	inside.Lines(o.preview.Lines)
}

// writePreview gives the ledger whatever lines the reason, the prompt and the latest output leave.
func (o *overview) writePreview(d *widget.Document, detail *model.Detail, row *model.Delegation, height int) {
	roomy := height >= 10
	b := describe.BadgeOf(o.s, row)
	switch style, stop := describe.Stop(&row.Delegation); {
	case row.Attention != "":
		d.Lines = widget.Clipped(draw.Wrap(nil, describe.AttentionStyle(b, row), row.Attention, d.Width), max(height/3, 2)) // the output must stay in view
	case row.Position > 0:
		d.Text(theme.Plain, "Queued "+text.InQueue(row.Position, row.WaitsFor))
	case stop != "":
		d.Text(style, "Stop "+stop)
	}
	if roomy || row.Stop == "" {
		d.Excerpt(nil, cmp.Or(detail.Prompt, row.Summary), 1+height/8)
	}
	if !row.State.Live() && (roomy || row.Stop == "") {
		o.writeEnding(d, detail, row, 1+height/5)
	}
	if roomy {
		d.Gap()
	}
	if row.To == "" {
		return
	}
	output, kept := "", 0
	if row.State.Live() && strings.TrimSpace(detail.Output) != "" {
		output, kept = detail.Output, 1+height/7
	}
	if room := height - len(d.Lines) - 1 - kept; room > 0 {
		describe.Ledger(o.s, d, detail, room, "")
	}
	if roomy && output != "" && height-len(d.Lines) > kept+1 {
		d.Heading("Output", "")
	}
	d.Tail(draw.Styled(theme.Active, "› "), output, height-len(d.Lines))
}

// writeEnding shows the start of the result, which is Markdown, or else why there is none.
func (o *overview) writeEnding(d *widget.Document, detail *model.Detail, row *model.Delegation, limit int) {
	b := describe.BadgeOf(o.s, row)
	lead := draw.Styled(b.Style, b.Label+"  ")
	switch {
	case row.State == wire.StateCancelled:
		d.Excerpt(lead, describe.Conclusion(o.s, row), limit)
	case detail.Error != "" || detail.Result == "":
		d.Excerpt(lead, cmp.Or(detail.Error, row.Conclusion), limit)
	default:
		lines := markdown.Lines(wire.Clip(detail.Result, 4*d.Width*(limit+1)), theme.Plain, d.Width-lead.Width()-2)
		for _, line := range widget.Clipped(slices.DeleteFunc(lines, func(line draw.Line) bool { return len(line) == 0 }), limit) {
			d.Line(slices.Concat(lead, line))
			lead = lead.Blank()
		}
	}
}
